/* How full the broker is. */
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/status/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"
#include "common/base/mem.h"

static const struct {
    const char *key;
    struct ctl_column columns[CTL_MAX_COLUMNS];
} tables[] = {
    { "totals", { { "TOTAL", "name" }, { "USED", "used" }, { "LIMIT", "limit" } } },
    { "backlogs",
      { { "BACKLOG", "name" },
        { "KIND", "kind" },
        { "USER", "username" },
        { "ONLINE", "online" },
        { "MESSAGES", "messages" },
        { "BYTES", "bytes" },
        { "OLDEST_SECONDS", "oldestAgeSeconds" } } },
    { "owners",
      { { "OWNER", "username" },
        { "SOURCE", "source" },
        { "QUEUED", "queuedBytes" },
        { "RETAINED", "retainedBytes" },
        { "DELAYED", "delayedBytes" },
        { "SESSIONS", "sessionBytes" },
        { "OFFLINE", "offlineSessions" } } },
    { "losses",
      { { "LOST_BY", "name" },
        { "KIND", "kind" },
        { "USER", "username" },
        { "MESSAGES", "messages" },
        { "REASON", "reason" },
        { "LAST", "lastAt" } } },
};

static bool run_show(struct ctl_call *call)
{
    struct json_object *reply;
    if (!ctl_request(call, "GET", "usage", NULL, &reply))
        return false;
    if (call->json)
        ctl_print_json(reply);
    else
        ctl_say("maxMemoryBytes %s", ctl_text(reply, "maxMemoryBytes"));
    for (size_t i = 0; !call->json && i < ARRAY_LEN(tables); i++) {
        struct json_object *items = jsonx_get(reply, tables[i].key);
        if (!json_object_array_length(items))
            continue;
        ctl_say("%s", "");
        ctl_print_table(call, tables[i].columns, items);
    }
    if (!call->json && json_object_get_int64(jsonx_get(reply, "lostByOthers")))
        ctl_say("Other sessions lost %s more.", ctl_text(reply, "lostByOthers"));
    json_object_put(reply);
    return true;
}

const struct ctl_command ctl_usage_commands[] = {
    {
        .name = "usage show",
        .summary = "Show each total against its limit, the largest backlogs and owners, and losses",
        .example = "usage show",
        .run = run_show,
    },
    {
        .name = "usage clear-losses",
        .summary = "Clear the list of losses, which ends the problem messages_lost",
        .example = "usage clear-losses",
        .run = ctl_run_delete,
        .path = "usage/losses",
    },
    { 0 },
};
