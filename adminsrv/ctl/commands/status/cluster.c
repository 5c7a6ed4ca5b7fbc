/* The nodes of a cluster. Draining and resuming are for the node that this command talks to. */
#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/status/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

enum { LOOK_EVERY_MS = 200, LOOKS_PER_REPORT = 25 };

static const struct ctl_column columns[] = {
    { "NODE", "name" },
    { "STATE", "state" },
    { "LEADS", "leads" },
    { "CLIENTS", "clients" },
    { "RECEIVED", "messagesReceived" },
    { "LAG", "lag" },
    { "VERSION", "version" },
    { "LAST-HEARD", "lastHeardAt" },
    { 0 },
};

static void print_nats(struct json_object *nats)
{
    if (!ctl_true(nats, "connected")) {
        ctl_say("NATS       not connected");
        return;
    }
    ctl_say("NATS       %s; the log is current on %s of %s servers; sync: %s",
            ctl_text(nats, "version"), ctl_text(nats, "currentReplicas"),
            ctl_text(nats, "replicas"), ctl_text(nats, "sync"));
    ctl_say("log        %.1f MiB; the snapshot has %.1f MiB",
            (double)ctl_number(nats, "logBytes") / (1 << 20),
            (double)ctl_number(nats, "snapshotBytes") / (1 << 20));
}

static void print_cluster(const struct ctl_call *call, struct json_object *cluster)
{
    if (!ctl_true(cluster, "enabled")) {
        ctl_say("This is a single broker, and no node of a cluster.");
        return;
    }
    ctl_say("cluster    %s", ctl_text(cluster, "name"));
    ctl_say("this node  %s: %s", ctl_text(cluster, "node"), ctl_text(cluster, "state"));
    print_nats(jsonx_get(cluster, "nats"));
    if (!ctl_length(jsonx_get(cluster, "nodes")))
        return;
    ctl_say("%s", "");
    ctl_print_table(call, columns, jsonx_get(cluster, "nodes"));
}

static bool check_serves(struct ctl_call *call, struct json_object *cluster)
{
    return !jsonx_get(cluster, "obstacle") || ctl_fail(call, "%s", ctl_text(cluster, "obstacle"));
}

static bool run_show(struct ctl_call *call)
{
    struct json_object *cluster;
    if (!ctl_request(call, "GET", "cluster", NULL, &cluster))
        return false;
    if (call->json)
        ctl_print_json(cluster);
    else
        print_cluster(call, cluster);
    bool serves = check_serves(call, cluster);
    json_object_put(cluster);
    return serves;
}

static bool count_clients(struct ctl_call *call, int64_t *clients)
{
    struct json_object *cluster;
    if (!ctl_request(call, "GET", "cluster", NULL, &cluster))
        return false;
    struct json_object *nodes = jsonx_get(cluster, "nodes");
    for (size_t i = 0; i < ctl_length(nodes); i++) {
        if (ctl_true(json_object_array_get_idx(nodes, i), "self"))
            *clients = ctl_number(json_object_array_get_idx(nodes, i), "clients");
    }
    bool drains = check_serves(call, cluster) &&
                  (strcmp(ctl_text(cluster, "state"), "draining") == 0 ||
                   ctl_fail(call, "the node takes clients again; somebody has resumed it"));
    json_object_put(cluster);
    return drains;
}

static bool run_drain(struct ctl_call *call)
{
    struct json_object *reply;
    if (!ctl_request(call, "POST", call->command->path, call->fields, &reply))
        return false;
    int64_t notice_s = ctl_number(reply, "noticeSeconds");
    if (call->json)
        ctl_print_json(reply);
    json_object_put(reply);
    /* Until then an empty node may still be sent clients. */
    if (notice_s && !ctl_given(call, "no-wait")) {
        if (!call->json)
            ctl_say("Waiting %" PRId64 " s for the load balancer to notice", notice_s);
        (void)fflush(stdout);
        uv_sleep((unsigned)notice_s * 1000);
    }
    for (unsigned looks = 0; !ctl_given(call, "no-wait"); looks++) {
        int64_t clients = 0;
        if (!count_clients(call, &clients))
            return false;
        if (!call->json && !clients)
            ctl_say("The node is empty. Stop it, or undo this with: elxmqttctl cluster resume");
        if (!clients)
            break;
        if (!call->json && looks % LOOKS_PER_REPORT == 0)
            ctl_say("%" PRId64 " client%s left", clients, clients == 1 ? "" : "s");
        (void)fflush(stdout);
        uv_sleep(LOOK_EVERY_MS);
    }
    return true;
}

static bool run_resume(struct ctl_call *call)
{
    return ctl_change(call, "POST", call->fields);
}

static const struct ctl_option drain_options[] = {
    { "--rate N", CTL_NUMBER, "clientsPerSecond",
      "clients a second; by default at least 100, and all within 30 s" },
    { "--notice SECONDS", CTL_NUMBER, "noticeSeconds",
      "how long /healthz fails before any client is closed; by default 10" },
    { "--no-wait", CTL_SWITCH, NULL, "return at once" },
    { 0 },
};

const struct ctl_command ctl_cluster_commands[] = {
    {
        .name = "cluster show",
        .summary = "Show each node's state, load and lag; fails if this one cannot serve",
        .example = "cluster show",
        .run = run_show,
    },
    {
        .name = "cluster drain",
        .summary = "Move this node's clients to the others, and wait until it is empty",
        .example = "cluster drain --rate 500",
        .options = drain_options,
        .run = run_drain,
        .path = "cluster/drain",
    },
    {
        .name = "cluster resume",
        .summary = "Let this node take clients again",
        .example = "cluster resume",
        .run = run_resume,
        .path = "cluster/resume",
    },
    {
        .name = "cluster remove",
        .operands = "NODE",
        .summary = "Take a node that is gone for good off the list",
        .example = "cluster remove node3",
        .run = ctl_run_delete,
        .path = "cluster/nodes/{}",
    },
    { 0 },
};
