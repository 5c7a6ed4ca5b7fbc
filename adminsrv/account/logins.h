/* The dashboard's logins, each named by a cookie. They are checked in memory and written through
 * to admin.db, so that they outlive a restart and work on a full disk. Any thread. */
#pragma once

#include "common/access/password.h"

struct adm_db;
struct adm_logins;

enum { ADM_LOGIN_LIFETIME_S = 24 * 60 * 60 };

/* Borrows db, and takes up the logins that were stored with the same credentials: any text that
 * changes with the administrator's name or password. Only its digest is kept. */
struct adm_logins *adm_logins_new(struct adm_db *db, const char *credentials);
void adm_logins_free(struct adm_logins *logins);

void adm_logins_add(struct adm_logins *logins, bool default_password,
                    char cookie[PASSWORD_SECRET_SIZE]);
bool adm_logins_has(struct adm_logins *logins, const char *cookie);
void adm_logins_remove(struct adm_logins *logins, const char *cookie);
/* For a change to a chosen password: ends every login but that of cookie, which may be NULL. */
void adm_logins_keep_only(struct adm_logins *logins, const char *cookie, const char *credentials);
/* False without a login; otherwise tells whether they were made with the default password. */
bool adm_logins_password_known(struct adm_logins *logins, bool *is_default);

/* Call it every few seconds. Stores what admin.db could not take at the time, or a restart would
 * undo a logout, and how much time each login has left. */
void adm_logins_catch_up(struct adm_logins *logins);
