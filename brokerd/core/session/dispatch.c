#include "brokerd/core/session/dispatch.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/refill.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/session/persist.h"

static bool has_window(struct bk_sessions *sessions, struct bk_session *session, uint8_t qos)
{
    struct bk_receiver *receiver = session->receiver;
    size_t count = qos ? bk_queue_window_count(&session->queue) : 0;
    return !session->held && count < UINT16_MAX &&
           (!bk_exceeds(count + 1, sessions->base->settings.max_inflight) ||
            session->kind == BK_KIND_GROUP) &&
           (!receiver->type->has_room || receiver->type->has_room(receiver, qos));
}

/* What is in flight cannot be evicted, so near the byte limits it is let in sparingly. */
static bool has_share(struct bk_sessions *sessions, struct bk_session *session)
{
    const struct bk_account *account = bk_session_account(session);
    if (!bk_limits_admit_names(sessions->accounts, account) && session->kind == BK_KIND_CLIENT) {
        bk_session_stall(sessions, session); /* the room may come from another session */
        return false;
    }
    size_t bytes = bk_queue_flight_bytes(&session->queue);
    size_t held = bytes + bk_queue_count(&session->queue, BK_STAGE_RELEASED) * BK_RELEASED_BYTES;
    return !held || (!bk_exceeds(bytes * 2 + 1, sessions->base->settings.max_queued_bytes) &&
                     bk_limits_admit_flight(sessions->accounts, account, held));
}

bool bk_dispatch_has_room(struct bk_sessions *sessions, struct bk_session *session, uint8_t qos)
{
    if (!session->online)
        return false;
    if (qos && !has_share(sessions, session))
        return false;
    return has_window(sessions, session, qos);
}

bool bk_dispatch_ready(struct bk_sessions *sessions, struct bk_session *session, uint8_t qos)
{
    return !bk_queue_waiting(&session->queue) &&
           !bk_queue_count(&session->queue, BK_STAGE_RESEND) && !bk_session_replaying(session) &&
           bk_dispatch_has_room(sessions, session, qos);
}

/* After a crash a QoS 2 message must not go out again under another packet id, or to another member
 * of its group. So it waits for the record of its packet id or, if only its group is stored, for
 * the deletion of the group's record of it. */
static bool must_await_store(struct bk_sessions *sessions, struct bk_session *session,
                             const struct bk_delivery *d)
{
    if (bk_session_durable(session))
        return true;
    struct bk_queue *origin = d->origin ? d->origin->queue : NULL;
    if (!origin || !origin->durable)
        return false;
    /* That deletion comes later in this turn, so there is no mark for it yet. A turn's changes are
     * committed together, and rewriting the group's record makes one to wait for. */
    bk_persist_session(sessions, CONTAINER_OF(origin, struct bk_session, queue));
    return true;
}

struct bk_ticket bk_dispatch_keep(struct bk_sessions *sessions, struct bk_session *session,
                                  struct bk_handover *handover, uint8_t qos)
{
    struct bk_queues *queues = &sessions->queues;
    struct bk_queue *queue = &session->queue;
    struct bk_delivery *d = handover->delivery;
    if (!d)
        d = bk_delivery_new(queues, queue, handover->content, handover->options);
    if (!handover->again)
        d->packet_id = bk_queue_next_packet_id(queues, queue);
    if (qos != handover->options->qos)
        d->flags = (uint8_t)((d->flags & ~BK_DELIVERY_QOS) | qos);
    if (!handover->delivery)
        bk_records_create(queues, queue, d);
    else if (!handover->again)
        bk_records_sent(queues, queue, d);
    bk_queue_append(queues, queue, BK_STAGE_SENT, d);
    bk_queue_changed(queues, queue, d->message);
    handover->kept = true;
    return (struct bk_ticket){ d->packet_id, qos == 2 && must_await_store(sessions, session, d) };
}

void bk_dispatch_settle(struct bk_sessions *sessions, struct bk_session *session,
                        struct bk_delivery *d, enum reason why)
{
    bool releases = d->packet_id && bk_delivery_qos(d) == 2;
    bk_settle(&sessions->queues, &session->queue, d, why,
              releases ? BK_HOLD_PACKET_ID : BK_FREE_PACKET_ID);
    if (releases && session->online)
        session->receiver->type->release(session->receiver, d->packet_id);
}

void bk_dispatch_now(struct bk_sessions *sessions, struct bk_session *session,
                     struct bk_content *content, const struct bk_delivery_options *options)
{
    struct bk_handover handover = { .content = content, .options = options };
    enum reason refusal = session->receiver->type->send(session->receiver, &handover);
    if (refusal != REASON_NONE)
        bk_session_drop(sessions, session, refusal, content->topic);
}

bool bk_dispatch_is_half_full(struct bk_sessions *sessions, struct bk_session *session,
                              const struct bk_content *content)
{
    int64_t count = (int64_t)bk_queue_waiting(&session->queue);
    return bk_evict_over_own_limits(&sessions->queues, &session->queue, count,
                                    count * (int64_t)bk_message_size_of(content));
}

