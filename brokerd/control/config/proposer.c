/* The whole text is parsed here, as every node will parse it: one that none of them could read
 * would stop them all. */
#include "brokerd/control/config/proposer.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/control/config/state.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/core/node.h"
#include "common/base/mem.h"

struct bk_proposer {
    struct bk_broker *broker; /* NULL once closed */
    struct ipc_call *call;    /* NULL while there is no proposal */
    const char *base;         /* these two belong to the call */
    struct bytes text;

    /* The worker's, while checking. */
    bool checking;
    uv_work_t work;
    const struct bridge_configs *bridges; /* NULL if the text is refused */
    char digest[DIGEST_SIZE];
    struct fault fault;
};

static void answer(struct ipc_call *call, bool accepted)
{
    struct json_object *result = json_object_new_object();
    jsonx_set_bool(result, "accepted", accepted);
    ipc_call_reply(call, result);
}

static struct ipc_call *take_call(struct bk_proposer *proposer)
{
    struct ipc_call *call = proposer->call;
    proposer->call = NULL;
    return call;
}

static void give_up(struct bk_proposer *proposer, const char *why)
{
    fault_format(&proposer->fault, FAULT_UNAVAILABLE, "%s; the change may still take effect", why);
    ipc_call_fail(take_call(proposer), &proposer->fault);
}

void bk_proposer_review(struct bk_proposer *proposer)
{
    if (!proposer->call || proposer->checking)
        return;
    enum bk_proposal outcome = bk_node_proposal(proposer->broker->core);
    if (outcome == BK_PROPOSAL_UNKNOWN)
        give_up(proposer, "this node was cut off from the cluster");
    else if (outcome != BK_PROPOSAL_PENDING)
        answer(take_call(proposer), outcome == BK_PROPOSAL_ACCEPTED);
}

/* On a worker. */
static void check(uv_work_t *work)
{
    struct bk_proposer *proposer = CONTAINER_OF(work, struct bk_proposer, work);
    struct document found;
    document_init(&found);
    if (document_parse(&found, proposer->text, DOCUMENT_TO_SERVE, &proposer->fault)) {
        proposer->bridges = model_ref(found.sections[SECTION_BRIDGES]);
        memcpy(proposer->digest, found.digest, DIGEST_SIZE);
    }
    document_deinit(&found);
}

static bool runs(const struct bk_broker *broker, const char *base)
{
    return strcmp(base, bk_state_document(broker->state)->digest) == 0;
}

static bool is_usable(struct bk_proposer *proposer)
{
    struct bk_bridges_change *change =
        proposer->bridges
            ? bk_bridges_prepare(proposer->broker->bridges, proposer->bridges, &proposer->fault)
            : NULL;
    bool usable = change != NULL;
    bk_bridges_discard(change);
    return usable;
}

static void propose(struct bk_proposer *proposer)
{
    struct bk_broker *broker = proposer->broker;
    bk_broker_wake(broker);
    bool current = runs(broker, proposer->base);
    if (current && (!is_usable(proposer) || !bk_check_serves(broker, &proposer->fault)))
        ipc_call_fail(take_call(proposer), &proposer->fault);
    else if (!current ||
             !bk_node_propose(broker->core, proposer->base, proposer->digest, proposer->text))
        answer(take_call(proposer), false);
}

static void checked(uv_work_t *work, int status)
{
    (void)status; /* the work is never cancelled */
    struct bk_proposer *proposer = CONTAINER_OF(work, struct bk_proposer, work);
    proposer->checking = false;
    if (proposer->broker)
        propose(proposer);
    model_unref(proposer->bridges);
    proposer->bridges = NULL;
    if (proposer->broker)
        return;
    answer(proposer->call, false);
    free(proposer);
}

static bool read_proposal(const struct bk_broker *broker, struct json_object *args,
                          const char **base, struct bytes *text, struct fault *fault)
{
    return bk_check_in_cluster(broker, fault) && jsonx_require(args, "base", fault) &&
           jsonx_read_text(args, "base", base, fault) && jsonx_require(args, "document", fault) &&
           jsonx_read_bytes(args, "document", text, fault) && bk_check_serves(broker, fault);
}

void bk_command_state_propose(struct bk_broker *broker, struct json_object *args,
                              struct ipc_call *call)
{
    struct bk_proposer *proposer = broker->proposer;
    struct fault fault;
    const char *base = "";
    struct bytes text = { 0 };
    if (!read_proposal(broker, args, &base, &text, &fault)) {
        ipc_call_fail(call, &fault);
    } else if (proposer->call || !runs(broker, base)) {
        answer(call, false);
    } else {
        proposer->call = call;
        proposer->base = base;
        proposer->text = text;
        proposer->checking = true;
        uv_queue_work(broker->loop, &proposer->work, check, checked);
    }
}

struct bk_proposer *bk_proposer_open(struct bk_broker *broker)
{
    struct bk_proposer *proposer = mem_zalloc(sizeof *proposer);
    proposer->broker = broker;
    return proposer;
}

void bk_proposer_close(struct bk_proposer *proposer)
{
    if (!proposer)
        return;
    proposer->broker = NULL;
    if (proposer->checking)
        return;
    if (proposer->call)
        give_up(proposer, "brokerd is stopping");
    free(proposer);
}
