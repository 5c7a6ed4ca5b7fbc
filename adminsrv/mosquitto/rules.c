#include "adminsrv/mosquitto/rules.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

static const char *const accesses[] = {
    [ACL_READ] = "read",
    [ACL_WRITE] = "write",
    [ACL_READ | ACL_WRITE] = "readwrite",
};

/* A '$' is doubled only where it could be taken for a placeholder of ours. */
static void translate_level(struct bytes level, enum mosq_placeholders placeholders,
                            struct buf *out)
{
    bool replaces =
        placeholders == MOSQ_ANYWHERE || (placeholders == MOSQ_WHOLE_LEVELS && level.len == 2);
    for (; level.len; level = bytes_skip(level, 1)) {
        bool is_placeholder =
            bytes_starts_with(level, BYTES("%u")) || bytes_starts_with(level, BYTES("%c"));
        if (level.ptr[0] == '$' && level.len > 1 && bytes_has(BYTES("uc{$%"), level.ptr[1]))
            buf_append(out, BYTES("$"));
        buf_append(out, replaces && is_placeholder ? BYTES("$") : bytes_of(level.ptr, 1));
    }
}

void adm_mosq_add_rule(struct json_object *rules, struct bytes filter,
                       enum mosq_placeholders placeholders, uint8_t access, bool allow)
{
    struct buf ours = { 0 };
    for (struct bytes level; topic_next_level(&filter, &level);) {
        translate_level(level, placeholders, &ours);
        buf_append(&ours, filter.ptr ? BYTES("/") : BYTES(""));
    }
    struct json_object *rule = json_object_new_object();
    jsonx_set_bytes(rule, "filter", buf_bytes(&ours));
    jsonx_set_text(rule, "access", accesses[access]);
    jsonx_set_bool(rule, "allow", allow);
    json_object_array_add(rules, rule);
    buf_deinit(&ours);
}

/* Adds "$name/#" to the keys of branches, if the rule's local topics start so. */
static void note_branch(struct json_object *branches, struct json_object *rule)
{
    char *local = mem_printf("%.*s%.*s", BYTES_ARG(jsonx_bytes(jsonx_get(rule, "localPrefix"))),
                             BYTES_ARG(jsonx_bytes(jsonx_get(rule, "filter"))));
    struct bytes first = bytes_of(local, strcspn(local, "/"));
    if (*local == '$' && !adm_mosq_is_among(first, "$SYS $share $delayed")) {
        char *branch = mem_printf("%.*s/#", BYTES_ARG(first));
        jsonx_set_bool(branches, branch, true);
        free(branch);
    }
    free(local);
}

void adm_mosq_add_everything(const struct mosq_import *import, struct json_object *rules,
                             uint8_t access)
{
    struct json_object *branches = json_object_new_object();
    jsonx_set_bool(branches, "#", true);
    jsonx_set_bool(branches, "$aws/#", true);
    json_object_object_foreach (import->bridges, name, entry) {
        (void)name;
        struct json_object *topics = jsonx_get(jsonx_get(entry, "bridge"), "rules");
        for (size_t i = 0; topics && i < json_object_array_length(topics); i++)
            note_branch(branches, json_object_array_get_idx(topics, i));
    }
    json_object_object_foreach (branches, branch, unused) {
        (void)unused;
        adm_mosq_add_rule(rules, bytes_str(branch), MOSQ_NOWHERE, access, true);
    }
    json_object_put(branches);
    if (access & ACL_READ)
        adm_mosq_add_rule(rules, BYTES("$SYS/#"), MOSQ_NOWHERE, ACL_READ, true);
    if (access & ACL_WRITE)
        adm_mosq_add_rule(rules, BYTES("$SYS/broker/connection/+/state"), MOSQ_NOWHERE, ACL_WRITE,
                          true);
}

static const char *key_at(struct json_object *list, size_t index)
{
    return (const char *)jsonx_print(json_object_array_get_idx(list, index)).ptr;
}

struct json_object *adm_mosq_merge(struct json_object *imported, struct json_object *present,
                                   size_t *others)
{
    struct json_object *merged = jsonx_copy(imported);
    struct json_object *missing = json_object_new_object(); /* true while it is not in present */
    for (size_t i = 0; i < json_object_array_length(imported); i++)
        jsonx_set_bool(missing, key_at(imported, i), true);
    size_t left = (size_t)json_object_object_length(missing);
    *others = 0;
    for (size_t i = 0; present && i < json_object_array_length(present); i++) {
        struct json_object *mark = jsonx_get(missing, key_at(present, i));
        if (mark) {
            left -= json_object_get_boolean(mark) != 0;
            json_object_set_boolean(mark, false);
        } else {
            ++*others;
            json_object_array_add(merged, json_object_get(json_object_array_get_idx(present, i)));
        }
    }
    json_object_put(missing);
    if (left || !*others)
        return merged;
    json_object_put(merged);
    return jsonx_copy(present);
}
