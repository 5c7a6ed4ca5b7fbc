/* The file behind the store. Every call blocks, and one thread at a time may make them. */
#pragma once

#include "brokerd/store/tables.h"
#include "common/fault.h"
#include "proto-ipc/model/settings.h"

struct bk_database;

enum bk_outcome {
    BK_OUTCOME_OK,
    BK_OUTCOME_FAILED,  /* nothing is lost: bk_database_recover() finishes the job */
    BK_OUTCOME_CORRUPT, /* only bk_database_replace() helps */
};

/* Touches nothing yet. */
struct bk_database *bk_database_new(const char *path);
/* Closes the file as it is, like a crash; bk_database_settle() comes first for a clean end. */
void bk_database_free(struct bk_database *db);
/* What went wrong last. Valid until the next call on db. */
const struct fault *bk_database_fault(const struct bk_database *db);

/* Opens or creates the file, migrates it, and visits every record by kind and then by id.
 * Failure is final here. */
enum bk_outcome bk_database_open(struct bk_database *db, bk_record_fn *visit, void *context);
/* Moves a corrupt file aside and opens an empty one; the fault then tells of that. After a
 * failure it may be called again. */
enum bk_outcome bk_database_replace(struct bk_database *db);

/* Commits encoded changes, all or none, and at DURABILITY_POWER syncs them. Keeps a copy of them
 * whatever the outcome. */
enum bk_outcome bk_database_commit(struct bk_database *db, struct bytes changes,
                                   enum durability durability);
/* After any failure: makes sure of all that was committed before, and commits what was not. */
enum bk_outcome bk_database_recover(struct bk_database *db);
/* Gets all that is committed onto the disk. */
enum bk_outcome bk_database_sync(struct bk_database *db);
/* Between commits: empties the WAL into the file if it has grown long. */
enum bk_outcome bk_database_bound_wal(struct bk_database *db);
/* Folds the journal and gives some unused space back; *more tells whether there is more to give.
 * Unless quiet, it keeps the space and memory that steady traffic would only take again. */
enum bk_outcome bk_database_tidy(struct bk_database *db, bool quiet, bool *more);
/* Before a clean end: syncs, and if it can, leaves one file with everything in its tables. */
enum bk_outcome bk_database_settle(struct bk_database *db);
