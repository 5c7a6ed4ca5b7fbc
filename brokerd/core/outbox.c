#include "brokerd/core/outbox.h"

#include "brokerd/core/persist.h"
#include "common/mqtt/packet.h"

enum { FIRST_SEGMENT = 1 << 10, LARGEST_SEGMENT = 64 << 10 };

/* Holds whole packets, except that a shared payload is the segment after its packet's head. */
struct bk_segment {
    struct bk_segment *next;
    struct bk_message *shared; /* whose bytes these are; otherwise they are in room */
    uint8_t *start;            /* of what is unsent */
    uint8_t *end;
    uint8_t *gated; /* where the wait for change begins */
    uint64_t change;
    size_t size; /* of this block */
    uint8_t room[];
};

static bool is_closed(const struct bk_core *core, const struct bk_segment *segment)
{
    return !bk_persist_committed(core, segment->change);
}

static struct bk_segment *add_segment(struct bk_core *core, struct bk_outbox *out, size_t size)
{
    struct bk_segment *segment = bk_pool_take(&core->pool, size);
    *segment = (struct bk_segment){ .start = segment->room, .end = segment->room, .size = size };
    *(out->last ? &out->last->next : &out->first) = segment;
    out->last = segment;
    out->segment_bytes += (uint32_t)size;
    return segment;
}

static void free_segment(struct bk_core *core, struct bk_outbox *out, struct bk_segment *segment)
{
    out->pending_bytes -= (uint32_t)(segment->end - segment->start);
    out->segment_bytes -= (uint32_t)segment->size;
    if (segment->shared)
        bk_message_dequeue(core, segment->shared);
    bk_pool_give(&core->pool, segment, segment->size);
}

static void free_first(struct bk_core *core, struct bk_outbox *out)
{
    struct bk_segment *segment = out->first;
    out->first = segment->next;
    if (!out->first)
        out->last = NULL;
    free_segment(core, out, segment);
}

void bk_outbox_clear(struct bk_core *core, struct bk_outbox *out)
{
    while (out->first)
        free_first(core, out);
}

uint8_t *bk_outbox_reserve(struct bk_core *core, struct bk_outbox *out, size_t size)
{
    struct bk_segment *last = out->last;
    size_t next_size = FIRST_SEGMENT;
    if (last && !last->shared) {
        if (size <= (size_t)((uint8_t *)last + last->size - last->end))
            return last->end;
        next_size = last->size < LARGEST_SEGMENT / 4 ? last->size * 4 : LARGEST_SEGMENT;
    }
    size += sizeof(struct bk_segment);
    return add_segment(core, out, size > next_size ? size : next_size)->end;
}

void bk_outbox_commit(struct bk_outbox *out, uint8_t *end)
{
    out->pending_bytes += (uint32_t)(end - out->last->end);
    out->last->end = end;
}

void bk_outbox_share(struct bk_core *core, struct bk_outbox *out, struct bk_content *content,
                     size_t len)
{
    struct bk_segment *segment = add_segment(core, out, sizeof *segment);
    struct bk_message *message = bk_content_enqueue(core, content);
    segment->shared = message;
    segment->end =
        message->data + message->topic_len + message->properties_len + message->payload_len;
    segment->start = segment->end - len;
    out->pending_bytes += (uint32_t)len;
}

void bk_outbox_gate(struct bk_core *core, struct bk_outbox *out, uint64_t change)
{
    struct bk_segment *last = out->last;
    /* One turn's changes are committed together, so its gates are one. Moving an earlier turn's
     * gate would keep a steady publisher waiting for ever. */
    if (last && last->change > core->turn_start) {
        last->change = change;
        return;
    }
    if (!last || last->shared || is_closed(core, last))
        last = add_segment(core, out, FIRST_SEGMENT);
    last->gated = last->end;
    last->change = change;
}

bool bk_outbox_overtake(struct bk_core *core, struct bk_outbox *out, struct bytes packet)
{
    struct bk_segment *waiting = out->first;
    struct bk_segment *last = out->last;
    if (!waiting || !is_closed(core, waiting) || waiting->start != waiting->gated)
        return false;
    out->first = out->last = NULL;
    bk_outbox_commit(out, bytes_put(bk_outbox_reserve(core, out, packet.len), packet));
    out->first->next = waiting;
    out->last = last;
    return true;
}

size_t bk_outbox_peek(const struct bk_core *core, const struct bk_outbox *out, struct bytes *parts,
                      size_t max)
{
    size_t count = 0;
    for (const struct bk_segment *s = out->first; s && count < max; s = s->next) {
        bool closed = is_closed(core, s);
        size_t len = (size_t)((closed ? s->gated : s->end) - s->start);
        if (len)
            parts[count++] = bytes_of(s->start, len);
        if (closed)
            break;
    }
    return count;
}

void bk_outbox_consume(struct bk_core *core, struct bk_outbox *out, size_t len)
{
    while (out->first) {
        struct bk_segment *first = out->first;
        size_t unsent = (size_t)(first->end - first->start);
        if (len < unsent || is_closed(core, first)) {
            first->start += len;
            out->pending_bytes -= (uint32_t)len;
            return;
        }
        len -= unsent;
        free_first(core, out);
    }
}

static struct bk_segment *first_closed(const struct bk_core *core, const struct bk_outbox *out)
{
    struct bk_segment *segment = out->first;
    while (segment && !is_closed(core, segment))
        segment = segment->next;
    return segment;
}

bool bk_outbox_gated(const struct bk_core *core, const struct bk_outbox *out)
{
    return first_closed(core, out) != NULL;
}

static bool refuse_packets(uint8_t *at, const uint8_t *end)
{
    for (struct mqtt_frame frame; at < end; at += frame.size) {
        enum mqtt_framing framing = mqtt_frame(bytes_of(at, (size_t)(end - at)), &frame);
        bool harmless = frame.type == MQTT_CONNACK || frame.type == MQTT_PINGRESP ||
                        frame.type == MQTT_DISCONNECT ||
                        (frame.type == MQTT_PUBLISH && !(frame.flags & 4));
        /* Only a PUBACK that was written with room for a code can take one. */
        if (frame.type == MQTT_PUBACK && frame.size == MQTT_MAX_ACK)
            at[4] = at[4] ? at[4] : MQTT_UNSPECIFIED_ERROR;
        else if (!harmless)
            return false;
        if (framing != MQTT_FRAME_WHOLE)
            break;
    }
    return true;
}

bool bk_outbox_refuse_gated(const struct bk_core *core, struct bk_outbox *out)
{
    struct bk_segment *closed = first_closed(core, out);
    for (struct bk_segment *s = closed; s; s = s->next) {
        if (!s->shared && !refuse_packets(s == closed ? s->gated : s->start, s->end))
            return false;
    }
    for (struct bk_segment *s = closed; s; s = s->next)
        s->change = 0;
    return true;
}

void bk_outbox_cut(struct bk_core *core, struct bk_outbox *out)
{
    struct bk_segment *closed = first_closed(core, out);
    if (!closed)
        return;
    while (closed->next) {
        struct bk_segment *next = closed->next;
        closed->next = next->next;
        free_segment(core, out, next);
    }
    out->last = closed;
    out->pending_bytes -= (uint32_t)(closed->end - closed->gated);
    closed->end = closed->gated;
    closed->change = 0;
}
