#include "brokerd/core/input.h"

#include <stdio.h>
#include <stdlib.h>

#include "brokerd/core/bridging.h"
#include "brokerd/core/connect.h"
#include "brokerd/core/delivery.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/flood.h"
#include "brokerd/core/inbound.h"
#include "brokerd/core/output.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/subscribe.h"

enum {
    MAX_CONNECT = 256 << 10,
    /* A large packet on a slow link is a sign of life; a byte now and then is not. */
    LIVELY_BYTES = 512,
};

static void handle_ping(struct bk_core *core, struct bk_client *client,
                        const struct mqtt_frame *frame)
{
    if (!bk_client_decoded(core, client, mqtt_decode_ping(frame, client->version)))
        return;
    mqtt_encode_bare(&core->packet, MQTT_PINGRESP, 0);
    bk_output_packet(core, client);
}

static void handle_by_bridge(struct bk_core *core, struct bk_client *client,
                             const struct mqtt_frame *frame)
{
    (void)core;
    const struct bk_bridging *bridging = bk_client_bridging(client);
    bridging->hooks->packet(bridging->bridge, frame);
}

enum { FROM_CLIENT = 1, FROM_SERVER = 2, FROM_BOTH = 3 };

static const struct {
    void (*handle)(struct bk_core *, struct bk_client *, const struct mqtt_frame *);
    unsigned from;
    bool opens; /* it is the first packet, and only the first */
    bool grows; /* it can add to the store */
} handlers[MQTT_AUTH + 1] = {
    [MQTT_CONNECT] = { bk_connect_handle, FROM_CLIENT, true, false },
    [MQTT_CONNACK] = { handle_by_bridge, FROM_SERVER, true, false },
    [MQTT_PUBLISH] = { bk_inbound_publish, FROM_BOTH, false, true },
    [MQTT_PUBACK] = { bk_delivery_acknowledged, FROM_BOTH, false, false },
    [MQTT_PUBREC] = { bk_delivery_acknowledged, FROM_BOTH, false, false },
    [MQTT_PUBREL] = { bk_inbound_release, FROM_BOTH, false, false },
    [MQTT_PUBCOMP] = { bk_delivery_acknowledged, FROM_BOTH, false, false },
    [MQTT_SUBSCRIBE] = { bk_subscribe_handle, FROM_CLIENT, false, true },
    [MQTT_SUBACK] = { handle_by_bridge, FROM_SERVER, false, false },
    [MQTT_UNSUBSCRIBE] = { bk_subscribe_handle, FROM_CLIENT, false, true },
    [MQTT_UNSUBACK] = { handle_by_bridge, FROM_SERVER, false, false },
    [MQTT_PINGREQ] = { handle_ping, FROM_CLIENT, false, false },
    [MQTT_PINGRESP] = { handle_by_bridge, FROM_SERVER, false, false },
    [MQTT_DISCONNECT] = { bk_disconnect_handle, FROM_BOTH, false, false },
};

/* Stalls a client that is ahead of its reading, or of the store if it has added to that. */
static inline void hold_back(struct bk_core *core, struct bk_client *client, bool stored)
{
    if (client->state != BK_CLIENT_OPEN)
        return;
    if (bk_output_overflows(client))
        client->stalls |= BK_STALL_OUTPUT;
    if (stored && bk_persist_behind(core) && !bk_persist_failing(core)) {
        client->stalls |= BK_STALL_STORE;
        bk_output_await_store(core, client);
        bk_session_report(
            core, client->session,
            (struct bk_event){ .type = EVENT_THROTTLED, .reason = REASON_STORE_BEHIND });
    }
}

static void handle(struct bk_core *core, struct bk_client *client, const struct mqtt_frame *frame)
{
    core->stats.received.packets++;
    client->heard_ms = core->now_ms;
    if (frame->type == 0 || (frame->type == MQTT_AUTH && frame->flags)) {
        bk_client_reject(core, client, MQTT_MALFORMED_PACKET,
                         "the packet's first byte is reserved");
        return;
    }
    if (!(handlers[frame->type].from & (bk_client_bridging(client) ? FROM_SERVER : FROM_CLIENT)) ||
        handlers[frame->type].opens != (client->state == BK_CLIENT_NEW)) {
        bk_client_reject(core, client, MQTT_PROTOCOL_ERROR,
                         "a packet of this type is out of place");
        return;
    }
    bool grows = handlers[frame->type].grows;
    uint64_t mark = bk_persist_mark(core);
    handlers[frame->type].handle(core, client, frame);
    hold_back(core, client, grows && mark != bk_persist_mark(core));
}

/* What the first byte says about a client that does not start with CONNECT, or REASON_NONE. */
static enum reason stranger(uint8_t first)
{
    if (first == 0x16)
        return REASON_TLS_ON_PLAIN_PORT;
    /* GET, HEAD, OPTIONS and POST; as MQTT these would be acknowledgements. */
    if (bytes_has(BYTES("GHOP"), first))
        return REASON_HTTP_ON_PLAIN_PORT;
    return first >> 4 == MQTT_CONNECT ? REASON_NONE : REASON_NOT_MQTT;
}

