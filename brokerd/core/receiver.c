#include "brokerd/core/receiver.h"

#include <assert.h>

#include "brokerd/core/client/incoming_bridge.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/session/dispatch.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/receipts.h"
#include "brokerd/rules/rules.h"

void bk_receiver_attach(struct bk_core *core, struct bk_receiver *receiver,
                        const struct bk_receiver_type *type, struct bytes name)
{
    assert(type->kind > BK_KIND_GROUP && type->kind != BK_KIND_WILL &&
           type->kind != BK_KIND_RETURNS && type->kind < BK_KIND_COUNT);
    struct bk_session *session = bk_session_find(&core->sessions, type->kind, name);
    if (!session)
        session = bk_session_new(&core->sessions, type->kind, name, core->accounts.broker, NULL, 0);
    assert(!session->receiver);
    bk_lifetime_set_durable(&core->router, session, type->stored);
    session->relay = type->relays ? BK_RELAY_YES : BK_RELAY_NO;
    receiver->type = type;
    bk_session_set_receiver(session, receiver);
}

void bk_receiver_detach(struct bk_core *core, struct bk_receiver *receiver)
{
    bk_receiver_set_online(core, receiver, false);
    bk_session_set_receiver(receiver->session, NULL);
}

void bk_receiver_erase(struct bk_core *core, struct bk_receiver *receiver)
{
    struct bk_session *session = receiver->session;
    bk_receiver_detach(core, receiver);
    bk_lifetime_end(&core->router, session, REASON_SESSION_ENDED);
}

void bk_receiver_prune(struct bk_core *core, const struct bk_receiver_type *type)
{
    BK_SESSION_EACH(session, &core->sessions, type->kind)
    {
        if (!session->receiver)
            bk_lifetime_end(&core->router, session, REASON_SESSION_ENDED);
    }
}

static struct bk_subscription *subscription_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_subscription, in_session);
}

/* The highest QoS at which text is among the filters, or -1. */
static int qos_among(struct bytes text, const struct bk_receiver_filter *filters, size_t count)
{
    int qos = -1;
    for (size_t i = 0; i < count; i++) {
        if (filters[i].qos > qos && bytes_equal(filters[i].filter, text))
            qos = filters[i].qos;
    }
    return qos;
}

void bk_receiver_subscribe(struct bk_core *core, struct bk_receiver *receiver,
                           const struct bk_receiver_filter *filters, size_t count,
                           bool with_retained)
{
    struct bk_session *session = receiver->session;
    struct buf text = { 0 };
    LIST_EACH (node, &session->subscriptions) {
        text.len = 0;
        bk_subscription_text(subscription_of(node), &text);
        if (qos_among(buf_bytes(&text), filters, count) < 0)
            bk_subscribe_remove(&core->router, subscription_of(node));
    }
    buf_deinit(&text);
    int options = MQTT_OPTION_NO_LOCAL | MQTT_OPTION_RETAIN_AS_PUBLISHED |
                  (with_retained ? MQTT_OPTION_RETAINED_IF_NEW : MQTT_OPTION_NO_RETAINED);
    for (size_t i = 0; i < count; i++) {
        struct bytes filter = filters[i].filter;
        struct bk_subscription *old =
            filters[i].anew ? bk_subscribe_find(&core->router, session, filter) : NULL;
        if (old)
            bk_subscribe_remove(&core->router, old);
        bk_subscribe(&core->router, session, filter,
                     (uint8_t)(options | qos_among(filter, filters, count)), 0);
    }
    bk_receiver_wake(core, receiver);
}

static const struct bk_delivery *first_of(const struct bk_receiver *receiver, enum bk_stage stage,
                                          enum bk_stage otherwise)
{
    const struct bk_delivery *d = bk_queue_first(&receiver->session->queue, stage);
    return d ? d : bk_queue_first(&receiver->session->queue, otherwise);
}

void bk_receiver_replay(struct bk_core *core, struct bk_receiver *receiver, struct bytes filter)
{
    uint64_t queued = bk_backlog_oldest(&receiver->session->queue).id;
    struct bk_subscription *sub = bk_subscribe_find(&core->router, receiver->session, filter);
    bk_replay_begin(&core->router, sub);
    struct bk_replay *replay = bk_replay_find(&core->router, sub);
    if (replay && queued) {
        /* What is older than the subscription was not queued by it. */
        replay->queued_from = bk_most(queued, sub->id);
        replay->queued_before = replay->before;
    }
    bk_replay_store(&core->router, sub, false);
    bk_receiver_wake(core, receiver);
}

