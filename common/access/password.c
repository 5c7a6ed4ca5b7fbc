#include "common/access/password.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/text/base64.h"

enum { SALT_LEN = 16, SECRET_LEN = 24, MIN_KEY_LEN = 16, MAX_STORED_LEN = 512 };

static const struct scheme {
    const char *prefix;
    const EVP_MD *(*digest)(void);
    bool is_pbkdf2;
    bool is_mosquitto; /* its keys have the digest's full length, and its passwords end at a NUL */
} schemes[] = {
    { "pbkdf2-sha256$", EVP_sha256, true, false },
    { "$7$", EVP_sha512, true, true },
    { "$6$", EVP_sha512, false, true },
};

struct stored_hash {
    const struct scheme *scheme;
    uint32_t iterations;
    struct buf salt;
    struct buf key;
};

/* These calls fail only when OpenSSL is out of memory or entropy, and no result would be safe. */
static void require(int openssl_result)
{
    if (openssl_result != 1)
        abort();
}

static void write_hex(char *out, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++)
        (void)snprintf(out + 2 * i, 3, "%02x", data[i]);
}

/* Draws a salt unless one is given. */
static char *hash_with(struct bytes password, int iterations, const uint8_t given_salt[SALT_LEN])
{
    uint8_t salt[SALT_LEN];
    uint8_t key[SHA256_DIGEST_LENGTH];
    if (given_salt)
        memcpy(salt, given_salt, sizeof salt);
    else
        require(RAND_bytes(salt, sizeof salt));
    require(PKCS5_PBKDF2_HMAC((const char *)password.ptr, (int)password.len, salt, sizeof salt,
                              iterations, schemes[0].digest(), sizeof key, key));

    char *salt_text = base64_encode(bytes_of(salt, sizeof salt));
    char *key_text = base64_encode(bytes_of(key, sizeof key));
    char *stored = mem_printf("%s%d$%s$%s", schemes[0].prefix, iterations, salt_text, key_text);
    free(salt_text);
    free(key_text);
    return stored;
}

char *password_hash(struct bytes password)
{
    return hash_with(password, PASSWORD_ITERATIONS, NULL);
}

char *password_generate(char secret[PASSWORD_SECRET_SIZE])
{
    password_new_token(secret);
    return hash_with(bytes_str(secret), 1, NULL);
}

static const struct scheme *scheme_of(const char *stored)
{
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        if (bytes_starts_with(bytes_str(stored), bytes_str(schemes[i].prefix)))
            return &schemes[i];
    }
    return NULL;
}

/* Reads "digits$" and returns what follows, or NULL. */
static const char *read_iterations(const char *text, uint32_t *out)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long count = strtoul(text, NULL, 10);
    if (text[digits] != '$' || count < 1 || count > PASSWORD_MAX_ITERATIONS)
        return NULL;
    *out = (uint32_t)count;
    return text + digits + 1;
}

/* The caller releases hash whether or not this succeeds. */
static bool read_stored(const char *stored, struct stored_hash *hash)
{
    *hash = (struct stored_hash){ .scheme = scheme_of(stored), .iterations = 1 };
    if (!hash->scheme || strlen(stored) > MAX_STORED_LEN)
        return false;

    const char *salt = stored + strlen(hash->scheme->prefix);
    if (hash->scheme->is_pbkdf2)
        salt = read_iterations(salt, &hash->iterations);
    const char *salt_end = salt ? strchr(salt, '$') : NULL;
    if (!salt_end || !base64_decode(bytes_of(salt, (size_t)(salt_end - salt)), &hash->salt) ||
        !base64_decode(bytes_str(salt_end + 1), &hash->key))
        return false;

    size_t shortest = hash->scheme->is_mosquitto ? SHA512_DIGEST_LENGTH : MIN_KEY_LEN;
    return hash->salt.len > 0 && hash->key.len >= shortest && hash->key.len <= EVP_MAX_MD_SIZE;
}

static void stored_hash_deinit(struct stored_hash *hash)
{
    buf_deinit(&hash->salt);
    buf_deinit(&hash->key);
}

uint32_t password_iterations(const char *stored)
{
    struct stored_hash hash;
    bool valid = read_stored(stored, &hash);
    stored_hash_deinit(&hash);
    return valid ? hash.iterations : 0;
}

