/* broker.db: SQLite in WAL mode, written in groups on a thread of its own. Called on the loop
 * thread, where its callbacks run too. */
#pragma once

#include <uv.h>

#include "brokerd/store/journal.h"
#include "common/base/fault.h"
#include "proto-ipc/model/settings.h"

struct bk_store;

struct bk_store_handler {
    /* While opening: every record but the chunks, by kind and then by id. */
    void (*loaded)(void *context, const struct bk_record *record);
    /* The file proved corrupt, and is set aside intact. While opening, what was loaded so far is
     * void, and the records that could be salvaged are loaded next. Later, a copy of what was
     * intact has taken its place, and the callee must write all that it holds to the journal again.
     */
    void (*replaced)(void *context, const char *detail);
    /* A batch is written, journal->reads is answered, which the callee must then clear, or
     * journal->failing changed. detail says why it is failing, or is NULL. */
    void (*progressed)(void *context, const char *detail);
};

/* Opens or creates the file, migrates it and loads it. Borrows journal and handler until closed.
 * Fails, leaving the file untouched, if it is unreadable or from a newer version. On a full disk it
 * succeeds, and reports the store as failing. */
struct bk_store *bk_store_open(uv_loop_t *loop, const char *path, struct bk_journal *journal,
                               const struct bk_store_handler *handler, void *context,
                               struct fault *fault);
/* Commits and syncs what is left, blocking, and releases journal->pending; calls no handler.
 * False if that failed. The loop must turn once more to free the store. */
bool bk_store_close(struct bk_store *store);

/* Whether the file is sound, or absent. Changes nothing, and another process may be using it. */
bool bk_store_check(const char *path, struct fault *fault);

void bk_store_set_durability(struct bk_store *store, enum durability durability);
/* At the end of every loop turn: starts a commit if there are changes and none is under way, and
 * any reads that have been asked for. */
void bk_store_submit(struct bk_store *store);