bool bk_receiver_offer(struct bk_core *core, struct bk_receiver *receiver,
                       struct bk_content *content, uint8_t qos)
{
    bool is_new = !content->message;
    if (is_new) {
        content->id = ++core->base.last_id;
        content->sequence = core->node ? BK_SEQUENCE_LOCAL : 0;
        content->created_utc_ms = core->base.clock.utc_ms;
    }
    struct bk_delivery_options options = { .qos = qos, .granted = qos, .retain = content->retain };
    bool accepted = bk_dispatch_accepts(receiver->session, content, &options);
    if (accepted)
        bk_dispatch(&core->sessions, receiver->session, content, &options);
    if (is_new)
        bk_message_release(&core->base, content);
    return accepted;
}

static bool lacks_topic(const struct bk_queue *queue, enum bk_stage stage)
{
    const struct bk_delivery *d = bk_queue_first(queue, stage);
    while (d && d->has_topic)
        d = d->next;
    return d;
}

/* Every delivery is made anew, since their ids give the stored order. */
static void revise_stage(struct bk_sessions *sessions, struct bk_receiver *receiver,
                         enum bk_stage stage,
                         bool (*accept)(struct bk_receiver *, const struct bk_content *,
                                        struct bk_delivery_options *))
{
    struct bk_queues *queues = &sessions->queues;
    struct bk_queue *queue = &receiver->session->queue;
    for (size_t left = lacks_topic(queue, stage) ? bk_queue_count(queue, stage) : 0; left; left--) {
        struct bk_delivery *old = bk_queue_take(queues, queue, stage, NULL);
        struct bk_content content = bk_message_content(old->message);
        struct bk_delivery_options options = bk_delivery_options(old);
        if (!old->has_topic && !accept(receiver, &content, &options)) {
            bk_dispatch_settle(sessions, receiver->session, old, REASON_NONE);
            continue;
        }
        if (old->packet_id) /* its exchange has begun */
            options.qos = bk_delivery_qos(old);
        struct bk_delivery *d = bk_delivery_new(queues, queue, &content, &options);
        d->packet_id = old->packet_id;
        bk_queue_append(queues, queue, options.qos ? stage : BK_STAGE_QOS0, d);
        bk_records_create(queues, queue, d);
        bk_settle(queues, queue, old, REASON_NONE, BK_FREE_PACKET_ID);
    }
}

void bk_receiver_revise(struct bk_core *core, struct bk_receiver *receiver,
                        bool (*accept)(struct bk_receiver *, const struct bk_content *,
                                       struct bk_delivery_options *))
{
    revise_stage(&core->sessions, receiver, BK_STAGE_RESEND, accept);
    /* What is ahead of a backlog's tail was revised before it could spill. */
    revise_stage(&core->sessions, receiver, bk_queue_last_stage(&receiver->session->queue, 1),
                 accept);
    bk_queue_tidy(&core->sessions.queues, &receiver->session->queue);
}

void bk_receiver_set_online(struct bk_core *core, struct bk_receiver *receiver, bool online)
{
    struct bk_session *session = receiver->session;
    if (session->online == online)
        return;
    bk_session_set_online(&core->sessions, session, online);
    if (online) {
        bk_dispatch_resume(session);
        bk_receiver_wake(core, receiver);
    } else {
        bk_waiting_suspend(&core->sessions.queues, &session->queue);
    }
}

void bk_receiver_wake(struct bk_core *core, struct bk_receiver *receiver)
{
    bk_session_wake(&core->sessions, receiver->session);
}

const struct rights *bk_receiver_sender_rights(const struct bk_core *core)
{
    return core->router.sender_rights;
}

struct bk_ticket bk_receiver_keep(struct bk_core *core, struct bk_receiver *receiver,
                                  struct bk_handover *handover, uint8_t qos)
{
    return bk_dispatch_keep(&core->sessions, receiver->session, handover, qos);
}

static struct bk_in_flight describe(const struct bk_delivery *d)
{
    if (!d)
        return (struct bk_in_flight){ 0 };
    return (struct bk_in_flight){ d->packet_id, bk_delivery_qos(d), !d->message,
                                  d->message ? d->message->id : 0 };
}

