#include "brokerd/core/replica/delivery.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/spill.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/replica/sharing.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/session/dispatch.h"
#include "common/access/acl_check.h"

/* How a message has come to be routed here. */
enum way {
    LOGGED,
    LOGGED_FOR_STORED, /* QoS 0 that only bridges, sinks and the history have yet to get */
    AT_ORIGIN,
    FROM_ORIGIN,
    LOCAL, /* one of this node's own values under $SYS */
};

enum flag { FOR_STORED = 1, FIRED = 2 };

/* Who else needs a message that is routed at its origin. */
struct onward {
    uint32_t members; /* a bit for each */
    bool stored;
};

static bool is_stored_receiver(const struct bk_session *session)
{
    return session->kind > BK_KIND_GROUP && bk_session_durable(session);
}

/* Whether a message that has come this way is this node's to hand to session. */
static bool is_due_here(const struct bk_node *node, const struct bk_session *session, enum way way)
{
    if (is_stored_receiver(session))
        return way <= LOGGED_FOR_STORED ||
               (way == LOCAL && (node->replication.leads || !bk_node_shares(session)));
    if (way == LOGGED_FOR_STORED)
        return false;
    if (session->kind == BK_KIND_GROUP || !session->online)
        return way != FROM_ORIGIN;
    return way == LOGGED || !bk_session_is_remote(session);
}

static void hand_over(struct bk_node *node, const struct bk_target *target,
                      struct bk_content *content, enum way way)
{
    struct bk_session *session = target->session;
    struct bk_delivery_options options = bk_plan_options(&node->router->plan, target, content);
    if (session->kind != BK_KIND_GROUP || options.qos)
        bk_sharing_enqueue(node, session, content, &options);
    else if (way != LOGGED || node->replication.leads)
        bk_sharing_send(node, session, content);
}

/* Follows the router's plan. */
static struct onward route(struct bk_node *node, struct bk_content *content, enum way way)
{
    struct bk_plan *plan = &node->router->plan;
    struct bk_queues *queues = &node->sessions->queues;
    struct onward onward = { 0 };
    const struct bk_target *target = BUF_ITEMS(&plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, target++) {
        struct bk_session *session = target->session;
        bool is_remote = bk_session_is_remote(session);
        if (!target->allowed) {
            if (way == AT_ORIGIN || (!is_remote && is_due_here(node, session, way)))
                bk_session_withhold(node->sessions, session, content->topic);
        } else if (is_due_here(node, session, way)) {
            hand_over(node, target, content, way);
        } else if (is_remote) {
            onward.members |= 1U << (session->extra->replica->holder - node->members);
        } else {
            onward.stored |= is_stored_receiver(session);
        }
    }
    if (bk_evict_due(queues))
        bk_evict_for_totals(queues);
    if (bk_spill_due(queues))
        bk_spill(queues, content->qos);
    return onward;
}

static uint32_t count_receivers(const struct bk_plan *plan)
{
    uint32_t count = 0;
    const struct bk_target *target = BUF_ITEMS(&plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, target++)
        count += target->allowed && !bk_target_observes(target);
    return count;
}

static void retain_and_route(struct bk_node *node, struct bk_account *writer,
                             struct bk_content *content, enum way way)
{
    content->id = ++node->base->last_id;
    if (content->retain && way != LOGGED_FOR_STORED)
        bk_retained_put(&node->router->retained, writer, content);
    else if (!node->router->plan.needs_sender)
        content->sender.len = content->sender_name.len = 0;
    route(node, content, way);
    bk_message_release(node->base, content);
}

static uint64_t log_publish(struct bk_node *node, const struct bk_session *sender,
                            const struct bk_content *content, uint32_t delay_s, unsigned flags)
{
    struct bk_content unnamed = *content; /* each node has the sender's session */
    unnamed.sender = unnamed.sender_name = BYTES("");
    struct buf *out = bk_append_begin(node, BK_LOG_PUBLISH);
    bk_put_session(out, sender);
    bk_put_number(out, flags | (content->fired ? FIRED : 0));
    bk_put_number(out, delay_s);
    bk_put_content(out, &unnamed, bk_node_now_ms(node));
    bk_put_number(out, node->config_count);
    return bk_append_end(node);
}

