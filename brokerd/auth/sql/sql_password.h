/* The five ways in which a database may hold a password. Any thread; some are slow. */
#pragma once

#include "brokerd/auth/source/source.h"

struct bk_sql_password {
    struct bytes stored; /* followed by a NUL */
    struct bytes salt;
    uint32_t iterations;
};

/* Refuses a wrong password as such, and a stored value that is not of the configured kind as a bad
 * reply. */
bool bk_sql_password_check(const struct auth_sql *config, const struct bk_sql_password *row,
                           struct bytes password, struct bk_verdict *verdict);
