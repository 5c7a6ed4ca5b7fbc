#include "brokerd/control/control.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/config/auth.h"
#include "brokerd/control/config/bridge.h"
#include "brokerd/control/config/proposer.h"
#include "brokerd/control/config/state.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/control/sinks/aside.h"
#include "brokerd/control/sinks/status.h"
#include "brokerd/control/sinks/trial.h"
#include "brokerd/control/status/events.h"
#include "brokerd/control/status/links.h"
#include "brokerd/control/status/nodes.h"
#include "brokerd/control/status/stats.h"
#include "brokerd/control/status/usage.h"
#include "brokerd/control/traffic/clients.h"
#include "brokerd/control/traffic/delayed.h"
#include "brokerd/control/traffic/explain.h"
#include "brokerd/control/traffic/import.h"
#include "brokerd/control/traffic/publish.h"
#include "brokerd/control/traffic/retained.h"
#include "brokerd/control/traffic/watch.h"
#include "common/base/bytes.h"
#include "common/base/mem.h"
#include "common/config/config.h"

struct bk_control {
    struct ipc_server *server;
};

/* Each has one of the two handlers. */
static const struct command {
    const char *name;
    bk_command_fn *answer;
    bk_slow_command_fn *begin;
    bool early; /* it is answered while a node of a cluster still waits for its files */
} commands[] = {
    { "hello", .answer = bk_command_hello, .early = true },
    { "cluster.status", .answer = bk_command_cluster_status, .early = true },
    { "cluster.drain", .begin = bk_command_cluster_drain },
    { "cluster.resume", .begin = bk_command_cluster_resume },
    { "cluster.forget", .begin = bk_command_cluster_forget },
    { "state.propose", .begin = bk_command_state_propose },
    { "state.prepare", .answer = bk_command_state_prepare },
    { "state.commit", .answer = bk_command_state_commit },
    { "state.abort", .answer = bk_command_state_abort },
    { "state.sync", .begin = bk_command_state_sync },
    { "listeners", .answer = bk_command_listeners },
    { "bridges.status", .answer = bk_command_bridges_status },
    { "bridges.test", .begin = bk_command_bridges_test },
    { "auth.test", .begin = bk_command_auth_test },
    { "sinks.status", .answer = bk_command_sinks_status },
    { "sinks.preview", .begin = bk_command_sinks_preview },
    { "sinks.test", .begin = bk_command_sinks_test },
    { "aside.list", .begin = bk_command_aside_list },
    { "aside.retry", .begin = bk_command_aside_retry },
    { "aside.delete", .begin = bk_command_aside_delete },
    { "stats", .answer = bk_command_stats },
    { "usage", .answer = bk_command_usage },
    { "losses.clear", .begin = bk_command_losses_clear },
    { "events.read", .answer = bk_command_events_read },
    { "clients.get", .answer = bk_command_clients_get },
    { "explain", .answer = bk_command_explain },
    { "watch.open", .answer = bk_command_watch_open },
    { "watch.read", .answer = bk_command_watch_read },
    { "watch.close", .answer = bk_command_watch_close },
    { "clients.list", .begin = bk_command_clients_list },
    { "clients.delete", .begin = bk_command_clients_delete },
    { "sessions.import", .begin = bk_command_sessions_import },
    { "subscriptions.list", .begin = bk_command_subscriptions_list },
    { "retained.list", .begin = bk_command_retained_list },
    { "retained.delete", .begin = bk_command_retained_delete },
    { "retained.import", .begin = bk_command_retained_import },
    { "topics.list", .begin = bk_command_topics_list },
    { "delayed.list", .begin = bk_command_delayed_list },
    { "delayed.delete", .begin = bk_command_delayed_delete },
    { "publish", .begin = bk_command_publish },
};

static const struct command *find_command(const char *name, struct fault *fault)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    }
    fault_format(fault, FAULT_INVALID_INPUT, "command: there is no \"%.100s\"", name);
    return NULL;
}

static void dispatch(void *context, const char *name, struct json_object *args,
                     struct ipc_call *call)
{
    struct bk_broker *broker = context;
    struct fault fault;
    const struct command *command = find_command(name, &fault);
    bk_broker_wake(broker);
    if (command && !command->early && !broker->jobs && !bk_check_serves(broker, &fault))
        command = NULL;
    if (command && command->begin) {
        command->begin(broker, args, call);
        return;
    }
    struct json_object *result = command ? command->answer(broker, args, &fault) : NULL;
    if (result)
        ipc_call_reply(call, result);
    else
        ipc_call_fail(call, &fault);
}

struct bk_control *bk_control_open(struct bk_broker *broker, struct fault *fault)
{
    struct ipc_server *server =
        ipc_server_open(broker->loop, broker->config->sockets.ipc, dispatch, broker, fault);
    if (!server)
        return NULL;
    struct bk_control *control = mem_alloc(sizeof *control);
    control->server = server;
    return control;
}

void bk_control_close(struct bk_control *control)
{
    if (!control)
        return;
    ipc_server_close(control->server);
    free(control);
}
