#include "brokerd/core/replica/role.h"

#include "brokerd/core/client/close.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/claims.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/replica/proposal.h"
#include "brokerd/core/replica/returns.h"
#include "brokerd/core/replica/sharing.h"

enum {
    DRAIN_STEP_MS = 50,
    DOUBT_MS = 7000, /* the others take a silent node for dead after 9 s at the earliest */
};

static enum reason refusal_of(const struct bk_node *node)
{
    if (node->leaving)
        return REASON_SHUTDOWN;
    if (node->state == BK_NODE_DRAINING)
        return bk_node_now_ms(node) < node->drained_ms ? REASON_NONE : REASON_NODE_DRAINING;
    return node->state == BK_NODE_SERVING ? REASON_NONE : REASON_CLUSTER_UNAVAILABLE;
}

static void set_state(struct bk_node *node, enum bk_node_state state)
{
    node->state = state;
    node->replication.refusal = refusal_of(node);
    node->tell = true;
}

static void tell_owner(struct bk_node *node)
{
    bool applying = node->replication.applying;
    node->replication.applying = node->tell = false;
    node->io.changed(node->io.context);
    node->replication.applying = applying;
}

static void take_lead(struct bk_node *node)
{
    node->replication.leads = true;
    node->released = (struct bk_delayed_key){ INT64_MIN, 0 };
    node->evictions_mark = 0;
    for (unsigned kind = BK_KIND_GROUP; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, node->sessions, kind)
        {
            if (!bk_node_shares(session))
                continue;
            struct bk_replica *replica = bk_session_replica(session);
            replica->has_receipts_ahead = false;
            replica->mark = replica->qos0_mark = 0;
            bk_progress_note(&node->replication, &session->queue, 0);
        }
    }
    bk_sharing_take_lead(node);
    bk_returns_take_lead(node);
    node->tell = true;
}

/* Its last records as the leader come before the one that ends that. */
static void resign(struct bk_node *node)
{
    node->resigning = true;
    tell_owner(node);
    bk_returns_log(node);
    bk_progress_log_all(node);
    node->replication.leads = false;
}

static void log_draining(struct bk_node *node, bool draining)
{
    bk_put_number(bk_append_begin(node, BK_LOG_DRAINING), draining);
    node->draining_mark = bk_append_end(node);
}

static void drain_some(struct bk_node *node)
{
    int64_t now_ms = bk_node_now_ms(node);
    node->replication.refusal = refusal_of(node);
    if (now_ms < node->drained_ms) {
        bk_node_due(node, node->drained_ms);
        return;
    }
    uint64_t count = (uint64_t)(now_ms - node->drained_ms) * node->drain_rate / 1000;
    if (count)
        node->drained_ms = now_ms;
    LIST_EACH (at, &node->self->sessions) {
        struct bk_client *client =
            bk_client_of(CONTAINER_OF(at, struct bk_replica, in_holder)->session);
        if (client && !count--)
            break;
        if (client)
            bk_close_dismiss(node->clients, client, REASON_NODE_DRAINING);
    }
    if (node->self->sessions.first)
        bk_node_due(node, now_ms + DRAIN_STEP_MS);
}

/* An older file may have been put back while it was down. */
static bool has_other_users(const struct bk_node *node)
{
    return *node->digest && !node->config_mark &&
           !node->io.configured(node->io.context, node->digest);
}

void bk_role_update(struct bk_node *node)
{
    struct bk_journal *log = &node->replication.log;
    if (node->self && log->failing && has_other_users(node))
        bk_role_halt(node, BK_HALT_DISAGREES);
    /* Once its first heartbeat is committed, the others know it. */
    if (node->self && log->failing && node->heartbeat_mark &&
        log->committed >= node->heartbeat_mark) {
        log->failing = false;
        set_state(node, node->drain_rate ? BK_NODE_DRAINING : BK_NODE_SERVING);
        if (node->drain_rate)
            log_draining(node, true);
    }
    if (bk_node_serves(node) && !node->resigning && !node->replication.leads &&
        log->committed >= node->draining_mark && bk_node_leader(node) == node->self)
        take_lead(node);
    if (node->self && node->state == BK_NODE_DRAINING)
        drain_some(node);
    bool in_doubt = bk_append_waiting_ms(node) >= DOUBT_MS;
    node->tell |= in_doubt != node->in_doubt;
    node->in_doubt = in_doubt;
    bk_proposal_settle(node);
    if (node->tell)
        tell_owner(node);
}

