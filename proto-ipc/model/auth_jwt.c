#include "proto-ipc/model/auth_jwt.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/text/base64.h"
#include "proto-ipc/model/auth_fields.h"
#include "proto-ipc/model/checks.h"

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

static bool use_public_key(struct auth_jwt *jwt, struct fault *fault)
{
    if (!jwt->public_key)
        return invalid(fault, "publicKey: is required");
    buf_printf(&jwt->key, "%s", jwt->public_key);
    BIO *pem = BIO_new_mem_buf(jwt->key.ptr, (int)jwt->key.len);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *parsed = PEM_read_bio_PUBKEY(pem, NULL, NULL, "");
    bool is_rsa = parsed && EVP_PKEY_is_a(parsed, "RSA");
    EVP_PKEY_free(parsed);
    BIO_free(pem);
    ERR_clear_error();
    return is_rsa || invalid(fault, "publicKey: must be an RSA public key in PEM (BEGIN PUBLIC "
                                    "KEY), not a certificate or a private key");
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

static bool finish(void *value, struct fault *fault)
{
    struct auth_jwt *jwt = &((struct auth_config *)value)->jwt;
    return jwt->algorithm[0] == 'R' ? use_public_key(jwt, fault) : use_secret(jwt, fault);
}

static void release(void *value)
{
    buf_deinit(&((struct auth_config *)value)->jwt.key);
}

static const char *const token_fields[] = { "password", "username", NULL };
static const char *const algorithms[] = {
    "HS256", "HS384", "HS512", "RS256", "RS384", "RS512", NULL
};

static const struct field fields[] = {
    { AUTH_FIELD("from", CHOICE, jwt.from), .choices = token_fields },
    { AUTH_FIELD("algorithm", NAME, jwt.algorithm), .choices = algorithms, .required = true },
    { AUTH_FIELD("secret", STRING, jwt.secret) },
    { AUTH_FIELD("secretBase64", ENCODED, jwt.secret_base64) },
    { AUTH_FIELD("publicKey", STRING, jwt.public_key), .check = check_no_private_key },
    { AUTH_FIELD("issuer", STRING, jwt.issuer) },
    { AUTH_FIELD("audience", STRING, jwt.audience) },
    { AUTH_FIELD("claims", PAIRS, jwt.claims) },
    { AUTH_FIELD("usernameClaim", STRING, jwt.username_claim) },
    { 0 },
};

const struct schema auth_jwt_schema = {
    .fields = fields,
    .size = sizeof(struct auth_config),
    .finish = finish,
    .release = release,
};
