#include "brokerd/auth/sql/sql_password.h"

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "common/access/password.h"
#include "common/base/mem.h"

enum {
    MIN_KEY_LEN = 16,
    MAX_KEY_LEN = 128,
    BCRYPT_LEN = 60,
    MAX_BCRYPT_COST = 16, /* four seconds; each step doubles it */
};

enum outcome { WRONG, RIGHT, MALFORMED };

static enum outcome compare(struct bytes a, struct bytes b)
{
    return password_equal(a, b) ? RIGHT : WRONG;
}

/* Empty unless stored is hex, in either case. */
static struct bytes decode_hex(struct bytes stored, uint8_t out[MAX_KEY_LEN])
{
    size_t len = 0;
    if (!OPENSSL_hexstr2buf_ex(out, MAX_KEY_LEN, &len, (const char *)stored.ptr, '\0'))
        ERR_clear_error();
    return bytes_of(out, 2 * len == stored.len ? len : 0);
}

static enum outcome check_digest(const EVP_MD *kind, struct bytes stored, struct bytes salted)
{
    uint8_t decoded[MAX_KEY_LEN];
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    struct bytes expected = decode_hex(stored, decoded);
    if (!EVP_Digest(salted.ptr, salted.len, digest, &len, kind, NULL) || expected.len != len)
        return MALFORMED;
    return compare(expected, bytes_of(digest, len));
}

static enum outcome check_salted(const struct auth_sql *config, const struct bk_sql_password *row,
                                 struct bytes password)
{
    struct buf salted = { 0 };
    if (config->salt_position == AUTH_SALT_PREFIX)
        buf_append(&salted, row->salt);
    buf_append(&salted, password);
    if (config->salt_position == AUTH_SALT_SUFFIX)
        buf_append(&salted, row->salt);

    const EVP_MD *kind = config->hash == AUTH_HASH_SHA256 ? EVP_sha256() : EVP_sha512();
    enum outcome outcome = config->hash == AUTH_HASH_PLAIN
                               ? compare(row->stored, buf_bytes(&salted))
                               : check_digest(kind, row->stored, buf_bytes(&salted));
    buf_deinit(&salted);
    return outcome;
}

static enum outcome check_bcrypt(struct bytes stored, struct bytes password)
{
    /* crypt() would take any other string for a DES salt. */
    const char *setting = (const char *)stored.ptr;
    if (stored.len != BCRYPT_LEN || strncmp(setting, "$2", 2) != 0 || !strchr("aby", setting[2]) ||
        strtol(setting + strlen("$2b$"), NULL, 10) > MAX_BCRYPT_COST)
        return MALFORMED;
    if (bytes_has(password, 0) || password.len >= CRYPT_MAX_PASSPHRASE_SIZE)
        return WRONG;

    struct crypt_data *scratch = mem_zalloc(sizeof *scratch);
    char *phrase = bytes_dup(password);
    const char *hashed = crypt_rn(phrase, setting, scratch, sizeof *scratch);
    enum outcome outcome = hashed ? compare(stored, bytes_str(hashed)) : MALFORMED;
    free(phrase);
    free(scratch);
    return outcome;
}

static enum outcome check_pbkdf2(const struct auth_sql *config, const struct bk_sql_password *row,
                                 struct bytes password)
{
    const char *text = (const char *)row->stored.ptr;
    if (password_hash_valid(text))
        return password_verify(text, password) ? RIGHT : WRONG;

    uint8_t decoded[MAX_KEY_LEN];
    uint8_t key[MAX_KEY_LEN];
    struct bytes expected = decode_hex(row->stored, decoded);
    if (expected.len < MIN_KEY_LEN ||
        !PKCS5_PBKDF2_HMAC((const char *)password.ptr, (int)password.len, row->salt.ptr,
                           (int)row->salt.len, (int)row->iterations,
                           EVP_get_digestbyname(config->digest), (int)expected.len, key))
        return MALFORMED;
    return compare(expected, bytes_of(key, expected.len));
}

bool bk_sql_password_check(const struct auth_sql *config, const struct bk_sql_password *row,
                           struct bytes password, struct bk_verdict *verdict)
{
    if (!row->stored.len)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "passwordQuery: the stored password is NULL or empty");
    enum outcome outcome = MALFORMED;
    if (config->hash == AUTH_HASH_BCRYPT)
        outcome = check_bcrypt(row->stored, password);
    else if (config->hash == AUTH_HASH_PBKDF2)
        outcome = check_pbkdf2(config, row, password);
    else
        outcome = check_salted(config, row, password);

    if (outcome == MALFORMED)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "passwordQuery: the stored password is not of the kind that "
                                  "passwordHash names");
    return outcome == RIGHT || bk_verdict_refuse(verdict, REASON_WRONG_PASSWORD);
}