static void close_all(struct bk_node *node, enum reason why)
{
    struct buf clients = bk_client_all(node->clients);
    for (size_t i = 0; i < BUF_COUNT(&clients, struct bk_client *); i++) {
        struct bk_client *client = BUF_ITEMS(&clients, struct bk_client *)[i];
        if (why == REASON_CLUSTER_UNAVAILABLE && client->pending)
            bk_outbox_cut(node->sessions->accounts, &client->pending->out);
        /* One whose CONNACK has been cut must be sent nothing. */
        const struct bk_session *session = bk_client_session(client);
        if (why == REASON_CLUSTER_UNAVAILABLE && session &&
            session->extra->replica->connack_mark > node->replication.log.committed)
            bk_close(node->clients, client, why, 0, NULL);
        else if (why == REASON_CLUSTER_UNAVAILABLE)
            bk_close(node->clients, client, why,
                     session ? MQTT_SERVER_BUSY : MQTT_SERVER_UNAVAILABLE, NULL);
        else
            bk_close_dismiss(node->clients, client, why);
    }
    buf_deinit(&clients);
}

void bk_role_cut_closing_clients(struct bk_node *node)
{
    LIST_EACH (at, &node->clients->awaiting_store) {
        struct bk_pending *pending = CONTAINER_OF(at, struct bk_pending, in_awaiting_store);
        if (pending->client->state == BK_CLIENT_CLOSING)
            bk_outbox_cut(node->sessions->accounts, &pending->out);
    }
    node->any_void = false;
}

static void stop_serving(struct bk_node *node, enum bk_node_state state)
{
    bk_proposal_settle(node);
    if (node->self)
        node->last_incarnation = node->self->incarnation;
    node->self = NULL;
    node->replication.log.failing = true;
    node->replication.leads = false;
    node->wake = true;
    set_state(node, state);
    close_all(node, REASON_CLUSTER_UNAVAILABLE);
    bk_progress_log_all(node);
    bk_append_discard(node);
    bk_claims_discard(node);
    bk_proposal_settle(node);
    BK_MEMBER_EACH(member, node)
    bk_direct_reset(member);
    node->join_nonce = node->probe_nonce = node->heartbeat_mark = node->draining_mark = 0;
    node->quiet_probes = node->busy_probes = 0;
    node->probe_ms = node->wait_until_ms = 0;
    tell_owner(node);
    bk_node_due(node, bk_node_now_ms(node));
}

void bk_role_abandon(struct bk_node *node)
{
    stop_serving(node, node->leaving ? BK_NODE_LEFT : BK_NODE_JOINING);
}

void bk_role_halt(struct bk_node *node, enum bk_node_halt why)
{
    if (node->state == BK_NODE_HALTED)
        return;
    node->halt = why;
    stop_serving(node, BK_NODE_HALTED);
}

bool bk_role_drain(struct bk_node *node, uint32_t clients_per_second, uint32_t notice_s)
{
    if (!bk_node_serves(node) || node->leaving)
        return false;
    bool drains = clients_per_second > 0;
    node->drain_rate = clients_per_second;
    bool has_begun = node->replication.refusal == REASON_NODE_DRAINING;
    node->drained_ms = bk_node_now_ms(node) + (has_begun ? 0 : (int64_t)notice_s * 1000);
    if (drains == (node->state == BK_NODE_DRAINING))
        return true;
    set_state(node, drains ? BK_NODE_DRAINING : BK_NODE_SERVING);
    if (drains)
        resign(node);
    node->resigning = drains;
    log_draining(node, drains);
    return true;
}

void bk_role_leave(struct bk_node *node)
{
    if (node->leaving || node->state == BK_NODE_HALTED)
        return;
    node->leaving = true;
    if (!bk_node_serves(node)) {
        bk_role_abandon(node);
        return;
    }
    set_state(node, BK_NODE_DRAINING);
    resign(node);
    log_draining(node, true);
    close_all(node, REASON_SHUTDOWN);
}
