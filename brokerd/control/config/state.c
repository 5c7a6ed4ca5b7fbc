/* Both a transaction and a rereading of the file end in a delta, which is prepared and then
 * switched to. The file is reread on a worker, which compares it with the running document; that
 * stands still meanwhile, since transactions are turned away. A node of a cluster has neither: see
 * follower.h. */
#include "brokerd/control/config/state.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/control/config/agreed.h"
#include "brokerd/control/config/enforce.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/core/core.h"
#include "brokerd/core/node.h"
#include "brokerd/history/history.h"
#include "brokerd/sink/sinks.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/text/log.h"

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
    struct bk_difference difference;
};

struct bk_state {
    struct bk_broker *broker; /* NULL once closed */
    unsigned references;
    char *path;
    struct document document;
    /* config.json's mqttAuth, until adminsrv has recorded it; and that record. Meanwhile it
     * overrides the document's, except in a cluster, whose nodes must all run the same. */
    const struct auth_section *config_auth;
    const struct applied_config *config_record;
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

static void forget_config_auth(struct bk_state *state)
{
    model_unref(state->config_auth);
    model_unref(state->config_record);
    state->config_auth = NULL;
    state->config_record = NULL;
}

struct bk_state *bk_state_ref(struct bk_state *state)
{
    state->references++;
    return state;
}

void bk_state_unref(struct bk_state *state)
{
    if (--state->references)
        return;
    delta_deinit(&state->rereading.difference.delta);
    document_deinit(&state->document);
    forget_config_auth(state);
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
    state->config_record = model_ref(delta.sections[SECTION_APPLIED]);
    delta_deinit(&delta);
    return read || fault_within(fault, "%s: ", config->path);
}

static char *path_to_load(const struct config *config)
{
    char *agreed = document_agreed_path(config->data_dir);
    if (config_in_cluster(config) && file_exists(agreed))
        return agreed;
    free(agreed);
    return document_path(config->data_dir);
}

static struct bk_state *load(const struct config *config, struct fault *fault)
{
    struct bk_state *state = mem_zalloc(sizeof *state);
    state->references = 1;
    state->path = path_to_load(config);
    document_init(&state->document);
    delta_init(&state->transaction.delta);
    delta_init(&state->rereading.difference.delta);
    if (document_load(&state->document, state->path, DOCUMENT_TO_SERVE, fault) &&
        read_config_auth(state, config, fault))
        return state;
    bk_state_unref(state);
    return NULL;
}

bool bk_state_check(const struct config *config, struct fault *fault)
{
    struct bk_state *state = load(config, fault);
    if (!state)
        return false;
    bk_state_unref(state);
    return true;
}

void bk_state_report_refusal(struct bk_broker *broker)
{
    static const char detail[] = "it has been put back, and the edit is kept in " BK_REFUSED_FILE
                                 "; `elxmqttctl import` applies such a file on all nodes";
    log_warn("%s: %s", reason_meaning(REASON_EDIT_REFUSED), detail);
    bk_core_report(broker->core, &(struct bk_event){ .type = EVENT_SYSTEM,
                                                     .reason = REASON_EDIT_REFUSED,
                                                     .detail = detail });
}

struct bk_state *bk_state_open(struct bk_broker *broker, struct fault *fault)
{
    bool refused = false;
    if (broker->cluster && !bk_agreed_open(broker->config->data_dir, &refused, fault))
        return NULL;
    if (refused)
        bk_state_report_refusal(broker);
    struct bk_state *state = load(broker->config, fault);
    if (!state)
        return NULL;
    state->broker = broker;
    bk_enforce_document(broker, &state->document);
    bk_enforce_source(broker, &state->document,
                      state->config_auth && !broker->cluster
                          ? state->config_auth
                          : state->document.sections[SECTION_AUTH]);
    return state;
}

bool bk_state_start(struct bk_state *state, struct fault *fault)
{
    struct bk_bridges *bridges = state->broker->bridges;
    const struct bridge_configs *configs = state->document.sections[SECTION_BRIDGES];
    struct bk_bridges_change *change = state->broker->cluster
                                           ? bk_bridges_accept(bridges, configs)
                                           : bk_bridges_prepare(bridges, configs, fault);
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
    bk_state_unref(state);
}

const struct document *bk_state_document(const struct bk_state *state)
{
    return &state->document;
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
    if (!state)
        return status;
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
    struct json_object *status = describe(broker->state);
    if (!broker->cluster)
        return status;
    struct fault obstacle;
    bool serves = bk_check_serves(broker, &obstacle);
    struct json_object *node = jsonx_set(status, "node", json_object_new_object());
    jsonx_set_text(node, "obstacle", serves ? NULL : obstacle.message);
    jsonx_set_bool(node, "administers", serves && bk_node_attend(broker->core));
    jsonx_set_int(node, "unsureMs", serves ? bk_node_unsure_ms(broker->core) : 0);
    jsonx_set_bool(node, "drains", serves && bk_node_state(broker->core) == BK_NODE_DRAINING);
    return status;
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

/* A node that is catching up passes changes that are older than its config.json. */
static bool settles_config_auth(const struct bk_state *state)
{
    const struct applied_config *applied = state->document.sections[SECTION_APPLIED];
    return !state->broker->cluster || !state->config_record ||
           strcmp(applied->mqtt_auth, state->config_record->mqtt_auth) == 0;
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
        if (settles_config_auth(state))
            forget_config_auth(state);
        bk_enforce_source(broker, &state->document, state->document.sections[SECTION_AUTH]);
    }
    if (delta->sections[SECTION_SINKS])
        bk_sinks_switch(broker->sinks, state->document.sections[SECTION_SINKS]);
    if (bridges)
        bk_bridges_switch(broker->bridges, bridges);
}

void bk_state_compare(const struct bk_state *state, const struct document *found,
                      struct bk_difference *out)
{
    delta_between(&out->delta, &state->document, found);
    out->last_user_id = found->last_user_id;
    memcpy(out->digest, found->digest, DIGEST_SIZE);
}

static void switch_to_found(struct bk_state *state, struct bk_difference *difference,
                            struct bk_bridges_change *bridges)
{
    switch_to(state, &difference->delta, bridges, difference->digest);
    state->document.last_user_id = difference->last_user_id;
}

void bk_state_follow(struct bk_state *state, struct bk_difference *difference)
{
    const struct bridge_configs *configs = difference->delta.sections[SECTION_BRIDGES];
    switch_to_found(state, difference,
                    configs ? bk_bridges_accept(state->broker->bridges, configs) : NULL);
}

static bool check_alone(const struct bk_broker *broker, struct fault *fault)
{
    return !broker->cluster ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "brokerd is a node of a cluster; start adminsrv with the same configuration");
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
    if (check_alone(broker, fault) && add_part(broker->state, args, fault))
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
    if (rereading->loaded)
        bk_state_compare(state, &found, &rereading->difference);
    document_deinit(&found);
}