static void publish_directly(struct bk_node *node, struct bk_session *sender,
                             struct bk_content *content)
{
    if (content->path.len)
        bk_seen_add(&node->router->seen, node->base, 0);
    if (!node->router->plan.needs_sender && !node->watchers)
        content->sender.len = content->sender_name.len = 0;
    content->id = ++node->base->last_id;
    content->sequence = BK_SEQUENCE_LOCAL;
    struct onward onward = route(node, content, AT_ORIGIN);
    for (uint32_t left = onward.members | node->watchers; left; left &= left - 1) {
        struct bk_member *to = &node->members[__builtin_ctz(left)];
        if (to == node->self || !to->live)
            continue;
        bk_put_content(bk_direct_begin(node, to, BK_LOG_PUBLISH), content, bk_node_now_ms(node));
        bk_direct_end(node, to);
    }
    /* It is never refused, so while the log is swamped it is lost for those. */
    if (onward.stored && bk_storage_refuses(node->base, BK_REQUEST_PUBLISH))
        bk_session_drop(node->sessions, sender, REASON_CLUSTER_UNAVAILABLE, content->topic);
    else if (onward.stored)
        log_publish(node, sender, content, 0, FOR_STORED);
    bk_message_release(node->base, content);
}

/* QoS 0 must not overtake QoS 0. It stays behind the rest too, unless that would hold it up. */
static bool may_go_directly(const struct bk_node *node, const struct bk_replica *sender,
                            const struct bk_content *content)
{
    uint64_t committed = node->replication.log.committed;
    return !content->qos && !content->retain && sender && sender->qos0_mark <= committed &&
           (sender->mark <= committed || node->replication.stalled) &&
           content->payload.len + content->properties.len < BK_DIRECT_MAX_BYTES / 2;
}

/* A steady stream would stay on the log for ever, each message behind the one before. So its client
 * is not read on until that has passed. */
static void end_detour(struct bk_node *node, struct bk_replica *sender, bool is_detour)
{
    enum { LONGEST_DETOUR = 256 };
    struct bk_client *client =
        sender->session->kind == BK_KIND_CLIENT ? bk_client_of(sender->session) : NULL;
    sender->detours = is_detour ? sender->detours + 1 : 0;
    if (!client || sender->detours < LONGEST_DETOUR)
        return;
    sender->detours = 0;
    client->stalls |= BK_STALL_STORE;
    bk_writer_await_store(node->clients, client);
    client->pending->resume_mark = sender->mark;
}

struct bk_publish_result bk_delivery_publish(struct bk_replication *replication,
                                             struct bk_session *sender, struct bk_account *writer,
                                             struct bk_content *content, uint32_t delay_s)
{
    struct bk_node *node = bk_node_of(replication);
    /* Only the API, which has no session, shows this number. */
    struct bk_publish_result result = { .receivers = sender || delay_s
                                                         ? 0
                                                         : count_receivers(&node->router->plan) };
    if (content->sequence == BK_SEQUENCE_LOCAL) {
        retain_and_route(node, writer, content, LOCAL);
        return result;
    }
    if (replication->applying) { /* a will or a delayed message */
        content->sequence = bk_node_next_sequence(node);
        if (delay_s)
            bk_publish_postpone(node->router, sender, writer, content, delay_s);
        else
            retain_and_route(node, writer, content, LOGGED);
        return result;
    }

    struct bk_replica *replica = sender ? bk_session_replica(sender) : NULL;
    if (!delay_s && bk_node_serves(node) && may_go_directly(node, replica, content)) {
        publish_directly(node, sender, content);
        return result;
    }
    if (bk_storage_refuses(node->base, BK_REQUEST_PUBLISH))
        return (struct bk_publish_result){ .refusal = REASON_STORE_FAILING };
    uint64_t mark = log_publish(node, sender, content, delay_s, 0);
    node->has_qos0 |= !content->qos;
    if (replica) {
        replica->mark = mark;
        replica->qos0_mark = content->qos || delay_s ? replica->qos0_mark : mark;
        end_detour(node, replica, !content->qos && !content->retain && !delay_s);
    }
    result.stored = true;
    return result;
}

