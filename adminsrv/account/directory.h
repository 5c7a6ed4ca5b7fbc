/* Who the administrators are: the primary one of config.json, and those listed in users.json. Any
 * thread. */
#pragma once

#include "adminsrv/account/role.h"

struct config;
struct adm_state;
struct adm_directory;

/* A copy of one administrator, as things stood when it was looked up. */
struct adm_person {
    char name[ADMIN_NAME_MAX_BYTES + 1];
    enum adm_role role;
    bool listed;
    char credentials[PASSWORD_TOKEN_HASH_SIZE]; /* see admin_credentials() */
};

/* Borrows both. */
struct adm_directory *adm_directory_new(const struct config *config, struct adm_state *state);
void adm_directory_free(struct adm_directory *directory);

/* Returns the hash of the password, released with free(), or NULL if nobody has this name. If the
 * primary administrator and a listed one have the same name, only the primary one exists. */
char *adm_directory_by_name(struct adm_directory *directory, const char *name,
                            struct adm_person *out);
bool adm_directory_by_credentials(struct adm_directory *directory, const char *credentials,
                                  struct adm_person *out);
/* Stores another hash, and brings person up to date. Blocks. */
bool adm_directory_set_password(struct adm_directory *directory, struct adm_person *person,
                                const char *hash, struct fault *fault);
/* Takes over a password that the primary administrator has set on another node of a cluster, unless
 * this node has one from the environment. Returns whether that has happened in this run. */
bool adm_directory_follow(struct adm_directory *directory);
