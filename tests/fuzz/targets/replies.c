/* What NATS tells a node, and what a web service tells a sink. libnats is not loaded: the functions
 * here fill its table, and hand out the input, which form feeds divide into messages. */
#include <unistd.h>

#include "brokerd/cluster/log/writer.h"
#include "brokerd/cluster/nats/greeting.h"
#include "brokerd/cluster/nats/streams.h"
#include "brokerd/cluster/nats/syncing.h"
#include "brokerd/cluster/snapshot/files.h"
#include "brokerd/cluster/snapshot/transfer.h"
#include "brokerd/sink/target/http.h"
#include "proto-ipc/model/section.h"
#include "proto-ipc/query/evaluate.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/web_service.h"

static struct bytes unread;
static struct config config = { .cluster = { .name = "c", .node = "n" } };
static struct bk_uplink uplink;
static struct bk_channel channel = { .uplink = &uplink };

struct __natsMsg {
    uint8_t *data;
    size_t len;
};

static natsStatus next_message(natsMsg **out, natsSubscription *from, int64_t timeout_ms)
{
    (void)from, (void)timeout_ms;
    if (!unread.len)
        return NATS_TIMEOUT;
    struct bytes data = fuzz_until(&unread, '\f');
    *out = mem_alloc(sizeof **out);
    **out = (natsMsg){ fuzz_copy(data), data.len };
    return NATS_OK;
}

static natsStatus last_message(natsMsg **out, jsCtx *js, const char *stream, const char *subject,
                               jsOptions *options, jsErrCode *code)
{
    (void)js, (void)stream, (void)subject, (void)options;
    *code = unread.len ? 0 : JSNoMessageFoundErr;
    return next_message(out, NULL, 0);
}

static const char *data_of(const natsMsg *message)
{
    return (const char *)message->data;
}

static int length_of(const natsMsg *message)
{
    return (int)message->len;
}

static uint64_t sequence_of(natsMsg *message)
{
    return message->len;
}

static void destroy_message(natsMsg *message)
{
    if (message)
        free(message->data);
    free(message);
}

static natsStatus subscribe(natsSubscription **out, natsConnection *nc, const char *subject)
{
    (void)out, (void)nc, (void)subject;
    return NATS_OK;
}

static void unsubscribe(natsSubscription *subscription)
{
    (void)subscription;
}

static natsStatus request(natsConnection *nc, const char *subject, const char *reply_to,
                          const void *data, int len)
{
    (void)nc, (void)subject, (void)reply_to, (void)data, (void)len;
    return NATS_OK;
}

static char *log_subject;

static natsStatus stream_info(jsStreamInfo **out, jsCtx *js, const char *stream, jsOptions *options,
                              jsErrCode *code)
{
    (void)js, (void)stream, (void)options, (void)code;
    static jsStreamConfig made = { .Subjects = (const char **)&log_subject, .SubjectsLen = 1 };
    static jsClusterInfo servers = { .Leader = "a" };
    static jsStreamInfo info = { .Config = &made, .Cluster = &servers };
    *out = &info;
    return NATS_OK;
}

static void destroy_info(jsStreamInfo *info)
{
    (void)info;
}

STAND_IN(bk_nats_failed);
bool __wrap_bk_nats_failed(natsStatus status, const char *what, struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "%s: %d", what, status);
}

STAND_IN(bk_channel_connect);
bool __wrap_bk_channel_connect(struct bk_channel *to, struct fault *fault)
{
    (void)to, (void)fault;
    return true;
}

STAND_IN(bk_channel_close);
void __wrap_bk_channel_close(struct bk_channel *to)
{
    (void)to;
}

static natsMsgHandler on_append_answer;

STAND_IN(bk_channel_subscribe);
natsStatus __wrap_bk_channel_subscribe(struct bk_channel *to, const char *subject,
                                       natsMsgHandler handler, void *context,
                                       natsSubscription **out)
{
    (void)to, (void)subject, (void)out;
    REQUIRE(context == &uplink);
    on_append_answer = handler;
    return NATS_OK;
}

/* Syncing would take all the time. */
STAND_IN(fsync);
int __wrap_fsync(int fd)
{
    (void)fd;
    return 0;
}

/* The writer runs once, just until it has said where its answers go. */
static void set_up(void)
{
    bk_nats.natsSubscription_NextMsg = next_message;
    bk_nats.js_GetLastMsg = last_message;
    bk_nats.natsMsg_GetData = data_of;
    bk_nats.natsMsg_GetDataLength = length_of;
    bk_nats.natsMsg_GetSequence = sequence_of;
    bk_nats.natsMsg_Destroy = destroy_message;
    bk_nats.natsConnection_SubscribeSync = subscribe;
    bk_nats.natsSubscription_Destroy = unsubscribe;
    bk_nats.natsConnection_PublishRequest = request;
    bk_nats.js_GetStreamInfo = stream_info;
    bk_nats.jsStreamInfo_Destroy = destroy_info;
    config.data_dir = (char *)fuzz_scratch();

    bk_uplink_init(&uplink, &config, NULL);
    struct bk_log_writer *writer = bk_log_writer_start(&uplink, 1);
    bk_uplink_stop(&uplink);
    bk_log_writer_join(writer);
    bk_log_writer_free(writer);
    bk_uplink_deinit(&uplink);
}

