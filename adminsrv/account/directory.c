#include "adminsrv/account/directory.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/state/change.h"
#include "adminsrv/state/transaction.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/config/config_file.h"
#include "common/platform/file.h"
#include "common/text/log.h"

struct adm_directory {
    const struct config *config;
    struct adm_state *state;
    uv_mutex_t lock; /* for the primary administrator */
    struct adm_person primary;
    char *primary_hash;

    /* In a cluster. Each password that it sets is taken over once, so that one which is typed into
     * config.json afterwards still resets a lost one. */
    uv_mutex_t following;                 /* for the rest; taken first */
    char taken[PASSWORD_TOKEN_HASH_SIZE]; /* a digest of its hash, also kept in TAKEN_FILE */
    bool follows;                         /* it was taken over in this run */
};

#define TAKEN_FILE "admin-password.taken"

static void set_primary_hash(struct adm_directory *directory, const char *hash)
{
    uv_mutex_lock(&directory->lock);
    free(directory->primary_hash);
    directory->primary_hash = mem_strdup(hash);
    admin_credentials(directory->config->auth.username, hash, directory->primary.credentials);
    uv_mutex_unlock(&directory->lock);
}

static bool shares_password(const struct config *config)
{
    return config_in_cluster(config) && !*config->auth.variable;
}

static void recall_taken(struct adm_directory *directory)
{
    struct fault ignored; /* it is then taken over again */
    struct buf text = { 0 };
    char *path = file_path_join(directory->config->data_dir, TAKEN_FILE);
    if (file_read(path, sizeof directory->taken, &text, &ignored))
        bytes_copy_text(directory->taken, sizeof directory->taken, buf_bytes(&text));
    free(path);
    buf_deinit(&text);
}

static void take_over(struct adm_directory *directory, const char *hash, const char *digest)
{
    struct fault fault;
    char *path = file_path_join(directory->config->data_dir, TAKEN_FILE);
    set_primary_hash(directory, hash);
    memcpy(directory->taken, digest, sizeof directory->taken);
    directory->follows = true;
    if (!config_store_password_hash(directory->config, hash, &fault) ||
        !file_replace(path, bytes_str(digest), &fault))
        log_warn("the administrator's new password holds, but is not saved here: %s",
                 fault.message);
    free(path);
}

bool adm_directory_follow(struct adm_directory *directory)
{
    if (!shares_password(directory->config))
        return false;
    uv_mutex_lock(&directory->following);
    const struct applied_config *applied = adm_state_section(directory->state, SECTION_APPLIED);
    char digest[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(applied->admin_password_hash), digest);
    if (strcmp(digest, directory->taken) != 0 && password_hash_valid(applied->admin_password_hash))
        take_over(directory, applied->admin_password_hash, digest);
    bool follows = directory->follows;
    uv_mutex_unlock(&directory->following);
    model_unref(applied);
    return follows;
}

struct adm_directory *adm_directory_new(const struct config *config, struct adm_state *state)
{
    struct adm_directory *directory = mem_alloc(sizeof *directory);
    *directory =
        (struct adm_directory){ .config = config, .state = state, .primary.role = ADM_ROLE_ADMIN };
    uv_mutex_init(&directory->lock);
    bytes_copy_text(directory->primary.name, sizeof directory->primary.name,
                    bytes_str(config->auth.username));
    set_primary_hash(directory, config->auth.password_hash);
    uv_mutex_init(&directory->following);
    if (shares_password(config))
        recall_taken(directory);
    adm_directory_follow(directory);
    return directory;
}

void adm_directory_free(struct adm_directory *directory)
{
    uv_mutex_destroy(&directory->lock);
    uv_mutex_destroy(&directory->following);
    free(directory->primary_hash);
    free(directory);
}

static bool is_primary(const struct adm_directory *directory, const char *name)
{
    return strcmp(name, directory->config->auth.username) == 0;
}

static void describe(const struct admin *admin, struct adm_person *out)
{
    *out = (struct adm_person){ .role = adm_role_of(admin->role), .listed = true };
    bytes_copy_text(out->name, sizeof out->name, bytes_str(admin->username));
    memcpy(out->credentials, admin->credentials, sizeof out->credentials);
}

char *adm_directory_by_name(struct adm_directory *directory, const char *name,
                            struct adm_person *out)
{
    char *hash = NULL;
    if (is_primary(directory, name)) {
        uv_mutex_lock(&directory->lock);
        *out = directory->primary;
        hash = mem_strdup(directory->primary_hash);
        uv_mutex_unlock(&directory->lock);
        return hash;
    }
    const struct admins *admins = adm_state_section(directory->state, SECTION_ADMINS);
    const struct admin *admin = admins_find(admins, name);
    if (admin) {
        describe(admin, out);
        hash = mem_strdup(admin->password_hash);
    }
    model_unref(admins);
    return hash;
}

bool adm_directory_by_credentials(struct adm_directory *directory, const char *credentials,
                                  struct adm_person *out)
{
    uv_mutex_lock(&directory->lock);
    *out = directory->primary;
    uv_mutex_unlock(&directory->lock);
    bool found = strcmp(out->credentials, credentials) == 0;

    const struct admins *admins = adm_state_section(directory->state, SECTION_ADMINS);
    for (size_t i = 0; !found && i < admins->count; i++) {
        const struct admin *admin = &admins->items[i];
        found =
            strcmp(admin->credentials, credentials) == 0 && !is_primary(directory, admin->username);
        if (found)
            describe(admin, out);
    }
    model_unref(admins);
    return found;
}

struct replacement {
    const struct adm_person *person;
    const char *hash;
};

static bool replace_listed_hash(struct adm_change *change, void *context, struct fault *fault)
{
    const struct replacement *replacement = context;
    const struct admins *admins = change->before->sections[SECTION_ADMINS];
    const struct admin *admin = admins_find(admins, replacement->person->name);
    if (!admin || strcmp(admin->credentials, replacement->person->credentials) != 0)
        return fault_set(fault, FAULT_CHANGED, "somebody else has just changed this account");
    struct json_object *list = adm_change_json(change, SECTION_ADMINS);
    jsonx_set_text(json_object_array_get_idx(list, (size_t)(admin - admins->items)), "passwordHash",
                   replacement->hash);
    bool replaced = adm_change_set(change, SECTION_ADMINS, list, "admins", fault);
    json_object_put(list);
    return replaced;
}

static bool replace_shared_hash(struct adm_change *change, void *context, struct fault *fault)
{
    const struct replacement *replacement = context;
    struct json_object *applied = adm_change_json(change, SECTION_APPLIED);
    jsonx_set_text(applied, "adminPasswordHash", replacement->hash);
    bool replaced = adm_change_set(change, SECTION_APPLIED, applied, "", fault);
    json_object_put(applied);
    return replaced;
}

bool adm_directory_set_password(struct adm_directory *directory, struct adm_person *person,
                                const char *hash, struct fault *fault)
{
    if (person->listed) {
        if (!adm_state_change(directory->state, replace_listed_hash,
                              &(struct replacement){ person, hash }, fault))
            return false;
    } else if (shares_password(directory->config)) {
        if (!adm_state_change(directory->state, replace_shared_hash,
                              &(struct replacement){ person, hash }, fault))
            return false;
        adm_directory_follow(directory);
    } else if (config_store_password_hash(directory->config, hash, fault)) {
        set_primary_hash(directory, hash);
    } else {
        return fault_within(fault, "the password cannot be saved: ");
    }
    admin_credentials(person->listed ? person->name : directory->config->auth.username, hash,
                      person->credentials);
    return true;
}
