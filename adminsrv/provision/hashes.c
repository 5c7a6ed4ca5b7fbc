#include "adminsrv/provision/hashes.h"

#include <stdlib.h>

#include "adminsrv/state/entries.h"
#include "common/base/mem.h"

/* "" where there is none. Released with free(). */
static char *stored_hash(struct adm_state *state, size_t part, const char *name)
{
    if (part == ADM_PART_USERS) {
        const struct user *user = user_set_find(&adm_state_lock(state)->users, bytes_str(name));
        char *hash = mem_strdup(user ? user->password_hash : "");
        adm_state_unlock(state);
        return hash;
    }
    enum section section = (enum section)part;
    struct json_object *entries =
        adm_entries_split(section, adm_state_section_json(state, section));
    char *hash = bytes_dup(jsonx_bytes(jsonx_get(jsonx_get(entries, name), "passwordHash")));
    json_object_put(entries);
    return hash;
}

static struct json_object *find_hash(struct adm_state *state, size_t part,
                                     const struct adm_entry *entry)
{
    char *hash = stored_hash(state, part, entry->name);
    if (!password_verify(hash, bytes_str(entry->password))) {
        free(hash);
        hash = password_hash(bytes_str(entry->password));
    }
    struct json_object *json = json_object_new_string(hash);
    free(hash);
    return json;
}

static void name_password(size_t part, const struct adm_entry *entry,
                          char digest[PASSWORD_TOKEN_HASH_SIZE])
{
    char *text =
        mem_printf("%zu %zu %s %s", part, strlen(entry->name), entry->name, entry->password);
    password_hash_token(bytes_str(text), digest);
    free(text);
}

bool adm_hashes_fill(struct json_object **known, struct adm_declaration *declaration,
                     struct adm_state *state, const atomic_bool *stopping)
{
    struct json_object *in_use = json_object_new_object();
    for (size_t part = 0; part < ADM_PART_COUNT; part++) {
        const struct buf *entries = &declaration->parts[part].entries;
        for (size_t i = 0; !*stopping && i < BUF_COUNT(entries, struct adm_entry); i++) {
            struct adm_entry *entry = &BUF_ITEMS(entries, struct adm_entry)[i];
            if (!entry->password)
                continue;
            char key[PASSWORD_TOKEN_HASH_SIZE];
            name_password(part, entry, key);
            struct json_object *hash = json_object_get(jsonx_get(*known, key));
            hash = jsonx_set(in_use, key, hash ? hash : find_hash(state, part, entry));
            jsonx_set(entry->value, "passwordHash", json_object_get(hash));
        }
    }
    json_object_put(*known);
    *known = in_use;
    return !*stopping;
}
