#include "brokerd/sink/sink.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/core/core.h"
#include "brokerd/core/node.h"
#include "brokerd/core/store.h"
#include "brokerd/sink/attributes.h"
#include "brokerd/sink/republish.h"
#include "brokerd/sink/worker.h"
#include "proto-ipc/model/base/model.h"

enum {
    KIND = 5, /* stored in broker.db */
    MAX_COPIED_BYTES = 8 << 20,
    THREAD_RETRY_MS = 1000,
};

struct bk_sink {
    struct bk_receiver receiver;
    struct bk_broker *broker;
    const void *model;
    const struct sink_config *config;
    struct bk_aside *aside;
    struct bk_worker *worker; /* NULL until there is work */
    bool stopped;
    bool leads;        /* this node does */
    struct buf packed; /* attributes */
    struct buf unpacked;

    struct list copies;
    bool may_recur;     /* see bk_content_may_recur(); of a message since the mark was set */
    struct list staged; /* earlier copies, which wait until the store has committed this mark */
    uint64_t mark;
    struct bk_task give;
    size_t copied_bytes; /* of those, and of the worker's */

    struct bk_republisher republisher;
    struct bk_task publish;
    const struct sink_publish *publish_settings;
    struct bk_batch *publish_batch;
    struct bk_task answer; /* to the worker, once this mark is committed */
    uint64_t publish_mark;
    enum bk_send_outcome publish_outcome;

    enum bk_sink_state state;
    int64_t since_utc_ms;
    struct fault error;
    uint64_t matched;
    uint64_t fates[BK_ITEM_STATE_COUNT];
};

static struct bk_sink *sink_of(struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_sink, receiver);
}

static size_t size_of(const struct bk_item *item)
{
    return sizeof *item + item->size;
}

/* error is NULL unless it is failing. */
static void set_state(struct bk_sink *sink, enum bk_sink_state state, const struct fault *error)
{
    struct bk_core *core = sink->broker->core;
    bool was_down = *sink->error.message;
    if (error ? sink->state != state : was_down && state == BK_SINK_WORKING)
        bk_core_report(core,
                       &(struct bk_event){ .type = EVENT_SINK,
                                           .reason = error ? REASON_SINK_DOWN : REASON_SINK_UP,
                                           .client_id = bytes_str(sink->config->name),
                                           .detail = error ? error->message : NULL });
    if (sink->state != state || !sink->since_utc_ms)
        sink->since_utc_ms = bk_core_utc_ms(core);
    sink->state = state;
    if (error)
        sink->error = *error;
    else if (state == BK_SINK_WORKING)
        *sink->error.message = 0;
}

static void on_reported(void *owner, struct bk_worker_report *report)
{
    struct bk_sink *sink = owner;
    struct bk_core *core = sink->broker->core;
    bk_broker_wake(sink->broker);
    LIST_EACH (node, &report->finished) {
        const struct bk_item *item = bk_item_of(node);
        enum reason loss = item->state == BK_ITEM_LOST     ? REASON_SET_ASIDE_FULL
                           : item->state == BK_ITEM_LOOPED ? REASON_SINK_LOOP
                                                           : REASON_NONE;
        sink->fates[item->state]++;
        if (item->state == BK_ITEM_SET_ASIDE)
            bk_receiver_report(core, &sink->receiver, EVENT_SINK, REASON_SET_ASIDE);
        sink->copied_bytes -= item->is_retry ? 0 : size_of(item);
        if (item->packet_id)
            bk_receiver_settle(core, &sink->receiver, item->packet_id, loss);
        else if (loss)
            bk_receiver_drop(core, &sink->receiver, loss, item->message.topic);
    }
    bk_receiver_wake(core, &sink->receiver);
    if (report->is_current && report->failing)
        set_state(sink, BK_SINK_FAILING, &report->error);
    else if (report->is_current && sink->config->enabled)
        set_state(sink, report->has_sent ? BK_SINK_WORKING : BK_SINK_IDLE, NULL);
}

