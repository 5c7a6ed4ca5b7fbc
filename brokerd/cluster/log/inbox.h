/* Batches on their way from libnats's thread to the loop. */
#pragma once

#include "brokerd/cluster/base/uplink.h"
#include "brokerd/cluster/nats/libnats.h"
#include "common/base/buf.h"

struct bk_inbox {
    struct bk_uplink *uplink;
    atomic_size_t log_bytes; /* until they are popped */
    uv_mutex_t lock;         /* of the next three */
    struct buf log;
    struct buf direct;
    size_t direct_bytes;
    /* The loop's own. */
    struct buf taken;
    size_t popped;
    struct buf spare;
};

void bk_inbox_init(struct bk_inbox *inbox, struct bk_uplink *uplink);
/* Before libnats is closed. */
void bk_inbox_deinit(struct bk_inbox *inbox);

/* From one thread. Both take the message, and wake the loop. Direct batches are dropped when too
 * many wait; the log is never, so its reader must heed bk_inbox_is_full(). */
void bk_inbox_add_logged(struct bk_inbox *inbox, uint64_t position, natsMsg *message);
void bk_inbox_add_direct(struct bk_inbox *inbox, natsMsg *message);
bool bk_inbox_is_full(const struct bk_inbox *inbox);

/* The rest is for the loop. This hands over the direct batches, and lets bk_inbox_peek() see the
 * log as far as it has come. So no batch of the log overtakes a direct one that came before it. */
void bk_inbox_collect(struct bk_inbox *inbox, void (*receive)(void *context, struct bytes batch),
                      void *context);
bool bk_inbox_peek(const struct bk_inbox *inbox, uint64_t *position, struct bytes *batch);
/* True if that ended its being full. */
bool bk_inbox_pop(struct bk_inbox *inbox);
