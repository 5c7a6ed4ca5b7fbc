#include "adminsrv/state/secrets.h"

#include "adminsrv/state/change.h"
#include "proto-ipc/model/base/chosen.h"
#include "proto-ipc/model/bridge.h"

#define MASK "********"

const struct adm_secrets adm_smtp_secrets = {
    .schema = &smtp_schema,
    .keys = (const char *const[]){ "password", NULL },
    .address = (const char *const[]){ "host", "port", NULL },
};

const struct adm_secrets adm_bridge_secrets = {
    .schema = &bridge_schema,
    .keys = (const char *const[]){ "password", "key", NULL },
    .address = (const char *const[]){ "address", NULL },
};

static bool is_set(struct json_object *object, const char *key)
{
    return jsonx_bytes(jsonx_get(object, key)).len > 0;
}

void adm_secrets_mask(const struct adm_secrets *secrets, struct json_object *object)
{
    for (const char *const *key = secrets->keys; *key; key++) {
        if (is_set(object, *key))
            jsonx_set_text(object, *key, MASK);
    }
}

/* The first part of the address that differs, or NULL. A default counts as its value. */
static const char *changed_key(const struct adm_secrets *secrets, struct json_object *a,
                               struct json_object *b)
{
    struct json_object *first = chosen_with_defaults(secrets->schema, a);
    struct json_object *second = chosen_with_defaults(secrets->schema, b);
    const char *const *key = secrets->address;
    while (*key && json_object_equal(jsonx_get(first, *key), jsonx_get(second, *key)))
        key++;
    json_object_put(second);
    json_object_put(first);
    return *key;
}

/* The host that an object names, without any port. */
static struct bytes host_of(const struct adm_secrets *secrets, struct json_object *object)
{
    struct bytes text = jsonx_bytes(jsonx_get(object, secrets->address[0]));
    const char *start = (const char *)text.ptr;
    const char *colon = text.len ? strrchr(start, ':') : NULL;
    bool has_port = colon && (colon == strchr(start, ':') || colon[-1] == ']');
    return has_port ? bytes_of(start, (size_t)(colon - start)) : text;
}

/* A secret that the patch leaves out follows to another port, but to no other host. */
static bool unmask(const struct adm_secrets *secrets, struct json_object *merged,
                   struct json_object *stored, struct json_object *patch, struct fault *fault)
{
    const char *moved = changed_key(secrets, merged, stored);
    bool other_host = !bytes_equal(host_of(secrets, merged), host_of(secrets, stored));
    for (const char *const *key = secrets->keys; *key; key++) {
        bool masked = bytes_equal(jsonx_bytes(jsonx_get(patch, *key)), BYTES(MASK));
        bool left_out = !json_object_object_get_ex(patch, *key, NULL);
        if (masked && !is_set(stored, *key))
            return fault_set(fault, FAULT_INVALID_INPUT, "%s: is a mask, but no secret is stored",
                             *key);
        if (moved && (masked || (left_out && other_host)) && is_set(stored, *key))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "%s: must be entered again, as %s has changed", *key, moved);
        if (masked)
            jsonx_set(merged, *key, jsonx_copy(jsonx_get(stored, *key)));
    }
    return true;
}

struct json_object *adm_secrets_patch(const struct adm_secrets *secrets, struct json_object *stored,
                                      struct json_object *patch, struct fault *fault)
{
    struct json_object *merged = stored ? jsonx_copy(stored) : json_object_new_object();
    jsonx_merge(merged, patch);
    if (!secrets || unmask(secrets, merged, stored, patch, fault))
        return merged;
    json_object_put(merged);
    return NULL;
}

const void *adm_settings_patch(enum section section, const void *stored, struct json_object *patch,
                               struct fault *fault)
{
    const char *key = section_key(section);
    struct json_object *sent = NULL;
    if (!jsonx_read_object(patch, key, &sent, fault))
        return NULL;
    if (!sent)
        return model_ref(stored);

    struct json_object *before = section_write_stored(section, stored);
    struct json_object *after =
        adm_secrets_patch(section == SECTION_SMTP ? &adm_smtp_secrets : NULL, before, sent, fault);
    const void *model = after ? section_read(section, after, key, fault) : NULL;
    if (!after)
        fault_prepend(fault, "%s.", key);
    json_object_put(after);
    json_object_put(before);
    return model;
}

static const void *try_patch(struct adm_state *state, enum section section,
                             struct json_object *patch, struct fault *fault)
{
    const void *stored = adm_state_section(state, section);
    const void *model = adm_settings_patch(section, stored, patch, fault);
    model_unref(stored);
    return model;
}

bool adm_state_try_mail(struct adm_state *state, struct json_object *patch,
                        const struct smtp_settings **smtp, const struct alert_settings **alerts,
                        struct fault *fault)
{
    *smtp = try_patch(state, SECTION_SMTP, patch, fault);
    *alerts = *smtp ? try_patch(state, SECTION_ALERTS, patch, fault) : NULL;
    if (*alerts)
        return true;
    model_unref(*smtp);
    *smtp = NULL;
    return false;
}
