/* Hashes the chosen passwords of a file a few at a time, so that progress can be told in between.
 */
#pragma once

#include "adminsrv/csv/user_file.h"

struct adm_hashing {
    struct adm_user_file *file;
    bool dry_run; /* only compares with the hashes that rows have, and drops those that differ */
    size_t next_row;
    size_t done;
    size_t total;
};

/* A row's hash is NULL, or that of its user so far. It stays if it is of the row's password, so
 * that importing a file again changes nothing. */
void adm_hashing_begin(struct adm_hashing *hashing, struct adm_user_file *file, bool dry_run);
/* Takes a fraction of a second, on all cores but one. For as long as done is less than total. */
void adm_hashing_step(struct adm_hashing *hashing);
