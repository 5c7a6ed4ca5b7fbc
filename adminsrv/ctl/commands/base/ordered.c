#include "adminsrv/ctl/commands/base/ordered.h"

#include <stdlib.h>

bool ctl_ordered_insert(struct ctl_call *call, struct json_object *rules, struct json_object *rule)
{
    size_t count = ctl_length(rules);
    size_t position = ctl_given(call, "at") ? (size_t)ctl_number(call->options, "at") : count + 1;
    if (position < 1 || position > count + 1) {
        json_object_put(rule);
        return ctl_fail(call, "--at: must be from 1 to %zu", count + 1);
    }
    for (size_t i = count; i >= position; i--)
        json_object_array_put_idx(rules, i,
                                  json_object_get(json_object_array_get_idx(rules, i - 1)));
    json_object_array_put_idx(rules, position - 1, rule);
    return true;
}

bool ctl_ordered_remove(struct ctl_call *call, struct json_object *rules)
{
    const char *text = call->operands[call->operand_count - 1];
    char *end;
    unsigned long long position = strtoull(text, &end, 10);
    if (*end || position < 1 || position > ctl_length(rules))
        return ctl_fail(call, "no rule is at position %s; the list has %zu", text,
                        ctl_length(rules));
    json_object_array_del_idx(rules, (size_t)position - 1, 1);
    return true;
}
