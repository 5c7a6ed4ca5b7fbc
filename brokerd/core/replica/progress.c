#include "brokerd/core/replica/progress.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/queue/refill.h"
#include "brokerd/core/queue/sanity.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/replay.h"
#include "common/base/mem.h"

/* Of a message in flight; the rest of the number is its delivery's flags. */
enum { RELEASED = 0x20, RETAINED = 0x40 };

/* Whether this node holds session, and others keep a copy of its queue. */
static bool is_ours(const struct bk_node *node, const struct bk_session *session)
{
    if (session->kind == BK_KIND_CLIENT)
        return bk_client_of(session) && session->extra->replica->tracked;
    return node->replication.leads && bk_node_shares(session);
}

bool bk_progress_is_held_by(struct bk_node *node, const struct bk_named *named,
                            const struct bk_member *from)
{
    if (named->kind != BK_KIND_CLIENT)
        return from == bk_node_leader(node);
    bool held = named->session && bk_session_replica(named->session)->holder == from;
    node->any_void |= !held && from == node->self;
    return held;
}

void bk_progress_note(struct bk_replication *replication, struct bk_queue *queue, uint64_t sent)
{
    struct bk_session *session = CONTAINER_OF(queue, struct bk_session, queue);
    struct bk_node *node = bk_node_of(replication);
    if (!is_ours(node, session))
        return;
    struct bk_replica *replica = bk_session_replica(session);
    replication->log.written++;
    /* What a group has sent stays in its queue until the log has it. */
    if (session->kind != BK_KIND_GROUP)
        replica->floor = bk_most(replica->floor, sent);
    if (!list_linked(&replica->in_changed))
        list_append(&replication->changed, &replica->in_changed);
    if (!node->changed_ms)
        node->changed_ms = bk_node_now_ms(node);
    /* Its groups wait to hear that it has room. */
    const struct list_node *first = session->subscriptions.first;
    if (first && CONTAINER_OF(first, struct bk_subscription, in_session)->shared)
        node->changed_ms = 1;
}

static uint64_t sequence_of(const struct bk_delivery *d)
{
    return bk_message_sequence(d->message);
}

static uint64_t find_floor(const struct bk_node *node, const struct bk_session *session)
{
    const struct bk_queue *queue = &session->queue;
    const struct bk_delivery *first = NULL;
    if (session->kind == BK_KIND_GROUP) {
        first = bk_queue_first(queue, BK_STAGE_SENT);
        first = first ? first : bk_queue_first(queue, BK_STAGE_RESEND);
    }
    first = first ? first : bk_queue_first(queue, BK_STAGE_HEAD);
    if (first)
        return sequence_of(first) - 1;
    return bk_queue_starts_on_disk(queue) ? 0 : node->sequence;
}

/* A retained message that is being replayed was never in the copies, which must look it up. */
static void put_in_flight(struct buf *out, const struct bk_delivery *d, uint64_t floor)
{
    bool retained = d->message && d->flags & BK_DELIVERY_RETAIN;
    bk_put_number(out, d->packet_id);
    bk_put_number(out, d->flags | (d->message ? 0 : RELEASED) | (retained ? RETAINED : 0));
    if (d->message)
        bk_put_number(out, floor - sequence_of(d));
    if (!retained)
        return;
    bk_put_bytes(out, bk_message_topic(d->message));
    bk_put_bytes(out, bytes_of(d->identifiers, d->identifiers_len));
    bk_put_bytes(out, bk_delivery_topic(d));
}

static void put_replays(struct buf *out, const struct bk_node *node,
                        const struct bk_session *session)
{
    /* The copies have begun one for each subscription on its way, which this node has not. */
    bk_put_number(out, !session->extra->replica->coming_subscriptions);
    size_t count = tree_count(&session->extra->replays);
    struct buf filter = { 0 };
    bk_put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct bk_replay *replay =
            CONTAINER_OF(tree_at(&session->extra->replays, i), struct bk_replay, by_due);
        filter.len = 0;
        bk_subscription_text(replay->subscription, &filter);
        bk_put_bytes(out, buf_bytes(&filter));
        bk_put_bytes(out, buf_bytes(&replay->cursor));
        bk_put_number(out, bk_replay_sequence(node->router, replay, node->sequence + 1));
    }
    buf_deinit(&filter);
}

