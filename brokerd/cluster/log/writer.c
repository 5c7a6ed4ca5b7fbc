/* The core sees from the log itself what has been stored, so JetStream is not asked to acknowledge
 * appends. One a second asks all the same, to learn why the log refuses them when it does. */
#include "brokerd/cluster/log/writer.h"

#include <stdlib.h>

#include "brokerd/cluster/nats/streams.h"
#include "brokerd/core/api/node_io.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/os.h"
#include "common/text/jsonx.h"

enum {
    DIRECT_LIMIT_BYTES = 16 << 20,
    LOG_LIMIT_BYTES = 32 << 20, /* higher, so that QoS 0 cannot crowd it out */
    KEPT_BYTES = 1 << 20,
    ASK_MS = 1000,
    RETRY_MS = 250,
};

struct header {
    size_t size;
    char node[BK_NODE_NAME_SIZE]; /* empty for the log */
};

struct bk_log_writer {
    struct bk_channel channel;
    uint64_t id;
    uv_thread_t thread;

    /* The loop's. */
    bool unflushed;
    size_t backlog_bytes; /* in the queue when this turn first added to it */

    uv_mutex_t lock; /* of the next two */
    struct buf queue;
    bool started; /* it has been let go once */
    uv_cond_t changed;
    atomic_bool held;

    /* The thread's. */
    char log_subject[BK_SUBJECT_SIZE];
    char answer_subject[BK_SUBJECT_SIZE];
    natsSubscription *answers;
    int64_t asked_ms;
};

static bool means_full(int code)
{
    return code == JSStreamStoreFailedErr || code == JSAccountResourcesExceededErr ||
           code == JSInsufficientResourcesErr || code == JSStorageResourcesExceededErr;
}

static void on_answer(natsConnection *nc, natsSubscription *subscription, natsMsg *message,
                      void *context)
{
    (void)nc;
    (void)subscription;
    struct bk_uplink *uplink = context;
    struct fault fault;
    struct json_object *answer = jsonx_parse(bk_nats_data(message), &fault);
    struct json_object *error = jsonx_get(answer, "error");
    bool full = means_full(json_object_get_int(jsonx_get(error, "err_code")));
    if (full)
        uplink->full_ms = clock_monotonic_ms();
    if (error)
        fault_format(&fault, FAULT_UNAVAILABLE, "the log refuses changes: %.*s%s",
                     BYTES_ARG(jsonx_bytes(jsonx_get(error, "description"))),
                     full ? "; give the NATS servers and their account more room" : "");
    /* An empty one says that the log has no leader, which its reader reports. */
    if (answer)
        bk_uplink_trouble(uplink, BK_DUTY_APPEND, error ? &fault : NULL);
    json_object_put(answer);
    bk_nats.natsMsg_Destroy(message);
}

static bool reconnect(struct bk_log_writer *writer)
{
    struct bk_channel *channel = &writer->channel;
    struct fault reported_by_reader;
    bk_nats.natsSubscription_Destroy(writer->answers);
    writer->answers = NULL;
    if (!bk_channel_connect(channel, &reported_by_reader))
        return false;
    bk_channel_subscribe(channel, bk_channel_inbox(writer->answer_subject), on_answer,
                         channel->uplink, &writer->answers);
    return true;
}

static natsStatus publish(struct bk_log_writer *writer, const struct header *header,
                          const void *batch)
{
    natsConnection *nc = writer->channel.nc;
    int size = (int)header->size;
    if (header->node[0]) {
        char subject[BK_SUBJECT_SIZE];
        bk_node_subject(writer->channel.uplink, writer->id, header->node, subject);
        return bk_nats.natsConnection_Publish(nc, subject, batch, size);
    }
    if (writer->held)
        return NATS_OK;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms - writer->asked_ms < ASK_MS)
        return bk_nats.natsConnection_Publish(nc, writer->log_subject, batch, size);
    writer->asked_ms = now_ms;
    return bk_nats.natsConnection_PublishRequest(nc, writer->log_subject, writer->answer_subject,
                                                 batch, size);
}

