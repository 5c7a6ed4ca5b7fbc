/* An ordered consumer: no acknowledgements, flow control, and its state in one server's memory.
 * libnats has one, but it resumes on whatever stream has the name, and takes seconds for each try.
 *
 * Every node logs a heartbeat each second, so silence means that something is wrong. The thread
 * then asks the stream's leader. If the log has gone on without us, it adds a consumer, and another
 * soon after, since JetStream may put one on a server that has just died. Whichever delivers the
 * next position stays. Each begins with the last batch that we have, to show that it is still the
 * same. */
#include "brokerd/cluster/log/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "brokerd/cluster/nats/streams.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/os.h"

enum {
    TICK_MS = 250,
    ANSWER_MS = 500,
    HEARTBEAT_MS = 1000,
    SILENCE_MS = 1500,
    /* A new leader may still be applying what it has, but then its end moves. */
    SHORT_LOG_MS = 5000,
    MAX_CONSUMERS = 8,
};

#define ANOTHER_LOG_REMEDY                                                                       \
    "This node's data is untouched: restore NATS's disks, or found a new cluster from the data " \
    "of "                                                                                        \
    "one node"

struct bk_log_reader {
    struct bk_channel channel;
    struct bk_inbox *inbox;
    struct bk_log_writer *writer;
    uint64_t id;
    uv_thread_t thread;

    uv_mutex_t lock; /* of these, which the callback uses too */
    uv_cond_t changed;
    uint64_t next;
    int64_t last_stamp;         /* when JetStream stored the batch before next; 0 if unknown */
    int64_t heard_ms;           /* when that came */
    natsSubscription *source;   /* and through which consumer, or NULL */
    bool jumped;                /* one has delivered a later position than next */
    bool rewritten;             /* one has delivered another batch than the one we have */
    char owed[BK_SUBJECT_SIZE]; /* where to say that the inbox has room again */

    /* The thread's. */
    natsSubscription *direct;
    natsSubscription *consumers[MAX_CONSUMERS];
    size_t consumers_made;
    uint64_t short_end; /* of a log that ends too early, and since when it has ended there */
    int64_t short_since_ms;
};

static void on_direct(natsConnection *nc, natsSubscription *subscription, natsMsg *message,
                      void *inbox)
{
    (void)nc;
    (void)subscription;
    bk_inbox_add_direct(inbox, message);
}

/* The server sends no more than 32 MiB before it has an answer to its flow control. It asks once,
 * and again with each heartbeat. */
static void note_control(struct bk_log_reader *reader, natsMsg *message)
{
    const char *subject = bk_nats.natsMsg_GetReply(message);
    if (!subject)
        bk_nats.natsMsgHeader_Get(message, "Nats-Consumer-Stalled", &subject);
    if (!subject)
        return;
    bytes_copy_text(reader->owed, sizeof reader->owed, bytes_str(subject));
    uv_cond_signal(&reader->changed);
}

static bool is_next(struct bk_log_reader *reader, natsSubscription *source,
                    const jsMsgMetaData *about)
{
    uint64_t position = about->Sequence.Stream;
    if (position + 1 == reader->next && reader->last_stamp &&
        reader->last_stamp != about->Timestamp)
        reader->rewritten = true;
    if (position > reader->next)
        reader->jumped = true;
    if (position != reader->next || reader->rewritten)
        return false;
    reader->next++;
    reader->last_stamp = about->Timestamp;
    reader->heard_ms = clock_monotonic_ms();
    reader->source = source;
    reader->jumped = false;
    return true;
}

static void on_logged(natsConnection *nc, natsSubscription *source, natsMsg *message, void *context)
{
    (void)nc;
    struct bk_log_reader *reader = context;
    jsMsgMetaData *about = NULL;
    bool is_batch = bk_nats.natsMsg_GetMetaData(&about, message) == NATS_OK;
    uv_mutex_lock(&reader->lock);
    bool wanted = is_batch && is_next(reader, source, about);
    if (!is_batch)
        note_control(reader, message);
    uv_mutex_unlock(&reader->lock);
    if (wanted)
        bk_inbox_add_logged(reader->inbox, about->Sequence.Stream, message);
    else
        bk_nats.natsMsg_Destroy(message);
    bk_nats.jsMsgMetaData_Destroy(about);
}

/* The server deletes a consumer that nobody listens to. */
static void drop_consumers(struct bk_log_reader *reader, const natsSubscription *kept)
{
    for (size_t i = 0; i < MAX_CONSUMERS; i++) {
        if (reader->consumers[i] != kept) {
            bk_nats.natsSubscription_Destroy(reader->consumers[i]);
            reader->consumers[i] = NULL;
        }
    }
}

