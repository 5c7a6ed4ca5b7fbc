/* A message is copied into a batch, and stays in flight, and so in broker.db, until the file that
 * it went to has been synced. Batches are written on a worker, one at a time. Writing is prompt, so
 * that readers see a message; syncing is put off until the window fills, to spare an SD card. What
 * is in flight at a stop or a kill comes again, and the archive knows it by its time and id. */
#include "brokerd/history/history.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/core/core.h"
#include "brokerd/core/receiver.h"
#include "brokerd/core/store.h"
#include "brokerd/history/archive.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/history/files.h"
#include "common/platform/file.h"
#include "common/text/log.h"
#include "proto-ipc/model/base/model.h"

enum {
    KIND = 6,
    WRITE_EVERY_MS = 500,
    SYNC_WITHIN_MS = 20000,
    RETRY_MS = 1000,
    MAX_BATCH_BYTES = 4 << 20,
    CLOCK_JUMP_MS = 60000,
};

struct bk_history {
    struct bk_receiver receiver;
    struct bk_broker *broker; /* NULL once closed */
    struct bk_task task;
    const struct history_rules *rules;
    const struct history_rules *former_rules; /* until all that they matched is written */
    struct bk_history_batch gathering;
    struct buf packet_ids; /* of all that is in flight, the oldest first */
    bool may_recur;        /* see bk_content_may_recur(); of a message since batch_mark was set */
    uint64_t batch_mark;   /* the change of the store that the batch waits for */
    int64_t written_ms;
    int64_t sync_ms;
    int64_t look_ms; /* when the archive next gets a turn, with or without messages */
    bool reconfigured;
    int64_t clock_offset_ms;
    int64_t steady_since_ms;

    /* The worker's, while busy. A batch that failed stays here for the next try. */
    bool busy;
    uv_work_t work;
    char *directory;
    struct bk_archive *archive;
    struct bk_history_batch batch;
    size_t ordered_ids; /* how many of packet_ids have gone to the archive */
    struct bk_archive_order order;
    struct bk_archive_outcome outcome;

    struct bk_archive_outcome last;
    bool failing;
    uint64_t stored;
};

static struct bk_history *history_of(struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_history, receiver);
}

static void review_soon(struct bk_history *history)
{
    struct bk_core *core = history->broker->core;
    if (!history->busy && !bk_core_stopping(core))
        bk_core_defer(core, &history->task, bk_core_now_ms(core));
}

/* A store that refuses messages cannot refuse those at QoS 0, and their records would pile up in
 * memory. So they then wait as QoS 0. */
static bool accept_message(struct bk_receiver *receiver, const struct bk_content *content,
                           struct bk_delivery_options *options)
{
    struct bk_history *history = history_of(receiver);
    history->may_recur |= bk_content_may_recur(content);
    if (bk_core_store_verdict(history->broker->core, BK_REQUEST_PUBLISH) == BK_SERVE)
        options->qos = 1;
    review_soon(history);
    return true;
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)qos;
    return bk_history_batch_bytes(&history_of(receiver)->gathering) < MAX_BATCH_BYTES;
}

static enum reason gather(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_history *history = history_of(receiver);
    struct bk_core *core = history->broker->core;
    bk_history_batch_add(&history->gathering, handover->content);
    if (handover->options->qos && bk_core_stores(core)) {
        if (history->sync_ms == BK_NEVER)
            history->sync_ms = bk_core_now_ms(core) + SYNC_WITHIN_MS;
        *BUF_PUSH(&history->packet_ids, uint16_t) =
            bk_receiver_keep(core, receiver, handover, 1).packet_id;
    }
    review_soon(history);
    return REASON_NONE;
}

static const struct bk_receiver_type type = {
    .kind = KIND,
    .label = "history",
    .stored = true,
    .needs_sender = true,
    .on_every_node = true,
    .accept = accept_message,
    .has_room = has_room,
    .send = gather,
};

static void release(struct bk_history *history)
{
    bk_archive_free(history->archive);
    bk_history_batch_deinit(&history->gathering);
    bk_history_batch_deinit(&history->batch);
    buf_deinit(&history->packet_ids);
    model_unref(history->rules);
    model_unref(history->former_rules);
    free(history->directory);
    free(history);
}

/* On a worker. */
static void work(uv_work_t *request)
{
    struct bk_history *history = CONTAINER_OF(request, struct bk_history, work);
    uv_fs_t asked;
    history->order.free_bytes = UINT64_MAX;
    if (uv_fs_statfs(NULL, &asked, history->directory, NULL) == 0) {
        const uv_statfs_t *disk = asked.ptr;
        history->order.free_bytes = disk->f_bavail * disk->f_bsize;
    }
    uv_fs_req_cleanup(&asked);
    bk_archive_work(history->archive, &history->order, &history->outcome);
}

static void worked(uv_work_t *request, int status);

/* Makes what has been gathered the batch, unless that is still to be written. */
static void stage(struct bk_history *history)
{
    if (bk_history_batch_count(&history->batch))
        return;
    history->batch = history->gathering;
    history->gathering = (struct bk_history_batch){ 0 };
    history->ordered_ids = BUF_COUNT(&history->packet_ids, uint16_t);
}

