#include "brokerd/core/replica/sharing.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/session/dispatch.h"

void bk_sharing_enqueue(struct bk_node *node, struct bk_session *session,
                        struct bk_content *content, const struct bk_delivery_options *options)
{
    struct bk_sessions *sessions = node->sessions;
    bool is_copy = session->kind == BK_KIND_CLIENT
                       ? bk_session_is_remote(session)
                       : bk_node_shares(session) && !node->replication.leads;
    if (!is_copy) {
        struct bk_delivery_options own = *options;
        if (bk_dispatch_accepts(session, content, &own))
            bk_dispatch(sessions, session, content, &own);
        /* The copies have it, even if it was not accepted here. */
        if (options->qos)
            bk_progress_note(&node->replication, &session->queue, 0);
        return;
    }
    struct bk_delivery_options copy = *options;
    bool wanted =
        session->kind == BK_KIND_CLIENT
            ? session->extra->replica->tracked
            : session->kind == BK_KIND_GROUP || bk_dispatch_accepts(session, content, &copy);
    if (wanted && copy.qos)
        bk_waiting_append(&sessions->queues, &session->queue, content, &copy);
}

void bk_sharing_give(struct bk_replication *replication, struct bk_subscription *member,
                     struct bk_handover *handover)
{
    struct bk_node *node = bk_node_of(replication);
    bk_dispatch_keep(node->sessions, member->group, handover, handover->options->qos);
    bk_session_replica(member->session)->promised++;
    struct buf *out = bk_append_begin(node, BK_LOG_GIVE);
    bk_put_session(out, member->group);
    bk_put_session(out, member->session);
    bk_put_number(out, bk_content_number(handover->content));
    bk_append_end(node);
}

void bk_sharing_pass_on(struct bk_node *node, struct bk_session *group,
                        const struct bk_subscription *member, struct bk_content *content)
{
    uint8_t identifier[BK_IDENTIFIER_BYTES];
    struct bk_delivery_options options = { .qos = content->qos, .granted = 2 };
    content->message = NULL;
    content->id = ++node->base->last_id;
    content->sequence = bk_node_next_sequence(node);
    if (member) {
        options = bk_group_options(member, content, identifier);
        member->session->extra->replica->tracked = true;
    }
    bk_sharing_enqueue(node, member ? member->session : group, content, &options);
    bk_message_release(node->base, content);
    if (bk_evict_due(&node->sessions->queues))
        bk_evict_for_totals(&node->sessions->queues);
}

static struct bk_message *first_message(const struct bk_queue *queue)
{
    const struct bk_delivery *d = bk_queue_first(queue, BK_STAGE_SENT);
    d = d ? d : bk_queue_first(queue, BK_STAGE_RESEND);
    d = d ? d : bk_queue_first(queue, BK_STAGE_HEAD);
    return d ? d->message : NULL;
}

static void deliver(struct bk_node *node, const struct bk_subscription *member,
                    struct bk_content *content)
{
    uint8_t identifier[BK_IDENTIFIER_BYTES];
    struct bk_delivery_options options = bk_group_options(member, content, identifier);
    options.origin = NULL; /* QoS 0 does not go back */
    bk_dispatch(node->sessions, member->session, content, &options);
}

static void receive(struct bk_node *node, struct bytes group, struct bk_named to,
                    struct bk_content content)
{
    const struct bk_subscription *member =
        to.session && bk_client_of(to.session)
            ? bk_group_find_member(node->sessions, to.session, group)
            : NULL;
    content.id = ++node->base->last_id;
    content.sequence = BK_SEQUENCE_LOCAL;
    if (member)
        deliver(node, member, &content);
    else
        bk_session_drop(node->sessions, to.session, REASON_OFFLINE_QOS0, content.topic);
    bk_message_release(node->base, &content);
}

