#include "brokerd/bridge/stream.h"

#include <stdio.h>
#include <stdlib.h>

#include "brokerd/core/api/inbound.h"
#include "brokerd/core/core.h"
#include "brokerd/core/receiver.h"
#include "brokerd/core/store.h"
#include "common/mqtt/encode.h"

enum {
    MAX_CONNACK = 256 << 10,
    CLOSE_TIMEOUT_MS = 2000,
    LIVELY_BYTES = 512, /* a large packet on a slow link is a sign of life */
};

static void touch(struct bk_stream *stream)
{
    bk_core_defer(stream->core, &stream->task, bk_core_now_ms(stream->core));
}

/* Writing */

static void write_out(struct bk_stream *stream)
{
    if (!stream->conn)
        bk_outbox_clear(stream->accounts, &stream->out);
    else if (!stream->blocked)
        stream->blocked = !bk_outbox_write(stream->accounts, &stream->out, stream->conn);
}

void bk_stream_gate(struct bk_stream *stream)
{
    if (bk_outbox_gate(stream->accounts, &stream->out) && !bk_core_store_failing(stream->core))
        stream->promised = true;
}

void bk_stream_send(struct bk_stream *stream, struct buf *packet)
{
    bk_outbox_packet(stream->accounts, &stream->out, buf_bytes(packet));
    buf_deinit(packet);
    touch(stream);
}

void bk_stream_ack(struct bk_stream *stream, enum mqtt_type type, uint16_t packet_id,
                   enum mqtt_code code)
{
    bk_outbox_ack(stream->accounts, &stream->out, type, packet_id,
                  stream->version == MQTT_V5 ? code : MQTT_SUCCESS);
    touch(stream);
}

static bool has_room(const struct bk_stream *stream)
{
    return stream->conn && !stream->blocked && !bk_outbox_high(&stream->out);
}

bool bk_stream_has_room(struct bk_stream *stream)
{
    if (bk_outbox_high(&stream->out))
        write_out(stream);
    stream->out_of_room |= !has_room(stream);
    return has_room(stream);
}

void bk_stream_publish(struct bk_stream *stream, struct bk_content *content,
                       const struct bk_outgoing *outgoing)
{
    bk_outbox_publish(stream->accounts, &stream->out, NULL, content, outgoing);
    touch(stream);
}

/* Closing */

void bk_stream_close(struct bk_stream *stream, enum reason why, enum mqtt_code code,
                     const char *detail)
{
    const struct bk_stream_handler *handler = stream->handler;
    if (!handler)
        return;
    if (stream->accepted && code && stream->version == MQTT_V5) {
        /* The codes for the server's side of things are not a client's to send. */
        bool fit = code == MQTT_MALFORMED_PACKET || code == MQTT_PROTOCOL_ERROR ||
                   code == MQTT_PACKET_TOO_LARGE;
        struct buf packet = { 0 };
        mqtt_encode_bare(&packet, MQTT_DISCONNECT, fit ? code : MQTT_UNSPECIFIED_ERROR);
        bk_stream_send(stream, &packet);
    }
    stream->handler = NULL;
    stream->heard_ms = bk_core_now_ms(stream->core);
    touch(stream);
    handler->closed(stream->user, why, detail);
}

bool bk_stream_check(struct bk_stream *stream, struct mqtt_status status)
{
    if (status.code != MQTT_SUCCESS)
        bk_stream_close(stream, bk_inbound_rejection(status.code), status.code, status.detail);
    return status.code == MQTT_SUCCESS;
}

/* Reading */

static struct mqtt_status check_type(const struct bk_stream *stream, const struct mqtt_frame *frame)
{
    if (frame->type == 0 || (frame->type == MQTT_AUTH && frame->flags))
        return (struct mqtt_status){ MQTT_MALFORMED_PACKET, "the packet's first byte is reserved" };
    bool from_client = frame->type == MQTT_CONNECT || frame->type == MQTT_SUBSCRIBE ||
                       frame->type == MQTT_UNSUBSCRIBE || frame->type == MQTT_PINGREQ;
    if (from_client || frame->type == MQTT_AUTH ||
        (frame->type == MQTT_CONNACK) == stream->accepted)
        return (struct mqtt_status){ MQTT_PROTOCOL_ERROR, "a packet of this type is out of place" };
    return (struct mqtt_status){ MQTT_SUCCESS, NULL };
}