static void greeting(struct bytes input)
{
    struct fault fault;
    struct bk_greeting read;
    if (bk_greeting_check(input, &read, &fault))
        REQUIRE(bytes_is_text(bytes_str(read.version)));
    else
        fuzz_check_fault(&fault);
}

/* No server counts as syncing that has not said so. */
static void syncing(struct bytes input)
{
    unread = input;
    bk_syncing_check(&channel);
    REQUIRE(uplink.status.sync != BK_SYNC_ALWAYS || bytes_has(input, '\\') ||
            memmem(input.ptr, input.len, "sync_always", strlen("sync_always")));
}

static void append(struct bytes input)
{
    struct bk_cluster_status shown;
    unread = input;
    for (natsMsg *answer; next_message(&answer, NULL, 0) == NATS_OK;)
        on_append_answer(NULL, NULL, answer, &uplink);
    bk_uplink_status(&uplink, &shown);
    REQUIRE(bytes_is_text(bytes_str(shown.trouble)) && bytes_is_text(bytes_str(shown.last_error)));
}

/* A log is taken for a cluster's only under exactly its subject. */
static void subject(struct bytes input)
{
    struct fault fault;
    struct bk_log_state log;
    char ours[BK_SUBJECT_SIZE];
    log_subject = bytes_dup(input);
    REQUIRE(bk_log_state(&channel, &log, &fault) && log.id <= INT64_MAX);
    REQUIRE(!log.id || strcmp(bk_log_subject(&uplink, log.id, ours), log_subject) == 0);
    free(log_subject);
}

/* A manifest, and its chunks. */
static void snapshot(struct bytes input)
{
    struct fault fault;
    struct bk_manifest manifest;
    unread = input;
    if (bk_manifest_read(&channel, 0, &manifest, &fault) &&
        bk_snapshot_fetch(&channel, &manifest, &fault))
        REQUIRE(manifest.users_bytes < input.len && manifest.store_bytes < input.len);
    else
        fuzz_check_fault(&fault);
    bk_drafts_discard(&config);
}

static void send_row(const struct sink_config *sink, const struct bk_output *row)
{
    struct fault fault;
    atomic_bool abandoned = false;
    struct bk_batch batch = { .rows = &row, .count = 1 };
    void *target = bk_http_target.open((struct bk_target_setup){ sink, &abandoned, NULL }, &fault);
    REQUIRE(target);
    bool taken = bk_http_target.send(target, &batch, &fault) == BK_SEND_TAKEN;
    REQUIRE(taken == (web_reply.status == 200));
    REQUIRE(batch.retry_after_ms >= 0 && batch.retry_after_ms <= 300000);
    if (!taken)
        fuzz_check_fault(&fault);
    bk_http_target.close(target);
}

static void feed_sink(const struct sink_config *sink)
{
    struct fault fault;
    struct query_row row;
    struct bk_output output = { 0 };
    const struct query_message message = { .topic = BYTES("a/b"), .payload = BYTES("{\"a\":1}") };
    struct query_evaluator *evaluator = query_evaluator_new(&sink->query, &fault);
    REQUIRE(evaluator);
    if (query_evaluate(evaluator, &message, &row, &fault) == QUERY_ROW &&
        bk_output_make(sink, &message, &row, &output, &fault) && sink->kind == SINK_HTTP)
        send_row(sink, &output);
    bk_output_deinit(&output);
    query_evaluator_free(evaluator);
}

/* A digit for the status, a line for the sink, and the body, which begins with Retry-After. */
static void sink_reply(struct bytes input)
{
    static const long statuses[] = { 200, 400, 302, 401, 429, 404, 414, 500, 502 };
    struct fault fault;
    web_reply = (struct web_reply){ .status = FUZZ_ANY(&input, statuses) };
    struct json_object *list = json_object_new_array();
    json_object_array_add(list, jsonx_parse(fuzz_until(&input, '\n'), &fault));
    web_reply.body = input;
    bytes_put((uint8_t *)&web_reply.retry_after_s, fuzz_take(&input, sizeof(int64_t)));
    const struct sink_configs *sinks = section_read(SECTION_SINKS, list, "", &fault);
    if (sinks)
        feed_sink(&sinks->items[0]);
    else
        fuzz_check_fault(&fault);
    model_unref(sinks);
    json_object_put(list);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "greeting", greeting }, { "syncing", syncing },   { "append", append },
        { "subject", subject },   { "snapshot", snapshot }, { "sink", sink_reply },
    };
    if (!on_append_answer)
        set_up();
    bk_uplink_init(&uplink, &config, NULL);
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
    bk_uplink_deinit(&uplink);
}
