#include "brokerd/core/queue/records.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/backlog.h"

static bool is_stored(const struct bk_queues *queues, const struct bk_queue *queue,
                      const struct bk_delivery *d)
{
    return (queue->durable || d->stored_at_origin) && bk_delivery_qos(d) && queues->base->journal;
}

static void put(struct bk_queues *queues, const struct bk_queue *queue, const struct bk_delivery *d,
                bool created)
{
    int64_t origin = d->origin && d->origin->queue ? (int64_t)d->origin->queue->id : 0;
    struct bk_record record = { .kind = BK_RECORD_DELIVERY, .id = d->id };
    record.delivery = (struct bk_delivery_record){
        .identifiers = bytes_of(d->identifiers, d->stored_at_origin ? 0 : d->identifiers_len),
        .topic = bk_delivery_topic(d),
        .session = d->stored_at_origin ? origin : (int64_t)queue->id,
        .message = d->message ? (int64_t)bk_message_record_id(d->message) : 0,
        .group = origin,
        .packet_id = d->stored_at_origin || queue->is_origin ? 0 : d->packet_id,
        .flags = d->flags,
    };
    bk_storage_put(queues->base, &record, created);
}

static void create(struct bk_queues *queues, const struct bk_queue *queue, struct bk_delivery *d)
{
    if (!is_stored(queues, queue, d))
        return;
    if (d->message)
        bk_stored_ref(queues->base, d->message);
    put(queues, queue, d, true);
}

void bk_records_create(struct bk_queues *queues, const struct bk_queue *queue,
                       struct bk_delivery *d)
{
    if (d->origin && !queue->durable)
        d->stored_at_origin = bk_delivery_can_return(d) && d->origin->queue->durable;
    create(queues, queue, d);
}

void bk_records_delete(struct bk_queues *queues, const struct bk_queue *queue,
                       struct bk_delivery *d)
{
    if (!is_stored(queues, queue, d))
        return;
    bk_journal_delete(queues->base->journal, BK_RECORD_DELIVERY, d->id);
    if (d->message)
        bk_stored_unref(queues->base, d->message);
    d->stored_at_origin = false;
}

void bk_records_sent(struct bk_queues *queues, const struct bk_queue *queue, struct bk_delivery *d)
{
    if (d->stored_at_origin && !bk_delivery_can_return(d))
        bk_records_delete(queues, queue, d);
    if (d->stored_at_origin || !is_stored(queues, queue, d))
        return;
    /* Ids give the order of sending again after a restart. The retained messages that d waited
     * behind have later ones, so it then needs a new one. */
    const struct bk_delivery *ahead = queue->lists->stages[BK_STAGE_SENT].last;
    bool renumbers = ahead && ahead->id > d->id;
    if (renumbers) {
        bk_journal_delete(queues->base->journal, BK_RECORD_DELIVERY, d->id);
        d->id = ++queues->base->last_id;
    }
    put(queues, queue, d, renumbers);
}

void bk_records_update(struct bk_queues *queues, const struct bk_queue *queue,
                       const struct bk_delivery *d)
{
    if (is_stored(queues, queue, d))
        put(queues, queue, d, false);
}

void bk_records_released(struct bk_queues *queues, const struct bk_queue *queue,
                         struct bk_delivery *d, struct bk_message *message)
{
    if (!is_stored(queues, queue, d))
        return;
    put(queues, queue, d, false);
    bk_stored_unref(queues->base, message);
}

typedef void visit_fn(struct bk_queues *, const struct bk_queue *, struct bk_delivery *);

static void each(struct bk_queues *queues, const struct bk_queue *queue, visit_fn *visit)
{
    for (enum bk_stage stage = 0; stage < BK_STAGE_COUNT; stage++) {
        for (struct bk_delivery *d = bk_queue_first(queue, stage); d; d = d->next)
            visit(queues, queue, d);
    }
}

void bk_records_set_durable(struct bk_queues *queues, struct bk_queue *queue, bool durable)
{
    each(queues, queue, bk_records_delete);
    queue->durable = durable;
    each(queues, queue, bk_records_create);
    if (queue->lists && queue->lists->backlog)
        bk_backlog_store(queues, queue->lists->backlog, false);
}

void bk_records_rewrite(struct bk_queues *queues, const struct bk_queue *queue)
{
    each(queues, queue, create);
}
