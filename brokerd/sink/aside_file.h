/* sinks.db, which holds the messages that sinks have set aside. It is made when the first one is.
 * All sinks share one connection, which a thread locks while it uses it. */
#pragma once

#include <sqlite3.h>

#include "common/base/fault.h"

struct bk_aside_file;

/* Counted like a model: see model_ref(). It touches no file yet. */
struct bk_aside_file *bk_aside_file_new(const char *data_dir);
bool bk_aside_file_exists(const struct bk_aside_file *file);
/* Has a sink's messages deleted before anything else is next done. It does not block. */
void bk_aside_file_forget(struct bk_aside_file *file, const char *sink);

/* Does its work inside a transaction, and returns SQLite's status. */
typedef int bk_aside_work_fn(sqlite3 *db, void *context);
/* Called once that is committed, with the file still locked. */
typedef void bk_aside_done_fn(void *context);

/* Blocks. Either function may be NULL. A corrupt file is renamed, and the next call makes another.
 */
bool bk_aside_file_run(struct bk_aside_file *file, bk_aside_work_fn *work, bk_aside_done_fn *done,
                       void *context, struct fault *fault);