/* Returns how many of the bytes that have arrived it used: 0 until the packet id is there. */
static size_t skip_publish(struct bk_stream *stream, struct mqtt_frame frame, size_t arrived)
{
    size_t used = arrived < frame.size ? arrived : frame.size;
    struct mqtt_reader in = { .rest =
                                  bytes_of(frame.body.ptr, frame.body.len - (frame.size - used)) };
    uint8_t qos = frame.flags >> 1 & 3;
    struct bytes topic = mqtt_read_binary(&in);
    uint16_t packet_id = qos ? (uint16_t)mqtt_read_number(&in, 2) : 0;
    if (in.status.code != MQTT_SUCCESS) {
        if (used == frame.size)
            bk_stream_check(stream, in.status);
        return 0;
    }
    stream->skipping = frame.size - used;
    stream->handler->oversized(stream->user, bytes_is_text(topic) ? topic : BYTES(""), qos,
                               packet_id);
    return used;
}

/* Handles the packet that data starts with, and returns its size; 0 if it is not all there. */
static size_t read_packet(struct bk_stream *stream, struct bytes data)
{
    struct mqtt_frame frame;
    enum mqtt_framing framing = mqtt_frame(data, &frame);
    uint64_t limit = bk_core_settings(stream->core)->max_packet_size;
    if (!stream->accepted && (!limit || limit > MAX_CONNACK))
        limit = MAX_CONNACK;
    if (bk_exceeds(frame.size, limit) && stream->accepted && frame.type == MQTT_PUBLISH)
        return skip_publish(stream, frame, data.len);
    if (bk_exceeds(frame.size, limit)) {
        char detail[80];
        (void)snprintf(detail, sizeof detail, "a packet of %zu bytes; the limit is %zu", frame.size,
                       (size_t)limit);
        bk_stream_close(stream, REASON_PACKET_TOO_LARGE, MQTT_PACKET_TOO_LARGE, detail);
    } else if (framing == MQTT_FRAME_MALFORMED) {
        bk_stream_check(stream, (struct mqtt_status){ MQTT_MALFORMED_PACKET,
                                                      "the remaining length is too long" });
    } else if (framing == MQTT_FRAME_WHOLE && bk_stream_check(stream, check_type(stream, &frame))) {
        stream->handler->packet(stream->user, &frame);
        return frame.size;
    }
    return 0;
}

/* Returns how much it used. Unless the socket is gone, it leaves a long job to the next turn. */
static size_t read_packets(struct bk_stream *stream, struct bytes data)
{
    struct bk_core *core = stream->core;
    uint64_t mark = bk_core_store_mark(core);
    uint64_t effort = bk_core_effort(core);
    struct bk_traffic received = { 0 };
    size_t used = data.len < stream->skipping ? data.len : stream->skipping;
    stream->skipping -= used;
    for (size_t size; stream->handler && used < data.len; used += size, received.packets++) {
        if (stream->conn && bk_core_effort_spent(core, effort)) {
            stream->paused = true;
            break;
        }
        if (!(size = read_packet(stream, bytes_skip(data, used))))
            break;
    }
    bk_receiver_count_traffic(core, 0, received);
    if (stream->handler && received.packets)
        stream->heard_ms = bk_core_now_ms(core);
    if (stream->handler && mark != bk_core_store_mark(core) &&
        bk_core_store_verdict(core, BK_REQUEST_READ_ON) == BK_WAIT) {
        stream->awaits_store = true;
        stream->handler->slowed(stream->user);
    }
    stream->paused |= stream->awaits_store || bk_outbox_overflows(&stream->out);
    if (stream->paused && stream->conn)
        bk_conn_pause(stream->conn, true);
    return used;
}

static void read_stash(struct bk_stream *stream)
{
    size_t used = read_packets(stream, buf_bytes(&stream->stash));
    if (used == stream->stash.len)
        buf_deinit(&stream->stash);
    else if (used)
        buf_consume(&stream->stash, used);
}

static void on_received(void *user, struct bytes data)
{
    struct bk_stream *stream = user;
    bk_receiver_count_traffic(stream->core, 0, (struct bk_traffic){ .bytes = data.len });
    if (!stream->handler)
        return;
    touch(stream);
    if (data.len >= LIVELY_BYTES && stream->accepted)
        stream->heard_ms = bk_core_now_ms(stream->core);
    if (stream->stash.len || stream->paused) {
        buf_append(&stream->stash, data);
        if (!stream->paused)
            read_stash(stream);
        return;
    }
    size_t used = read_packets(stream, data);
    if (used < data.len)
        buf_append(&stream->stash, bytes_skip(data, used));
}

static void on_writable(void *user)
{
    struct bk_stream *stream = user;
    stream->blocked = false;
    touch(stream);
}