static bool add_consumer(struct bk_log_reader *reader, uint64_t start, struct fault *fault)
{
    struct bk_channel *channel = &reader->channel;
    char subject[BK_SUBJECT_SIZE];
    char inbox[BK_SUBJECT_SIZE];
    jsConsumerConfig config;
    bk_nats.jsConsumerConfig_Init(&config);
    config.Description = channel->uplink->config->cluster.node;
    config.FilterSubject = bk_log_subject(channel->uplink, reader->id, subject);
    config.DeliverSubject = bk_channel_inbox(inbox);
    config.DeliverPolicy = js_DeliverByStartSequence;
    config.OptStartSeq = start;
    config.AckPolicy = js_AckNone;
    config.FlowControl = true;
    config.Heartbeat = HEARTBEAT_MS * 1000000LL;
    config.MemoryStorage = true;
    config.Replicas = 1;

    natsSubscription **slot = &reader->consumers[reader->consumers_made++ % MAX_CONSUMERS];
    bk_nats.natsSubscription_Destroy(*slot);
    *slot = NULL;
    jsConsumerInfo *info = NULL;
    natsStatus status = bk_channel_subscribe(channel, inbox, on_logged, reader, slot);
    if (status == NATS_OK)
        status = bk_nats.js_AddConsumer(&info, channel->js, channel->uplink->log_stream, &config,
                                        NULL, NULL);
    bk_nats.jsConsumerInfo_Destroy(info);
    return status == NATS_OK || bk_nats_failed(status, "cannot reach the log", fault);
}

static bool give_up(struct bk_log_reader *reader, enum bk_failure failure, const struct fault *why)
{
    bk_log_writer_hold(reader->writer, true);
    bk_uplink_give_up(reader->channel.uplink, failure, why);
    return false;
}

static bool check_end(struct bk_log_reader *reader, uint64_t end, uint64_t read,
                      struct fault *fault)
{
    int64_t now_ms = clock_monotonic_ms();
    if (end >= read) {
        reader->short_since_ms = 0;
        return true;
    }
    if (!reader->short_since_ms || reader->short_end != end) {
        reader->short_since_ms = now_ms;
        reader->short_end = end;
    }
    bk_log_writer_hold(reader->writer, true);
    drop_consumers(reader, NULL);
    if (now_ms - reader->short_since_ms < SHORT_LOG_MS)
        return fault_set(fault, FAULT_UNAVAILABLE, "the log ends before what this node has read");
    fault_format(fault, FAULT_UNAVAILABLE,
                 "NATS has lost the end of the log: it stops at %" PRIu64
                 ", and this node has read up to %" PRIu64 ". " ANOTHER_LOG_REMEDY,
                 end, read);
    return give_up(reader, BK_FAILURE_FINAL, fault);
}

/* One server's copy may have a hole, so the leader is asked. */
static bool is_missing(struct bk_log_reader *reader, uint64_t position)
{
    struct buf batch = { 0 };
    struct fault fault;
    bool missing = !bk_jetstream_get(&reader->channel, reader->channel.uplink->log_stream, NULL,
                                     &position, &batch, &fault) &&
                   fault.code == FAULT_NOT_FOUND;
    buf_deinit(&batch);
    return missing;
}

static bool has_consumer(const struct bk_log_reader *reader)
{
    for (size_t i = 0; i < MAX_CONSUMERS; i++) {
        if (reader->consumers[i])
            return true;
    }
    return false;
}

/* Nothing comes. Finds out why, and mends what it can. */
static bool recover(struct bk_log_reader *reader, uint64_t next, bool jumped, struct fault *fault)
{
    struct bk_uplink *uplink = reader->channel.uplink;
    struct bk_log_state log;
    if (!bk_log_state(&reader->channel, &log, fault)) {
        if (fault->code == FAULT_NOT_FOUND)
            fault_format(fault, FAULT_UNAVAILABLE,
                         "NATS no longer has the stream %s. " ANOTHER_LOG_REMEDY,
                         uplink->log_stream);
        return false;
    }
    if (log.id != reader->id) {
        fault_format(fault, FAULT_UNAVAILABLE,
                     "the stream %s was made anew, and is another cluster's now. This node's data "
                     "is untouched: move it away to join that cluster",
                     uplink->log_stream);
        return give_up(reader, BK_FAILURE_FINAL, fault);
    }
    if (!check_end(reader, log.last, next - 1, fault))
        return false;
    if (log.first > next || (jumped && log.last >= next && is_missing(reader, next))) {
        fault_format(fault, FAULT_UNAVAILABLE,
                     "the log no longer has position %" PRIu64 ", which this node needs next",
                     next);
        return give_up(reader, BK_FAILURE_RELOAD, fault);
    }
    bk_log_writer_hold(reader->writer, false);
    return (log.last < next && has_consumer(reader)) ||
           add_consumer(reader, next > 1 ? next - 1 : 1, fault);
}

