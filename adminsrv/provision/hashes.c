#include "adminsrv/provision/hashes.h"

#include <stdlib.h>

#include "adminsrv/provision/seals.h"
#include "adminsrv/state/entries.h"
#include "adminsrv/state/state.h"
#include "common/base/mem.h"
#include "common/config/config.h"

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

/* known has the hashes of the last application, by digest. */
static struct adm_plain describe(struct adm_state *state, struct json_object *known, size_t part,
                                 const struct adm_entry *entry)
{
    struct adm_plain plain = { .batch = adm_seals_batch(entry->name) };
    char *text = mem_printf("%s %zu %s %s", adm_part_path(part), strlen(entry->name), entry->name,
                            entry->password);
    password_hash_token(bytes_str(text), plain.digest);
    free(text);
    const char *hash = json_object_get_string(jsonx_get(known, plain.digest));
    plain.fits = hash != NULL;
    plain.hash = hash ? mem_strdup(hash) : stored_hash(state, part, entry->name);
    return plain;
}

static void make_fit(struct adm_plain *plain, const char *password)
{
    if (!password_verify(plain->hash, bytes_str(password))) {
        free(plain->hash);
        plain->hash = password_hash(bytes_str(password));
    }
    plain->fits = true;
}

/* Empties hashes. */
static struct json_object *take_known(struct adm_hashes *hashes)
{
    struct json_object *known = json_object_new_object();
    for (size_t i = 0; i < BUF_COUNT(&hashes->plains, struct adm_plain); i++) {
        const struct adm_plain *plain = &BUF_ITEMS(&hashes->plains, struct adm_plain)[i];
        if (plain->fits)
            jsonx_set_text(known, plain->digest, plain->hash);
    }
    adm_hashes_deinit(hashes);
    return known;
}

bool adm_hashes_fill(struct adm_hashes *hashes, struct adm_declaration *declaration,
                     struct adm_app *app)
{
    struct json_object *known = take_known(hashes);
    struct buf owners = { 0 };
    for (size_t part = 0; part < ADM_PART_COUNT; part++) {
        const struct buf *entries = &declaration->parts[part].entries;
        for (size_t i = 0; i < BUF_COUNT(entries, struct adm_entry); i++) {
            struct adm_entry *entry = &BUF_ITEMS(entries, struct adm_entry)[i];
            if (!entry->password)
                continue;
            *BUF_PUSH(&owners, struct adm_entry) = *entry;
            *BUF_PUSH(&hashes->plains, struct adm_plain) = describe(app->state, known, part, entry);
        }
    }
    json_object_put(known);
    adm_seals_check(app->config->data_dir, &hashes->plains);

    size_t singly = 0;
    for (size_t i = 0; !app->stopping && i < BUF_COUNT(&owners, struct adm_entry); i++) {
        const struct adm_entry *entry = &BUF_ITEMS(&owners, struct adm_entry)[i];
        struct adm_plain *plain = &BUF_ITEMS(&hashes->plains, struct adm_plain)[i];
        if (!plain->fits) {
            make_fit(plain, entry->password);
            singly++;
        }
        jsonx_set_text(entry->value, "passwordHash", plain->hash);
    }
    if (singly)
        log_info("provisioned passwords hashed or checked one by one: %zu", singly);
    buf_deinit(&owners);
    return !app->stopping;
}

void adm_hashes_deinit(struct adm_hashes *hashes)
{
    for (size_t i = 0; i < BUF_COUNT(&hashes->plains, struct adm_plain); i++)
        free(BUF_ITEMS(&hashes->plains, struct adm_plain)[i].hash);
    buf_deinit(&hashes->plains);
}