static void make_plan(struct bk_node *node, const struct bk_session *sender,
                      const struct bk_content *content)
{
    bk_burst_end(&node->router->burst);
    bk_plan_make(&node->router->plan, node->sessions, sender, content);
}

/* For a message that was checked before the users changed, as on a node that lags. Each node has
 * its own revocation list, so certificates are left out. */
static enum reason refusal_now(const struct bk_base *base, const struct bk_session *sender,
                               const struct bk_content *content)
{
    struct acl_subject who = bk_session_subject(base, sender);
    struct acl_request request = { ACL_WRITE, content->topic, content->qos, content->retain };
    if (!acl_check(&who, &request).allowed)
        return REASON_PUBLISH_DENIED;
    return bk_credentials_refusal(base, bk_session_account(sender), bk_session_name(sender),
                                  &(struct bk_credentials){ .peer = *bk_session_peer(sender) });
}

/* Its acknowledgement waits behind the gate and says yes, so the connection must end before it. */
static void take_back(struct bk_node *node, struct bk_session *sender, enum reason why,
                      struct bytes topic)
{
    struct bk_client *client = bk_client_of(sender);
    bk_session_drop(node->sessions, sender, why, topic);
    if (client)
        bk_close_dismiss(node->clients, client, REASON_USER_CHANGED);
    node->any_void = true;
}

bool bk_delivery_apply_publish(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_router *router = node->router;
    struct bk_named named = bk_get_session(in, node->sessions);
    uint64_t flags = bk_get_number(in, UINT8_MAX);
    uint32_t delay_s = (uint32_t)bk_get_number(in, BK_MAX_DELAY_S);
    struct bk_content content = bk_get_content(in, bk_node_now_ms(node));
    bool outdated = bk_get_number(in, BK_ANY_NUMBER) != node->config_count;
    if (in->bad || (named.kind == BK_KIND_CLIENT && !bk_progress_is_held_by(node, &named, from)))
        return true;
    enum reason refusal = outdated && named.kind == BK_KIND_CLIENT
                              ? refusal_now(node->base, named.session, &content)
                              : REASON_NONE;
    if (refusal && from == node->self)
        take_back(node, named.session, refusal, content.topic);
    if (refusal) {
        node->skips_receipt = content.qos == 2;
        return true;
    }
    if (content.path.len && !(flags & FOR_STORED)) {
        if (bk_seen_has(&router->seen, &content))
            return true;
        bk_seen_add(&router->seen, node->base, content.qos);
    }

    struct bk_session *sender = named.session;
    struct bk_account *writer = sender ? bk_session_account(sender) : router->accounts->broker;
    if (sender) {
        content.sender = bk_session_name(sender);
        content.sender_name = bk_account_name(writer);
    }
    content.fired = flags & FIRED;
    content.sequence = bk_node_next_sequence(node);
    if (delay_s) {
        bk_publish_postpone(router, sender, writer, &content, delay_s);
        return true;
    }
    router->sender_rights = sender ? sender->rights : NULL;
    make_plan(node, sender, &content);
    retain_and_route(node, writer, &content, flags & FOR_STORED ? LOGGED_FOR_STORED : LOGGED);
    router->sender_rights = NULL;
    return true;
}

static void receive_publish(struct bk_node *node, struct bk_decoder *in)
{
    struct bk_content content = bk_get_content(in, bk_node_now_ms(node));
    if (in->bad || content.qos || content.retain)
        return;
    content.sequence = BK_SEQUENCE_LOCAL;
    make_plan(node, NULL, &content);
    retain_and_route(node, NULL, &content, FROM_ORIGIN);
}

void bk_delivery_receive(struct bk_node *node, struct bytes batch)
{
    for (struct bytes records = bk_direct_open(node, batch); records.len;) {
        enum bk_log_record kind;
        struct bk_decoder in = bk_codec_open_record(&records, &kind);
        if (in.bad)
            return;
        if (kind == BK_LOG_PUBLISH)
            receive_publish(node, &in);
        else if (kind == BK_LOG_GIVE)
            bk_sharing_receive(node, &in);
    }
}
