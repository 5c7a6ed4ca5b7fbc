/* Both a transaction and a rereading of the file end in a delta, which is prepared and then
 * switched to. The file is reread on a worker, which compares it with the running document; that
 * stands still meanwhile, since transactions are turned away. */
#include "brokerd/control/config/state.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/control/config/enforce.h"
#include "brokerd/history/history.h"
#include "brokerd/sink/sinks.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/text/log.h"
#include "proto-ipc/document/delta.h"

struct transaction {
    uint64_t number; /* 0 where none is open */
    uint64_t parts;
    struct delta delta;
    struct bk_bridges_change *bridges;
};

struct rereading {
    uv_work_t work;
    struct ipc_call *call; /* NULL while there is none */
    struct ipc_call *next; /* came too late for this one: the file may have changed since */
    bool loaded;
    struct fault fault;
    struct delta delta;
    uint64_t last_user_id;
    char digest[DIGEST_SIZE];
};

struct bk_state {
    struct bk_broker *broker; /* NULL once closed */
    char *path;
    struct document document;
    /* config.json's mqttAuth, which overrides the document's until adminsrv has recorded it. */
    const struct auth_section *config_auth;
    struct transaction transaction;
    struct rereading rereading;
};

static void discard(struct transaction *transaction)
{
    bk_bridges_discard(transaction->bridges);
    delta_deinit(&transaction->delta);
    transaction->bridges = NULL;
    transaction->number = 0;
    transaction->parts = 0;
}

static void release(struct bk_state *state)
{
    delta_deinit(&state->rereading.delta);
    document_deinit(&state->document);
    model_unref(state->config_auth);
    free(state->path);
    free(state);
}

static bool read_config_auth(struct bk_state *state, const struct config *config,
                             struct fault *fault)
{
    struct delta delta;
    delta_init(&delta);
    bool read = delta_from_config(&delta, &state->document, config->mqtt_auth, fault);
    state->config_auth = model_ref(delta.sections[SECTION_AUTH]);
    delta_deinit(&delta);
    return read || fault_within(fault, "%s: ", config->path);
}

static struct bk_state *load(const struct config *config, struct fault *fault)
{
    struct bk_state *state = mem_zalloc(sizeof *state);
    state->path = document_path(config->data_dir);
    document_init(&state->document);
    delta_init(&state->transaction.delta);
    delta_init(&state->rereading.delta);
    if (document_load(&state->document, state->path, DOCUMENT_TO_SERVE, fault) &&
        read_config_auth(state, config, fault))
        return state;
    release(state);
    return NULL;
}

bool bk_state_check(const struct config *config, struct fault *fault)
{
    struct bk_state *state = load(config, fault);
    if (!state)
        return false;
    release(state);
    return true;
}

struct bk_state *bk_state_open(struct bk_broker *broker, struct fault *fault)
{
    struct bk_state *state = load(broker->config, fault);
    if (!state)
        return NULL;
    state->broker = broker;
    bk_enforce_document(broker, &state->document);
    bk_enforce_source(broker, &state->document,
                      state->config_auth ? state->config_auth
                                         : state->document.sections[SECTION_AUTH]);
    return state;
}

bool bk_state_start(struct bk_state *state, struct fault *fault)
{
    struct bk_bridges *bridges = state->broker->bridges;
    struct bk_bridges_change *change =
        bk_bridges_prepare(bridges, state->document.sections[SECTION_BRIDGES], fault);
    if (!change)
        return fault_within(fault, "%s: ", state->path);
    bk_enforce_io(state->broker, &state->document);
    bk_history_configure(state->broker, state->document.sections[SECTION_HISTORY]);
    state->broker->sinks = bk_sinks_open(state->broker, state->document.sections[SECTION_SINKS]);
    bk_bridges_switch(bridges, change);
    return true;
}

void bk_state_close(struct bk_state *state)
{
    if (!state)
        return;
    discard(&state->transaction);
    state->broker = NULL;
    if (!state->rereading.call)
        release(state);
}

