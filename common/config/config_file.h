/* Reading and writing config.json. */
#pragma once

#include "common/config/config.h"

/* Reads and checks the file at path, and writes nothing; a missing file reads as the defaults.
 * overrides may be NULL. A plain password is not hashed and sockets is not filled in: programs
 * that serve get their config from startup_begin(). */
struct config *config_load(const char *path, const struct config_overrides *overrides,
                           struct fault *fault);

/* config_load(), but a missing file is created, and a plain password is hashed and replaced in
 * the file if that can be written. With a password from the environment, nothing is written. Safe
 * in several processes at once. */
struct config *config_load_for_start(const char *path, const struct config_overrides *overrides,
                                     struct fault *fault);

/* Replaces the administrator's password in the file and keeps all else that it holds now. Blocks
 * on the disk. config itself is unchanged. FAULT_FORBIDDEN if a variable gives the password. */
bool config_store_password_hash(const struct config *config, const char *hash, struct fault *fault);
