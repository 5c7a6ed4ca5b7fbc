/* The core and its store: loading it, and following its progress. Every change to the journal has a
 * number, its mark; whatever promises that change waits until the mark is committed. */
#pragma once

#include "brokerd/core/api/request.h"
#include "brokerd/store/journal.h"

struct bk_core;

/* Borrows journal. Users and settings are in force. Without this the core stores nothing. */
void bk_core_begin_restore(struct bk_core *core, struct bk_journal *journal);
/* Records come by kind, and then by id. One that makes no sense is deleted. */
void bk_core_restore(struct bk_core *core, const struct bk_record *record);
/* Forgets what has been restored so far. */
void bk_core_abandon_restore(struct bk_core *core);
/* Catches up with what happened while the broker was down. */
void bk_core_finish_restore(struct bk_core *core);

/* The store has committed or read something, or journal->failing changed; detail says why it is
 * failing, or is NULL. */
void bk_core_store_progressed(struct bk_core *core, const char *detail);
/* The part of that which lets go on whatever waited for a mark. */
void bk_core_wake_waiters(struct bk_core *core);

/* The store has been replaced by a copy that may lack records: writes all that it can again. */
void bk_core_store_everything(struct bk_core *core);

bool bk_core_stores(const struct bk_core *core);
bool bk_core_store_failing(const struct bk_core *core);
enum bk_verdict bk_core_store_verdict(const struct bk_core *core, enum bk_request request);

/* Of the latest change. */
uint64_t bk_core_store_mark(const struct bk_core *core);
bool bk_core_store_committed(const struct bk_core *core, uint64_t mark);
/* Somebody waits for this change. Without that, it may not count as committed for long. */
void bk_core_store_await(struct bk_core *core, uint64_t mark);
/* How many rounds of reads the store has answered. */
uint64_t bk_core_store_reads(const struct bk_core *core);