static void disconnect(struct bk_log_reader *reader)
{
    drop_consumers(reader, NULL);
    bk_nats.natsSubscription_Destroy(reader->direct);
    reader->direct = NULL;
    bk_channel_close(&reader->channel);
}

static bool reconnect(struct bk_log_reader *reader, struct fault *fault)
{
    struct bk_channel *channel = &reader->channel;
    char subject[BK_SUBJECT_SIZE];
    bk_node_subject(channel->uplink, reader->id, channel->uplink->config->cluster.node, subject);
    disconnect(reader);
    bk_log_writer_hold(reader->writer, true);
    bool up = bk_channel_connect(channel, fault);
    if (up)
        bk_channel_subscribe(channel, subject, on_direct, reader->inbox, &reader->direct);
    bk_uplink_lock(channel->uplink)->connected = up;
    bk_uplink_unlock(channel->uplink);
    return up;
}

static bool tend(struct bk_log_reader *reader, struct fault *fault)
{
    if (!bk_channel_is_up(&reader->channel) && !reconnect(reader, fault))
        return false;
    bool full = bk_inbox_is_full(reader->inbox);
    int64_t now_ms = clock_monotonic_ms();
    char owed[BK_SUBJECT_SIZE] = "";
    uv_mutex_lock(&reader->lock);
    if (!full && reader->owed[0]) {
        memcpy(owed, reader->owed, sizeof owed);
        reader->owed[0] = 0;
    }
    if (full)
        reader->heard_ms = now_ms;
    const natsSubscription *source = reader->source;
    uint64_t next = reader->next;
    bool jumped = reader->jumped;
    bool rewritten = reader->rewritten;
    bool silent = now_ms - reader->heard_ms > SILENCE_MS;
    reader->source = NULL;
    uv_mutex_unlock(&reader->lock);

    if (rewritten) {
        fault_format(fault, FAULT_UNAVAILABLE,
                     "NATS has lost a part of the log: position %" PRIu64
                     " is no longer what this node has read. " ANOTHER_LOG_REMEDY,
                     next - 1);
        return give_up(reader, BK_FAILURE_FINAL, fault);
    }
    if (owed[0])
        bk_nats.natsConnection_Publish(reader->channel.nc, owed, NULL, 0);
    if (source)
        drop_consumers(reader, source);
    return full || (!silent && !jumped && has_consumer(reader)) ||
           recover(reader, next, jumped, fault);
}

static void run(void *context)
{
    struct bk_log_reader *reader = context;
    struct bk_uplink *uplink = reader->channel.uplink;
    os_name_thread("nats-read");
    while (!uplink->stopping) {
        struct fault fault;
        bool well = tend(reader, &fault);
        uv_mutex_lock(&reader->lock);
        /* Batches may have come all the while that a question went unanswered. */
        well = well || reader->source;
        uv_mutex_unlock(&reader->lock);
        bk_uplink_trouble(uplink, BK_DUTY_FOLLOW, well ? NULL : &fault);

        uv_mutex_lock(&reader->lock);
        bool owes = well && reader->owed[0] && !bk_inbox_is_full(reader->inbox);
        if (!uplink->stopping && !owes)
            uv_cond_timedwait(&reader->changed, &reader->lock, TICK_MS * 1000000ULL);
        uv_mutex_unlock(&reader->lock);
    }
    disconnect(reader);
}

struct bk_log_reader *bk_log_reader_start(struct bk_inbox *inbox, struct bk_log_writer *writer,
                                          uint64_t id, uint64_t first_needed)
{
    struct bk_log_reader *reader = mem_alloc(sizeof *reader);
    *reader = (struct bk_log_reader){ .inbox = inbox,
                                      .writer = writer,
                                      .id = id,
                                      .next = first_needed,
                                      .heard_ms = clock_monotonic_ms() - SILENCE_MS };
    bk_channel_init(&reader->channel, inbox->uplink, "read", ANSWER_MS);
    if (uv_mutex_init(&reader->lock) != 0 || uv_cond_init(&reader->changed) != 0 ||
        uv_thread_create(&reader->thread, run, reader) != 0)
        abort();
    return reader;
}

void bk_log_reader_join(struct bk_log_reader *reader)
{
    bk_log_reader_resume(reader);
    bk_channel_interrupt(&reader->channel);
    uv_thread_join(&reader->thread);
}

void bk_log_reader_free(struct bk_log_reader *reader)
{
    uv_cond_destroy(&reader->changed);
    uv_mutex_destroy(&reader->lock);
    bk_channel_deinit(&reader->channel);
    free(reader);
}

void bk_log_reader_resume(struct bk_log_reader *reader)
{
    uv_mutex_lock(&reader->lock);
    uv_cond_signal(&reader->changed);
    uv_mutex_unlock(&reader->lock);
}
