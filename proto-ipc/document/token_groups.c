#include "proto-ipc/document/token_groups.h"

#include "common/text/jsonx.h"

static bool tokens_name_groups(const struct auth_section *auth)
{
    const struct auth_config *source = NULL;
    for (size_t i = 0; (source = auth_config_source(auth->config, i)); i++) {
        if (source->jwt.groups_claim)
            return true;
    }
    return false;
}

static bool restricts(const struct group *group)
{
    return group->client_ids.count > 0 || acl_denies_any(group->acl);
}

struct json_object *token_groups_list(const struct auth_section *auth, const struct groups *groups)
{
    struct json_object *names = NULL;
    size_t count = tokens_name_groups(auth) ? groups->count : 0;
    for (size_t i = 0; i < count; i++) {
        if (!restricts(&groups->items[i]))
            continue;
        names = names ? names : json_object_new_array();
        json_object_array_add(names, json_object_new_string(groups->items[i].name));
    }
    return names;
}

bool token_groups_check(struct json_object *names, const struct groups *groups, struct fault *fault)
{
    struct group_table table;
    group_table_init(&table, groups);
    bool whole = true;
    for (size_t i = 0; whole && names && i < json_object_array_length(names); i++) {
        struct bytes name = jsonx_bytes(json_object_array_get_idx(names, i));
        whole = group_table_find(&table, name) ||
                fault_set(fault, FAULT_INVALID_INPUT,
                          "tokens may still name the group \"%.*s\", and would be freed of its "
                          "deny rules and client ids",
                          BYTES_ARG(name));
    }
    group_table_deinit(&table);
    return whole;
}
