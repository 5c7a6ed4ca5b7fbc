#include "adminsrv/http/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/http/caller.h"
#include "adminsrv/http/deadline.h"
#include "adminsrv/http/socket.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum {
    MAX_STREAMS = 128,
    POLL_MS = 100,
    HEARTBEAT_MS = 15000,
    DRAIN_MS = 5000,
    DRAIN_POLL_MS = 10
};

struct stream {
    struct adm_app *app;
    struct MHD_Connection *connection;
    struct adm_caller caller; /* its credential lives in the connection's headers */
    struct adm_feed feed;
    enum adm_feed_state state;
    struct buf pending;
    size_t sent;
};

void adm_stream_put(struct buf *out, const char *name, int64_t id, struct json_object *data)
{
    if (name)
        buf_printf(out, "event: %s\n", name);
    if (id)
        buf_printf(out, "id: %" PRId64 "\n", id);
    struct bytes text = jsonx_print(data);
    buf_printf(out, "data: %.*s\n\n", BYTES_ARG(text));
}

/* Blocks until there is something to send, or the stream is over. */
static void refill(struct stream *stream)
{
    int64_t heartbeat_ms = clock_monotonic_ms() + HEARTBEAT_MS;
    buf_deinit(&stream->pending);
    stream->sent = 0;
    while (!stream->pending.len && stream->state != ADM_FEED_ENDED) {
        struct fault ignored;
        if ((stream->state == ADM_FEED_IDLE && !adm_socket_wait(stream->connection, POLL_MS)) ||
            !adm_caller_confirm(stream->app, &stream->caller, &ignored))
            return;
        bool last = stream->app->draining;
        stream->state = stream->feed.poll(stream->feed.context, &stream->pending);
        if (last && stream->state == ADM_FEED_IDLE)
            stream->state = ADM_FEED_ENDED;
        if (clock_monotonic_ms() >= heartbeat_ms)
            buf_append(&stream->pending, BYTES(":\n\n"));
    }
}

static ssize_t stream_read(void *context, char *out, size_t size)
{
    struct stream *stream = context;
    if (stream->sent == stream->pending.len) {
        refill(stream);
        adm_deadline_restart_idle_time(stream->connection);
    }
    struct bytes rest = bytes_skip(buf_bytes(&stream->pending), stream->sent);
    rest.len = rest.len < size ? rest.len : size;
    bytes_put((uint8_t *)out, rest);
    stream->sent += rest.len;
    return (ssize_t)rest.len;
}

static void stream_close(void *context)
{
    struct stream *stream = context;
    stream->feed.close(stream->feed.context);
    stream->app->open_streams--;
    buf_deinit(&stream->pending);
    free(stream);
}

bool adm_stream_open(const struct adm_request *request, struct adm_feed feed,
                     struct adm_reply *reply, struct fault *fault)
{
    struct stream *stream = mem_alloc(sizeof *stream);
    *stream = (struct stream){
        .app = request->app,
        .connection = request->connection,
        .caller = request->caller,
        .feed = feed,
        .state = ADM_FEED_MORE,
    };
    /* A first line at once tells the reader that nothing from now on will be missed. */
    buf_append(&stream->pending, BYTES(": open\n\n"));
    reply->content_type = "text/event-stream";
    reply->source = (struct adm_source){ stream, stream_read, stream_close, 0 };
    return ++request->app->open_streams <= MAX_STREAMS ||
           fault_set(fault, FAULT_RATE_LIMITED, "%d streams are open already", MAX_STREAMS);
}

void adm_streams_drain(struct adm_app *app)
{
    app->draining = true;
    int64_t until_ms = clock_monotonic_ms() + DRAIN_MS;
    while (app->open_streams && clock_monotonic_ms() < until_ms)
        uv_sleep(DRAIN_POLL_MS);
}
