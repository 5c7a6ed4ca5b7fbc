#include "brokerd/core/replica/returns.h"

#include "brokerd/core/message/paging.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/replica/sharing.h"
#include "brokerd/core/route/lifetime.h"

void bk_returns_add(struct bk_replication *replication, struct bk_session *group,
                    struct bk_content *content)
{
    struct bk_node *node = bk_node_of(replication);
    struct bk_sessions *sessions = node->sessions;
    if (node->base->stopping || !content->qos)
        return;
    struct bytes name = bk_session_name(group);
    struct bk_session *returns = bk_session_find(sessions, BK_KIND_RETURNS, name);
    if (!returns) {
        returns =
            bk_session_new(sessions, BK_KIND_RETURNS, name, sessions->accounts->broker, NULL, 0);
        bk_lifetime_set_durable(node->router, returns, true);
    }
    struct bk_delivery *d = bk_delivery_new(&sessions->queues, &returns->queue, content,
                                            &(struct bk_delivery_options){ .qos = 1 });
    d->packet_id = 1;
    bk_records_create(&sessions->queues, &returns->queue, d);
    bk_queue_append(&sessions->queues, &returns->queue, BK_STAGE_RESEND, d);
    node->returned_at = bk_node_version(node);
    node->unlogged_returns = true;
}

static void end_if_empty(struct bk_node *node, struct bk_session *returns)
{
    if (!bk_queue_flight_count(&returns->queue))
        bk_lifetime_end(node->router, returns, REASON_NONE);
}

static void log_return(struct bk_node *node, const struct bk_session *returns,
                       struct bk_message *message)
{
    struct bk_content content = bk_message_content(message);
    struct buf *out = bk_append_begin(node, BK_LOG_RETURN);
    bk_put_session(out, returns);
    bk_put_number(out, bk_message_sequence(message));
    bk_put_content(out, &content, bk_node_now_ms(node));
    bk_append_end(node);
}

void bk_returns_log(struct bk_node *node)
{
    struct bk_queues *queues = &node->sessions->queues;
    if (!node->unlogged_returns || !node->replication.leads)
        return;
    node->unlogged_returns = false;
    BK_SESSION_EACH(returns, node->sessions, BK_KIND_RETURNS)
    {
        struct bk_queue *queue = &returns->queue;
        for (struct bk_delivery *d;
             (d = bk_queue_first(queue, BK_STAGE_RESEND)) &&
             (bk_paging_need(node->base, d->message) || d->message->unreadable);) {
            bk_queue_take(queues, queue, BK_STAGE_RESEND, NULL);
            if (d->message->unreadable) {
                bk_settle(queues, queue, d, REASON_MESSAGE_UNREADABLE, BK_FREE_PACKET_ID);
                continue;
            }
            log_return(node, returns, d->message);
            bk_queue_append(queues, queue, BK_STAGE_SENT, d);
        }
        node->unlogged_returns |= bk_queue_first(queue, BK_STAGE_RESEND) != NULL;
        end_if_empty(node, returns);
    }
}

void bk_returns_take_lead(struct bk_node *node)
{
    BK_SESSION_EACH(returns, node->sessions, BK_KIND_RETURNS)
    bk_queue_rewind(&returns->queue);
    node->unlogged_returns = true;
}

/* They come in nearly the same order on all nodes, so this rarely looks past the first. */
static bool forget(struct bk_node *node, struct bk_queue *queue, enum bk_stage stage,
                   uint64_t sequence)
{
    struct bk_queues *queues = &node->sessions->queues;
    struct bk_delivery *previous = NULL;
    for (struct bk_delivery *d = bk_queue_first(queue, stage); d; previous = d, d = d->next) {
        node->base->effort++;
        if (d->message && bk_message_sequence(d->message) == sequence) {
            bk_settle(queues, queue, bk_queue_take(queues, queue, stage, previous), REASON_NONE,
                      BK_FREE_PACKET_ID);
            return true;
        }
    }
    return false;
}

bool bk_returns_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named returns = bk_get_session(in, node->sessions);
    uint64_t sequence = bk_get_number(in, BK_ANY_NUMBER);
    struct bk_content content = bk_get_content(in, bk_node_now_ms(node));
    in->bad |= returns.kind != BK_KIND_RETURNS || !content.qos;
    if (in->bad || !bk_progress_is_held_by(node, &returns, from))
        return true;
    if (returns.session && !forget(node, &returns.session->queue, BK_STAGE_SENT, sequence))
        forget(node, &returns.session->queue, BK_STAGE_RESEND, sequence);
    if (returns.session)
        end_if_empty(node, returns.session);

    struct bk_session *group = bk_session_find(node->sessions, BK_KIND_GROUP, returns.name);
    if (group)
        bk_sharing_pass_on(node, group, NULL, &content);
    else
        bk_session_drop(node->sessions, NULL, REASON_SESSION_ENDED, content.topic);
    return true;
}

uint64_t bk_returns_done_through(const struct bk_node *node)
{
    if (!node->replication.leads || node->sessions->by_name[BK_KIND_RETURNS].root)
        return 0;
    LIST_EACH (at, &node->sessions->queues.all_backlogs) {
        const struct bk_backlog *backlog = CONTAINER_OF(at, struct bk_backlog, in_all);
        if (!backlog->queue && backlog->sum.returnable)
            return 0;
    }
    return node->sequence;
}

void bk_returns_forget_through(struct bk_node *node, uint64_t sequence)
{
    if (!sequence || sequence < node->returned_at)
        return;
    BK_SESSION_EACH(returns, node->sessions, BK_KIND_RETURNS)
    bk_lifetime_end(node->router, returns, REASON_NONE);
}
