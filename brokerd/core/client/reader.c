#include "brokerd/core/client/reader.h"

#include <stdio.h>

#include "brokerd/core/base/effort.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/connect.h"
#include "brokerd/core/client/filters.h"
#include "brokerd/core/client/flood.h"
#include "brokerd/core/client/incoming.h"
#include "brokerd/core/client/outgoing.h"
#include "brokerd/core/client/writer.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"

enum {
    MAX_CONNECT = 256 << 10,
    /* A large packet on a slow link is a sign of life; a byte now and then is not. */
    LIVELY_BYTES = 512,
};

static void handle_ping(struct bk_clients *clients, struct bk_client *client,
                        const struct mqtt_frame *frame)
{
    if (!bk_close_unless(clients, client, mqtt_decode_ping(frame, client->version)))
        return;
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGRESP, 0);
    bk_writer_packet(clients, client, &packet);
}

static const struct {
    void (*handle)(struct bk_clients *, struct bk_client *, const struct mqtt_frame *);
    bool grows; /* it can add to the store */
} handlers[MQTT_AUTH + 1] = {
    [MQTT_CONNECT] = { bk_connect_handle, false },
    [MQTT_PUBLISH] = { bk_incoming_publish, true },
    [MQTT_PUBACK] = { bk_outgoing_acknowledged, false },
    [MQTT_PUBREC] = { bk_outgoing_acknowledged, false },
    [MQTT_PUBREL] = { bk_incoming_release, false },
    [MQTT_PUBCOMP] = { bk_outgoing_acknowledged, false },
    [MQTT_SUBSCRIBE] = { bk_filters_handle, true },
    [MQTT_UNSUBSCRIBE] = { bk_filters_handle, true },
    [MQTT_PINGREQ] = { handle_ping, false },
    [MQTT_DISCONNECT] = { bk_connect_disconnect, false },
};

/* Stalls a client that is ahead of its reading, or of the store if it has added to that. */
static inline void hold_back(struct bk_clients *clients, struct bk_client *client, bool stored)
{
    if (client->state != BK_CLIENT_OPEN)
        return;
    if (bk_writer_overflows(client))
        client->stalls |= BK_STALL_OUTPUT;
    if (stored && bk_storage_verdict(clients->base, BK_REQUEST_READ_ON) == BK_WAIT) {
        client->stalls |= BK_STALL_STORE;
        bk_writer_await_store(clients, client);
        bk_session_report(
            clients->sessions, bk_client_session(client),
            (struct bk_event){ .type = EVENT_THROTTLED, .reason = REASON_STORE_BEHIND });
    }
}

static void handle(struct bk_clients *clients, struct bk_client *client,
                   const struct mqtt_frame *frame)
{
    clients->base->stats.received.packets++;
    client->heard_ms = clients->base->clock.now_ms;
    if (frame->type == 0 || (frame->type == MQTT_AUTH && frame->flags)) {
        bk_close_reject(clients, client, MQTT_MALFORMED_PACKET,
                        "the packet's first byte is reserved");
        return;
    }
    if (!handlers[frame->type].handle ||
        (frame->type == MQTT_CONNECT) != (client->state == BK_CLIENT_NEW)) {
        bk_close_reject(clients, client, MQTT_PROTOCOL_ERROR,
                        "a packet of this type is out of place");
        return;
    }
    if (frame->type < MQTT_PUBLISH || frame->type > MQTT_PUBCOMP)
        bk_burst_end(&clients->router->burst);
    bool grows = handlers[frame->type].grows;
    uint64_t mark = bk_storage_mark(clients->base);
    handlers[frame->type].handle(clients, client, frame);
    hold_back(clients, client, grows && mark != bk_storage_mark(clients->base));
}

/* What the first byte says about a client that does not start with CONNECT, or REASON_NONE. */
static enum reason wrong_protocol(uint8_t first)
{
    if (first == 0x16)
        return REASON_TLS_ON_PLAIN_PORT;
    /* GET, HEAD, OPTIONS and POST; as MQTT these would be acknowledgements. */
    if (bytes_has(BYTES("GHOP"), first))
        return REASON_HTTP_ON_PLAIN_PORT;
    return first >> 4 == MQTT_CONNECT ? REASON_NONE : REASON_NOT_MQTT;
}

