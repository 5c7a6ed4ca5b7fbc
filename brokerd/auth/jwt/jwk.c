#include "brokerd/auth/jwt/jwk.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "common/base/mem.h"
#include "common/text/base64.h"
#include "proto-ipc/model/auth/auth_jwt.h"

/* The least is RFC 7518's, 3.3. */
enum { MIN_RSA_BITS = 2048, MAX_RSA_BITS = 16384, UNCOMPRESSED_POINT = 4 };

/* The constant for name, or NULL. */
static const char *known_algorithm(struct bytes name)
{
    static const char *const names[] = { "RS256", "RS384", "RS512", "ES256", "ES384", "ES512" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (bytes_equal(name, bytes_str(names[i])))
            return names[i];
    }
    return NULL;
}

bool bk_jwk_supports(struct bytes algorithm)
{
    return known_algorithm(algorithm) != NULL;
}

static struct bytes member(struct json_object *object, const char *key)
{
    return jsonx_bytes(jsonx_get(object, key));
}

static BIGNUM *read_number(struct json_object *jwk, const char *key)
{
    struct buf data = { 0 };
    bool valid = base64_decode_url(member(jwk, key), &data) && data.len;
    BIGNUM *number = valid ? BN_bin2bn(data.ptr, (int)data.len, NULL) : NULL;
    buf_deinit(&data);
    return number;
}

static EVP_PKEY *build_key(const char *type, OSSL_PARAM_BLD *builder)
{
    OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    EVP_PKEY *key = NULL;
    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    return key;
}

/* With an exponent of 1, anyone could sign. */
static EVP_PKEY *read_rsa(struct json_object *jwk, OSSL_PARAM_BLD *builder)
{
    BIGNUM *n = read_number(jwk, "n");
    BIGNUM *e = read_number(jwk, "e");
    bool valid = n && e && BN_num_bits(n) >= MIN_RSA_BITS && BN_num_bits(n) <= MAX_RSA_BITS &&
                 BN_is_odd(e) && !BN_is_one(e) && BN_cmp(e, n) < 0 &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, n) &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, e);
    EVP_PKEY *key = valid ? build_key("RSA", builder) : NULL;
    BN_free(n);
    BN_free(e);
    return key;
}

/* OpenSSL refuses a point that is not on the curve. Some issuers leave out leading zeros. */
static EVP_PKEY *read_ec(struct json_object *jwk, const struct auth_curve *curve,
                         OSSL_PARAM_BLD *builder)
{
    int half = (int)(curve->bits + 7) / 8;
    uint8_t point[1 + 2 * 66] = { UNCOMPRESSED_POINT };
    BIGNUM *x = read_number(jwk, "x");
    BIGNUM *y = read_number(jwk, "y");
    bool valid =
        x && y && BN_bn2binpad(x, point + 1, half) == half &&
        BN_bn2binpad(y, point + 1 + half, half) == half &&
        OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, curve->name, 0) &&
        OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point,
                                         1 + 2 * (size_t)half);
    BN_free(x);
    BN_free(y);
    return valid ? build_key("EC", builder) : NULL;
}

/* A key that is published with its private part proves nothing. */
static bool is_for_verifying(struct json_object *jwk)
{
    struct json_object *operations = jsonx_get(jwk, "key_ops");
    bool is_listed = json_object_is_type(operations, json_type_array);
    bool verifies = !operations;
    for (size_t i = 0; is_listed && i < json_object_array_length(operations); i++)
        verifies |=
            bytes_equal(jsonx_bytes(json_object_array_get_idx(operations, i)), BYTES("verify"));
    return verifies && !jsonx_get(jwk, "d") &&
           (!jsonx_get(jwk, "use") || bytes_equal(member(jwk, "use"), BYTES("sig")));
}

/* The one algorithm of a key, or NULL. An RSA key that does not say is for the one that is wanted,
 * or else for RS256, as OpenID Connect has it. */
