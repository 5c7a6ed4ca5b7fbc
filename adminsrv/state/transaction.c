/* The transaction: brokerd prepares, the file is written, brokerd switches. The file is
 * authoritative. Whenever brokerd misses a step its digest differs from ours, and it is told to
 * read the file. A cluster goes another way: see proposal.h. */
#include "adminsrv/state/transaction.h"

#include "adminsrv/state/deleted_users.h"
#include "adminsrv/state/file.h"
#include "adminsrv/state/guard.h"
#include "adminsrv/state/internal.h"
#include "adminsrv/state/members.h"
#include "adminsrv/state/proposal.h"
#include "common/text/log.h"
#include "proto-ipc/model/bridge_tls.h"

enum {
    PROBE_TIMEOUT_MS = 1000,
    HELLO_TIMEOUT_MS = 5000,
    STEP_TIMEOUT_MS = 30000,
    SYNC_TIMEOUT_MS = 120000
};

static bool runs_our_file(const struct adm_state *state, struct json_object *status)
{
    return bytes_equal(jsonx_bytes(jsonx_get(status, "digest")), bytes_str(state->document.digest));
}

/* What brokerd says of itself once it runs our file; otherwise NULL. */
static struct json_object *synchronize(struct adm_state *state)
{
    struct fault fault;
    struct json_object *status = adm_state_call(state, "hello", NULL, HELLO_TIMEOUT_MS, &fault);
    if (!status || runs_our_file(state, status))
        return status;

    if (adm_file_follow(state, &fault) && !runs_our_file(state, status)) {
        json_object_put(status);
        status = adm_state_call(state, "state.sync", NULL, SYNC_TIMEOUT_MS, &fault);
        if (status)
            fault_format(&fault, FAULT_UNAVAILABLE, "it read another file than %s", state->path);
    }
    if (runs_our_file(state, status))
        return status;
    log_warn("brokerd does not run the current users.json: %s", fault.message);
    json_object_put(status);
    return NULL;
}

/* Takes args. */
static enum ipc_outcome take_step(struct adm_state *state, const char *command,
                                  struct json_object *args, struct fault *fault)
{
    struct json_object *result = NULL;
    jsonx_set_int(args, "transaction", (int64_t)state->transaction);
    enum ipc_outcome outcome =
        ipc_client_call(state->client, command, args, STEP_TIMEOUT_MS, &result, fault);
    json_object_put(result);
    return outcome;
}

static enum ipc_outcome prepare(struct adm_state *state, const struct delta *delta,
                                struct fault *fault)
{
    state->transaction++;
    enum ipc_outcome outcome = IPC_ANSWERED;
    for (size_t part = 0; outcome == IPC_ANSWERED && part < delta_part_count(delta); part++) {
        struct json_object *args = json_object_new_object();
        jsonx_set_text(args, "base", state->document.digest);
        jsonx_set_int(args, "part", (int64_t)part);
        jsonx_set(args, "change", delta_write_part(delta, part));
        outcome = take_step(state, "state.prepare", args, fault);
    }
    /* This says nothing against the change: brokerd has restarted, or is reading the file. */
    return outcome == IPC_REFUSED && fault->code == FAULT_UNAVAILABLE ? IPC_UNANSWERED : outcome;
}

static bool commit(struct adm_state *state)
{
    struct fault fault;
    struct json_object *args = json_object_new_object();
    jsonx_set_text(args, "digest", state->document.digest);
    return take_step(state, "state.commit", args, &fault) == IPC_ANSWERED;
}

/* The watcher may have yet to notice a brokerd that has just started. */
static bool seems_up(struct adm_state *state)
{
    if (adm_state_broker_up(state))
        return true;
    struct fault fault;
    struct json_object *status = adm_state_call(state, "hello", NULL, PROBE_TIMEOUT_MS, &fault);
    bool answered = status != NULL;
    json_object_put(status);
    return answered;
}

static bool has_bridge(const struct bridge_configs *bridges, const struct bridge_config *bridge)
{
    for (size_t i = 0; i < bridges->count; i++) {
        if (strcmp(bridges->items[i].name, bridge->name) == 0)
            return bridge_config_equal(&bridges->items[i], bridge);
    }
    return false;
}

