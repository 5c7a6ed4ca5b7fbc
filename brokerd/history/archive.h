/* All of the history's files: which one a message goes to, and when one is deleted. It blocks, and
 * belongs to one thread at a time. */
#pragma once

#include "brokerd/history/batch.h"
#include "common/base/fault.h"
#include "proto-ipc/model/rules.h"

struct bk_archive;

/* One piece of work. All is borrowed. */
struct bk_archive_order {
    const struct bk_history_batch *batch;
    const struct history_rules *rules;
    /* For a message that those no longer match; or NULL. */
    const struct history_rules *former_rules;
    uint64_t max_bytes;  /* 0 for no limit */
    uint64_t free_bytes; /* on the disk */
    int64_t utc_ms;
    int64_t steady_ms; /* how long the clock has run without a jump */
    bool sync;
    bool close;
};

struct bk_archive_outcome {
    bool written; /* the whole batch, with the sync if there was one; otherwise see fault */
    struct fault fault;
    char damage[256];   /* what is wrong with a file that has now been given up, or "" */
    bool disk_is_tight; /* that, and not max_bytes, is what limits the history */
    bool evicted;       /* a file was deleted before its time */
    uint64_t stored;    /* messages, in this piece of work */
    uint64_t files;
    uint64_t bytes;
    int64_t oldest_ms; /* 0 without messages */
    int64_t next_ms;   /* how soon it wants to look at its files again */
};

/* Borrows directory, and touches nothing on disk. */
struct bk_archive *bk_archive_new(const char *directory);
void bk_archive_free(struct bk_archive *archive);

/* Writes the batch, and deletes what has expired or does not fit. A message that is there already,
 * from before a kill or from a batch that failed half-way, is not written again. */
void bk_archive_work(struct bk_archive *archive, const struct bk_archive_order *order,
                     struct bk_archive_outcome *outcome);