void bk_progress_log(struct bk_node *node, struct bk_session *session)
{
    static const enum bk_stage stages[] = { BK_STAGE_RELEASED, BK_STAGE_SENT, BK_STAGE_RESEND };
    struct bk_replica *replica = bk_session_replica(session);
    const struct bk_queue *queue = &session->queue;
    if (!list_linked(&replica->in_changed))
        return;
    list_remove(&node->replication.changed, &replica->in_changed);
    replica->floor = bk_most(replica->floor, find_floor(node, session));
    for (size_t i = 1; session->kind != BK_KIND_GROUP && i < ARRAY_LEN(stages); i++) {
        for (const struct bk_delivery *d = bk_queue_first(queue, stages[i]); d; d = d->next)
            replica->floor = bk_most(replica->floor, sequence_of(d));
    }

    struct buf *out = bk_append_begin(node, BK_LOG_PROGRESS);
    bk_put_session(out, session);
    bk_put_number(out, replica->floor);
    if (session->kind != BK_KIND_GROUP) {
        bk_put_number(out, queue->last_packet_id);
        bk_put_number(out, bk_queue_flight_count(queue));
        for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
            for (const struct bk_delivery *d = bk_queue_first(queue, stages[i]); d; d = d->next)
                put_in_flight(out, d, replica->floor);
        }
        put_replays(out, node, session);
    }
    bk_append_end(node);
}

void bk_progress_log_all(struct bk_node *node)
{
    for (struct list_node *first; (first = node->replication.changed.first);)
        bk_progress_log(node, CONTAINER_OF(first, struct bk_replica, in_changed)->session);
    node->changed_ms = 0;
}

/* False if it is on disk, and has been asked for. */
static bool has_head(struct bk_queues *queues, struct bk_queue *queue)
{
    bk_refill_ahead(queues, queue);
    return !bk_queue_starts_on_disk(queue);
}

bool bk_progress_drop_through(struct bk_node *node, struct bk_session *group, uint64_t floor)
{
    static const enum bk_stage stages[] = { BK_STAGE_SENT, BK_STAGE_RESEND, BK_STAGE_HEAD };
    struct bk_queues *queues = &node->sessions->queues;
    struct bk_queue *queue = &group->queue;
    for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
        for (struct bk_delivery *d; (d = bk_queue_first(queue, stages[i]));) {
            if (sequence_of(d) > floor)
                return true;
            bk_settle(queues, queue, bk_queue_take(queues, queue, stages[i], NULL), REASON_NONE,
                      BK_FREE_PACKET_ID);
        }
    }
    bool done = has_head(queues, queue);
    bk_queue_tidy(queues, queue);
    return done;
}

/* One message that the holder has in flight. */
struct flight {
    uint64_t sequence; /* 0 once it is released */
    struct bk_delivery *delivery;
    struct bytes retained_topic;
    struct bk_delivery_options options;
    uint16_t packet_id;
};

/* A copy of a queue while it is made to match. */
struct match {
    struct bk_node *node;
    struct bk_queues *queues;
    struct bk_queue *queue;
    uint64_t floor;
    size_t count;
    struct flight *flights; /* in the order of sending */
    struct flight **sorted;
};

static int compare_flights(const void *a, const void *b)
{
    const struct flight *first = *(struct flight *const *)a;
    const struct flight *second = *(struct flight *const *)b;
    if (first->sequence != second->sequence)
        return first->sequence < second->sequence ? -1 : 1;
    return first->packet_id - second->packet_id;
}