static const struct bk_delivery *find(const struct bk_receiver *receiver, uint16_t packet_id)
{
    static const enum bk_stage likeliest_first[] = { BK_STAGE_SENT, BK_STAGE_RESEND,
                                                     BK_STAGE_RELEASED };
    for (size_t i = 0; i < ARRAY_LEN(likeliest_first); i++) {
        const struct bk_delivery *d = bk_queue_first(&receiver->session->queue, likeliest_first[i]);
        while (d && d->packet_id != packet_id)
            d = d->next;
        if (d)
            return d;
    }
    return NULL;
}

struct bk_in_flight bk_receiver_find(const struct bk_receiver *receiver, uint16_t packet_id)
{
    return describe(find(receiver, packet_id));
}

struct bk_content bk_receiver_in_flight_content(const struct bk_receiver *receiver,
                                                uint16_t packet_id)
{
    const struct bk_delivery *d = find(receiver, packet_id);
    struct bk_content content = bk_message_content(d->message);
    if (d->has_topic)
        content.topic = bk_delivery_topic(d);
    return content;
}

struct bytes bk_receiver_in_flight_own_topic(const struct bk_receiver *receiver, uint16_t packet_id)
{
    return bk_message_content(find(receiver, packet_id)->message).topic;
}

struct bk_in_flight bk_receiver_oldest(const struct bk_receiver *receiver)
{
    return describe(first_of(receiver, BK_STAGE_SENT, BK_STAGE_RESEND));
}

uint16_t bk_receiver_oldest_released(const struct bk_receiver *receiver)
{
    return describe(bk_queue_first(&receiver->session->queue, BK_STAGE_RELEASED)).packet_id;
}

void bk_receiver_rewind(struct bk_core *core, struct bk_receiver *receiver)
{
    struct bk_queue *queue = &receiver->session->queue;
    bk_queue_rewind(queue);
    bk_receiver_wake(core, receiver);
}

/* In a cluster, whether its queue and its notes only follow the leader's. */
static bool only_follows(const struct bk_core *core, const struct bk_receiver *receiver)
{
    return core->node && bk_node_shares(receiver->session) && !core->base.replication->leads;
}

/* The pump tidies the queue of one that is online. */
static void settled(struct bk_core *core, struct bk_receiver *receiver)
{
    if (receiver->session->online)
        bk_receiver_wake(core, receiver);
    else
        bk_queue_tidy(&core->sessions.queues, &receiver->session->queue);
}

void bk_receiver_settle(struct bk_core *core, struct bk_receiver *receiver, uint16_t packet_id,
                        enum reason why)
{
    if (only_follows(core, receiver))
        return;
    struct bk_session *session = receiver->session;
    struct bk_delivery *d = bk_dispatch_take(&core->sessions, session, packet_id);
    if (d && why == REASON_NONE)
        bk_dispatch_settle(&core->sessions, session, d, why);
    else if (d)
        bk_settle(&core->sessions.queues, &session->queue, d, why, BK_FREE_PACKET_ID);
    settled(core, receiver);
}

void bk_receiver_complete(struct bk_core *core, struct bk_receiver *receiver, uint16_t packet_id)
{
    bk_dispatch_complete(&core->sessions, receiver->session, packet_id);
    settled(core, receiver);
}

void bk_receiver_drop(struct bk_core *core, struct bk_receiver *receiver, enum reason why,
                      struct bytes topic)
{
    bk_session_drop(&core->sessions, receiver->session, why, topic);
}

void bk_receiver_report(struct bk_core *core, const struct bk_receiver *receiver,
                        enum event_type type, enum reason why)
{
    bk_session_report(&core->sessions, receiver->session,
                      (struct bk_event){ .type = type, .reason = why });
}

uint64_t bk_receiver_last_message_id(const struct bk_core *core)
{
    return core->base.last_id;
}

size_t bk_receiver_in_flight(const struct bk_receiver *receiver)
{
    return bk_queue_window_count(&receiver->session->queue);
}

struct bk_receiver_counts bk_receiver_counts(const struct bk_receiver *receiver)
{
    const struct bk_session *session = receiver->session;
    struct bk_receiver_counts counts = {
        .subscriptions = session->subscription_count,
        .waiting = bk_queue_waiting(&session->queue),
        .to_resend = bk_queue_count(&session->queue, BK_STAGE_RESEND),
        .in_flight = bk_receiver_in_flight(receiver),
        .unanswered = bk_queue_count(&session->queue, BK_STAGE_SENT),
        .replaying = bk_session_replaying(session),
        .last_packet_id = session->queue.last_packet_id,
    };
    const struct buf *drops = bk_session_drops(session);
    for (size_t i = 0; drops && i < BUF_COUNT(drops, struct bk_drop_count); i++)
        counts.dropped += BUF_ITEMS(drops, struct bk_drop_count)[i].count;
    return counts;
}

