/* The MQTT packets that one connection has yet to be sent, and its gate.
 *
 * An acknowledgement promises that something is stored, so it must not leave before the commit.
 * bk_outbox_gate() holds it back, together with all that is queued after it, which keeps the
 * connection's order. Say that a publish made change 41, and PUBACK 7 and a PINGRESP are queued
 * behind the gate. Nothing leaves while the store is at 40. When it commits 41, both do. If it
 * fails instead, bk_outbox_refuse() lets them go with PUBACK 7 saying no.
 *
 * Code outside the core gets the accounts from bk_receiver_accounts(). */
#pragma once

#include "brokerd/core/api/receiver_type.h"
#include "brokerd/core/outbox/segments.h"
#include "common/mqtt/packet.h"

/* Zeroed, it is empty and holds no memory. */
struct bk_outbox {
    struct bk_segments ready;
    uint64_t gate;       /* the change that whatever is queued now waits for, or 0 */
    struct buf held;     /* what waits behind the gate */
    uint32_t held_bytes; /* that it will take on the wire */
};

/* A PUBLISH as one connection is to get it. */
struct bk_outgoing {
    struct mqtt_publish packet;
    struct bytes extra; /* this connection's own properties */
    size_t size;
    uint8_t version;
};

void bk_outbox_clear(struct bk_accounts *accounts, struct bk_outbox *out);

/* Makes what is queued from now on wait until all changes so far are committed. False if they are
 * already; otherwise the caller must write again when the store has made progress. */
bool bk_outbox_gate(struct bk_accounts *accounts, struct bk_outbox *out);
/* For when the store fails: opens the gate, with each refusable PUBACK behind it saying no. False,
 * and nothing is done, if anything else there makes a promise; then use bk_outbox_cut(). */
bool bk_outbox_refuse(struct bk_accounts *accounts, struct bk_outbox *out);
/* Discards what waits for a change that is not committed. */
void bk_outbox_cut(struct bk_accounts *accounts, struct bk_outbox *out);

/* Queues an encoded packet. */
void bk_outbox_packet(struct bk_accounts *accounts, struct bk_outbox *out, struct bytes packet);
/* PUBACK, PUBREC, PUBREL or PUBCOMP. code is 0 below 5.0. */
void bk_outbox_ack(struct bk_accounts *accounts, struct bk_outbox *out, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code);
/* A PUBACK to a sender that can be told no. */
void bk_outbox_refusable_puback(struct bk_accounts *accounts, struct bk_outbox *out,
                                uint16_t packet_id, enum mqtt_code code);

/* Sets all of outgoing but the packet id and DUP. It borrows from the other arguments, and may
 * overwrite scratch. to_broker says that the peer is one of our brokers. */
void bk_outbox_compose(const struct bk_accounts *accounts, const struct bk_content *content,
                       const struct bk_delivery_options *options, uint8_t version, bool to_broker,
                       struct buf *scratch, struct bk_outgoing *outgoing);
/* A large payload is not copied, and is charged to account, or to the broker's if that is NULL. */
void bk_outbox_publish(struct bk_accounts *accounts, struct bk_outbox *out,
                       struct bk_account *account, struct bk_content *content,
                       const struct bk_outgoing *outgoing);

/* Opens the gate as far as the store has got. Returns whether it is still closed. */
bool bk_outbox_release(struct bk_accounts *accounts, struct bk_outbox *out);
/* Does that, and writes what is ready. False if the socket is full. */
bool bk_outbox_write(struct bk_accounts *accounts, struct bk_outbox *out, void *conn);

static inline bool bk_outbox_empty(const struct bk_outbox *out)
{
    return !out->ready.first && !out->held.len;
}

static inline size_t bk_outbox_memory_bytes(const struct bk_outbox *out)
{
    return out->ready.memory_bytes + out->held.len;
}

static inline size_t bk_outbox_unsent_bytes(const struct bk_outbox *out)
{
    return (size_t)out->ready.unsent_bytes + out->held_bytes;
}

/* No more messages should be queued until some of it is written. */
static inline bool bk_outbox_high(const struct bk_outbox *out)
{
    return bk_outbox_unsent_bytes(out) >= 64 << 10;
}

/* Only replies that the peer does not read get this far, so its input should wait. */
static inline bool bk_outbox_overflows(const struct bk_outbox *out)
{
    return bk_outbox_memory_bytes(out) > 1 << 20;
}