/* A single broker stores the rows and the end of their messages in one transaction. A node's own
 * store can be ahead of the log, so there the messages must stay until the log has the rows. */
static void answer_worker(struct bk_task *task)
{
    struct bk_sink *sink = CONTAINER_OF(task, struct bk_sink, answer);
    struct bk_core *core = sink->broker->core;
    if (sink->broker->cluster && bk_core_store_failing(core)) {
        sink->publish_batch->taken = 0;
        bk_worker_published(sink->worker, BK_SEND_UNAVAILABLE,
                            reason_meaning(REASON_CLUSTER_UNAVAILABLE));
    } else if (!sink->broker->cluster || bk_core_store_committed(core, sink->publish_mark)) {
        bk_worker_published(sink->worker, sink->publish_outcome, sink->republisher.why);
    } else {
        bk_core_defer_for_store(core, task);
    }
}

/* Keeps pace with the store, as a client that publishes must. */
static void publish_rows(struct bk_task *task)
{
    struct bk_sink *sink = CONTAINER_OF(task, struct bk_sink, publish);
    struct bk_core *core = sink->broker->core;
    struct bk_batch *batch = sink->publish_batch;
    if (bk_core_store_verdict(core, BK_REQUEST_READ_ON) == BK_WAIT) {
        bk_core_defer_for_store(core, task);
        return;
    }
    enum bk_send_outcome outcome =
        bk_republish(&sink->republisher, core, &sink->receiver, sink->publish_settings, batch);
    if (outcome == BK_SEND_TAKEN && batch->taken < batch->count) {
        bk_core_defer(core, task, bk_core_now_ms(core) + 1);
        return;
    }
    sink->publish_outcome = outcome;
    sink->publish_mark = bk_core_store_mark(core);
    answer_worker(&sink->answer);
}

static void on_publish(void *owner, const struct sink_publish *settings, struct bk_batch *batch)
{
    struct bk_sink *sink = owner;
    sink->publish_settings = settings;
    sink->publish_batch = batch;
    bk_broker_wake(sink->broker);
    publish_rows(&sink->publish);
}

/* Whether the staged copies may go. Those that come meanwhile wait behind them, or steady traffic
 * would keep moving the mark. */
static bool stage_copies(struct bk_sink *sink)
{
    const struct bk_core *core = sink->broker->core;
    if (!sink->staged.first) {
        bk_items_move(&sink->staged, &sink->copies);
        sink->mark = sink->may_recur ? bk_core_store_mark(core) : sink->mark;
        sink->may_recur = false;
    }
    return bk_core_store_committed(core, sink->mark) || bk_core_store_failing(core);
}

static void give_copies(struct bk_task *task)
{
    static const struct bk_worker_handler handler = { on_reported, on_publish };
    struct bk_sink *sink = CONTAINER_OF(task, struct bk_sink, give);
    if (!sink->worker) {
        sink->worker = bk_worker_new(sink->broker->loop, sink->aside, &handler, sink);
        if (!sink->worker) {
            struct fault error = { FAULT_UNAVAILABLE, "the system gives it no thread" };
            set_state(sink, BK_SINK_FAILING, &error);
            bk_core_defer(sink->broker->core, task,
                          bk_core_now_ms(sink->broker->core) + THREAD_RETRY_MS);
            return;
        }
        bk_worker_configure(sink->worker, sink->model, sink->config);
    }
    if (!stage_copies(sink)) {
        bk_core_defer_for_store(sink->broker->core, task);
        return;
    }
    /* With messages waiting behind those in flight, no more can come until it is done. */
    bk_worker_give(sink->worker, &sink->staged, bk_receiver_counts(&sink->receiver).waiting > 0);
    if (sink->copies.first)
        bk_sink_wake(sink);
}

