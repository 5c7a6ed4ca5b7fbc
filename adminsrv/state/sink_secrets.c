#include "adminsrv/state/sink_secrets.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "proto-ipc/model/auth/auth_mask.h"

/* A sink's section has the keys of this section of a login source. */
static const struct {
    const char *kind;
    const char *source;
} sections[] = { { "http", "http" }, { "postgres", "sql" }, { "mysql", "sql" } };

/* It shares the section with sink. */
static struct json_object *as_source(struct json_object *sink, size_t index)
{
    struct json_object *source = json_object_new_object();
    jsonx_set(source, sections[index].source,
              json_object_get(jsonx_get(sink, sections[index].kind)));
    return source;
}

void adm_sink_mask(struct json_object *sink)
{
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        if (!jsonx_get(sink, sections[i].kind))
            continue;
        struct json_object *source = as_source(sink, i);
        struct json_object *masked = auth_config_mask(source);
        jsonx_set(sink, sections[i].kind, json_object_get(jsonx_get(masked, sections[i].source)));
        json_object_put(masked);
        json_object_put(source);
    }
}

void adm_sink_mask_path(struct json_object *sink)
{
    struct json_object *http = jsonx_get(sink, "http");
    if (!http)
        return;
    auth_config_mask_url(sink);
    const char *url = json_object_get_string(jsonx_get(http, "url"));
    const char *host = strstr(url, "://") + 3;
    const char *path = host + strcspn(host, "/?#");
    char *masked =
        mem_printf("%.*s%s", (int)(path - url), url, strlen(path) > 1 ? "/********" : "");
    jsonx_set_text(http, "url", masked);
    free(masked);
}

void adm_sink_show_url(struct json_object *object, const char *key, const char *url)
{
    struct json_object *sink = json_object_new_object();
    jsonx_set_text(jsonx_set(sink, "http", json_object_new_object()), "url", url);
    adm_sink_mask(sink);
    jsonx_set(object, key, json_object_get(jsonx_get(jsonx_get(sink, "http"), "url")));
    json_object_put(sink);
}

static bool unmask(struct json_object *sink, struct json_object *stored, size_t index,
                   struct fault *fault)
{
    struct json_object *incoming = as_source(sink, index);
    struct json_object *kept = as_source(stored, index);
    struct fault why;
    bool done = auth_config_unmask(incoming, kept, &why);
    json_object_put(kept);
    json_object_put(incoming);
    return done || fault_set(fault, why.code, "%s%s", sections[index].kind,
                             why.message + strlen(sections[index].source));
}

struct json_object *adm_sink_patch(struct json_object *stored, struct json_object *patch,
                                   struct fault *fault)
{
    /* Masked first, so that a secret which the patch leaves out cannot follow to a new address. */
    struct json_object *merged = stored ? jsonx_copy(stored) : json_object_new_object();
    adm_sink_mask(merged);
    struct json_object *old_kind = jsonx_get(stored, "kind");
    if (old_kind && jsonx_get(patch, "kind") &&
        !json_object_equal(old_kind, jsonx_get(patch, "kind")))
        json_object_object_del(merged, json_object_get_string(old_kind));
    jsonx_merge(merged, patch);
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        if (!unmask(merged, stored, i, fault)) {
            json_object_put(merged);
            return NULL;
        }
    }
    return merged;
}
