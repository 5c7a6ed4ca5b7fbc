#include "proto-ipc/model/auth/auth_jwt.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/access/placeholder.h"
#include "common/base/mem.h"
#include "common/text/base64.h"
#include "proto-ipc/model/auth/auth_fields.h"
#include "proto-ipc/model/auth/auth_http.h"
#include "proto-ipc/model/base/checks.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

static bool read_encoded(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    struct auth_encoded *encoded = place;
    struct json_object *value = jsonx_get(object, field->key);
    encoded->is_set = json_object_get_boolean(value);
    return json_object_is_type(value, json_type_boolean) ||
           FIELD_STRING.read(field, object, &encoded->text, fault);
}

static void free_encoded(const struct field *field, void *place)
{
    FIELD_STRING.release(field, &((struct auth_encoded *)place)->text);
}

static const struct field_type FIELD_ENCODED = { JSON_TYPE(string) | JSON_TYPE(boolean),
                                                 read_encoded, NULL, free_encoded };

static bool read_algorithm(const struct field *field, struct json_object *object, void *place,
                           struct fault *fault)
{
    return !jsonx_get(object, field->key) || FIELD_NAME.read(field, object, place, fault);
}

static const struct field_type FIELD_ALGORITHM = { JSON_TYPE(string), read_algorithm, NULL, NULL };

static const struct auth_curve curves[] = {
    { "ES256", "P-256", 256 },
    { "ES384", "P-384", 384 },
    { "ES512", "P-521", 521 },
};

const struct auth_curve *auth_jwt_curve(struct bytes name)
{
    for (const struct auth_curve *curve = curves; curve < curves + ARRAY_LEN(curves); curve++) {
        if (bytes_equal(name, bytes_str(curve->algorithm)) ||
            bytes_equal(name, bytes_str(curve->name)))
            return curve;
    }
    return NULL;
}

static bool is_on_curve(const EVP_PKEY *key, const struct auth_curve *curve)
{
    char group[64];
    return EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, group, sizeof group, NULL) &&
           OBJ_sn2nid(group) == EC_curve_nist2nid(curve->name);
}

static bool use_public_key(struct auth_jwt *jwt, struct fault *fault)
{
    if (!jwt->public_key)
        return invalid(fault, "publicKey: is required");
    buf_printf(&jwt->key, "%s", jwt->public_key);
    BIO *pem = BIO_new_mem_buf(jwt->key.ptr, (int)jwt->key.len);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *parsed = PEM_read_bio_PUBKEY(pem, NULL, NULL, "");
    const struct auth_curve *curve = auth_jwt_curve(bytes_str(jwt->algorithm));
    bool fits = parsed && (curve ? is_on_curve(parsed, curve) : EVP_PKEY_is_a(parsed, "RSA"));
    EVP_PKEY_free(parsed);
    BIO_free(pem);
    ERR_clear_error();
    return fits || invalid(fault,
                           "publicKey: must be %s %s public key in PEM (BEGIN PUBLIC "
                           "KEY), not a certificate or a private key",
                           curve ? "a" : "an", curve ? curve->name : "RSA");
}

static bool use_secret(struct auth_jwt *jwt, struct fault *fault)
{
    const char *encoded = jwt->secret_base64.text;
    if (encoded && jwt->secret)
        return invalid(fault, "secretBase64: cannot be given together with secret");
    if (!encoded && !jwt->secret)
        return invalid(fault, "secret: is required");
    struct bytes text = bytes_str(encoded ? encoded : jwt->secret);
    if (!jwt->secret_base64.is_set)
        buf_append(&jwt->key, text);
    else if (!base64_decode(text, &jwt->key) || !jwt->key.len)
        return invalid(fault, "%s: must be base64", encoded ? "secretBase64" : "secret");
    return true;
}

/* A provider signs for all its customers and their applications with the same keys. */
static bool use_key_set(const struct auth_jwt *jwt, struct fault *fault)
{
    if (!auth_http_check_url(jwt->jwks_url, fault))
        return fault_within(fault, "jwksUrl: ");
    if (jwt->secret || jwt->secret_base64.text || jwt->public_key)
        return invalid(fault, "jwksUrl: cannot be given together with a secret or publicKey");
    if (jwt->algorithm && jwt->algorithm[0] == 'H')
        return invalid(fault, "algorithm: with jwksUrl, must be an RS or ES one, or left out");
    return (jwt->issuer && jwt->audience) ||
           invalid(fault, "%s: is required with jwksUrl", jwt->issuer ? "audience" : "issuer");
}

static bool check_attribute_claims(const struct auth_pairs *claims, struct fault *fault)
{
    for (size_t i = 0; i < claims->count; i++) {
        const struct auth_pair *claim = &claims->items[i];
        if (!attribute_name_check(bytes_str(claim->name), fault))
            return fault_within(fault, "attributeClaims.%s: ", claim->name);
        if (!*claim->value)
            return invalid(fault, "attributeClaims.%s: must name a claim", claim->name);
        for (const struct auth_pair *earlier = claims->items; earlier < claim; earlier++) {
            if (strcasecmp(earlier->name, claim->name) == 0)
                return invalid(fault, "attributeClaims.%s: is given twice", claim->name);
        }
    }
    return true;
}

static bool finish(void *value, struct fault *fault)
{
    struct auth_jwt *jwt = &((struct auth_config *)value)->jwt;
    if (!check_attribute_claims(&jwt->attribute_claims, fault))
        return false;
    if (jwt->jwks_url)
        return use_key_set(jwt, fault);
    if (!jwt->algorithm)
        return invalid(fault, "algorithm: is required, unless jwksUrl is given");
    return jwt->algorithm[0] == 'H' ? use_secret(jwt, fault) : use_public_key(jwt, fault);
}

static void release(void *value)
{
    buf_deinit(&((struct auth_config *)value)->jwt.key);
}

static const char *const token_fields[] = { "password", "username", NULL };
static const char *const algorithms[] = { "HS256", "HS384", "HS512", "RS256", "RS384",
                                          "RS512", "ES256", "ES384", "ES512", NULL };

static const struct field fields[] = {
    { AUTH_FIELD("from", CHOICE, jwt.from), .choices = token_fields },
    { AUTH_FIELD("algorithm", ALGORITHM, jwt.algorithm), .choices = algorithms },
    { AUTH_FIELD("jwksUrl", STRING, jwt.jwks_url) },
    { AUTH_FIELD("ca", STRING, jwt.ca), .check = check_no_private_key },
    { AUTH_FIELD("secret", STRING, jwt.secret) },
    { AUTH_FIELD("secretBase64", ENCODED, jwt.secret_base64) },
    { AUTH_FIELD("publicKey", STRING, jwt.public_key), .check = check_no_private_key },
    { AUTH_FIELD("issuer", STRING, jwt.issuer) },
    { AUTH_FIELD("audience", STRING, jwt.audience) },
    { AUTH_FIELD("claims", PAIRS, jwt.claims) },
    { AUTH_FIELD("usernameClaim", STRING, jwt.username_claim) },
    { AUTH_FIELD("groupsClaim", STRING, jwt.groups_claim) },
    { AUTH_FIELD("attributeClaims", PAIRS, jwt.attribute_claims) },
    { 0 },
};

const struct schema auth_jwt_schema = {
    .fields = fields,
    .size = sizeof(struct auth_config),
    .finish = finish,
    .release = release,
};
