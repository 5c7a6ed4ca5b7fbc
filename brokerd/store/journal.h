/* Changes on their way to disk, encoded into one buffer. No I/O: the core appends on the loop
 * thread, and the store takes the buffer between loop turns, so all that one turn wrote is
 * committed together or not at all. */
#pragma once

#include "brokerd/store/reads.h"
#include "brokerd/store/record.h"
#include "common/base/buf.h"

struct bk_journal {
    struct buf pending;
    /* Every change takes the next number; an acknowledgement waits for the one it depends on. */
    uint64_t written;
    uint64_t awaited; /* the latest change that an acknowledgement or an answer waits for */
    /* Kept by the store, as are the members below. Changes that are not awaited are written too,
     * but count as committed only with a later one that is. */
    uint64_t committed;
    size_t writing_bytes; /* taken from pending, and not yet committed */
    bool failing;         /* the last write failed; it is being retried, and nothing is lost */
    bool busy;            /* it takes no more changes until those are written */
    uint64_t applied;     /* the latest change that is written, and so can be read */
    uint64_t room_bytes;  /* of the disk, free or in broker.db; 0 if that is not known */

    struct bk_reads reads;
    bool rewriting; /* the records that are created may exist already */
};

/* No record has this kind and id at present, which lets a later delete cancel the write. */
void bk_journal_create(struct bk_journal *journal, const struct bk_record *record);
/* Replaces a record that exists. */
void bk_journal_update(struct bk_journal *journal, const struct bk_record *record);
void bk_journal_delete(struct bk_journal *journal, enum bk_record_kind kind, uint64_t id);