/* The caller has set the rest of the order. */
static void submit(struct bk_history *history, uv_loop_t *loop)
{
    history->order.batch = &history->batch;
    history->order.rules = model_ref(history->rules);
    history->order.former_rules = model_ref(history->former_rules);
    history->busy = true;
    uv_queue_work(loop, &history->work, work, worked);
}

static void begin_work(struct bk_history *history, bool sync)
{
    struct bk_core *core = history->broker->core;
    int64_t now_ms = bk_core_now_ms(core);
    int64_t offset_ms = bk_core_utc_ms(core) - now_ms;
    if (llabs(offset_ms - history->clock_offset_ms) > CLOCK_JUMP_MS)
        history->steady_since_ms = now_ms;
    history->clock_offset_ms = offset_ms;
    history->reconfigured = false;
    if (bk_history_batch_count(&history->batch))
        history->written_ms = now_ms;
    history->order = (struct bk_archive_order){
        .max_bytes = bk_core_settings(core)->max_history_bytes,
        .utc_ms = bk_core_utc_ms(core),
        .steady_ms = now_ms - history->steady_since_ms,
        .sync = sync,
        .close = !history->rules->count,
    };
    submit(history, history->broker->loop);
    if (history->receiver.session)
        bk_receiver_wake(core, &history->receiver);
}

static size_t waiting(const struct bk_history *history)
{
    if (!history->receiver.session)
        return 0;
    struct bk_receiver_counts counts = bk_receiver_counts(&history->receiver);
    return counts.waiting + counts.to_resend;
}

/* Whether messages wait for what is in flight, or soon will. */
static bool is_pressed(const struct bk_history *history)
{
    uint64_t window = bk_core_settings(history->broker->core)->max_inflight;
    return waiting(history) || !history->rules->count ||
           2 * BUF_COUNT(&history->packet_ids, uint16_t) >= (window ? window : UINT16_MAX) ||
           2 * bk_history_batch_bytes(&history->gathering) >= MAX_BATCH_BYTES;
}

