#include "brokerd/bridge/link.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/mqtt/encode.h"
#include "common/mqtt/topic.h"

enum { STALLED_AFTER_MS = 5000 };

void bk_link_set_state(struct bk_link *link, enum bk_bridge_state state)
{
    if (state != link->status.state)
        link->status.since_utc_ms = bk_core_utc_ms(link->broker->core);
    link->status.state = state;
}

void bk_link_event(struct bk_link *link, enum reason why, const char *detail)
{
    struct bk_event event = { .type = EVENT_BRIDGE,
                              .reason = why,
                              .client_id = bytes_str(link->config->name),
                              .detail = detail };
    bk_core_report(link->broker->core, &event);
}

void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
{
    char text[2 * BK_LINK_ERROR_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char error[BK_LINK_ERROR_MAX];
    bytes_copy_text(error, sizeof error, bytes_str(text));
    if (strcmp(error, link->error) != 0)
        bk_link_event(link, why, error);
    memcpy(link->error, error, sizeof error);
}

void bk_link_ready(struct bk_link *link)
{
    bk_link_set_state(link, BK_BRIDGE_CONNECTED);
    bk_link_event(link, REASON_BRIDGE_UP, link->config->address);
}

void bk_link_send(struct bk_link *link, struct buf *packet)
{
    if (!link->stream->accepted || packet->len <= link->peer.max_packet_size)
        bk_stream_send(link->stream, packet);
    buf_deinit(packet);
}

uint64_t bk_link_ping(struct bk_link *link)
{
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGREQ, 0);
    bk_link_send(link, &packet);
    return ++link->pings;
}

uint16_t bk_link_request_id(struct bk_link *link)
{
    uint16_t base = bk_receiver_counts(&link->receiver).last_packet_id;
    uint16_t ahead = (uint16_t)(link->last_request_id - base);
    if (ahead < UINT16_MAX / 4 || ahead > UINT16_MAX / 4 * 3)
        link->last_request_id = (uint16_t)(base + UINT16_MAX / 2);
    link->last_request_id = link->last_request_id % UINT16_MAX + 1;
    return link->last_request_id;
}

struct bk_bridge_status bk_link_status(const struct bk_link *link)
{
    struct bk_receiver_counts counts = bk_receiver_counts(&link->receiver);
    const struct bk_stuck *stuck = &link->flow.stuck;
    struct bk_bridge_status status = link->status;
    status.name = link->config->name;
    status.last_error =
        *link->error || !link->filters.qos_lowered
            ? link->error
            : "peer does not answer at QoS 2, so QoS 1 is used; lower the rules' qos";
    status.queued = counts.waiting + counts.to_resend + counts.in_flight;
    status.dropped = counts.dropped;
    if (status.state == BK_BRIDGE_CONNECTED && stuck->message_id &&
        bk_link_now_ms(link) - stuck->since_ms >= STALLED_AFTER_MS) {
        status.state = BK_BRIDGE_STALLED;
        status.since_utc_ms = stuck->since_utc_ms;
    }
    return status;
}

static struct bytes key_of(struct bk_link *link, enum bk_note_kind kind, struct bytes name)
{
    link->note_key.len = 0;
    *BUF_PUSH(&link->note_key, uint8_t) = (uint8_t)kind;
    buf_append(&link->note_key, name);
    return buf_bytes(&link->note_key);
}

struct bytes bk_link_note(struct bk_link *link, enum bk_note_kind kind, struct bytes name)
{
    return bk_receiver_note(&link->receiver, key_of(link, kind, name));
}

void bk_link_set_note(struct bk_link *link, enum bk_note_kind kind, struct bytes name,
                      struct bytes value)
{
    bk_receiver_set_note(link->broker->core, &link->receiver, key_of(link, kind, name), value);
}

/* Topics and filters go into packets, and a store that was edited can hold any. */
static bool is_usable(enum bk_note_kind kind, struct bytes name)
{
    if (kind == BK_NOTE_CHANGE || kind == BK_NOTE_OVERRULED)
        return bytes_is_text(name) && topic_name_valid(name);
    return kind != BK_NOTE_FILTER || (bytes_is_text(name) && topic_filter_valid(name));
}

struct bytes bk_link_next_note(struct bk_link *link, enum bk_note_kind kind, struct buf *name)
{
    for (;;) {
        struct bytes key = key_of(link, kind, buf_bytes(name));
        struct bytes value = bk_receiver_next_note(&link->receiver, &key);
        if (!value.len || key.ptr[0] != kind)
            return BYTES("");
        name->len = 0;
        buf_append(name, bytes_skip(key, 1));
        if (is_usable(kind, buf_bytes(name)))
            return value;
    }
}

/* Released with free(). */
static char *describe_peer(const struct bk_link *link, unsigned facts, uint32_t expiry_s)
{
    return mem_printf("%x %x %s:%u %s", facts, expiry_s, link->config->host, link->config->port,
                      link->config->client_id);
}

void bk_link_recall_peer(struct bk_link *link)
{
    char *stored = bytes_dup(bk_link_note(link, BK_NOTE_PEER, BYTES("")));
    char *rest;
    unsigned facts = (unsigned)strtoul(stored, &rest, 16);
    uint32_t expiry_s = (uint32_t)strtoul(rest, NULL, 16);
    char *expected = describe_peer(link, facts, expiry_s);
    bool same = strcmp(stored, expected) == 0;
    link->facts = same ? facts : 0;
    link->session_expiry_s = same ? expiry_s : 0;
    free(expected);
    free(stored);
}

void bk_link_learn(struct bk_link *link, unsigned added, unsigned removed)
{
    link->facts = (link->facts & ~removed) | added;
    char *text = describe_peer(link, link->facts, link->session_expiry_s);
    bk_link_set_note(link, BK_NOTE_PEER, BYTES(""), bytes_str(text));
    free(text);
}
