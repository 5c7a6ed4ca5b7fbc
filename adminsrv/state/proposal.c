#include "adminsrv/state/proposal.h"

#include <openssl/rand.h>

#include "adminsrv/state/file.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"

enum {
    PROPOSE_TIMEOUT_MS = 120000,
    REDO_FOR_MS = 30000,
    MAX_PAUSE_MS = 20,
};

/* *args stays NULL where there is nothing to propose. */
static bool compose(struct adm_state *state, adm_draft_fn *draft, void *context,
                    struct json_object **args, struct fault *fault)
{
    struct delta delta;
    delta_init(&delta);
    bool rewrite = false;
    uv_mutex_lock(&state->changing);
    bool drafted = adm_file_follow(state, fault) && draft(state, &delta, &rewrite, context, fault);
    if (drafted && (rewrite || !delta_is_empty(&delta))) {
        struct buf text = { 0 };
        delta_print_document(&delta, &state->document, &text);
        *args = json_object_new_object();
        jsonx_set_text(*args, "base", state->document.digest);
        jsonx_set_bytes(*args, "document", buf_bytes(&text));
        buf_deinit(&text);
    }
    uv_mutex_unlock(&state->changing);
    delta_deinit(&delta);
    return drafted;
}

/* Takes args. */
static bool propose(struct adm_state *state, struct json_object *args, bool *outdated,
                    struct fault *fault)
{
    struct json_object *result = NULL;
    enum ipc_outcome outcome =
        ipc_client_call(state->client, "state.propose", args, PROPOSE_TIMEOUT_MS, &result, fault);
    *outdated = result && !json_object_get_boolean(jsonx_get(result, "accepted"));
    json_object_put(result);
    if (outcome == IPC_UNANSWERED)
        fault_prepend(fault, "the change may or may not take effect: ");
    return outcome == IPC_ANSWERED;
}

/* So that two nodes do not keep step with each other. */
static void pause_at_random(void)
{
    uint8_t chance = 0;
    RAND_bytes(&chance, sizeof chance);
    uv_sleep(chance % MAX_PAUSE_MS);
}

static bool run(struct adm_state *state, adm_draft_fn *draft, void *context, struct fault *fault)
{
    int64_t until_ms = clock_monotonic_ms() + REDO_FOR_MS;
    while (clock_monotonic_ms() < until_ms) {
        struct json_object *args = NULL;
        bool outdated = false;
        if (!adm_state_check_serves(state, fault) ||
            !compose(state, draft, context, &args, fault) ||
            (args && !propose(state, args, &outdated, fault)))
            return false;
        if (!outdated)
            return true;
        pause_at_random();
    }
    return fault_set(fault, FAULT_UNAVAILABLE,
                     "changes on other nodes kept coming first; nothing was changed, so try again");
}

bool adm_proposal_run(struct adm_state *state, adm_draft_fn *draft, void *context,
                      struct fault *fault)
{
    uv_mutex_lock(&state->proposing);
    bool done = run(state, draft, context, fault);
    adm_state_refresh(state);
    uv_mutex_unlock(&state->proposing);
    return done;
}

static bool draft_settlement(struct adm_state *state, struct delta *delta, bool *rewrite,
                             void *mqtt_auth, struct fault *fault)
{
    *rewrite = state->document.outdated;
    return delta_from_config(delta, &state->document, mqtt_auth, fault);
}

bool adm_proposal_settle(struct adm_state *state, struct json_object *mqtt_auth,
                         struct fault *fault)
{
    return adm_proposal_run(state, draft_settlement, mqtt_auth, fault);
}