void bk_sink_wake(struct bk_sink *sink)
{
    bk_core_defer(sink->broker->core, &sink->give, bk_core_now_ms(sink->broker->core));
}

static bool accept_message(struct bk_receiver *receiver, const struct bk_content *content,
                           struct bk_delivery_options *options)
{
    struct bk_sink *sink = sink_of(receiver);
    const struct text_list *names = &sink->config->query.attributes;
    sink->matched++;
    sink->may_recur |= bk_content_may_recur(content);
    /* QoS 0 is stored too. But nothing refuses it, so it must not pile up before a failing disk. */
    if (bk_core_store_verdict(sink->broker->core, BK_REQUEST_PUBLISH) == BK_SERVE)
        options->qos = 1;
    if (names->count)
        options->topic =
            bk_attributes_pack(bk_receiver_sender_rights(sink->broker->core), names, &sink->packed);
    return true;
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)qos;
    const struct bk_sink *sink = sink_of(receiver);
    return sink->config->enabled && !sink->stopped && sink->copied_bytes < MAX_COPIED_BYTES;
}

static enum reason copy_message(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_sink *sink = sink_of(receiver);
    struct bk_core *core = sink->broker->core;
    const struct bk_content *content = handover->content;
    struct bk_item *item = bk_item_new(&(struct query_message){
        .topic = content->topic,
        .payload = content->payload,
        .client_id = content->sender,
        .username = content->sender_name,
        .properties = content->properties,
        .attributes = bk_attributes_unpack(handover->options->topic, &sink->unpacked),
        .utc_ms = content->created_utc_ms,
        .serial = bk_content_number(content),
        .broker_id = bk_core_broker_id(core),
        .qos = content->qos,
        .retain = content->retain,
    });
    if (sink->config->publish)
        item->output.lineage = bk_republish_inheritance(&sink->republisher, core, content);
    if (handover->options->qos)
        item->packet_id = bk_receiver_keep(core, receiver, handover, 1).packet_id;
    sink->copied_bytes += size_of(item);
    if (!sink->copies.first)
        bk_sink_wake(sink);
    list_append(&sink->copies, &item->node);
    return REASON_NONE;
}

static uint64_t lineage_of(const struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_sink, receiver)->republisher.lineage;
}

const struct bk_receiver_type bk_sink_type = {
    .kind = KIND,
    .label = "sink",
    .stored = true,
    .needs_sender = true,
    .accept = accept_message,
    .has_room = has_room,
    .send = copy_message,
    .lineage = lineage_of,
};

struct bk_sink *bk_sink_new(struct bk_broker *broker, const char *name, struct bk_aside *aside,
                            struct bk_lineages *lineages)
{
    struct bk_sink *sink = mem_alloc(sizeof *sink);
    *sink = (struct bk_sink){ .broker = broker,
                              .aside = aside,
                              .leads = bk_node_leads(broker->core),
                              .answer.run = answer_worker,
                              .give.run = give_copies,
                              .publish.run = publish_rows,
                              .republisher.lineages = lineages };
    bk_receiver_attach(broker->core, &sink->receiver, &bk_sink_type, bytes_str(name));
    return sink;
}

static void subscribe(struct bk_sink *sink)
{
    const struct text_list *texts = &sink->config->query.filters;
    struct bk_receiver_filter *filters = mem_alloc(texts->count * sizeof *filters);
    for (size_t i = 0; i < texts->count; i++)
        filters[i] = (struct bk_receiver_filter){ .filter = bytes_str(texts->items[i]), .qos = 1 };
    bk_receiver_subscribe(sink->broker->core, &sink->receiver, filters,
                          sink->config->enabled ? texts->count : 0, false);
    free(filters);
}