const struct user_set *bk_state_users(const struct bk_state *state)
{
    return &state->document.users;
}

const struct bans *bk_state_bans(const struct bk_state *state)
{
    return state->document.sections[SECTION_BANS];
}

static struct json_object *describe(const struct bk_state *state)
{
    struct json_object *status = json_object_new_object();
    jsonx_set_text(status, "release", ELX_VERSION);
    jsonx_set_text(status, "digest", state->document.digest);
    if (state->config_auth)
        jsonx_set(status, "configAuth", section_write(SECTION_AUTH, state->config_auth));
    return status;
}

struct json_object *bk_command_hello(struct bk_broker *broker, struct json_object *args,
                                     struct fault *fault)
{
    (void)args;
    (void)fault;
    return describe(broker->state);
}

/* Does what can fail. *bridges stays NULL where delta leaves them alone. */
static bool prepare(struct bk_state *state, const struct delta *delta,
                    struct bk_bridges_change **bridges, struct fault *fault)
{
    const struct bridge_configs *configs = delta->sections[SECTION_BRIDGES];
    if (configs)
        *bridges = bk_bridges_prepare(state->broker->bridges, configs, fault);
    return !configs || *bridges;
}

/* Takes bridges. */
static void switch_to(struct bk_state *state, struct delta *delta,
                      struct bk_bridges_change *bridges, const char *digest)
{
    struct bk_broker *broker = state->broker;
    bk_enforce_names(broker, &delta->put);
    delta_apply(delta, &state->document);
    bytes_copy_text(state->document.digest, DIGEST_SIZE, bytes_str(digest));
    bk_enforce_change(broker, &state->document, delta);
    if (delta->sections[SECTION_AUTH] || delta->sections[SECTION_APPLIED]) {
        model_unref(state->config_auth);
        state->config_auth = NULL;
        bk_enforce_source(broker, &state->document, state->document.sections[SECTION_AUTH]);
    }
    if (delta->sections[SECTION_SINKS])
        bk_sinks_switch(broker->sinks, state->document.sections[SECTION_SINKS]);
    if (bridges)
        bk_bridges_switch(broker->bridges, bridges);
}

static bool read_number(struct json_object *args, uint64_t *number, struct fault *fault)
{
    return jsonx_require(args, "transaction", fault) &&
           jsonx_read_uint(args, "transaction", 1, INT64_MAX, number, fault);
}

static bool add_part(struct bk_state *state, struct json_object *args, struct fault *fault)
{
    struct transaction *transaction = &state->transaction;
    uint64_t number = 0;
    uint64_t part = 0;
    const char *base = "";
    struct json_object *change = NULL;
    if (!read_number(args, &number, fault) ||
        !jsonx_read_uint(args, "part", 0, INT64_MAX, &part, fault) ||
        !jsonx_read_text(args, "base", &base, fault) || !jsonx_require(args, "change", fault) ||
        !jsonx_read_object(args, "change", &change, fault))
        return false;
    if (part == 0) {
        discard(transaction);
        transaction->number = number;
    }
    if (state->rereading.call || strcmp(base, state->document.digest) != 0)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "base: is not the users.json that the broker runs");
    if (number != transaction->number || part != transaction->parts++)
        return fault_set(fault, FAULT_UNAVAILABLE, "part: an earlier one is missing");
    if (!delta_read_part(&transaction->delta, change, &state->document, fault))
        return false;
    if (!section_find(SECTION_BRIDGES, change))
        return true;
    bk_bridges_discard(transaction->bridges);
    return prepare(state, &transaction->delta, &transaction->bridges, fault);
}

struct json_object *bk_command_state_prepare(struct bk_broker *broker, struct json_object *args,
                                             struct fault *fault)
{
    if (add_part(broker->state, args, fault))
        return json_object_new_object();
    discard(&broker->state->transaction);
    return NULL;
}