static void read_flight(struct bk_decoder *in, uint64_t floor, struct flight *flight)
{
    *flight = (struct flight){ .packet_id = (uint16_t)bk_get_number(in, UINT16_MAX) };
    uint8_t flags = (uint8_t)bk_get_number(in, 0x7F);
    flight->options = bk_delivery_unpack(flags & (RELEASED - 1));
    if (!(flags & RELEASED))
        flight->sequence = floor - bk_get_number(in, floor ? floor - 1 : 0);
    if (flags & RETAINED) {
        flight->retained_topic = bk_get_bytes(in);
        flight->options.identifiers = bk_get_bytes(in);
        flight->options.topic = bk_get_bytes(in);
    }
    struct bk_record record = { .kind = BK_RECORD_DELIVERY, .id = 1 };
    record.delivery = (struct bk_delivery_record){ .identifiers = flight->options.identifiers,
                                                   .packet_id = flight->packet_id,
                                                   .flags = flags & (RELEASED - 1),
                                                   .topic = flight->options.topic };
    in->bad |= !bk_record_is_sane(&record);
}

/* The first with this sequence that has no delivery yet and, unless that is 0, this packet id. */
static struct flight *find_flight(const struct match *match, uint64_t sequence, uint16_t packet_id)
{
    struct flight key = { .sequence = sequence, .packet_id = packet_id };
    const struct flight *wanted = &key;
    size_t low = 0;
    for (size_t high = match->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_flights(&match->sorted[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < match->count && match->sorted[low]->sequence == sequence; low++) {
        struct flight *flight = match->sorted[low];
        if (packet_id && flight->packet_id != packet_id)
            return NULL;
        if (!flight->delivery)
            return flight;
    }
    return NULL;
}

/* This node held the session once, and sent these before it could log that. */
static void put_back(const struct match *match, const struct buf *deliveries)
{
    size_t waiting = deliveries->len ? bk_queue_count(match->queue, BK_STAGE_HEAD) : 0;
    for (size_t i = 0; i < BUF_COUNT(deliveries, struct bk_delivery *); i++) {
        struct bk_delivery *d = BUF_ITEMS(deliveries, struct bk_delivery *)[i];
        d->packet_id = 0;
        bk_records_update(match->queues, match->queue, d);
        bk_queue_append(match->queues, match->queue, BK_STAGE_HEAD, d);
    }
    while (waiting--)
        bk_queue_append(match->queues, match->queue, BK_STAGE_HEAD,
                        bk_queue_take(match->queues, match->queue, BK_STAGE_HEAD, NULL));
}

static void assign(const struct match *match, struct bk_delivery *d)
{
    uint64_t sequence = d->message ? sequence_of(d) : 0;
    struct flight *flight = find_flight(match, sequence, d->packet_id);
    if (!flight && d->message && d->packet_id)
        flight = find_flight(match, sequence, 0);
    if (flight)
        flight->delivery = d;
    else
        bk_settle(match->queues, match->queue, d, REASON_NONE, BK_FREE_PACKET_ID);
}

/* Takes out all up to the floor, and gives each to its flight or drops it. */
static bool take_out(const struct match *match)
{
    static const enum bk_stage stages[] = { BK_STAGE_RELEASED, BK_STAGE_SENT, BK_STAGE_RESEND };
    struct bk_queue *queue = match->queue;
    struct buf ahead = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
        while (bk_queue_first(queue, stages[i])) {
            struct bk_delivery *d = bk_queue_take(match->queues, queue, stages[i], NULL);
            if (d->message && sequence_of(d) > match->floor)
                *BUF_PUSH(&ahead, struct bk_delivery *) = d;
            else
                assign(match, d);
        }
    }
    put_back(match, &ahead);
    buf_deinit(&ahead);
    for (struct bk_delivery *d;
         (d = bk_queue_first(queue, BK_STAGE_HEAD)) && sequence_of(d) <= match->floor;)
        assign(match, bk_queue_take(match->queues, queue, BK_STAGE_HEAD, NULL));
    return has_head(match->queues, queue);
}

/* For one that the copy lacks. Without its message, the far end may still hold a QoS 2 packet id.
 */
static struct bk_delivery *make_up(const struct match *match, const struct flight *flight)
{
    const struct bk_retained *retained =
        flight->retained_topic.len
            ? bk_retained_find(&match->node->router->retained, flight->retained_topic)
            : NULL;
    bool found = retained && flight->sequence != BK_SEQUENCE_LOCAL &&
                 bk_message_sequence(retained->message) == flight->sequence;
    if (!found && flight->options.qos < 2)
        return NULL;
    struct bk_content content =
        found ? bk_message_content(retained->message) : (struct bk_content){ 0 };
    struct bk_delivery *d =
        bk_delivery_new(match->queues, match->queue, found ? &content : NULL, &flight->options);
    d->packet_id = flight->packet_id;
    bk_records_create(match->queues, match->queue, d);
    return d;
}

static void put_in_order(const struct match *match, bool complete)
{
    for (const struct flight *flight = match->flights; flight < match->flights + match->count;
         flight++) {
        struct bk_delivery *d =
            flight->delivery || !complete ? flight->delivery : make_up(match, flight);
        if (!d)
            continue;
        if (d->packet_id != flight->packet_id) {
            d->packet_id = flight->packet_id;
            d->flags = (uint8_t)((d->flags & ~BK_DELIVERY_QOS) | flight->options.qos);
            bk_records_sent(match->queues, match->queue, d);
        }
        bk_queue_append(match->queues, match->queue, d->message ? BK_STAGE_SENT : BK_STAGE_RELEASED,
                        d);
    }
    bk_queue_rewind(match->queue);
    if (match->queue->lists)
        match->queue->lists->free_packet_ids = 0;
    bk_queue_tidy(match->queues, match->queue);
}

static void match_replays(struct bk_router *router, struct bk_session *session,
                          struct bk_decoder *in)
{
    bool is_current = bk_get_number(in, 1);
    size_t count = bk_get_number(in, in->rest.len);
    if (!is_current)
        return;
    for (size_t i = 0; i < count; i++) {
        struct bytes filter = bk_get_filter(in);
        struct bytes cursor = bk_get_bytes(in);
        uint64_t sequence = bk_get_number(in, BK_ANY_NUMBER);
        struct bk_subscription *sub =
            in->bad ? NULL : bk_subscription_find(router->sessions, session, filter);
        if (sub)
            bk_replay_follow(router, sub, cursor, sequence);
    }
    bk_replay_end_unfollowed(router, session);
}

bool bk_progress_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    struct bk_session *session = named.session;
    uint64_t floor = bk_get_number(in, BK_ANY_NUMBER);
    if (in->bad || !bk_progress_is_held_by(node, &named, from) || !session || from == node->self)
        return true;
    if (session->kind == BK_KIND_GROUP)
        return bk_progress_drop_through(node, session, floor);

    uint16_t last_packet_id = (uint16_t)bk_get_number(in, UINT16_MAX);
    struct match match = { node,  &node->sessions->queues,       &session->queue,
                           floor, bk_get_number(in, UINT16_MAX), NULL,
                           NULL };
    match.flights = mem_alloc((match.count + 1) * sizeof *match.flights);
    match.sorted = mem_alloc((match.count + 1) * sizeof(struct flight *));
    bool is_sorted = true;
    for (size_t i = 0; i < match.count; i++) {
        read_flight(in, floor, match.sorted[i] = &match.flights[i]);
        is_sorted &= !i || compare_flights(&match.sorted[i - 1], &match.sorted[i]) <= 0;
    }
    if (!is_sorted)
        qsort(match.sorted, match.count, sizeof(struct flight *), compare_flights);

    bool done = true;
    if (!in->bad) {
        done = take_out(&match);
        put_in_order(&match, done);
        session->queue.last_packet_id = last_packet_id;
        bk_session_replica(session)->floor = floor;
        match_replays(node->router, session, in);
    }
    free(match.flights);
    free(match.sorted);
    node->base->effort += match.count * BK_EFFORT_PER_LOOK_UP;
    if (session->blocked)
        bk_group_unblock(session);
    return done;
}