/* Turns a packet away by its header alone, before any of it is kept. data starts with it. */
static bool is_acceptable(struct bk_clients *clients, struct bk_client *client, struct bytes data,
                          const struct mqtt_frame *frame)
{
    uint64_t limit = clients->base->settings.max_packet_size;
    if (client->state == BK_CLIENT_NEW) {
        if (wrong_protocol(data.ptr[0]) != REASON_NONE) {
            bk_close(clients, client, wrong_protocol(data.ptr[0]), 0, NULL);
            return false;
        }
        limit = limit && limit < MAX_CONNECT ? limit : MAX_CONNECT;
    }
    if (!bk_exceeds(frame->size, limit))
        return true;
    if (frame->type == MQTT_CONNECT && !client->version) {
        /* Enough may have arrived to tell in which version to refuse it. */
        struct mqtt_connect connect;
        struct mqtt_frame part = *frame;
        part.body.len -= frame->size > data.len ? frame->size - data.len : 0;
        mqtt_decode_connect(&part, &connect);
        client->version = connect.version;
    }
    char detail[80];
    (void)snprintf(detail, sizeof detail, "a packet of %zu bytes; the limit is %zu", frame->size,
                   (size_t)limit);
    bk_close(clients, client, REASON_PACKET_TOO_LARGE, MQTT_PACKET_TOO_LARGE, detail);
    return false;
}

/* Returns what is left. */
static struct bytes handle_packets(struct bk_clients *clients, struct bk_client *client,
                                   struct bytes data)
{
    uint64_t start = clients->base->effort;
    bk_burst_end(&clients->router->burst);
    while (data.len && !client->stalls && client->state != BK_CLIENT_CLOSING) {
        struct mqtt_frame frame;
        enum mqtt_framing framing = mqtt_frame(data, &frame);
        if (!is_acceptable(clients, client, data, &frame))
            break;
        if (framing == MQTT_FRAME_MALFORMED)
            bk_close_reject(clients, client, MQTT_MALFORMED_PACKET,
                            "the remaining length is too long");
        if (framing != MQTT_FRAME_WHOLE || !bk_flood_admits(clients, client, &frame))
            break;
        handle(clients, client, &frame);
        data = bytes_skip(data, frame.size);
        if (bk_effort_spent(clients->base, start) && data.len)
            client->stalls |= BK_STALL_TURN;
    }
    return data;
}

static struct bytes stashed(const struct bk_client *client)
{
    return bytes_skip(buf_bytes(&client->pending->stash), client->pending->stash_handled);
}

static void stash(struct bk_clients *clients, struct bk_client *client, struct bytes data)
{
    struct bk_pending *pending = bk_client_touch(clients, client);
    buf_consume(&pending->stash, pending->stash_handled);
    pending->stash_handled = 0;
    buf_append(&pending->stash, data);
}

static void handle_stash(struct bk_clients *clients, struct bk_client *client)
{
    struct bytes left = handle_packets(clients, client, stashed(client));
    if (!left.len)
        buf_deinit(&client->pending->stash);
    client->pending->stash_handled = client->pending->stash.len - left.len;
}

/* A stalled client is read until something has to wait, so that its hanging up is noticed. */
static void finish_reading(struct bk_clients *clients, struct bk_client *client)
{
    bool pause =
        client->stalls && bk_client_has_stash(client) && client->state != BK_CLIENT_CLOSING;
    if (client->conn && pause != client->paused) {
        client->paused = pause;
        clients->base->io.pause(client->conn, pause);
    }
    if (!client->conn && !pause && client->state != BK_CLIENT_CLOSING)
        bk_close(clients, client, bk_client_extra(client)->hang_up, 0, NULL);
    if (bk_client_session(client) && bk_outgoing_pump(clients, client))
        bk_client_touch(clients, client);
}

void bk_reader_received(struct bk_clients *clients, struct bk_client *client, struct bytes data)
{
    clients->base->stats.received.bytes += data.len;
    if (data.len >= LIVELY_BYTES && client->state == BK_CLIENT_OPEN)
        client->heard_ms = clients->base->clock.now_ms;
    /* Copy no more than completes the stashed packet, and go on in place from there. */
    while (bk_client_has_stash(client) && data.len && client->state != BK_CLIENT_CLOSING) {
        struct mqtt_frame frame;
        size_t len = data.len;
        if (mqtt_frame(stashed(client), &frame) == MQTT_FRAME_PARTIAL && !client->stalls) {
            size_t missing = frame.size ? frame.size - stashed(client).len : 1;
            len = missing < len ? missing : len;
        }
        stash(clients, client, bytes_of(data.ptr, len));
        data = bytes_skip(data, len);
        handle_stash(clients, client);
    }
    data = handle_packets(clients, client, data);
    if (data.len && client->state != BK_CLIENT_CLOSING)
        stash(clients, client, data);
    finish_reading(clients, client);
}

void bk_reader_take_turn(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    if (pending->request && client->state != BK_CLIENT_OPEN)
        bk_client_drop_request(pending);
    if (pending->request && !(client->stalls & BK_STALL_STORE)) {
        uint64_t mark = bk_storage_mark(clients->base);
        bk_filters_continue(clients, client);
        hold_back(clients, client, mark != bk_storage_mark(clients->base));
    }
    if (!pending->request)
        bk_client_unstall(clients, client, BK_STALL_TURN);
}

void bk_reader_resume(struct bk_clients *clients, struct bk_client *client)
{
    if (bk_client_has_stash(client) && !client->stalls)
        handle_stash(clients, client);
    if (client->paused || !client->conn)
        finish_reading(clients, client);
}