static bool switch_to_reread(struct bk_state *state)
{
    struct rereading *rereading = &state->rereading;
    const struct delta *delta = &rereading->difference.delta;
    struct bk_bridges_change *bridges = NULL;
    if (!state->broker)
        return fault_set(&rereading->fault, FAULT_UNAVAILABLE, "the broker is stopping");
    if (!rereading->loaded || !prepare(state, delta, &bridges, &rereading->fault))
        return false;
    log_info("users.json read again: %zu users added or changed, %zu removed",
             user_set_count(&delta->put), user_set_count(&delta->removed));
    bk_broker_wake(state->broker);
    switch_to_found(state, &rereading->difference, bridges);
    return true;
}

static void reread_done(uv_work_t *work, int status);

static void start_rereading(struct bk_state *state, struct ipc_call *call)
{
    discard(&state->transaction);
    bk_state_ref(state)->rereading.call = call;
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
    delta_deinit(&rereading->difference.delta);
    rereading->call = NULL;
    rereading->next = NULL;

    if (next && state->broker)
        start_rereading(state, next);
    else if (next)
        ipc_call_fail(next, &rereading->fault);
    bk_state_unref(state);
}

void bk_command_state_sync(struct bk_broker *broker, struct json_object *args,
                           struct ipc_call *call)
{
    (void)args;
    struct rereading *rereading = &broker->state->rereading;
    struct fault fault;
    if (!check_alone(broker, &fault)) {
        ipc_call_fail(call, &fault);
        return;
    }
    if (!rereading->call) {
        start_rereading(broker->state, call);
        return;
    }
    if (rereading->next) {
        fault_format(&fault, FAULT_UNAVAILABLE, "a later request took this one's place");
        ipc_call_fail(rereading->next, &fault);
    }
    rereading->next = call;
}
