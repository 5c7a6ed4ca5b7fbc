/* Spares a start from checking each plain password against its stored hash, at 0.1 s each.
 *
 * A seal is one slow hash of a whole batch of passwords, filed under a digest of the hashes that
 * they were found to fit. It is as costly to test a guess against as those hashes are. There is a
 * seal for all passwords, and one for each sixteenth of them, so that after a change only one batch
 * is checked singly. The file is a cache: losing it costs only time. */
#pragma once

#include "common/access/password.h"
#include "common/base/buf.h"

struct adm_plain {
    char digest[PASSWORD_TOKEN_HASH_SIZE]; /* of its owner's name and the password */
    unsigned batch;
    char *hash;
    bool fits;
};

/* The batch of that owner's password, which is the same in every run. */
unsigned adm_seals_batch(const char *name);

/* Both take a buffer of struct adm_plain. */
/* Sets .fits where a seal vouches for .hash. */
void adm_seals_check(const char *data_dir, struct buf *plains);
/* Leaves the file with the seals of these alone, which must all fit. */
void adm_seals_renew(const char *data_dir, const struct buf *plains);
