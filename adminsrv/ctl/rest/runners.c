#include "adminsrv/ctl/rest/runners.h"

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/rest/request.h"

const struct ctl_option ctl_paging_options[] = { { CTL_SEARCH_OPTION },
                                                 { CTL_LIMIT_OPTION },
                                                 { 0 } };

static void print_page(void *table, struct json_object *items)
{
    ctl_table_add(table, items);
}

bool ctl_run_list(struct ctl_call *call)
{
    struct ctl_table table = { .columns = call->command->columns, .json = call->json };
    int64_t limit = ctl_given(call, "limit") ? ctl_number(call->options, "limit") : INT64_MAX;
    if (!ctl_request_pages(call, limit, print_page, &table))
        return false;
    ctl_table_end(&table);
    return true;
}

bool ctl_run_show(struct ctl_call *call)
{
    struct json_object *reply = NULL;
    if (!ctl_request(call, "GET", call->command->path, NULL, &reply))
        return false;
    ctl_print_value(call, reply);
    json_object_put(reply);
    return true;
}

bool ctl_change(struct ctl_call *call, const char *method, struct json_object *body)
{
    struct json_object *reply = NULL;
    bool ok = ctl_request(call, method, call->command->path, body, &reply);
    if (reply && call->json)
        ctl_print_json(reply);
    json_object_put(reply);
    return ok;
}

bool ctl_run_delete(struct ctl_call *call)
{
    return ctl_change(call, "DELETE", NULL);
}

bool ctl_run_enable(struct ctl_call *call)
{
    jsonx_set_bool(call->fields, "enabled", true);
    return ctl_change(call, "PATCH", call->fields);
}

bool ctl_run_disable(struct ctl_call *call)
{
    jsonx_set_bool(call->fields, "enabled", false);
    return ctl_change(call, "PATCH", call->fields);
}