void bk_sink_configure(struct bk_sink *sink, const void *model, const struct sink_config *config)
{
    bool same = sink->config && sink_config_equal(sink->config, config);
    sink->model = model;
    sink->config = config;
    if (same)
        return;
    set_state(sink, config->enabled ? BK_SINK_IDLE : BK_SINK_DISABLED, NULL);
    if (sink->worker)
        bk_worker_configure(sink->worker, model, config);
    bk_receiver_set_online(sink->broker->core, &sink->receiver, sink->leads);
    subscribe(sink);
    if (bk_aside_has_retries(sink->aside))
        bk_sink_wake(sink);
}

static void cancel_tasks(struct bk_sink *sink)
{
    bk_core_cancel(sink->broker->core, &sink->give);
    bk_core_cancel(sink->broker->core, &sink->publish);
    bk_core_cancel(sink->broker->core, &sink->answer);
}

/* Their messages stay in the queue. */
static void abandon_copies(struct bk_sink *sink)
{
    if (sink->worker)
        bk_worker_close(sink->worker);
    sink->worker = NULL;
    bk_items_free(&sink->copies);
    bk_items_free(&sink->staged);
    sink->copied_bytes = 0;
}

void bk_sink_follow_lead(struct bk_sink *sink)
{
    struct bk_core *core = sink->broker->core;
    if (sink->leads == bk_node_leads(core))
        return;
    sink->leads = !sink->leads;
    if (!sink->leads) {
        cancel_tasks(sink);
        abandon_copies(sink);
        set_state(sink, sink->config->enabled ? BK_SINK_IDLE : BK_SINK_DISABLED, NULL);
    }
    sink->since_utc_ms = bk_core_utc_ms(core);
    bk_receiver_set_online(core, &sink->receiver, sink->leads);
    if (bk_aside_has_retries(sink->aside))
        bk_sink_wake(sink);
}

void bk_sink_stop(struct bk_sink *sink)
{
    sink->stopped = true;
    cancel_tasks(sink);
    if (sink->worker)
        bk_worker_stop(sink->worker);
}

static void release(struct bk_sink *sink)
{
    abandon_copies(sink);
    model_unref(sink->aside);
    buf_deinit(&sink->packed);
    buf_deinit(&sink->unpacked);
    free(sink->republisher.rates);
    free(sink);
}

void bk_sink_close(struct bk_sink *sink, int64_t monotonic_ms)
{
    if (sink->worker)
        bk_worker_await(sink->worker, monotonic_ms);
    bk_receiver_detach(sink->broker->core, &sink->receiver);
    release(sink);
}

void bk_sink_erase(struct bk_sink *sink)
{
    bk_sink_stop(sink);
    bk_aside_erase(sink->aside);
    bk_receiver_erase(sink->broker->core, &sink->receiver);
    release(sink);
}

const char *bk_sink_name(const struct bk_sink *sink)
{
    return sink->config->name;
}

struct bk_aside *bk_sink_aside(const struct bk_sink *sink)
{
    return sink->aside;
}

struct bk_sink_status bk_sink_status(const struct bk_sink *sink)
{
    struct bk_receiver_counts counts = bk_receiver_counts(&sink->receiver);
    return (struct bk_sink_status){
        .name = sink->config->name,
        .kind = sink_kinds[sink->config->kind],
        .state = sink->leads || !sink->config->enabled ? sink->state : BK_SINK_STANDBY,
        .since_utc_ms = sink->since_utc_ms,
        .last_error = sink->state == BK_SINK_FAILING ? sink->error.message : "",
        .matched = sink->matched,
        .filtered = sink->fates[BK_ITEM_FILTERED],
        .sent = sink->fates[BK_ITEM_SENT],
        .duplicates = sink->fates[BK_ITEM_DUPLICATE],
        .rejected = sink->fates[BK_ITEM_SET_ASIDE],
        .dropped = counts.dropped - sink->republisher.refusals,
        .queued = counts.waiting + counts.to_resend + counts.in_flight,
        .set_aside = bk_aside_count(sink->aside),
    };
}