static int64_t earlier(int64_t a_ms, int64_t b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

static void review(struct bk_task *task)
{
    struct bk_history *history = CONTAINER_OF(task, struct bk_history, task);
    struct bk_core *core = history->broker->core;
    if (history->busy)
        return;
    int64_t now_ms = bk_core_now_ms(core);
    bool pressed = is_pressed(history);
    int64_t sync_ms = pressed && history->packet_ids.len ? now_ms : history->sync_ms;
    int64_t due_ms = history->reconfigured ? now_ms : history->look_ms;
    if (!history->failing)
        due_ms = earlier(due_ms, sync_ms);
    if (!history->failing && bk_history_batch_count(&history->gathering))
        due_ms = earlier(due_ms, pressed ? now_ms : history->written_ms + WRITE_EVERY_MS);
    if (due_ms > now_ms && (history->failing || !bk_history_batch_count(&history->batch))) {
        bk_core_defer(core, task, due_ms);
        return;
    }
    if (history->may_recur && !bk_history_batch_count(&history->batch)) {
        history->batch_mark = bk_core_store_mark(core);
        history->may_recur = false;
    }
    stage(history);
    if (bk_core_store_committed(core, history->batch_mark) || bk_core_store_failing(core))
        begin_work(history, sync_ms <= now_ms);
    else
        bk_core_defer_for_store(core, task);
}

static void settle(struct bk_history *history)
{
    struct bk_core *core = history->broker->core;
    const uint16_t *ids = BUF_ITEMS(&history->packet_ids, uint16_t);
    for (size_t i = 0; i < history->ordered_ids; i++)
        bk_receiver_settle(core, &history->receiver, ids[i], REASON_NONE);
    if (history->ordered_ids)
        buf_consume(&history->packet_ids, history->ordered_ids * sizeof *ids);
    history->ordered_ids = 0;
    history->sync_ms = history->packet_ids.len ? bk_core_now_ms(core) + SYNC_WITHIN_MS : BK_NEVER;
}

static void report(const struct bk_history *history, enum reason reason, const char *detail)
{
    bk_core_report(history->broker->core,
                   &(struct bk_event){ .type = EVENT_SYSTEM, .reason = reason, .detail = detail });
}

static void take_outcome(struct bk_history *history)
{
    const struct bk_archive_outcome *outcome = &history->outcome;
    if (outcome->written == history->failing)
        report(history, outcome->written ? REASON_HISTORY_RECOVERED : REASON_HISTORY_FAILING,
               outcome->written ? NULL : outcome->fault.message);
    if (*outcome->damage)
        report(history, REASON_HISTORY_DAMAGED, outcome->damage);
    if (outcome->evicted)
        report(history, REASON_HISTORY_FULL,
               outcome->disk_is_tight ? "the disk is nearly full" : "maxHistoryBytes");
    history->failing = !outcome->written;
    history->stored += outcome->stored;
    history->last = *outcome;
    history->look_ms =
        bk_core_now_ms(history->broker->core) + (history->failing ? RETRY_MS : outcome->next_ms);
    if (outcome->written && history->order.sync)
        settle(history);
}

/* Lets go of what only the rules of the past needed. True if that was everything. */
static bool wind_down(struct bk_history *history)
{
    if (history->failing || waiting(history) || bk_history_batch_count(&history->gathering))
        return false;
    model_unref(history->former_rules);
    history->former_rules = NULL;
    if (history->rules->count || history->packet_ids.len)
        return false;
    if (history->receiver.session)
        bk_receiver_erase(history->broker->core, &history->receiver);
    return !history->last.files;
}

/* After the close: writes what is left, and seals the files. */
static void finish(struct bk_history *history, uv_loop_t *loop)
{
    history->order.sync = history->order.close = true;
    stage(history);
    submit(history, loop);
}

static void worked(uv_work_t *request, int status)
{
    (void)status; /* the work is never cancelled */
    struct bk_history *history = CONTAINER_OF(request, struct bk_history, work);
    history->busy = false;
    model_unref(history->order.rules);
    model_unref(history->order.former_rules);
    if (history->outcome.written)
        bk_history_batch_deinit(&history->batch);
    if (!history->broker) {
        if (!history->outcome.written)
            log_warn("the history could not be written: %s", history->outcome.fault.message);
        if (history->outcome.written &&
            (!history->order.close || bk_history_batch_count(&history->gathering)))
            finish(history, request->loop);
        else
            release(history);
        return;
    }
    bk_broker_wake(history->broker);
    take_outcome(history);
    if (!wind_down(history)) {
        review_soon(history);
        return;
    }
    bk_core_cancel(history->broker->core, &history->task);
    history->broker->history = NULL;
    release(history);
}

static struct bk_history *history_new(struct bk_broker *broker, const char *directory)
{
    struct bk_history *history = mem_zalloc(sizeof *history);
    int64_t now_ms = bk_core_now_ms(broker->core);
    history->broker = broker;
    history->task.run = review;
    history->directory = mem_strdup(directory);
    history->archive = bk_archive_new(history->directory);
    history->written_ms = now_ms - WRITE_EVERY_MS;
    history->sync_ms = BK_NEVER;
    history->steady_since_ms = now_ms;
    return history;
}

static void subscribe(struct bk_history *history)
{
    struct bk_core *core = history->broker->core;
    const struct history_rules *rules = history->rules;
    if (!history->receiver.session && !rules->count) {
        bk_receiver_prune(core, &type);
        return;
    }
    if (!history->receiver.session)
        bk_receiver_attach(core, &history->receiver, &type, BYTES("messages"));
    struct buf filters = { 0 };
    for (size_t i = 0; i < rules->count; i++)
        *BUF_PUSH(&filters, struct bk_receiver_filter) =
            (struct bk_receiver_filter){ .filter = bytes_str(rules->items[i].filter), .qos = 1 };
    bk_receiver_subscribe(core, &history->receiver, BUF_ITEMS(&filters, struct bk_receiver_filter),
                          rules->count, false);
    buf_deinit(&filters);
    bk_receiver_set_online(core, &history->receiver, true);
}

void bk_history_configure(struct bk_broker *broker, const struct history_rules *rules)
{
    char *directory = file_path_join(broker->config->data_dir, HISTORY_DIRECTORY);
    if (!broker->history && (rules->count || file_exists(directory)))
        broker->history = history_new(broker, directory);
    free(directory);
    struct bk_history *history = broker->history;
    if (!history) {
        bk_receiver_prune(broker->core, &type);
        return;
    }
    if (history->rules != rules) {
        if (history->former_rules)
            model_unref(history->rules);
        else
            history->former_rules = history->rules;
        history->rules = model_ref(rules);
        subscribe(history);
    }
    history->reconfigured = true;
    review_soon(history);
}

void bk_history_close(struct bk_broker *broker)
{
    struct bk_history *history = broker->history;
    if (!history)
        return;
    bk_core_cancel(broker->core, &history->task);
    if (history->receiver.session)
        bk_receiver_detach(broker->core, &history->receiver);
    broker->history = NULL;
    history->broker = NULL;
    if (!history->busy)
        finish(history, broker->loop);
}

struct json_object *bk_history_status(const struct bk_history *history)
{
    if (!history)
        return NULL;
    size_t queued = waiting(history) + bk_history_batch_count(&history->gathering) +
                    bk_history_batch_count(&history->batch);
    struct json_object *status = json_object_new_object();
    jsonx_set_int(status, "bytes", (int64_t)history->last.bytes);
    jsonx_set_int(status, "files", (int64_t)history->last.files);
    jsonx_set_time(status, "oldest", history->last.oldest_ms);
    jsonx_set_int(status, "stored", (int64_t)history->stored);
    jsonx_set_int(status, "queued", (int64_t)queued);
    jsonx_set_int(
        status, "dropped",
        history->receiver.session ? (int64_t)bk_receiver_counts(&history->receiver).dropped : 0);
    jsonx_set_bool(status, "failing", history->failing);
    if (history->failing)
        jsonx_set_text(status, "error", history->last.fault.message);
    return status;
}