/* A hold must not fill a queue that has limits. */
static void lift_hold_if_half_full(struct bk_sessions *sessions, struct bk_session *session,
                                   const struct bk_content *content)
{
    if ((session->relay && sessions->holds_are_firm) ||
        !bk_dispatch_is_half_full(sessions, session, content))
        return;
    session->held = false;
    sessions->hold_was_lifted = true;
    bk_session_wake(sessions, session);
}

void bk_dispatch(struct bk_sessions *sessions, struct bk_session *session,
                 struct bk_content *content, const struct bk_delivery_options *options)
{
    /* Only a message that is given back to its group can be paged out here. */
    bool whole = bk_content_whole(content);
    if (whole && bk_dispatch_ready(sessions, session, options->qos)) {
        bk_dispatch_now(sessions, session, content, options);
    } else if (!session->online && !options->qos) {
        bk_session_drop(sessions, session, REASON_OFFLINE_QOS0, content->topic);
    } else {
        bk_waiting_push(&sessions->queues, &session->queue, content, options);
        if (!whole)
            bk_session_wake(sessions, session);
        if (session->held)
            lift_hold_if_half_full(sessions, session, content);
    }
}

bool bk_dispatch_load(struct bk_sessions *sessions, struct bk_session *session,
                      struct bk_message *message)
{
    if (bk_paging_need(sessions->base, message) || message->unreadable)
        return true;
    bk_session_stall(sessions, session);
    return false;
}

static bool may_fly(struct bk_sessions *sessions, struct bk_session *session,
                    const struct bk_message *message)
{
    size_t size = bk_message_resident_size(sessions->base, bk_message_size(message),
                                           bk_message_body_len(message));
    /* Without a store it is in memory already, wherever it waits. */
    if (!sessions->base->journal || bk_limits_admit_message(sessions->accounts, size))
        return true;
    bk_session_stall(sessions, session);
    return false;
}

/* Takes out the delivery that is to go next, if it can go now. */
static struct bk_delivery *take_first(struct bk_sessions *sessions, struct bk_session *session)
{
    struct bk_queue *queue = &session->queue;
    struct bk_delivery *d = bk_queue_first(queue, BK_STAGE_RESEND);
    if (d)
        return has_window(sessions, session, bk_delivery_qos(d)) &&
                       bk_dispatch_load(sessions, session, d->message)
                   ? bk_queue_take(&sessions->queues, queue, BK_STAGE_RESEND, NULL)
                   : NULL;
    d = bk_queue_next(queue);
    if (!bk_queue_waiting(queue) ||
        !bk_dispatch_has_room(sessions, session, d ? bk_delivery_qos(d) : 1))
        return NULL;
    if (d && !(may_fly(sessions, session, d->message) &&
               bk_dispatch_load(sessions, session, d->message)))
        return NULL;
    if (d)
        bk_queue_take(&sessions->queues, queue, bk_delivery_stage(d), NULL);
    bk_refill_ahead(&sessions->queues, queue);
    return d;
}

bool bk_dispatch_first(struct bk_sessions *sessions, struct bk_session *session)
{
    struct bk_delivery *d = take_first(sessions, session);
    if (!d)
        return false;
    struct bk_content content = bk_message_content(d->message);
    struct bk_delivery_options options = bk_delivery_options(d);
    struct bk_handover handover = { .content = &content,
                                    .options = &options,
                                    .queued = true,
                                    .again = d->packet_id,
                                    .delivery = d };
    enum reason why;
    if (!bk_session_may_read(sessions, session, content.topic, options.granted))
        why = REASON_READ_DENIED; /* rights may have changed while it waited */
    else if (!handover.again && bk_base_expired(sessions->base, content.expires_ms))
        why = REASON_MESSAGE_EXPIRED;
    else if (d->message->unreadable)
        why = REASON_MESSAGE_UNREADABLE;
    else
        why = session->receiver->type->send(session->receiver, &handover);
    if (!handover.kept)
        bk_dispatch_settle(sessions, session, d, why);
    return true;
}

struct bk_delivery *bk_dispatch_take(struct bk_sessions *sessions, struct bk_session *session,
                                     uint16_t packet_id)
{
    struct bk_delivery *d =
        bk_queue_take_id(&sessions->queues, &session->queue, BK_STAGE_SENT, packet_id);
    return d ? d : bk_queue_take_id(&sessions->queues, &session->queue, BK_STAGE_RESEND, packet_id);
}

bool bk_dispatch_released(struct bk_sessions *sessions, struct bk_session *session,
                          uint16_t packet_id)
{
    const struct bk_delivery *d = bk_queue_first(&session->queue, BK_STAGE_RELEASED);
    for (; d && d->packet_id != packet_id; d = d->next)
        sessions->base->effort++;
    return d;
}

void bk_dispatch_complete(struct bk_sessions *sessions, struct bk_session *session,
                          uint16_t packet_id)
{
    struct bk_delivery *d =
        bk_queue_take_id(&sessions->queues, &session->queue, BK_STAGE_RELEASED, packet_id);
    if (d)
        bk_settle(&sessions->queues, &session->queue, d, REASON_NONE, BK_FREE_PACKET_ID);
}

void bk_dispatch_resume(struct bk_session *session)
{
    for (const struct bk_delivery *d = bk_queue_first(&session->queue, BK_STAGE_RELEASED); d;
         d = d->next)
        session->receiver->type->release(session->receiver, d->packet_id);
}
