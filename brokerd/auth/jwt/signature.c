/* libjwt checks every token that it can read. It reads none with an integer past 64 bits, and the
 * version in Debian 12 none with a typ other than JWT. Identity providers issue both, and the
 * signature covers those parts, so such a token is checked with OpenSSL, as libjwt would have. */
#include "brokerd/auth/jwt/signature.h"

#include <jwt.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text/base64.h"
#include "proto-ipc/model/auth/auth_jwt.h"

#define FUNCTIONS(X) X(jwt_decode) X(jwt_free) X(jwt_get_alg) X(jwt_str_alg)
LIBRARY(libjwt, FUNCTIONS);

bool bk_signature_prepare(struct bk_verdict *verdict)
{
    return bk_source_load(&libjwt.library, verdict);
}

static bool libjwt_can_read(const char *token)
{
    jwt_t *unverified = NULL;
    bool can = libjwt.jwt_decode(&unverified, token, NULL, 0) == 0;
    libjwt.jwt_free(unverified);
    return can;
}

/* libjwt believes the token about the algorithm. */
static bool verify_with_libjwt(const char *token, const char *algorithm, struct bytes key)
{
    jwt_t *jwt = NULL;
    bool right = libjwt.jwt_decode(&jwt, token, key.ptr, (int)key.len) == 0 &&
                 libjwt.jwt_get_alg(jwt) == libjwt.jwt_str_alg(algorithm);
    libjwt.jwt_free(jwt);
    return right;
}

static bool verify_mac(const EVP_MD *digest, struct bytes secret, struct bytes text,
                       struct bytes signature)
{
    uint8_t expected[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    return HMAC(digest, secret.ptr, (int)secret.len, text.ptr, text.len, expected, &len) &&
           len == signature.len && CRYPTO_memcmp(expected, signature.ptr, len) == 0;
}

/* A token has the two numbers side by side (RFC 7518, 3.4), and OpenSSL wants them in DER. */
static bool convert_to_der(struct buf *signature, const struct auth_curve *curve)
{
    int half = (int)(curve->bits + 7) / 8;
    if (signature->len != 2 * (size_t)half)
        return false;
    ECDSA_SIG *pair = ECDSA_SIG_new();
    uint8_t *der = NULL;
    int len = pair && ECDSA_SIG_set0(pair, BN_bin2bn(signature->ptr, half, NULL),
                                     BN_bin2bn(signature->ptr + half, half, NULL))
                  ? i2d_ECDSA_SIG(pair, &der)
                  : 0;
    signature->len = 0;
    buf_append(signature, bytes_of(der, len > 0 ? (size_t)len : 0));
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return len > 0;
}

static bool verify_by_public_key(const EVP_MD *digest, struct bytes pem, struct bytes text,
                                 struct bytes signature)
{
    BIO *input = BIO_new_mem_buf(pem.ptr, (int)pem.len);
    EVP_PKEY *key = PEM_read_bio_PUBKEY(input, NULL, NULL, "");
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool right = key && context && EVP_DigestVerifyInit(context, NULL, digest, NULL, key) == 1 &&
                 EVP_DigestVerify(context, signature.ptr, signature.len, text.ptr, text.len) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    return right;
}

static bool verify_with_openssl(const char *token, const char *algorithm, struct bytes key)
{
    char name[sizeof "SHA256"];
    (void)snprintf(name, sizeof name, "SHA%s", algorithm + 2);
    const EVP_MD *digest = EVP_get_digestbyname(name);
    const struct auth_curve *curve = auth_jwt_curve(bytes_str(algorithm));
    const char *dot = strrchr(token, '.');
    struct bytes text = bytes_of(token, (size_t)(dot - token));

    struct buf signature = { 0 };
    bool right = digest && base64_decode_url(bytes_str(dot + 1), &signature) && signature.len &&
                 (!curve || convert_to_der(&signature, curve)) &&
                 (algorithm[0] == 'H' ? verify_mac : verify_by_public_key)(digest, key, text,
                                                                           buf_bytes(&signature));
    buf_deinit(&signature);
    return right;
}

bool bk_signature_is_right(struct bytes token, const char *algorithm, struct bytes key)
{
    char *text = bytes_dup(token);
    /* Given no key, libjwt would pass any token. */
    bool right = key.len && (libjwt_can_read(text) ? verify_with_libjwt(text, algorithm, key)
                                                   : verify_with_openssl(text, algorithm, key));
    free(text);
    ERR_clear_error();
    return right;
}
