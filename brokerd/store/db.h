/* The file behind the store. Every call blocks, and one thread at a time may make them. */
#pragma once

#include "brokerd/store/tables.h"
#include "common/fault.h"
#include "proto-ipc/model/settings.h"

struct bk_db;

enum bk_outcome {
    BK_OUTCOME_OK,
    BK_OUTCOME_FAILED,  /* nothing is lost: bk_db_recover() finishes the job */
    BK_OUTCOME_CORRUPT, /* only bk_db_replace() helps */
};

/* Touches nothing yet. */
struct bk_db *bk_db_new(const char *path);
/* Closes the file as it is, like a crash; bk_db_settle() comes first for a clean end. */
void bk_db_free(struct bk_db *db);
/* What went wrong last. Valid until the next call on db. */
const struct fault *bk_db_fault(const struct bk_db *db);

/* Opens or creates the file, migrates it, and visits every record by kind and then by id.
 * Failure is final here. */
enum bk_outcome bk_db_open(struct bk_db *db, bk_record_fn *visit, void *context);
/* Moves a corrupt file aside and opens an empty one; the fault then tells of that. After a
 * failure it may be called again. */
enum bk_outcome bk_db_replace(struct bk_db *db);

/* Commits encoded changes, all or none, and at DURABILITY_POWER syncs them. Keeps a copy of them
 * whatever the outcome. */
enum bk_outcome bk_db_commit(struct bk_db *db, struct bytes changes, enum durability durability);
/* After any failure: makes sure of all that was committed before, and commits what was not. */
enum bk_outcome bk_db_recover(struct bk_db *db);
/* Gets all that is committed onto the disk. */
enum bk_outcome bk_db_sync(struct bk_db *db);
/* Between commits: empties the WAL into the file if it has grown long. */
enum bk_outcome bk_db_bound_wal(struct bk_db *db);
/* Folds the journal and gives some unused space back; *more tells whether there is more to give.
 * Unless quiet, it keeps the space and memory that steady traffic would only take again. */
enum bk_outcome bk_db_tidy(struct bk_db *db, bool quiet, bool *more);
/* Before a clean end: syncs, and if it can, leaves one file with everything in its tables. */
enum bk_outcome bk_db_settle(struct bk_db *db);
