#include "brokerd/core/outbox/outbox.h"

#include "brokerd/core/account/account.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "common/mqtt/encode.h"

enum { SHARE_FROM = 2 << 10, ALIGNMENT = 8 };
_Static_assert((int)SHARE_FROM >= BK_LARGE_BODY_BYTES, "only a body can be shared");

enum held_kind {
    HELD_BYTES,   /* a packet that promises nothing, or the head of one */
    HELD_PROMISE, /* one that must not be sent unless the change is committed */
    HELD_PUBACK,  /* a refusable one, encoded when its answer is known */
    HELD_TAIL,    /* a struct bk_shared_tail */
};

/* An entry of the outbox's held buffer; len bytes follow it. */
struct held {
    uint64_t change;
    uint32_t len;
    uint16_t packet_id;
    uint8_t code;
    uint8_t kind;
};

static size_t entry_size(size_t len)
{
    return sizeof(struct held) + (len + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static struct held *hold(struct bk_outbox *out, enum held_kind kind, size_t len)
{
    struct held *entry = buf_extend(&out->held, entry_size(len));
    *entry = (struct held){ .change = out->gate, .len = (uint32_t)len, .kind = (uint8_t)kind };
    return entry;
}

static struct held *entry_at(const struct bk_outbox *out, size_t offset)
{
    return (void *)(out->held.ptr + offset);
}

static struct bk_shared_tail *tail_of(struct held *entry)
{
    return (void *)(entry + 1);
}

static size_t ack_size(enum mqtt_code code)
{
    return code == MQTT_SUCCESS ? MQTT_MAX_ACK - 1 : MQTT_MAX_ACK;
}

static size_t wire_size(struct held *entry)
{
    if (entry->kind == HELD_PUBACK)
        return MQTT_MAX_ACK;
    return entry->kind == HELD_TAIL ? tail_of(entry)->len : entry->len;
}

/* Room for a packet, behind the gate if that is closed. */
static uint8_t *extend(struct bk_accounts *accounts, struct bk_outbox *out, size_t size,
                       bool promises)
{
    accounts->base->stats.sent.packets++;
    if (!out->gate)
        return bk_segments_extend(accounts, &out->ready, size);
    out->held_bytes += (uint32_t)size;
    return (uint8_t *)(hold(out, promises ? HELD_PROMISE : HELD_BYTES, size) + 1);
}

static void make_ready(struct bk_accounts *accounts, struct bk_outbox *out, struct held *entry)
{
    out->held_bytes -= (uint32_t)wire_size(entry);
    if (entry->kind == HELD_TAIL)
        bk_segments_share(accounts, &out->ready, *tail_of(entry));
    else if (entry->kind == HELD_PUBACK)
        mqtt_write_ack(bk_segments_extend(accounts, &out->ready, ack_size(entry->code)),
                       MQTT_PUBACK, entry->packet_id, entry->code != MQTT_SUCCESS, entry->code);
    else
        memcpy(bk_segments_extend(accounts, &out->ready, entry->len), entry + 1, entry->len);
}

static void open_gate(struct bk_outbox *out)
{
    buf_deinit(&out->held);
    out->held_bytes = 0;
    out->gate = 0;
}

bool bk_outbox_release(struct bk_accounts *accounts, struct bk_outbox *out)
{
    if (!out->gate)
        return false;
    size_t at = 0;
    for (; at < out->held.len && bk_storage_committed(accounts->base, entry_at(out, at)->change);
         at += entry_size(entry_at(out, at)->len))
        make_ready(accounts, out, entry_at(out, at));
    if (bk_storage_committed(accounts->base, out->gate))
        open_gate(out);
    else if (at)
        buf_consume(&out->held, at);
    return out->gate;
}

bool bk_outbox_gate(struct bk_accounts *accounts, struct bk_outbox *out)
{
    uint64_t mark = bk_storage_mark(accounts->base);
    if (bk_storage_committed(accounts->base, mark))
        return false;
    bk_storage_await(accounts->base, mark);
    out->gate = mark;
    return true;
}

bool bk_outbox_refuse(struct bk_accounts *accounts, struct bk_outbox *out)
{
    bk_outbox_release(accounts, out);
    for (size_t at = 0; at < out->held.len; at += entry_size(entry_at(out, at)->len)) {
        if (entry_at(out, at)->kind == HELD_PROMISE)
            return false;
    }
    for (size_t at = 0; at < out->held.len; at += entry_size(entry_at(out, at)->len)) {
        struct held *entry = entry_at(out, at);
        if (entry->code == MQTT_SUCCESS)
            entry->code = MQTT_UNSPECIFIED_ERROR;
        make_ready(accounts, out, entry);
    }
    open_gate(out);
    return true;
}

void bk_outbox_cut(struct bk_accounts *accounts, struct bk_outbox *out)
{
    if (!bk_outbox_release(accounts, out))
        return;
    for (size_t at = 0; at < out->held.len; at += entry_size(entry_at(out, at)->len)) {
        if (entry_at(out, at)->kind == HELD_TAIL)
            bk_segments_let_go(accounts, *tail_of(entry_at(out, at)));
    }
    open_gate(out);
}

void bk_outbox_clear(struct bk_accounts *accounts, struct bk_outbox *out)
{
    bk_outbox_cut(accounts, out);
    bk_segments_clear(accounts, &out->ready);
}

bool bk_outbox_write(struct bk_accounts *accounts, struct bk_outbox *out, void *conn)
{
    bk_outbox_release(accounts, out);
    return bk_segments_write(accounts, &out->ready, conn);
}

void bk_outbox_packet(struct bk_accounts *accounts, struct bk_outbox *out, struct bytes packet)
{
    enum mqtt_type type = packet.ptr[0] >> 4;
    bool ping = type == MQTT_PINGREQ || type == MQTT_PINGRESP;
    /* A gate stays closed for as long as the store fails, which may outlast any keep-alive. */
    const struct bk_replication *replication = accounts->base->replication;
    if (ping && (bk_storage_failing(accounts->base) || (replication && replication->stalled))) {
        bk_outbox_release(accounts, out);
        accounts->base->stats.sent.packets++;
        bytes_put(bk_segments_extend(accounts, &out->ready, packet.len), packet);
        return;
    }
    /* Whether a CONNACK promises anything is for its sender to say. */
    bool promises = !ping && type != MQTT_CONNACK && type != MQTT_DISCONNECT;
    bytes_put(extend(accounts, out, packet.len, promises), packet);
}

void bk_outbox_ack(struct bk_accounts *accounts, struct bk_outbox *out, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code)
{
    mqtt_write_ack(extend(accounts, out, ack_size(code), true), type, packet_id,
                   code != MQTT_SUCCESS, code);
}

void bk_outbox_refusable_puback(struct bk_accounts *accounts, struct bk_outbox *out,
                                uint16_t packet_id, enum mqtt_code code)
{
    if (!out->gate) {
        bk_outbox_ack(accounts, out, MQTT_PUBACK, packet_id, code);
        return;
    }
    struct held *entry = hold(out, HELD_PUBACK, 0);
    entry->packet_id = packet_id;
    entry->code = (uint8_t)code;
    out->held_bytes += MQTT_MAX_ACK;
    accounts->base->stats.sent.packets++;
}

static struct bytes extra_properties(const struct bk_base *base, const struct bk_content *content,
                                     struct bytes identifiers, bool to_broker, struct buf *out)
{
    if (content->expires_ms == BK_NEVER && !to_broker)
        return identifiers;
    out->len = 0;
    if (to_broker)
        bk_path_send(base->broker_id, content, out);
    buf_append(out, identifiers);
    if (content->expires_ms != BK_NEVER) { /* MQTT-3.3.2-6 */
        int64_t left_ms = content->expires_ms - base->clock.now_ms;
        mqtt_add_number(out, MQTT_PROP_MESSAGE_EXPIRY,
                        left_ms > 0 ? (uint32_t)((left_ms + 999) / 1000) : 0);
    }
    return buf_bytes(out);
}

void bk_outbox_compose(const struct bk_accounts *accounts, const struct bk_content *content,
                       const struct bk_delivery_options *options, uint8_t version, bool to_broker,
                       struct buf *scratch, struct bk_outgoing *outgoing)
{
    outgoing->packet = (struct mqtt_publish){
        .topic = options->topic.len ? options->topic : content->topic,
        .payload = content->payload,
        .properties.encoded = content->properties,
        .qos = options->qos,
        .retain = options->retain,
    };
    outgoing->version = version;
    outgoing->extra =
        version == MQTT_V5
            ? extra_properties(accounts->base, content, options->identifiers, to_broker, scratch)
            : BYTES("");
    outgoing->size = mqtt_publish_size(version, &outgoing->packet, outgoing->extra);
}

static void share(struct bk_accounts *accounts, struct bk_outbox *out, struct bk_account *account,
                  struct bk_content *content, size_t len)
{
    struct bk_shared_tail tail = bk_segments_hold(accounts, account, content, len);
    if (!out->gate) {
        bk_segments_share(accounts, &out->ready, tail);
        return;
    }
    *tail_of(hold(out, HELD_TAIL, sizeof tail)) = tail;
    out->held_bytes += (uint32_t)len;
}

void bk_outbox_publish(struct bk_accounts *accounts, struct bk_outbox *out,
                       struct bk_account *account, struct bk_content *content,
                       const struct bk_outgoing *outgoing)
{
    struct bytes properties = outgoing->version == MQTT_V5 ? content->properties : BYTES("");
    size_t tail = properties.len + content->payload.len;
    bool shares = tail >= SHARE_FROM;
    uint8_t *end = extend(accounts, out, shares ? outgoing->size - tail : outgoing->size,
                          outgoing->packet.qos == 2);
    end = mqtt_write_publish_head(end, outgoing->version, &outgoing->packet, outgoing->extra);
    if (shares)
        share(accounts, out, account ? account : accounts->broker, content, tail);
    else
        bytes_put(bytes_put(end, properties), content->payload);
    accounts->base->stats.sent.messages++;
    accounts->base->stats.sent.payload_bytes += content->payload.len;
}