char *password_hash_beside(const char *other, struct bytes password)
{
    struct stored_hash hash;
    bool alike = read_stored(other, &hash) && hash.scheme == &schemes[0] &&
                 hash.iterations == PASSWORD_ITERATIONS && hash.salt.len == SALT_LEN;
    char *stored = hash_with(password, PASSWORD_ITERATIONS, alike ? hash.salt.ptr : NULL);
    stored_hash_deinit(&hash);
    return stored;
}

bool password_hash_valid(const char *stored)
{
    return password_iterations(stored) != 0;
}

static void derive_key(const struct stored_hash *hash, struct bytes password,
                       uint8_t key[EVP_MAX_MD_SIZE])
{
    const EVP_MD *digest = hash->scheme->digest();
    if (hash->scheme->is_mosquitto && password.len)
        password.len = strnlen((const char *)password.ptr, password.len);
    if (hash->scheme->is_pbkdf2) {
        require(PKCS5_PBKDF2_HMAC((const char *)password.ptr, (int)password.len, hash->salt.ptr,
                                  (int)hash->salt.len, (int)hash->iterations, digest,
                                  (int)hash->key.len, key));
        return;
    }
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    require(context && EVP_DigestInit_ex(context, digest, NULL) &&
            EVP_DigestUpdate(context, password.ptr, password.len) &&
            EVP_DigestUpdate(context, hash->salt.ptr, hash->salt.len) &&
            EVP_DigestFinal_ex(context, key, NULL));
    EVP_MD_CTX_free(context);
}

bool password_verify(const char *stored, struct bytes password)
{
    struct stored_hash hash;
    bool right = read_stored(stored, &hash);
    if (right) {
        uint8_t key[EVP_MAX_MD_SIZE];
        derive_key(&hash, password, key);
        right = CRYPTO_memcmp(key, hash.key.ptr, hash.key.len) == 0;
    }
    stored_hash_deinit(&hash);
    return right;
}

uint32_t password_most_iterations(const char *hashes)
{
    const char *space = strchr(hashes, ' ');
    if (!space)
        return password_iterations(hashes);
    char *first = bytes_dup(bytes_of(hashes, (size_t)(space - hashes)));
    uint32_t a = password_iterations(first);
    uint32_t b = password_iterations(space + 1);
    free(first);
    return a > b ? a : b;
}

static bool derive_alike(const struct stored_hash *a, const struct stored_hash *b)
{
    return a->scheme == b->scheme && a->iterations == b->iterations && a->key.len == b->key.len &&
           bytes_equal(buf_bytes(&a->salt), buf_bytes(&b->salt));
}

bool password_verify_either(const char *hashes, struct bytes password)
{
    const char *space = strchr(hashes, ' ');
    if (!space)
        return password_verify(hashes, password);
    char *first = bytes_dup(bytes_of(hashes, (size_t)(space - hashes)));
    struct stored_hash both[2];
    bool valid[] = { read_stored(first, &both[0]), read_stored(space + 1, &both[1]) };
    uint8_t key[EVP_MAX_MD_SIZE];
    bool right = false;
    for (size_t i = 0; i < ARRAY_LEN(both); i++) {
        if (!valid[i])
            continue;
        if (i == 0 || !valid[0] || !derive_alike(&both[0], &both[1]))
            derive_key(&both[i], password, key);
        right |= CRYPTO_memcmp(key, both[i].key.ptr, both[i].key.len) == 0;
    }
    stored_hash_deinit(&both[0]);
    stored_hash_deinit(&both[1]);
    free(first);
    return right;
}

void password_new_token(char token[PASSWORD_SECRET_SIZE])
{
    uint8_t secret[SECRET_LEN];
    require(RAND_bytes(secret, sizeof secret));
    write_hex(token, secret, sizeof secret);
}

static void sha256(struct bytes data, uint8_t digest[SHA256_DIGEST_LENGTH])
{
    require(EVP_Digest(data.ptr, data.len, digest, NULL, EVP_sha256(), NULL));
}

void password_hash_token(struct bytes token, char hash[PASSWORD_TOKEN_HASH_SIZE])
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    sha256(token, digest);
    write_hex(hash, digest, sizeof digest);
}

bool password_equal(struct bytes a, struct bytes b)
{
    uint8_t digest_a[SHA256_DIGEST_LENGTH];
    uint8_t digest_b[SHA256_DIGEST_LENGTH];
    sha256(a, digest_a);
    sha256(b, digest_b);
    return CRYPTO_memcmp(digest_a, digest_b, sizeof digest_a) == 0;
}
