/* Password and token hashes. Any thread.
 *
 * A stored hash is one of these, with standard base64:
 *
 *     pbkdf2-sha256$ITERATIONS$SALT$KEY    ours, and the only one that is ever written
 *     $7$ITERATIONS$SALT$KEY               Mosquitto 2: PBKDF2-HMAC-SHA512
 *     $6$SALT$KEY                          Mosquitto 1: one SHA-512 of password, then salt
 */
#pragma once

#include "common/base/bytes.h"

enum {
    PASSWORD_ITERATIONS = 210000,
    /* A stored hash that asks for more is malformed: it would hold a worker for too long. */
    PASSWORD_MAX_ITERATIONS = 10000000,
    PASSWORD_SECRET_SIZE = 49,     /* 192 bits in hex, and a NUL */
    PASSWORD_TOKEN_HASH_SIZE = 65, /* SHA-256 in hex, and a NUL */
};

/* Hashes a password that a person chose. Takes about 0.1 s, so keep it off event loops.
 * Released with free(). */
char *password_hash(struct bytes password);
/* The same, but with the salt of other if that is a hash from password_hash(). One derivation then
 * checks a password against both, so a refusal takes no longer while two passwords are good. */
char *password_hash_beside(const char *other, struct bytes password);
/* Makes a secret and returns its hash, released with free(). That has a single iteration:
 * 192 random bits cannot be guessed however cheap a guess is. */
char *password_generate(char secret[PASSWORD_SECRET_SIZE]);

/* What password_verify() will cost, or 0 if stored is not a well-formed hash. */
uint32_t password_iterations(const char *stored);
bool password_hash_valid(const char *stored);
/* False for a malformed hash too. */
bool password_verify(const char *stored, struct bytes password);

/* The same for one hash, or for two with a space between them: the greater cost, and whether the
 * password is that of either. */
uint32_t password_most_iterations(const char *hashes);
bool password_verify_either(const char *hashes, struct bytes password);

/* A random secret for an API token or a login session, and the form in which it is kept. */
void password_new_token(char token[PASSWORD_SECRET_SIZE]);
void password_hash_token(struct bytes token, char hash[PASSWORD_TOKEN_HASH_SIZE]);

/* The time taken tells neither where the two differ nor whether their lengths do. */
bool password_equal(struct bytes a, struct bytes b);
