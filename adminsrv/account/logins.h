/* The dashboard's logins, each named by a cookie. They are checked in memory and written through
 * to admin.db, so that they outlive a restart and work on a full disk. Any thread.
 *
 * A login holds the credentials that it was made with (admin_credentials()), and no name or role.
 * So it ends when that administrator is deleted or gets another password, by whatever means. */
#pragma once

#include "common/access/password.h"

struct adm_db;
struct adm_logins;

enum { ADM_LOGIN_LIFETIME_S = 24 * 60 * 60 };

/* Borrows db, and takes up the logins that it holds. */
struct adm_logins *adm_logins_new(struct adm_db *db);
void adm_logins_free(struct adm_logins *logins);

void adm_logins_add(struct adm_logins *logins, const char *credentials, bool default_password,
                    char cookie[PASSWORD_SECRET_SIZE]);
bool adm_logins_find(struct adm_logins *logins, const char *cookie,
                     char credentials[PASSWORD_TOKEN_HASH_SIZE]);
void adm_logins_remove(struct adm_logins *logins, const char *cookie);
/* Lets the login of cookie outlast a change to a chosen password. */
void adm_logins_carry_over(struct adm_logins *logins, const char *cookie, const char *credentials);
/* Ends the logins whose credentials are not in force. */
void adm_logins_prune(struct adm_logins *logins,
                      bool (*in_force)(void *context, const char *credentials), void *context);
/* False without a login that has these credentials; otherwise tells whether it was made with the
 * default password. */
bool adm_logins_password_known(struct adm_logins *logins, const char *credentials,
                               bool *is_default);

/* Wanted every few seconds. Stores what admin.db could not take at the time, or a restart would
 * undo a logout, and how much time each login has left. */
void adm_logins_catch_up(struct adm_logins *logins);
