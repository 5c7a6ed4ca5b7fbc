/* The loop hands the writer thread one batch at a time. Whatever the core writes meanwhile forms
 * the next, so groups grow with the load and nothing waits for a timer. Between batches the writer
 * syncs and tidies; after a failure it does nothing but retry.
 *
 * Every batch is written at once, but only one that somebody waits for is synced soon. Syncs are
 * what wears out flash, and QoS 0 traffic promises nothing. journal->committed therefore does not
 * advance past a batch that was not synced. If an acknowledgement later has to wait for a change in
 * such a batch, one more batch is committed and synced, even an empty one. */
#include "brokerd/store/store.h"

#include <stdlib.h>

#include "brokerd/store/db.h"
#include "common/base/mem.h"

enum {
    SYNC_MS = 500, /* leaves the disk the other half of the promised second */
    UNAWAITED_SYNC_MS = 30000,
    RETRY_MS = 250,
    QUIET_MS = 2000, /* without a commit, after which everything is tidied */
    TIDY_MS = 5000,  /* between tidyings under traffic */
    TIDY_STEP_MS = 20,
    MEASURE_MS = 1000,
    KEPT_BATCH_BYTES = 2 << 20,
    NS_PER_MS = 1000000,
};

#define NEVER INT64_MAX

/* What the writer tells the loop. */
struct report {
    bool batch_done;
    bool reads_done;
    bool failing;
    bool replaced;
    uint64_t room_bytes;
    struct fault failure;
    struct fault replacement;
};

struct bk_store {
    /* The loop's. */
    struct bk_journal *journal;
    const struct bk_store_handler *handler;
    void *context;
    uv_async_t reported;
    uv_thread_t thread;
    bool reading;       /* journal->reads is the writer's, as batch is while journal->busy */
    uint64_t batch_end; /* the number of its last change, or of the last batch's */

    /* Shared, under the mutex. */
    uv_mutex_t mutex;
    uv_cond_t wake;
    struct buf batch;
    bool batch_ready;
    bool batch_awaited;
    bool reads_ready;
    bool reads_complete; /* they come with the batch, and so after every change */
    bool reads_may_lag;  /* they were chosen in the knowledge that the store is failing */
    bool stopping;
    enum durability durability;
    struct report report;

    /* The writer's. */
    struct bk_db *db;
    enum bk_db_result health;
    bool holds_batch;
    bool holds_reads;
    int64_t measured_ms;
    int64_t committed_ms;
    int64_t retry_ms;
    int64_t sync_ms;
    int64_t tidy_ms;
    int64_t quiet_ms;
};

static int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / NS_PER_MS);
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void report_progress(struct bk_store *store, bool replaced)
{
    struct report *report = &store->report;
    bool measures = now_ms() >= store->measured_ms + MEASURE_MS;
    uint64_t room_bytes = measures ? bk_db_room_bytes(store->db) : 0;
    if (measures)
        store->measured_ms = now_ms();

    uv_mutex_lock(&store->mutex);
    if (room_bytes)
        report->room_bytes = room_bytes;
    report->reads_done |= store->holds_reads;
    store->holds_reads = false;
    report->failing = store->health != BK_DB_OK;
    if (report->failing) {
        report->failure = *bk_db_fault(store->db);
    } else {
        report->batch_done |= store->holds_batch;
        store->holds_batch = false;
    }
    if (replaced) {
        report->replaced = true;
        report->replacement = *bk_db_fault(store->db);
    }
    uv_mutex_unlock(&store->mutex);
    uv_async_send(&store->reported);
}

static void mend(struct bk_store *store)
{
    if (store->health == BK_DB_FAILED)
        store->health = bk_db_recover(store->db);
    bool replaced = store->health == BK_DB_CORRUPT && bk_db_replace(store->db) == BK_DB_OK;
    if (replaced)
        store->health = BK_DB_OK;
    store->retry_ms = now_ms() + RETRY_MS;
    report_progress(store, replaced);
}

/* A failure that is mended at the first attempt is never reported. */
static void note(struct bk_store *store, enum bk_db_result outcome)
{
    store->health = outcome;
    if (outcome != BK_DB_OK)
        mend(store);
}

static void schedule_upkeep(struct bk_store *store, int64_t sync_within_ms)
{
    store->committed_ms = now_ms();
    store->sync_ms = earlier(store->sync_ms, store->committed_ms + sync_within_ms);
    store->tidy_ms = earlier(store->tidy_ms, store->committed_ms + TIDY_MS);
    store->quiet_ms = store->committed_ms + QUIET_MS;
}

static void read_back(struct bk_store *store, bool complete)
{
    store->holds_reads = true;
    if (store->health == BK_DB_CORRUPT)
        return;
    enum bk_db_result outcome =
        bk_db_read(store->db, complete && store->health == BK_DB_OK, &store->journal->reads);
    if (outcome != BK_DB_OK)
        store->health = outcome;
}

/* The reads are answered with the commit, so that what they evict is gone before an acknowledgement
 * leaves. */
