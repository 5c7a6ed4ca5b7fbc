/* The file behind the store. Every call blocks, and one thread at a time may make them. */
#pragma once

#include "brokerd/store/reads.h"
#include "brokerd/store/tables.h"
#include "common/base/fault.h"
#include "proto-ipc/model/settings.h"

struct bk_db;

enum bk_db_result {
    BK_DB_OK,
    BK_DB_FAILED,  /* nothing is lost: bk_db_recover() finishes the job */
    BK_DB_CORRUPT, /* only bk_db_replace() helps */
};

/* Touches nothing yet. */
struct bk_db *bk_db_new(const char *path);
/* Closes the file as it is, like a crash; bk_db_settle() comes first for a clean end. */
void bk_db_free(struct bk_db *db);
/* What went wrong last. Valid until the next call on db. */
const struct fault *bk_db_fault(const struct bk_db *db);

/* Opens or creates the file, visits every record but the chunks by kind and then by id, and
 * migrates it. BK_DB_FAILED is final here. On a full disk it may succeed and leave the file not
 * writable; nothing but bk_db_recover() may then follow. */
enum bk_db_result bk_db_open(struct bk_db *db, bk_record_fn *visit, void *context);
bool bk_db_is_writable(const struct bk_db *db);
/* In place of bk_db_open(): reads all of the file, if there is one, and changes nothing. */
enum bk_db_result bk_db_check(struct bk_db *db);

/* After one of those found the file corrupt: reads what is left of it into memory. The fault then
 * tells how much that is. */
void bk_db_salvage(struct bk_db *db);
/* Puts a file with the salvaged records in the corrupt one's place, or if that fails, leaves it to
 * bk_db_recover(). The fault tells which. Either way, bk_db_open() then visits those records. */
void bk_db_replace_salvaged(struct bk_db *db);
/* Puts a copy of what is intact in the place of a file that proved corrupt while in use, with all
 * changes so far; the fault then tells of that. After a failure it may be called again. */
enum bk_db_result bk_db_replace(struct bk_db *db);

/* Commits encoded changes, all or none, and at DURABILITY_POWER syncs them. Keeps a copy of them
 * whatever the outcome. */
enum bk_db_result bk_db_commit(struct bk_db *db, struct bytes changes, enum durability durability);
/* After any failure: makes sure of all that was committed before, and commits what was not. */
enum bk_db_result bk_db_recover(struct bk_db *db);
/* Answers as much of a round as it can, also after a failure. complete says that it has been given
 * every change. */
enum bk_db_result bk_db_read(struct bk_db *db, bool complete, struct bk_reads *reads);
/* See struct bk_journal. */
uint64_t bk_db_room_bytes(const struct bk_db *db);
/* Gets all that is committed onto the disk. */
enum bk_db_result bk_db_sync(struct bk_db *db);
/* Between commits: empties the WAL into the file if it has grown long. */
enum bk_db_result bk_db_bound_wal(struct bk_db *db);
/* Folds the journal, and adds some missing checksums or gives some unused space back; *more tells
 * whether there is more to do.
 * Unless quiet, it keeps the space and memory that steady traffic would only take again. */
enum bk_db_result bk_db_tidy(struct bk_db *db, bool quiet, bool *more);
/* Before a clean end: syncs, and if it can, leaves one file with everything in its tables. */
enum bk_db_result bk_db_settle(struct bk_db *db);