static const char *algorithm_of(struct json_object *jwk, const char *wanted)
{
    bool is_stated = jsonx_get(jwk, "alg") != NULL;
    const char *stated = known_algorithm(member(jwk, "alg"));
    if (bytes_equal(member(jwk, "kty"), BYTES("RSA"))) {
        const char *algorithm = is_stated ? stated : wanted ? wanted : "RS256";
        return algorithm && algorithm[0] == 'R' ? algorithm : NULL;
    }
    const struct auth_curve *curve = auth_jwt_curve(member(jwk, "crv"));
    if (!curve || !bytes_equal(member(jwk, "kty"), BYTES("EC")))
        return NULL;
    return !is_stated || auth_jwt_curve(bytes_str(stated)) == curve ? curve->algorithm : NULL;
}

static void add_key(struct json_object *keys, struct json_object *jwk, const char *algorithm)
{
    const struct auth_curve *curve = auth_jwt_curve(bytes_str(algorithm));
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    BIO *pem = BIO_new(BIO_s_mem());
    EVP_PKEY *key = NULL;
    if (builder && pem)
        key = curve ? read_ec(jwk, curve, builder) : read_rsa(jwk, builder);
    if (key && PEM_write_bio_PUBKEY(pem, key)) {
        char *text = NULL;
        long len = BIO_get_mem_data(pem, &text);
        struct json_object *entry = json_object_new_object();
        jsonx_set(entry, "kid", jsonx_copy(jsonx_get(jwk, "kid")));
        jsonx_set_text(entry, "alg", algorithm);
        jsonx_set_bytes(entry, "pem", bytes_of(text, (size_t)len));
        json_object_array_add(keys, entry);
    }
    EVP_PKEY_free(key);
    BIO_free(pem);
    OSSL_PARAM_BLD_free(builder);
    ERR_clear_error();
}

static struct json_object *read_keys(struct json_object *set, const char *wanted,
                                     struct fault *fault)
{
    struct json_object *list =
        json_object_is_type(set, json_type_object) ? jsonx_get(set, "keys") : NULL;
    if (!json_object_is_type(list, json_type_array)) {
        fault_format(fault, FAULT_INVALID_INPUT,
                     "the reply is not a JSON object with an array \"keys\"");
        return NULL;
    }
    if (json_object_array_length(list) > BK_JWK_MAX_KEYS) {
        fault_format(fault, FAULT_INVALID_INPUT, "the set has more than %d keys", BK_JWK_MAX_KEYS);
        return NULL;
    }
    struct json_object *keys = json_object_new_array();
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        struct json_object *jwk = json_object_array_get_idx(list, i);
        if (!json_object_is_type(jwk, json_type_object) || !is_for_verifying(jwk))
            continue;
        const char *algorithm = algorithm_of(jwk, wanted);
        if (algorithm && (!wanted || strcmp(algorithm, wanted) == 0))
            add_key(keys, jwk, algorithm);
    }
    return keys;
}

struct json_object *bk_jwk_read_set(struct bytes text, const char *algorithm, struct fault *fault)
{
    struct json_object *set = jsonx_parse(text, fault);
    struct json_object *keys = read_keys(set, algorithm, fault);
    json_object_put(set);
    return keys;
}

size_t bk_jwk_count(struct json_object *keys)
{
    return keys ? json_object_array_length(keys) : 0;
}

bool bk_jwk_find(struct json_object *keys, struct json_object *header, struct bk_jwk *key)
{
    struct json_object *id = jsonx_get(header, "kid");
    struct json_object *found = NULL;
    for (size_t i = 0; i < bk_jwk_count(keys); i++) {
        struct json_object *entry = json_object_array_get_idx(keys, i);
        bool fits = bytes_equal(member(entry, "alg"), member(header, "alg"));
        if (id ? !json_object_equal(id, jsonx_get(entry, "kid")) : !fits)
            continue;
        if (!id && found)
            return false;
        /* Keys of different kinds may share an id. */
        if (!found || fits)
            found = entry;
    }
    if (found)
        *key = (struct bk_jwk){ known_algorithm(member(found, "alg")),
                                json_object_get_string(jsonx_get(found, "pem")) };
    return found != NULL;
}
