#include "adminsrv/provision/references.h"

#include <stdlib.h>

#include "common/config/environment.h"
#include "common/platform/file.h"

struct resolver {
    struct adm_references *references;
    const char *directory;
    struct buf path;
};

static char *read_variable(const char *name, struct fault *fault)
{
    char *text = environment_get(name);
    if (text && *text)
        return text;
    fault_format(fault, FAULT_INVALID_INPUT, "the variable %.100s is %s", name,
                 text ? "empty" : "not set");
    free(text);
    return NULL;
}

static struct json_object *look_up(struct resolver *resolver, struct json_object *reference,
                                   struct fault *fault)
{
    struct json_object *variable = jsonx_get(reference, "fromEnv");
    struct bytes name = jsonx_bytes(variable ? variable : jsonx_get(reference, "fromFile"));
    if (json_object_object_length(reference) != 1 || !name.len || !bytes_is_text(name)) {
        fault_format(fault, FAULT_INVALID_INPUT,
                     "must be either {\"fromEnv\": \"NAME\"} or {\"fromFile\": \"PATH\"}");
        return NULL;
    }
    char *path = variable ? NULL : file_path_join(resolver->directory, (const char *)name.ptr);
    char *text =
        path ? environment_read_file(path, fault) : read_variable((const char *)name.ptr, fault);
    if (path)
        text_list_add(&resolver->references->files, path);
    resolver->references->unset = !text;
    struct json_object *value = text ? json_object_new_string(text) : NULL;
    free(text);
    return value;
}

static bool resolve_within(struct resolver *resolver, struct json_object *value,
                           struct fault *fault);

/* *found is what takes the place of value, or NULL if that stays. */
static bool resolve(struct resolver *resolver, struct json_object *value,
                    struct json_object **found, struct fault *fault)
{
    *found = NULL;
    if (!jsonx_get(value, "fromEnv") && !jsonx_get(value, "fromFile"))
        return resolve_within(resolver, value, fault);
    *found = look_up(resolver, value, fault);
    return *found || fault_within(fault, "%.*s: ", BYTES_ARG(buf_bytes(&resolver->path)));
}

static bool resolve_within(struct resolver *resolver, struct json_object *value,
                           struct fault *fault)
{
    size_t len = resolver->path.len;
    struct json_object *found;
    if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach (value, key, member) {
            resolver->path.len = len;
            buf_printf(&resolver->path, "%s%s", len ? "." : "", key);
            if (!resolve(resolver, member, &found, fault))
                return false;
            if (found)
                jsonx_set(value, key, found);
        }
    } else if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++) {
            resolver->path.len = len;
            buf_printf(&resolver->path, "[%zu]", i);
            if (!resolve(resolver, json_object_array_get_idx(value, i), &found, fault))
                return false;
            if (found)
                json_object_array_put_idx(value, i, found);
        }
    }
    return true;
}

bool adm_references_resolve(struct adm_references *references, struct json_object *root,
                            const char *directory, struct fault *fault)
{
    struct resolver resolver = { .references = references, .directory = directory };
    bool resolved = resolve_within(&resolver, root, fault);
    buf_deinit(&resolver.path);
    return resolved;
}