static void on_closed(void *user, enum reason why, const char *detail)
{
    struct bk_stream *stream = user;
    stream->conn = NULL;
    touch(stream);
    read_stash(stream);
    bk_stream_close(stream, why, 0, detail);
}

const struct bk_conn_handler bk_stream_conn_handler = { on_received, on_writable, on_closed };

/* The end of a turn */

/* While we are the ones who keep the peer waiting, its silence is not held against it. */
static int64_t deadline_ms(const struct bk_stream *stream)
{
    int64_t span_ms = CLOSE_TIMEOUT_MS;
    if (stream->handler && !stream->accepted)
        span_ms = (int64_t)bk_core_settings(stream->core)->connect_timeout_s * 1000;
    else if (stream->handler)
        span_ms = stream->awaits_store ? 0 : (int64_t)stream->keep_alive_s * 1500;
    return span_ms ? bk_core_silence_ends_ms(stream->core, stream->heard_ms, span_ms) : BK_NEVER;
}

/* The store has failed. The peer would let go of a message that we refused, so it is disconnected
 * instead, and sends that message again. */
static void take_back_promises(struct bk_stream *stream)
{
    stream->promised = false;
    if (bk_outbox_refuse(stream->accounts, &stream->out))
        return;
    bk_outbox_cut(stream->accounts, &stream->out);
    bk_stream_close(stream, REASON_STORE_FAILING, MQTT_UNSPECIFIED_ERROR, NULL);
}

static void resume_reading(struct bk_stream *stream)
{
    if (stream->awaits_store &&
        bk_core_store_verdict(stream->core, BK_REQUEST_READ_ON) == BK_SERVE) {
        stream->awaits_store = false;
        stream->heard_ms = bk_core_now_ms(stream->core);
    }
    if (stream->awaits_store || bk_outbox_overflows(&stream->out))
        return;
    stream->paused = false;
    read_stash(stream);
    if (!stream->paused && stream->conn)
        bk_conn_pause(stream->conn, false);
    touch(stream);
}

static void release(struct bk_stream *stream)
{
    bk_core_cancel(stream->core, &stream->task);
    if (stream->conn)
        bk_conn_close(stream->conn);
    bk_outbox_clear(stream->accounts, &stream->out);
    buf_deinit(&stream->stash);
    free(stream);
}

static void attend(struct bk_task *task)
{
    struct bk_stream *stream = CONTAINER_OF(task, struct bk_stream, task);
    struct bk_core *core = stream->core;
    if (stream->promised && bk_core_store_failing(core))
        take_back_promises(stream);
    write_out(stream);
    if (stream->handler && stream->paused)
        resume_reading(stream);
    bool overdue = deadline_ms(stream) <= bk_core_now_ms(core);
    if (!stream->handler && (bk_outbox_empty(&stream->out) || overdue || bk_core_stopping(core))) {
        release(stream);
        return;
    }
    if (overdue && stream->accepted)
        bk_stream_close(stream, REASON_KEEPALIVE_TIMEOUT, MQTT_KEEP_ALIVE_TIMEOUT, NULL);
    else if (overdue)
        bk_stream_close(stream, REASON_CONNECT_TIMEOUT, 0, NULL);

    bool gated = bk_outbox_release(stream->accounts, &stream->out);
    stream->promised &= gated;
    if (gated || stream->awaits_store)
        bk_core_defer_for_store(core, task);
    bk_core_defer(core, task, deadline_ms(stream));
    if (stream->handler && stream->out_of_room && has_room(stream)) {
        stream->out_of_room = false;
        stream->handler->writable(stream->user);
    }
}

struct bk_stream *bk_stream_open(struct bk_core *core, struct bk_conn *conn, uint8_t version,
                                 const struct bk_stream_handler *handler, void *user)
{
    struct bk_stream *stream = mem_alloc(sizeof *stream);
    *stream = (struct bk_stream){ .core = core,
                                  .accounts = bk_receiver_accounts(core),
                                  .handler = handler,
                                  .user = user,
                                  .conn = conn,
                                  .peer = *bk_conn_peer(conn),
                                  .version = version,
                                  .task.run = attend,
                                  .heard_ms = bk_core_now_ms(core) };
    bk_receiver_count_traffic(core, 1, (struct bk_traffic){ 0 });
    touch(stream);
    return stream;
}

void bk_stream_accepted(struct bk_stream *stream, uint16_t keep_alive_s)
{
    stream->accepted = true;
    stream->keep_alive_s = keep_alive_s;
}
