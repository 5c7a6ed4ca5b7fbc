/* A round of reads: what the core wants back from the disk, and what was found. The core fills the
 * list, and leaves all of it alone until it has been answered. A round sees every change that was
 * written before it, unless journal->failing was set when it was asked for. */
#pragma once

#include "brokerd/store/record.h"
#include "common/base/buf.h"

/* For a message, what is found is the create of its record, or nothing if that is lost.
 *
 * For chunks it is their creates, in order from id on, until max_bytes have been read. Missing ones
 * leave a gap in the ids, and a delete with the id end says that all the rest is missing. */
struct bk_read {
    enum bk_record_kind kind;
    uint64_t id;
    uint64_t end;
    uint64_t max_bytes;
    void *asker; /* the core's own */

    bool done; /* otherwise the round had no room for it, or the store is failing */
    size_t offset;
    size_t len;
};

/* Zeroed, it is empty. */
struct bk_reads {
    struct buf list;    /* struct bk_read */
    uint64_t max_bytes; /* after which the rest of the list is left undone */
    struct buf found;   /* encoded changes */
    bool answered;
};

static inline void bk_reads_clear(struct bk_reads *reads)
{
    buf_deinit(&reads->list);
    buf_deinit(&reads->found);
    reads->answered = false;
}