struct bk_publish_result bk_receiver_publish(struct bk_core *core, struct bk_receiver *receiver,
                                             struct bk_content *content, struct bk_rates **rates)
{
    struct bk_publisher publisher = { .session = receiver->session, .rates = rates };
    receiver->session->messages_received++;
    return bk_publish(&core->router, &publisher, content);
}

bool bk_receiver_wrote(const struct bk_receiver *receiver, const struct tree_node *retained)
{
    const struct bk_retained *value = bk_retained_of(retained);
    return value && value->writer->source == BK_SOURCE_BROKER &&
           bytes_equal(bk_message_content(value->message).sender,
                       bk_session_name(receiver->session));
}

struct bytes bk_receiver_rewritten(struct bk_core *core, const struct bk_receiver *receiver,
                                   const struct bk_content *content)
{
    struct acl_subject subject = bk_session_subject(&core->base, receiver->session);
    struct bk_publish_check check;
    bk_publish_check(&core->base, core->router.rules, &subject, content, &core->router.rewritten,
                     &check);
    return check.refusal == REASON_NONE ? check.topic : content->topic;
}

bool bk_receiver_may_be_rewritten(const struct bk_core *core, struct bytes topic)
{
    return bk_rules_may_yield(core->router.rules, topic);
}

struct bytes bk_receiver_note(const struct bk_receiver *receiver, struct bytes key)
{
    const struct bk_note *note = bk_notes_find(receiver->session, key);
    return note ? bk_note_value(note) : BYTES("");
}

void bk_receiver_set_note(struct bk_core *core, struct bk_receiver *receiver, struct bytes key,
                          struct bytes value)
{
    if (only_follows(core, receiver))
        return;
    if (core->node && bk_node_shares(receiver->session))
        bk_edits_note(core->node, receiver->session, key, value);
    bk_notes_set(&core->sessions, receiver->session, key, value);
}

struct bytes bk_receiver_next_note(const struct bk_receiver *receiver, struct bytes *key)
{
    const struct bk_note *note = bk_notes_after(receiver->session, *key);
    if (!note)
        return BYTES("");
    *key = bk_note_key(note);
    return bk_note_value(note);
}

bool bk_receiver_has_receipt(const struct bk_receiver *receiver, uint16_t packet_id)
{
    return bk_receipts_have(receiver->session, packet_id);
}

void bk_receiver_add_receipt(struct bk_core *core, struct bk_receiver *receiver, uint16_t packet_id)
{
    bk_receipts_add(&core->sessions, receiver->session, packet_id);
}

bool bk_receiver_remove_receipt(struct bk_core *core, struct bk_receiver *receiver,
                                uint16_t packet_id)
{
    return bk_receipts_remove(&core->sessions, receiver->session, packet_id);
}

void bk_receiver_clear_receipts(struct bk_core *core, struct bk_receiver *receiver)
{
    if (!only_follows(core, receiver))
        bk_receipts_clear(&core->sessions, receiver->session);
}

void bk_receiver_bridges_changed(struct bk_core *core, bool any)
{
    bk_loops_forget(core->router.loops);
    bk_incoming_bridge_invite_all(&core->clients, any);
}

bool bk_receiver_is_bridge(struct bk_core *core, struct bytes name)
{
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        const struct bk_session *session = bk_session_find(&core->sessions, (uint8_t)kind, name);
        if (session && session->relay)
            return true;
    }
    return false;
}

const char *bk_receiver_loop(const struct bk_core *core)
{
    return bk_loops_describe(core->router.loops);
}

void bk_receiver_count_traffic(struct bk_core *core, uint64_t sockets, struct bk_traffic received)
{
    struct bk_stats *stats = &core->base.stats;
    stats->sockets += sockets;
    stats->received.bytes += received.bytes;
    stats->received.packets += received.packets;
    stats->received.messages += received.messages;
    stats->received.payload_bytes += received.payload_bytes;
}

struct bk_accounts *bk_receiver_accounts(struct bk_core *core)
{
    return &core->accounts;
}