struct json_object *bk_command_state_commit(struct bk_broker *broker, struct json_object *args,
                                            struct fault *fault)
{
    struct transaction *transaction = &broker->state->transaction;
    uint64_t number = 0;
    const char *digest = "";
    if (!read_number(args, &number, fault) || !jsonx_require(args, "digest", fault) ||
        !jsonx_read_text(args, "digest", &digest, fault))
        return NULL;
    if (number != transaction->number) {
        fault_format(fault, FAULT_NOT_FOUND, "transaction: has not been prepared");
        return NULL;
    }
    switch_to(broker->state, &transaction->delta, transaction->bridges, digest);
    transaction->bridges = NULL;
    discard(transaction);
    return json_object_new_object();
}

struct json_object *bk_command_state_abort(struct bk_broker *broker, struct json_object *args,
                                           struct fault *fault)
{
    uint64_t number = 0;
    if (!read_number(args, &number, fault))
        return NULL;
    if (number == broker->state->transaction.number)
        discard(&broker->state->transaction);
    return json_object_new_object();
}

/* On a worker. */
static void reread(uv_work_t *work)
{
    struct bk_state *state = CONTAINER_OF(work, struct bk_state, rereading.work);
    struct rereading *rereading = &state->rereading;
    struct document found;
    document_init(&found);
    /* Taking a missing file for an empty one would erase every user's sessions. */
    rereading->loaded =
        document_load(&found, state->path, DOCUMENT_TO_SERVE, &rereading->fault) && *found.digest;
    if (rereading->loaded) {
        delta_between(&rereading->delta, &state->document, &found);
        rereading->last_user_id = found.last_user_id;
        memcpy(rereading->digest, found.digest, DIGEST_SIZE);
    }
    document_deinit(&found);
}

static bool switch_to_reread(struct bk_state *state)
{
    struct rereading *rereading = &state->rereading;
    struct bk_bridges_change *bridges = NULL;
    if (!state->broker)
        return fault_set(&rereading->fault, FAULT_UNAVAILABLE, "the broker is stopping");
    if (!rereading->loaded || !prepare(state, &rereading->delta, &bridges, &rereading->fault))
        return false;
    log_info("users.json read again: %zu users added or changed, %zu removed",
             user_set_count(&rereading->delta.put), user_set_count(&rereading->delta.removed));
    bk_broker_wake(state->broker);
    switch_to(state, &rereading->delta, bridges, rereading->digest);
    state->document.last_user_id = rereading->last_user_id;
    return true;
}

static void reread_done(uv_work_t *work, int status);

static void start_rereading(struct bk_state *state, struct ipc_call *call)
{
    discard(&state->transaction);
    state->rereading.call = call;
    uv_queue_work(state->broker->loop, &state->rereading.work, reread, reread_done);
}

static void reread_done(uv_work_t *work, int status)
{
    (void)status; /* the work is never cancelled */
    struct bk_state *state = CONTAINER_OF(work, struct bk_state, rereading.work);
    struct rereading *rereading = &state->rereading;
    struct ipc_call *next = rereading->next;
    if (switch_to_reread(state))
        ipc_call_reply(rereading->call, describe(state));
    else
        ipc_call_fail(rereading->call, &rereading->fault);
    delta_deinit(&rereading->delta);
    rereading->call = NULL;
    rereading->next = NULL;

    if (next && state->broker)
        start_rereading(state, next);
    else if (next)
        ipc_call_fail(next, &rereading->fault);
    if (!state->broker)
        release(state);
}

void bk_command_state_sync(struct bk_broker *broker, struct json_object *args,
                           struct ipc_call *call)
{
    (void)args;
    struct rereading *rereading = &broker->state->rereading;
    if (!rereading->call) {
        start_rereading(broker->state, call);
        return;
    }
    if (rereading->next) {
        struct fault fault;
        fault_format(&fault, FAULT_UNAVAILABLE, "a later request took this one's place");
        ipc_call_fail(rereading->next, &fault);
    }
    rereading->next = call;
}