static void commit(struct bk_store *store, enum durability durability, bool with_reads)
{
    bool syncs = store->batch_awaited && durability == DURABILITY_POWER;
    store->holds_batch = true;
    store->health = bk_db_commit(store->db, buf_bytes(&store->batch),
                                 syncs ? DURABILITY_POWER : DURABILITY_CRASH);
    schedule_upkeep(store, store->batch_awaited ? SYNC_MS : UNAWAITED_SYNC_MS);
    if (syncs)
        store->sync_ms = NEVER;
    if (with_reads)
        read_back(store, true);
    if (store->health != BK_DB_OK) {
        mend(store);
        return;
    }
    report_progress(store, false);
    note(store, bk_db_bound_wal(store->db));
}

static void tidy(struct bk_store *store)
{
    bool quiet = now_ms() >= store->committed_ms + QUIET_MS;
    bool more;
    enum bk_db_result outcome = bk_db_tidy(store->db, quiet, &more);
    store->tidy_ms = more ? now_ms() + TIDY_STEP_MS : NEVER;
    if (quiet)
        store->quiet_ms = NEVER;
    note(store, outcome == BK_DB_OK ? bk_db_bound_wal(store->db) : outcome);
}

static int64_t upkeep_due_ms(const struct bk_store *store)
{
    if (store->health != BK_DB_OK)
        return store->retry_ms;
    return earlier(store->sync_ms, earlier(store->tidy_ms, store->quiet_ms));
}

static void keep_up(struct bk_store *store)
{
    if (store->health != BK_DB_OK) {
        mend(store);
    } else if (now_ms() >= store->sync_ms) {
        store->sync_ms = NEVER;
        note(store, bk_db_sync(store->db));
    } else {
        tidy(store);
    }
}

enum task {
    TASK_COMMIT,
    TASK_COMMIT_AND_READ,
    TASK_READ,
    TASK_RETURN_READS,
    TASK_UPKEEP,
    TASK_STOP,
};

/* Under the mutex. */
static enum task await_task(struct bk_store *store)
{
    while (!store->stopping) {
        int64_t due_ms = upkeep_due_ms(store);
        int64_t wait_ms = due_ms - now_ms();
        if (wait_ms <= 0)
            return TASK_UPKEEP;
        bool reads = store->reads_ready;
        store->reads_ready = false;
        if (store->batch_ready && store->health == BK_DB_OK && (!reads || store->reads_complete)) {
            store->batch_ready = false;
            return reads ? TASK_COMMIT_AND_READ : TASK_COMMIT;
        }
        /* The store may have failed without the loop knowing yet. Its reads then count on a batch
         * that cannot be written, and would find rows that this replaces. */
        if (reads)
            return store->reads_may_lag ? TASK_READ : TASK_RETURN_READS;
        if (due_ms == NEVER)
            uv_cond_wait(&store->wake, &store->mutex);
        else
            (void)uv_cond_timedwait(&store->wake, &store->mutex, (uint64_t)wait_ms * NS_PER_MS);
    }
    return TASK_STOP;
}

static void run_writer(void *argument)
{
    struct bk_store *store = argument;
    for (;;) {
        uv_mutex_lock(&store->mutex);
        enum task task = await_task(store);
        enum durability durability = store->durability;
        uv_mutex_unlock(&store->mutex);
        if (task == TASK_STOP)
            return;
        if (task == TASK_UPKEEP) {
            keep_up(store);
        } else if (task == TASK_READ) {
            read_back(store, false);
            report_progress(store, false);
        } else if (task == TASK_RETURN_READS) {
            store->holds_reads = true;
            report_progress(store, false);
        } else {
            commit(store, durability, task == TASK_COMMIT_AND_READ);
        }
    }
}

static void take_batch_back(struct bk_store *store)
{
    if (store->batch.cap > KEPT_BATCH_BYTES)
        buf_deinit(&store->batch);
    store->batch.len = 0;
    store->journal->writing_bytes = 0;
    store->journal->busy = false;
}

static void on_reported(uv_async_t *handle)
{
    struct bk_store *store = handle->data;
    struct bk_journal *journal = store->journal;
    uv_mutex_lock(&store->mutex);
    struct report report = store->report;
    store->report.batch_done = false;
    store->report.reads_done = false;
    store->report.replaced = false;
    uv_mutex_unlock(&store->mutex);

    bool changed = journal->failing != report.failing || report.batch_done || report.reads_done;
    journal->failing = report.failing;
    journal->room_bytes = report.room_bytes;
    if (report.batch_done) {
        take_batch_back(store);
        journal->applied = store->batch_end;
        if (store->batch_awaited)
            journal->committed = store->batch_end;
    }
    if (report.reads_done) {
        store->reading = false;
        journal->reads.answered = true;
    }
    if (report.replaced) {
        store->handler->replaced(store->context, report.replacement.message);
        journal->awaited = journal->written; /* it holds what was acknowledged before */
    }
    if (changed)
        store->handler->progressed(store->context, report.failing ? report.failure.message : NULL);
}

