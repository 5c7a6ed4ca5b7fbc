/* The messages that have come in from other brokers of ours, so that each is let in once (see
 * api/path.h). The latest 500,000 at least are remembered, or as few as 65,000 where memory is
 * short. Of those at QoS 1 and 2, which may come again after a restart, the latest 65,000 or so are
 * stored too. Zeroed, it is empty. */
#pragma once

#include "brokerd/core/base/base.h"

/* An open-addressed set of digests, at most half full. It outgrows the caches, and nearly every
 * message is new, so a Bloom filter of a 32nd of its size is asked first. */
struct bk_seen_set {
    struct hash128 *slots; /* low is 0 in a free one, and in no other */
    uint64_t *filter;
    size_t size;
    size_t count;
};

/* When the newer set is full, it takes the place of the older. */
struct bk_seen {
    struct bk_seen_set newer;
    struct bk_seen_set older;
    struct bk_seen_hasher *hasher; /* NULL before the first */
    struct hash128 key;            /* of the message that bk_seen_has() was last asked about */
    bool key_is_due; /* it is added, but goes into its slot only once that has been prefetched */
    uint64_t most_bytes; /* for the slots of both sets */
    struct list batches; /* oldest first; the last ones may not be stored yet */
    size_t batch_bytes;
    struct buf open_batch; /* empty once all are */
    int64_t store_by_ms;
};

/* Leaves it empty and usable. Deletes no record. */
void bk_seen_deinit(struct bk_seen *seen);
/* content has a path that fits. */
bool bk_seen_has(struct bk_seen *seen, const struct bk_content *content);
/* Adds the message that it was last asked about. */
void bk_seen_add(struct bk_seen *seen, struct bk_base *base, uint8_t qos);

/* When bk_seen_store() is due at the latest, or BK_NEVER. */
static inline int64_t bk_seen_due_ms(const struct bk_seen *seen)
{
    return seen->open_batch.len ? seen->store_by_ms : BK_NEVER;
}

/* Stores those added since the last call in batches, each a note of the broker's own record. */
void bk_seen_store(struct bk_seen *seen, struct bk_base *base);
/* False if the batch makes no sense. */
bool bk_seen_restore(struct bk_seen *seen, uint64_t id, struct bytes batch);
/* Creates the record of every batch. */
void bk_seen_rewrite(const struct bk_seen *seen, struct bk_base *base);
