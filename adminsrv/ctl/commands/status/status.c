#include <inttypes.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/status/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

static double mebibytes(struct json_object *object, const char *key)
{
    return (double)ctl_number(object, key) / (1 << 20);
}

static void print_traffic(struct json_object *stats)
{
    struct json_object *broker = jsonx_get(stats, "broker");
    struct json_object *clients = jsonx_get(stats, "clients");
    struct json_object *messages = jsonx_get(stats, "messages");
    int64_t up_s = ctl_number(broker, "uptimeSeconds");
    ctl_say("broker         up for %" PRId64 "d %02d:%02d:%02d, in %.1f MiB", up_s / 86400,
            (int)(up_s / 3600 % 24), (int)(up_s / 60 % 60), (int)(up_s % 60),
            mebibytes(broker, "memoryBytes"));
    ctl_say("I/O threads    %s", ctl_text(broker, "ioThreads"));
    ctl_say("clients        %s connected, %s offline", ctl_text(clients, "connected"),
            ctl_text(clients, "offline"));
    ctl_say("subscriptions  %s", ctl_text(stats, "subscriptions"));
    ctl_say("messages       %s received, %s sent, %s dropped", ctl_text(messages, "received"),
            ctl_text(messages, "sent"), ctl_text(messages, "dropped"));
    ctl_say("held           %s retained, %s queued, %s delayed", ctl_text(stats, "retained"),
            ctl_text(jsonx_get(stats, "queued"), "messages"), ctl_text(stats, "delayed"));
}

static void print_lists(struct json_object *stats)
{
    /* Each item is a line of three members. */
    static const char *const lists[][5] = {
        { "listeners", "listener", "name", "address", "state" },
        { "bridges", "bridge", "name", "address", "state" },
        { "sinks", "sink", "name", "kind", "state" },
        { "attention", "attention", "severity", "kind", "message" },
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        struct json_object *items = jsonx_get(stats, lists[i][0]);
        for (size_t j = 0; j < ctl_length(items); j++) {
            struct json_object *item = json_object_array_get_idx(items, j);
            ctl_say("%-14s %s %s: %s", lists[i][1], ctl_text(item, lists[i][2]),
                    ctl_text(item, lists[i][3]), ctl_text(item, lists[i][4]));
        }
    }
}

static void print_status(struct json_object *stats, bool up)
{
    struct json_object *certificate = jsonx_get(stats, "certificate");
    ctl_say("version        %s", ctl_text(stats, "version"));
    struct json_object *cluster = jsonx_get(stats, "cluster");
    if (up)
        print_traffic(stats);
    else
        ctl_say("broker         %s", cluster ? "starting" : "DOWN");
    if (cluster)
        ctl_say("cluster        %s, as node %s: %s", ctl_text(cluster, "name"),
                ctl_text(cluster, "node"), ctl_text(cluster, "state"));
    ctl_say("logins         %s; %s built-in users", ctl_text(stats, "authBackend"),
            ctl_text(stats, "users"));
    if (certificate) {
        ctl_say("certificate    %s, %s days left", ctl_text(certificate, "subject"),
                ctl_text(certificate, "daysLeft"));
    }
    print_lists(stats);
}

static bool run_status(struct ctl_call *call)
{
    struct json_object *stats;
    if (!ctl_request(call, "GET", "stats", NULL, &stats))
        return false;
    bool up = ctl_true(jsonx_get(stats, "broker"), "up");
    if (call->json)
        ctl_print_json(stats);
    else
        print_status(stats, up);
    /* A node that waits for the others is not down, and a restart would not help it. */
    call->exit = up || jsonx_get(stats, "cluster") ? CTL_EXIT_DONE : CTL_EXIT_DOWN;
    json_object_put(stats);
    return true;
}

static bool run_setup_code(struct ctl_call *call)
{
    struct json_object *reply;
    if (!ctl_request(call, "GET", "setup-code", NULL, &reply))
        return false;
    if (call->json)
        ctl_print_json(reply);
    else
        ctl_say("%s", ctl_text(reply, "setupCode"));
    json_object_put(reply);
    return true;
}

static bool run_provision(struct ctl_call *call)
{
    struct json_object *reply;
    if (!ctl_request(call, "GET", "provision", NULL, &reply))
        return false;
    if (call->json) {
        ctl_print_json(reply);
    } else {
        ctl_say("%-20s %s", "source", jsonx_get(reply, "source") ? ctl_text(reply, "source") : "-");
        json_object_object_foreach (jsonx_get(reply, "declared"), part, names) {
            for (size_t i = 0; i < json_object_array_length(names); i++)
                ctl_say("%-20s %s", part,
                        json_object_get_string(json_object_array_get_idx(names, i)));
        }
    }
    bool applied = !jsonx_get(reply, "error") ||
                   fault_set(&call->fault, FAULT_INVALID_INPUT, "%s", ctl_text(reply, "error"));
    json_object_put(reply);
    return applied;
}

const struct ctl_command ctl_status_commands[] = {
    {
        .name = "status",
        .summary = "Show whether the broker is up, and its main figures",
        .example = "status",
        .run = run_status,
    },
    {
        .name = "setup-code",
        .summary = "Show the code for the first login from another machine",
        .example = "setup-code",
        .run = run_setup_code,
    },
    {
        .name = "provision",
        .summary = "Show what the provision files declare; fails if they were refused",
        .example = "provision",
        .run = run_provision,
    },
    { 0 },
};