bool bk_sharing_apply_give(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named group = bk_get_session(in, node->sessions);
    struct bk_named to = bk_get_session(in, node->sessions);
    uint64_t sequence = bk_get_number(in, BK_ANY_NUMBER);
    in->bad |= group.kind != BK_KIND_GROUP || to.kind != BK_KIND_CLIENT;
    if (!in->bad && !sequence) { /* no backlog has it, so it follows */
        struct bk_content content = bk_get_content(in, bk_node_now_ms(node));
        in->bad |= content.qos;
        if (!in->bad && to.session && !bk_session_is_remote(to.session))
            receive(node, group.name, to, content);
        return true;
    }
    if (in->bad || !bk_progress_is_held_by(node, &group, from))
        return true;
    if (group.session && !bk_progress_drop_through(node, group.session, sequence - 1))
        return false;
    struct bk_message *message = group.session ? first_message(&group.session->queue) : NULL;
    if (message && bk_message_sequence(message) != sequence)
        message = NULL; /* this node has lost it to a limit, and counted that */
    if (message && !bk_paging_need(node->base, message) && !message->unreadable)
        return false;

    if (to.session && from == node->self && bk_session_replica(to.session)->promised)
        to.session->extra->replica->promised--;
    if (message) {
        /* One that has left meanwhile gets it too, as if it had been in flight. Back in the
         * group's backlog it would be behind later messages. */
        const struct bk_subscription *member =
            to.session ? bk_group_find_member(node->sessions, to.session, group.name) : NULL;
        struct bk_content content = bk_message_content(message);
        message->refs++;
        bk_progress_drop_through(node, group.session, sequence);
        if (message->unreadable)
            bk_session_drop(node->sessions, group.session, REASON_MESSAGE_UNREADABLE,
                            content.topic);
        else
            bk_sharing_pass_on(node, group.session, member, &content);
        bk_message_unref(node->base, message);
    }
    if (to.session && to.session->blocked)
        bk_group_unblock(to.session);
    if (group.session && node->replication.leads && bk_queue_waiting(&group.session->queue))
        bk_session_wake(node->sessions, group.session);
    return true;
}

/* Too large to go directly. A smaller one may overtake it, which MQTT allows in a shared group. */
static void give_by_log(struct bk_node *node, struct bk_session *group, const struct bk_session *to,
                        const struct bk_content *content)
{
    if (bk_storage_refuses(node->base, BK_REQUEST_PUBLISH)) {
        bk_session_drop(node->sessions, group, REASON_CLUSTER_UNAVAILABLE, content->topic);
        return;
    }
    struct buf *out = bk_append_begin(node, BK_LOG_GIVE);
    bk_put_session(out, group);
    bk_put_session(out, to);
    bk_put_number(out, 0);
    bk_put_content(out, content, bk_node_now_ms(node));
    bk_append_end(node);
}

void bk_sharing_send(struct bk_node *node, struct bk_session *group, struct bk_content *content)
{
    const struct bk_subscription *member = bk_group_pick(bk_group_of(group), content->topic);
    if (!member) {
        bk_session_withhold(node->sessions, group, content->topic);
    } else if (!member->session->online) {
        bk_session_drop(node->sessions, group, REASON_OFFLINE_QOS0, content->topic);
    } else if (!bk_session_is_remote(member->session)) {
        deliver(node, member, content);
    } else {
        struct bk_member *holder = member->session->extra->replica->holder;
        if (holder == node->self || !holder->live) {
            bk_session_drop(node->sessions, group, REASON_NODE_UNREACHABLE, content->topic);
            return;
        }
        if (bk_message_size_of(content) > BK_DIRECT_MAX_BYTES) {
            give_by_log(node, group, member->session, content);
            return;
        }
        struct buf *out = bk_direct_begin(node, holder, BK_LOG_GIVE);
        bk_put_bytes(out, bk_session_name(group));
        bk_put_session(out, member->session);
        bk_put_content(out, content, bk_node_now_ms(node));
        bk_direct_end(node, holder);
    }
}

void bk_sharing_receive(struct bk_node *node, struct bk_decoder *in)
{
    struct bytes group = bk_get_bytes(in);
    struct bk_named to = bk_get_session(in, node->sessions);
    struct bk_content content = bk_get_content(in, bk_node_now_ms(node));
    if (!in->bad && !content.qos && to.kind == BK_KIND_CLIENT)
        receive(node, group, to, content);
}

static void reset_members(const struct list *members)
{
    LIST_EACH (at, members)
        bk_session_replica(CONTAINER_OF(at, struct bk_subscription, in_place)->session)->promised =
            0;
}

void bk_sharing_take_lead(struct bk_node *node)
{

    BK_SESSION_EACH(session, node->sessions, BK_KIND_GROUP)
    {
        bk_queue_rewind(&session->queue);
        reset_members(&bk_group_of(session)->ready);
        reset_members(&bk_group_of(session)->blocked);
    }
    BK_SESSION_EACH(session, node->sessions, BK_KIND_GROUP)
    {
        bk_group_unblock_all(bk_group_of(session));
        bk_session_wake(node->sessions, session);
    }
}