/* Turns a packet away by its header alone, before any of it is kept. data starts with it. */
static bool is_acceptable(struct bk_core *core, struct bk_client *client, struct bytes data,
                          const struct mqtt_frame *frame)
{
    uint64_t limit = core->settings.max_packet_size;
    if (client->state == BK_CLIENT_NEW) {
        if (!bk_client_bridging(client) && stranger(data.ptr[0]) != REASON_NONE) {
            bk_client_close(core, client, stranger(data.ptr[0]), 0, NULL);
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
    bk_client_close(core, client, REASON_PACKET_TOO_LARGE, MQTT_PACKET_TOO_LARGE, detail);
    return false;
}

static bool is_passed_over(const struct bk_core *core, const struct bk_client *client,
                           const struct mqtt_frame *frame)
{
    return bk_exceeds(frame->size, core->settings.max_packet_size) && frame->type == MQTT_PUBLISH &&
           client->state == BK_CLIENT_OPEN && bk_client_bridging(client);
}

static struct bytes skip_passed_over(struct bk_client *client, struct bytes data)
{
    if (!client->extra || !client->extra->skipping)
        return data;
    size_t len = data.len < client->extra->skipping ? data.len : client->extra->skipping;
    client->extra->skipping -= len;
    return bytes_skip(data, len);
}

/* Returns what is left. */
static struct bytes handle_packets(struct bk_core *core, struct bk_client *client,
                                   struct bytes data)
{
    uint64_t start = core->effort;
    data = skip_passed_over(client, data);
    while (data.len && !client->stalls && client->state != BK_CLIENT_CLOSING) {
        struct mqtt_frame frame;
        enum mqtt_framing framing = mqtt_frame(data, &frame);
        if (is_passed_over(core, client, &frame)) {
            size_t used = bk_bridging_pass_over(core, client, frame, data.len);
            if (!used)
                break;
            data = bytes_skip(data, used);
            continue;
        }
        if (!is_acceptable(core, client, data, &frame))
            break;
        if (framing == MQTT_FRAME_MALFORMED)
            bk_client_reject(core, client, MQTT_MALFORMED_PACKET,
                             "the remaining length is too long");
        if (framing != MQTT_FRAME_WHOLE || !bk_flood_admits(core, client, &frame))
            break;
        handle(core, client, &frame);
        data = bytes_skip(data, frame.size);
        if (bk_effort_spent(core, start) && data.len)
            client->stalls |= BK_STALL_TURN;
    }
    return data;
}

static struct bytes stashed(const struct bk_client *client)
{
    return bytes_skip(buf_bytes(&client->pending->stash), client->pending->stash_handled);
}

static void stash(struct bk_core *core, struct bk_client *client, struct bytes data)
{
    struct bk_pending *pending = bk_output_touch(core, client);
    buf_consume(&pending->stash, pending->stash_handled);
    pending->stash_handled = 0;
    buf_append(&pending->stash, data);
}

static void handle_stash(struct bk_core *core, struct bk_client *client)
{
    struct bytes left = handle_packets(core, client, stashed(client));
    if (!left.len)
        buf_deinit(&client->pending->stash);
    client->pending->stash_handled = client->pending->stash.len - left.len;
}

/* A stalled client is read until something has to wait, so that its hanging up is noticed. */
static void settle(struct bk_core *core, struct bk_client *client)
{
    bool pause =
        client->stalls && bk_client_has_stash(client) && client->state != BK_CLIENT_CLOSING;
    if (client->conn && pause != client->paused) {
        client->paused = pause;
        core->io.pause(client->conn, pause);
    }
    if (!client->conn && !pause && client->state != BK_CLIENT_CLOSING)
        bk_client_close(core, client, bk_client_extra(client)->hang_up, 0, NULL);
    if (client->session && bk_delivery_pump(core, client->session))
        bk_output_touch(core, client);
}

void bk_client_received(struct bk_core *core, struct bk_client *client, struct bytes data)
{
    core->stats.received.bytes += data.len;
    if (data.len >= LIVELY_BYTES && client->state == BK_CLIENT_OPEN)
        client->heard_ms = core->now_ms;
    /* Copy no more than completes the stashed packet, and go on in place from there. */
    while (bk_client_has_stash(client) && data.len && client->state != BK_CLIENT_CLOSING) {
        struct mqtt_frame frame;
        size_t len = data.len;
        if (mqtt_frame(stashed(client), &frame) == MQTT_FRAME_PARTIAL && !client->stalls) {
            size_t missing = frame.size ? frame.size - stashed(client).len : 1;
            len = missing < len ? missing : len;
        }
        stash(core, client, bytes_of(data.ptr, len));
        data = bytes_skip(data, len);
        handle_stash(core, client);
    }
    data = handle_packets(core, client, data);
    if (data.len && client->state != BK_CLIENT_CLOSING)
        stash(core, client, data);
    settle(core, client);
}

void bk_input_take_turn(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    if (pending->request && client->state != BK_CLIENT_OPEN)
        bk_subscribe_abandon(pending);
    if (pending->request && !(client->stalls & BK_STALL_STORE)) {
        uint64_t mark = bk_persist_mark(core);
        bk_subscribe_continue(core, client);
        hold_back(core, client, mark != bk_persist_mark(core));
    }
    if (!pending->request)
        bk_input_unstall(core, client, BK_STALL_TURN);
}

void bk_input_resume(struct bk_core *core, struct bk_client *client)
{
    if (bk_client_has_stash(client) && !client->stalls)
        handle_stash(core, client);
    if (client->paused || !client->conn)
        settle(core, client);
}

void bk_input_unstall(struct bk_core *core, struct bk_client *client, enum bk_stall stall)
{
    if (!(client->stalls & stall))
        return;
    client->stalls &= (uint8_t)~stall;
    client->heard_ms = core->now_ms;
    bk_client_schedule(core, client);
    bk_output_touch(core, client);
}