/* Under the mutex. */
static void hand_over_batch(struct bk_store *store)
{
    struct bk_journal *journal = store->journal;
    struct buf empty = store->batch;
    store->batch = journal->pending;
    journal->pending = empty;
    journal->busy = true;
    journal->writing_bytes = store->batch.len;
    store->batch_end = journal->written;
    store->batch_ready = true;
    store->batch_awaited = journal->awaited > journal->committed;
}

void bk_store_submit(struct bk_store *store)
{
    struct bk_journal *journal = store->journal;
    bool reads = journal->reads.list.len && !store->reading;
    bool commits = !journal->busy && (journal->written != store->batch_end ||
                                      journal->awaited > journal->committed || reads);
    if (!commits && !reads)
        return;
    store->reading |= reads;
    uv_mutex_lock(&store->mutex);
    if (commits)
        hand_over_batch(store);
    if (reads) {
        store->reads_ready = true;
        store->reads_complete = commits;
        store->reads_may_lag = journal->failing;
    }
    uv_mutex_unlock(&store->mutex);
    uv_cond_signal(&store->wake);
}

void bk_store_set_durability(struct bk_store *store, enum durability durability)
{
    uv_mutex_lock(&store->mutex);
    store->durability = durability;
    uv_mutex_unlock(&store->mutex);
}

static bool load(struct bk_db *db, const struct bk_store_handler *handler, void *context)
{
    enum bk_db_result outcome = bk_db_open(db, handler->loaded, context);
    if (outcome == BK_DB_CORRUPT) {
        bk_db_salvage(db);
        bk_db_replace_salvaged(db);
        handler->replaced(context, bk_db_fault(db)->message);
        outcome = bk_db_open(db, handler->loaded, context);
    }
    return outcome == BK_DB_OK;
}

bool bk_store_check(const char *path, struct fault *fault)
{
    struct bk_db *db = bk_db_new(path);
    enum bk_db_result outcome = bk_db_check(db);
    *fault = *bk_db_fault(db);
    if (outcome == BK_DB_CORRUPT) {
        bk_db_salvage(db);
        fault_format(fault, FAULT_UNAVAILABLE,
                     "%s, if the broker sets the file aside and goes on with what can be read",
                     bk_db_fault(db)->message);
    }
    bk_db_free(db);
    return outcome == BK_DB_OK;
}

struct bk_store *bk_store_open(uv_loop_t *loop, const char *path, struct bk_journal *journal,
                               const struct bk_store_handler *handler, void *context,
                               struct fault *fault)
{
    struct bk_db *db = bk_db_new(path);
    if (!load(db, handler, context)) {
        *fault = *bk_db_fault(db);
        bk_db_free(db);
        return NULL;
    }
    struct bk_store *store = mem_alloc(sizeof *store);
    *store = (struct bk_store){ .journal = journal,
                                .handler = handler,
                                .context = context,
                                .reported.data = store,
                                .db = db,
                                .health = bk_db_is_writable(db) ? BK_DB_OK : BK_DB_FAILED,
                                .sync_ms = NEVER,
                                .tidy_ms = NEVER };
    journal->room_bytes = store->report.room_bytes = bk_db_room_bytes(db);
    /* The last run may have crashed before it synced or folded. */
    schedule_upkeep(store, SYNC_MS);
    /* These fail only for want of memory, which ends the process everywhere else too. */
    if (uv_mutex_init(&store->mutex) || uv_cond_init(&store->wake) ||
        uv_async_init(loop, &store->reported, on_reported) ||
        uv_thread_create(&store->thread, run_writer, store))
        abort();
    return store;
}

/* With the writer gone: commits what it never took, behind what it may have failed to. */
static bool finish(struct bk_store *store)
{
    if (store->health == BK_DB_CORRUPT)
        return false;
    if (store->health == BK_DB_FAILED && bk_db_recover(store->db) != BK_DB_OK)
        return false;
    if (!store->batch_ready)
        store->batch.len = 0;
    buf_append(&store->batch, buf_bytes(&store->journal->pending));
    enum bk_db_result outcome =
        bk_db_commit(store->db, buf_bytes(&store->batch), store->durability);
    if (outcome == BK_DB_FAILED)
        outcome = bk_db_recover(store->db);
    return outcome == BK_DB_OK && bk_db_settle(store->db) == BK_DB_OK;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

bool bk_store_close(struct bk_store *store)
{
    uv_mutex_lock(&store->mutex);
    store->stopping = true;
    uv_mutex_unlock(&store->mutex);
    uv_cond_signal(&store->wake);
    uv_thread_join(&store->thread);

    bool saved = finish(store);
    if (saved)
        store->journal->committed = store->journal->written;
    store->journal->writing_bytes = 0;
    buf_deinit(&store->journal->pending);
    buf_deinit(&store->batch);
    bk_db_free(store->db);
    uv_cond_destroy(&store->wake);
    uv_mutex_destroy(&store->mutex);
    uv_close((uv_handle_t *)&store->reported, on_closed);
    return saved;
}
