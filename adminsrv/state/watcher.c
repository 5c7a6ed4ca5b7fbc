#include "adminsrv/state/watcher.h"

#include "adminsrv/base/ticker.h"
#include "adminsrv/state/internal.h"
#include "adminsrv/state/proposal.h"
#include "adminsrv/state/state.h"
#include "adminsrv/state/transaction.h"
#include "common/base/clock.h"
#include "common/text/log.h"

enum {
    HELLO_TIMEOUT_MS = 3000,
    PAUSE_UP_MS = 500,
    PAUSE_DOWN_MS = 50,
    /* After a failure that needs an operator, such as a damaged file; each is logged. */
    SYNC_RETRY_MS = 10000,
};

static bool is_synchronized(struct adm_state *state, struct json_object *status)
{
    bool same = bytes_equal(jsonx_bytes(jsonx_get(status, "digest")),
                            bytes_str(adm_state_lock(state)->digest));
    adm_state_unlock(state);
    return same && !jsonx_get(status, "configAuth");
}

static bool is_outdated(struct adm_state *state)
{
    bool outdated = adm_state_lock(state)->outdated;
    adm_state_unlock(state);
    return outdated;
}

static void follow_cluster(struct adm_state *state, struct json_object *status)
{
    struct json_object *node = jsonx_get(status, "node");
    struct json_object *mqtt_auth = jsonx_get(status, "configAuth");
    adm_state_refresh(state);
    struct fault fault;
    if (node && !jsonx_get(node, "obstacle") && (mqtt_auth || is_outdated(state)) &&
        clock_monotonic_ms() >= state->next_sync_ms &&
        !adm_proposal_settle(state, mqtt_auth, &fault)) {
        log_warn("cannot bring the cluster's users.json up to date: %s", fault.message);
        state->next_sync_ms = clock_monotonic_ms() + SYNC_RETRY_MS;
    }
    atomic_store(&state->administers, json_object_get_boolean(jsonx_get(node, "administers")));
}

/* brokerd counts as up only after the attempt to bring it in step, so that whoever waits for that
 * finds earlier changes in force. */
static void look(void *context)
{
    struct adm_state *state = context;
    if (clock_monotonic_ms() < state->next_look_ms)
        return;
    struct fault fault;
    struct json_object *status = adm_state_call(state, "hello", NULL, HELLO_TIMEOUT_MS, &fault);
    if (state->in_cluster) {
        follow_cluster(state, status);
    } else if (!status) {
        state->next_sync_ms = 0;
    } else if (!is_synchronized(state, status) && clock_monotonic_ms() >= state->next_sync_ms) {
        uv_mutex_lock(&state->changing);
        if (!adm_transaction_sync_broker(state))
            state->next_sync_ms = clock_monotonic_ms() + SYNC_RETRY_MS;
        uv_mutex_unlock(&state->changing);
    }
    atomic_store(&state->broker_up, status != NULL);
    state->next_look_ms = status ? clock_monotonic_ms() + PAUSE_UP_MS : 0;
    json_object_put(status);
}

struct adm_ticker *adm_watcher_start(struct adm_state *state)
{
    return adm_ticker_start(PAUSE_DOWN_MS, look, state);
}
