/* What adminsrv may send to a busy brokerd. Each line of the input is a request or, after a '!', a
 * script (script.c). Every request must be answered once, in a way that adminsrv can read. */
#include "brokerd/auth/auth.h"
#include "brokerd/auth/trial.h"
#include "brokerd/control/config/state.h"
#include "brokerd/control/control.h"
#include "brokerd/control/operations.h"
#include "brokerd/sink/sinks.h"
#include "brokerd/sink/target/kinds.h"
#include "brokerd/sink/worker.h"
#include "common/config/config.h"
#include "proto-ipc/rpc/message.h"
#include "tests/fuzz/world.h"

static ipc_request_fn *dispatch;
static bool answered;

STAND_IN(ipc_server_open);
struct ipc_server *__wrap_ipc_server_open(uv_loop_t *loop, const char *path,
                                          ipc_request_fn *requested, void *context,
                                          struct fault *fault)
{
    (void)loop, (void)path, (void)fault;
    dispatch = requested;
    return context;
}

STAND_IN(ipc_server_close);
void __wrap_ipc_server_close(struct ipc_server *server)
{
    (void)server;
}

STAND_IN(ipc_call_reply);
void __wrap_ipc_call_reply(struct ipc_call *call, struct json_object *result)
{
    struct fault fault;
    struct json_object *reply = ipc_result_new(result);
    REQUIRE(bytes_is_text(jsonx_print(reply)));
    struct json_object *received = ipc_reply_read(jsonx_print(reply), &fault);
    REQUIRE(received && call && !answered);
    answered = true;
    json_object_put(received);
    json_object_put(reply);
}

STAND_IN(ipc_call_fail);
void __wrap_ipc_call_fail(struct ipc_call *call, const struct fault *fault)
{
    struct fault received;
    struct json_object *reply = ipc_error_new(fault);
    fuzz_check_fault(fault);
    REQUIRE(!ipc_reply_read(jsonx_print(reply), &received) && call && !answered);
    REQUIRE(received.code == fault->code && strcmp(received.message, fault->message) == 0);
    answered = true;
    json_object_put(reply);
}

/* No source that the input names is ever asked. */
STAND_IN(bk_auth_test);
void __wrap_bk_auth_test(struct bk_auth *auth, const struct auth_config *config,
                         const struct bk_login *trial_login, bk_auth_tested_fn *done, void *waiter)
{
    (void)auth, (void)config;
    struct bk_login_result result = { .identity.rights = rights_of_acl(logins_restricted_acl()) };
    if (trial_login)
        result.identity.name = trial_login->username;
    done(waiter, NULL, NULL, trial_login ? &result : NULL);
    rights_unref(result.identity.rights);
}

static void *open_nothing(struct bk_target_setup setup, struct fault *fault)
{
    (void)setup;
    fault_format(fault, FAULT_UNAVAILABLE, "there is no network");
    return NULL;
}

/* Nor is any sink's target. */
STAND_IN(bk_target_type_of);
const struct bk_target_type *__wrap_bk_target_type_of(enum sink_kind kind)
{
    (void)kind;
    static const struct bk_target_type unreachable = { .open = open_nothing };
    return &unreachable;
}

/* A thread of its own would keep an input from repeating. */
STAND_IN(bk_worker_new);
struct bk_worker *__wrap_bk_worker_new(uv_loop_t *loop, struct bk_aside *aside,
                                       const struct bk_worker_handler *handler, void *owner)
{
    (void)loop, (void)aside, (void)handler, (void)owner;
    return NULL;
}

STAND_IN(bk_auth_set_source);
bool __wrap_bk_auth_set_source(struct bk_auth *auth, const struct auth_config *config)
{
    (void)auth;
    return config->backend != AUTH_BUILTIN;
}

STAND_IN(bk_net_listener);
bool __wrap_bk_net_listener(const struct bk_net *net, size_t index, struct bk_listener_status *out)
{
    (void)net, (void)index, (void)out;
    return false;
}

STAND_IN(bk_net_certificate_expiry);
bool __wrap_bk_net_certificate_expiry(const struct bk_net *net, int64_t *utc_ms)
{
    (void)net;
    *utc_ms = 1;
    return true;
}

STAND_IN(bk_conn_transport);
enum bk_transport __wrap_bk_conn_transport(const struct bk_conn *conn)
{
    (void)conn;
    return BK_TRANSPORT_TCP;
}

static void request(struct bytes text)
{
    struct fault fault;
    const char *command = NULL;
    struct json_object *args = NULL;
    json_object_put(ipc_reply_read(text, &fault));
    struct json_object *message = ipc_request_read(text, &command, &args, &fault);
    if (!message) {
        fuzz_check_fault(&fault);
        return;
    }
    answered = false;
    dispatch(&world.broker, command, args, (struct ipc_call *)message);
    for (rig_flush(&world.rig); !answered; world_commit())
        uv_run(world.broker.loop, UV_RUN_NOWAIT);
    json_object_put(message);
}

void fuzz_one(struct bytes input)
{
    struct fault fault;
    struct bk_broker *broker = &world.broker;
    struct config config = { .path = "config.json",
                             .data_dir = (char *)fuzz_scratch(),
                             .cluster.url = "" };
    world_start(BYTES(""));
    world.unruly = world.stays_up = true;
    broker->config = &config;
    broker->auth = bk_auth_open(broker->loop);
    broker->control = bk_control_open(broker, &fault);
    broker->state = bk_state_open(broker, &fault);
    REQUIRE(broker->state && bk_state_start(broker->state, &fault));
    bk_operations_open(broker);

    while (input.len) {
        struct bytes line = fuzz_until(&input, '\n');
        if (bytes_starts_with(line, BYTES("!")))
            script_run(bytes_skip(line, 1));
        else
            request(line);
    }
    world_commit();
    assert_disk_is_whole(&world.rig);

    bk_control_close(broker->control);
    bk_operations_close(broker);
    bk_sinks_stop(broker->sinks);
    bk_sinks_close(broker->sinks);
    bk_auth_close(broker->auth);
    bk_state_close(broker->state);
    world_end();
}