static bool publish_all(struct bk_log_writer *writer, struct bytes rest)
{
    while (rest.len) {
        struct header header;
        memcpy(&header, rest.ptr, sizeof header);
        if (publish(writer, &header, rest.ptr + sizeof header) != NATS_OK)
            return false;
        rest = bytes_skip(rest, sizeof header + header.size);
    }
    return true;
}

/* Trades an empty buffer for the queue. False when stopping. */
static bool take(struct bk_log_writer *writer, struct buf *batches)
{
    const atomic_bool *stopping = &writer->channel.uplink->stopping;
    uv_mutex_lock(&writer->lock);
    while (!*stopping && (!writer->started || !writer->queue.len))
        uv_cond_wait(&writer->changed, &writer->lock);
    struct buf empty = *batches;
    *batches = writer->queue;
    writer->queue = empty;
    uv_mutex_unlock(&writer->lock);
    return !*stopping;
}

static void run(void *context)
{
    struct bk_log_writer *writer = context;
    struct bk_channel *channel = &writer->channel;
    os_name_thread("nats-write");
    reconnect(writer);
    struct buf batches = { 0 };
    while (take(writer, &batches)) {
        if (!(bk_channel_is_up(channel) || reconnect(writer)) ||
            !publish_all(writer, buf_bytes(&batches))) {
            bk_channel_close(channel);
            bk_uplink_sleep(channel->uplink, RETRY_MS);
        }
        if (batches.cap > KEPT_BYTES && batches.len < batches.cap / 8)
            buf_deinit(&batches);
        batches.len = 0;
    }
    buf_deinit(&batches);
    bk_nats.natsSubscription_Destroy(writer->answers);
    bk_channel_close(channel);
}

struct bk_log_writer *bk_log_writer_start(struct bk_uplink *uplink, uint64_t id)
{
    struct bk_log_writer *writer = mem_alloc(sizeof *writer);
    *writer = (struct bk_log_writer){ .id = id, .held = true };
    bk_channel_init(&writer->channel, uplink, "write", 0);
    bk_log_subject(uplink, id, writer->log_subject);
    if (uv_mutex_init(&writer->lock) != 0 || uv_cond_init(&writer->changed) != 0 ||
        uv_thread_create(&writer->thread, run, writer) != 0)
        abort();
    return writer;
}

void bk_log_writer_join(struct bk_log_writer *writer)
{
    bk_log_writer_hold(writer, true);
    bk_channel_interrupt(&writer->channel);
    uv_thread_join(&writer->thread);
}

void bk_log_writer_free(struct bk_log_writer *writer)
{
    buf_deinit(&writer->queue);
    uv_cond_destroy(&writer->changed);
    uv_mutex_destroy(&writer->lock);
    bk_channel_deinit(&writer->channel);
    free(writer);
}

void bk_log_writer_add(struct bk_log_writer *writer, const char *node, struct bytes batch)
{
    struct header header = { .size = batch.len };
    bytes_copy_text(header.node, sizeof header.node, bytes_str(node));
    uv_mutex_lock(&writer->lock);
    if (!writer->unflushed)
        writer->backlog_bytes = writer->queue.len;
    /* The log gets all of a turn or nothing. An entry is always offered from its first batch, so
     * the end of one that is larger than the limit would never get through. */
    bool fits =
        node ? writer->queue.len < DIRECT_LIMIT_BYTES : writer->backlog_bytes < LOG_LIMIT_BYTES;
    if (fits) {
        buf_append(&writer->queue, bytes_of(&header, sizeof header));
        buf_append(&writer->queue, batch);
    }
    uv_mutex_unlock(&writer->lock);
    writer->unflushed = true;
    if (!fits && node) {
        struct fault fault;
        fault_format(&fault, FAULT_UNAVAILABLE,
                     "QoS 0 messages for other nodes are dropped: NATS does not keep up");
        bk_uplink_mishap(writer->channel.uplink, &fault);
    }
}

void bk_log_writer_flush(struct bk_log_writer *writer)
{
    if (writer->unflushed)
        uv_cond_signal(&writer->changed);
    writer->unflushed = false;
}

void bk_log_writer_hold(struct bk_log_writer *writer, bool held)
{
    uv_mutex_lock(&writer->lock);
    writer->held = held;
    writer->started = writer->started || !held;
    uv_cond_signal(&writer->changed);
    uv_mutex_unlock(&writer->lock);
}
