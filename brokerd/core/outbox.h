/* The bytes that a connection has yet to be sent. Small packets are copied into pooled segments;
 * a large payload is referred to. A gate holds everything behind it until the journal has
 * committed a given change. A zeroed outbox is empty and holds no memory. */
#pragma once

#include "brokerd/core/message.h"

struct bk_outbox {
    struct bk_segment *first;
    struct bk_segment *last;
    uint32_t pending_bytes;
    uint32_t segment_bytes; /* the memory of the segments */
};

void bk_outbox_clear(struct bk_core *core, struct bk_outbox *out);

/* Returns room for up to size bytes, of which bk_outbox_commit() keeps those before end. */
uint8_t *bk_outbox_reserve(struct bk_core *core, struct bk_outbox *out, size_t size);
void bk_outbox_commit(struct bk_outbox *out, uint8_t *end);
/* Appends the last len bytes of content's properties and payload, without copying them. */
void bk_outbox_share(struct bk_core *core, struct bk_outbox *out, struct bk_content *content,
                     size_t len);
/* What is appended from now on waits for this change. */
void bk_outbox_gate(struct bk_core *core, struct bk_outbox *out, uint64_t change);
/* Queues a small packet ahead of all that waits. False unless a gate is next in line. */
bool bk_outbox_overtake(struct bk_core *core, struct bk_outbox *out, struct bytes packet);

/* Fills parts with what may be sent now, and returns how many. */
size_t bk_outbox_peek(const struct bk_core *core, const struct bk_outbox *out, struct bytes *parts,
                      size_t max);
void bk_outbox_consume(struct bk_core *core, struct bk_outbox *out, size_t len);
bool bk_outbox_gated(const struct bk_core *core, const struct bk_outbox *out);

/* For when the store fails: turns the PUBACKs behind gates into refusals, and opens the gates.
 * False if anything else there makes a promise, CONNACK aside; then use bk_outbox_cut(). */
bool bk_outbox_refuse_gated(const struct bk_core *core, struct bk_outbox *out);
/* Discards all from the first closed gate on. */
void bk_outbox_cut(struct bk_core *core, struct bk_outbox *out);
