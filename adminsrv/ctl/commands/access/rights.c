#include "adminsrv/ctl/commands/access/rights.h"

#include <stdlib.h>

#include "common/base/mem.h"

void ctl_rights_set_rules(struct ctl_call *call)
{
    static const char *const accesses[] = { "readwrite", "read", "write" };
    struct json_object *acl = jsonx_set(call->fields, "acl", json_object_new_array());
    for (size_t i = 0; i < ARRAY_LEN(accesses); i++) {
        struct json_object *filters = jsonx_get(call->options, accesses[i]);
        for (size_t j = 0; j < ctl_length(filters); j++) {
            struct json_object *rule = json_object_new_object();
            jsonx_set(rule, "filter", json_object_get(json_object_array_get_idx(filters, j)));
            jsonx_set_text(rule, "access", accesses[i]);
            jsonx_set_bool(rule, "allow", true);
            json_object_array_add(acl, rule);
        }
    }
}

bool ctl_rights_clear_client_ids(struct ctl_call *call)
{
    if (!ctl_given(call, "any-client-id"))
        return true;
    if (ctl_given(call, "client-id"))
        return ctl_misuse(call, "give either --client-id or --any-client-id");
    jsonx_set(call->fields, "clientIds", json_object_new_array());
    return true;
}

bool ctl_rights_set_attributes(struct ctl_call *call)
{
    struct json_object *given = jsonx_get(call->options, "attribute");
    struct json_object *attributes =
        given ? jsonx_set(call->fields, "attributes", json_object_new_object()) : NULL;
    for (size_t i = 0; i < ctl_length(given); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(given, i));
        const char *sign = strchr(text, '=');
        if (!sign)
            return ctl_misuse(call, "--attribute: takes NAME=VALUE, not %s", text);
        char *name = bytes_dup(bytes_of(text, (size_t)(sign - text)));
        jsonx_set(attributes, name, json_object_new_string(sign + 1));
        free(name);
    }
    return true;
}