/* While brokerd is down, checks the bridges' TLS settings in its place: it could not start on a
 * file with unusable ones. */
static bool check_bridge_tls(const struct adm_state *state, const struct delta *delta,
                             struct fault *fault)
{
    const struct bridge_configs *bridges = delta->sections[SECTION_BRIDGES];
    X509_STORE *system_store = NULL;
    bool usable = true;
    for (size_t i = 0; usable && bridges && i < bridges->count; i++) {
        const struct bridge_config *bridge = &bridges->items[i];
        if (!bridge->tls || has_bridge(state->document.sections[SECTION_BRIDGES], bridge))
            continue;
        SSL_CTX *context = bridge_tls_context(bridge, &system_store, fault);
        usable = context || fault_within(fault, "bridge \"%s\": ", bridge->name);
        SSL_CTX_free(context);
    }
    X509_STORE_free(system_store);
    return usable;
}

static bool transact(struct adm_state *state, struct delta *delta, struct fault *fault)
{
    if (delta_is_empty(delta))
        return true;
    enum ipc_outcome prepared = seems_up(state) ? prepare(state, delta, fault) : IPC_UNANSWERED;
    if (prepared == IPC_REFUSED ||
        (prepared == IPC_UNANSWERED && !check_bridge_tls(state, delta, fault)))
        return false;
    if (!adm_file_write(state, delta, fault)) {
        struct fault ignored; /* the next transaction discards this one anyway */
        if (prepared == IPC_ANSWERED)
            take_step(state, "state.abort", json_object_new_object(), &ignored);
        return false;
    }
    /* A brokerd that was down a moment ago may since have read the former file. */
    if (prepared != IPC_ANSWERED || !commit(state))
        json_object_put(synchronize(state));
    return true;
}

bool adm_transaction_record_config(struct adm_state *state, struct json_object *mqtt_auth,
                                   struct fault *fault)
{
    struct delta delta;
    delta_init(&delta);
    bool recorded = delta_from_config(&delta, &state->document, mqtt_auth, fault) &&
                    transact(state, &delta, fault);
    delta_deinit(&delta);
    return recorded;
}

bool adm_transaction_sync_broker(struct adm_state *state)
{
    struct json_object *status = synchronize(state);
    if (!status)
        return false;
    /* brokerd alone may have been restarted on an edited config.json. */
    struct fault fault;
    bool recorded = adm_transaction_record_config(state, jsonx_get(status, "configAuth"), &fault);
    if (!recorded)
        log_warn("cannot record mqttAuth of config.json: %s", fault.message);
    json_object_put(status);
    return recorded;
}

struct editor {
    adm_edit_fn *edit;
    void *context;
};

static bool draft(struct adm_state *state, struct delta *delta, bool *rewrite, void *context,
                  struct fault *fault)
{
    const struct editor *editor = context;
    struct adm_change change = { .before = &state->document,
                                 .last_user_id = state->document.last_user_id };
    delta_init(&change.delta);
    bool valid = editor->edit(&change, editor->context, fault) &&
                 adm_members_check(&change, fault) &&
                 (change.provisions || adm_guard_check(&change, fault));
    if (valid && !change.dry_run)
        adm_deleted_users_update(&change);
    else
        delta_deinit(&change.delta);
    *delta = change.delta;
    *rewrite = false;
    return valid;
}

bool adm_state_change(struct adm_state *state, adm_edit_fn *edit, void *context,
                      struct fault *fault)
{
    struct editor editor = { edit, context };
    if (state->in_cluster)
        return adm_proposal_run(state, draft, &editor, fault);
    struct delta delta;
    delta_init(&delta);
    bool rewrite = false;
    uv_mutex_lock(&state->changing);
    bool done = adm_file_follow(state, fault) && draft(state, &delta, &rewrite, &editor, fault) &&
                transact(state, &delta, fault);
    uv_mutex_unlock(&state->changing);
    delta_deinit(&delta);
    return done;
}
