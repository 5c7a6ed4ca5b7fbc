#include "brokerd/sink/aside.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"

enum { ROW_OVERHEAD_BYTES = 128, RETRIES_AT_ONCE = 500, RETRY_BYTES_AT_ONCE = 4 << 20 };

/* In every statement ?1 is the sink. */
#define MESSAGE_COLUMNS                                                                 \
    "time_ms, serial, broker_id, qos, retain, topic, client_id, username, properties, " \
    "attributes, payload"
/* Only a damaged file has an id below 1, or a size beyond these bounds. The plus leaves the index
 * to other conditions on the id. */
#define OF_SINK "sink = ?1 AND +id > 0"
#define SIZE_OF_ROW "min(max(CAST(size AS INTEGER), 0), 256 << 20)"
_Static_assert(BK_ASIDE_MAX_BYTES == 256 << 20, "SIZE_OF_ROW has it as text");
#define SELECT_ENTRIES "SELECT id, reason, retry, " MESSAGE_COLUMNS " FROM aside WHERE " OF_SINK
#define SOME OF_SINK " AND id BETWEEN ?2 AND iif(?2, ?2, 9223372036854775807)"

struct totals {
    int64_t count;
    int64_t bytes;
};

struct bk_aside {
    struct bk_aside_file *file;
    char *sink;
    atomic_bool erased;
    /* These change only while the file is locked. */
    atomic_bool has_retries;
    atomic_int_least64_t count;
    int64_t bytes;
};

/* One transaction. */
struct job {
    struct bk_aside *aside;
    int (*work)(struct job *job);
    sqlite3 *db;
    struct totals totals; /* these two take effect once it is committed */
    bool has_retries;
    int64_t id;
    int64_t changed;
    struct list *items;
    size_t item_count;
    size_t item_bytes;
    bool (*show)(void *context, const struct bk_aside_entry *entry);
    void *context;
};

static void deinit(void *model)
{
    struct bk_aside *aside = model;
    model_unref(aside->file);
    free(aside->sink);
}

struct bk_aside *bk_aside_new(struct bk_aside_file *file, const char *sink)
{
    struct bk_aside *aside = model_new(sizeof *aside, deinit);
    model_ref(file);
    aside->file = file;
    aside->sink = mem_strdup(sink);
    return aside;
}

void bk_aside_erase(struct bk_aside *aside)
{
    aside->erased = true;
    bk_aside_file_forget(aside->file, aside->sink);
}

uint64_t bk_aside_count(const struct bk_aside *aside)
{
    return (uint64_t)aside->count;
}

bool bk_aside_has_retries(const struct bk_aside *aside)
{
    return aside->has_retries;
}

static int begin_job(sqlite3 *db, void *context)
{
    struct job *job = context;
    job->db = db;
    job->totals = (struct totals){ job->aside->count, job->aside->bytes };
    job->has_retries = job->aside->has_retries;
    return job->aside->erased ? SQLITE_OK : job->work(job);
}

static void end_job(void *context)
{
    const struct job *job = context;
    job->aside->count = job->totals.count;
    job->aside->bytes = job->totals.bytes;
    job->aside->has_retries = job->has_retries;
}

static bool run(struct job *job, struct fault *fault)
{
    return bk_aside_file_run(job->aside->file, begin_job, end_job, job, fault);
}

/* For a job that has nothing to do where there is no file. */
static bool run_if_stored(struct job *job, struct fault *fault)
{
    return !bk_aside_file_exists(job->aside->file) || run(job, fault);
}

/* NULL after a failure, which step() then reports. */
static sqlite3_stmt *prepare(const struct job *job, const char *sql, int64_t second)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(job->db, sql, -1, &statement, NULL) != SQLITE_OK)
        return NULL;
    sqlite3_bind_text(statement, 1, job->aside->sink, -1, SQLITE_STATIC);
    if (sqlite3_bind_parameter_count(statement) > 1)
        sqlite3_bind_int64(statement, 2, second);
    return statement;
}

static int step(const struct job *job, sqlite3_stmt *statement)
{
    return statement ? sqlite3_step(statement) : sqlite3_errcode(job->db);
}

/* status is that of the last step. */
static int finish(sqlite3_stmt *statement, int status)
{
    sqlite3_finalize(statement);
    return status == SQLITE_ROW || status == SQLITE_DONE ? SQLITE_OK : status;
}

static int count_all(struct job *job)
{
    sqlite3_stmt *select =
        prepare(job,
                "SELECT count(*), sum(" SIZE_OF_ROW "), EXISTS (SELECT 1 FROM aside"
                " WHERE " OF_SINK " AND retry) FROM aside WHERE " OF_SINK,
                0);
    int status = step(job, select);
    if (status == SQLITE_ROW) {
        job->totals =
            (struct totals){ sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1) };
        job->has_retries = sqlite3_column_int(select, 2);
    }
    return finish(select, status);
}

bool bk_aside_load(struct bk_aside *aside, struct fault *fault)
{
    return run_if_stored(&(struct job){ aside, .work = count_all }, fault);
}

static int delete_others(sqlite3 *db, void *names)
{
    char *sql =
        sqlite3_mprintf("DELETE FROM aside WHERE sink NOT IN (SELECT value FROM json_each(%Q))",
                        (const char *)jsonx_print(names).ptr);
    int status = sqlite3_exec(db, mem_checked(sql), NULL, NULL, NULL);
    sqlite3_free(sql);
    return status;
}

bool bk_aside_prune(struct bk_aside_file *file, const struct sink_configs *sinks,
                    struct fault *fault)
{
    struct json_object *names = json_object_new_array();
    for (size_t i = 0; i < sinks->count; i++)
        json_object_array_add(names, json_object_new_string(sinks->items[i].name));
    bool done =
        !bk_aside_file_exists(file) || bk_aside_file_run(file, delete_others, NULL, names, fault);
    json_object_put(names);
    return done;
}

static int insert(struct job *job, const struct bk_item *item, int64_t size)
{
    const struct query_message *m = &item->message;
    const int64_t numbers[] = { m->utc_ms, (int64_t)m->serial, (int64_t)m->broker_id, m->qos,
                                m->retain };
    const struct bytes blobs[] = { m->topic,      m->client_id,  m->username,
                                   m->properties, m->attributes, m->payload };
    sqlite3_stmt *statement = prepare(job,
                                      "INSERT INTO aside (sink, size, reason, " MESSAGE_COLUMNS
                                      ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                      size);
    int next = 3;
    if (statement)
        sqlite3_bind_text(statement, next++, item->reason, -1, SQLITE_STATIC);
    for (size_t i = 0; statement && i < ARRAY_LEN(numbers); i++)
        sqlite3_bind_int64(statement, next++, numbers[i]);
    for (size_t i = 0; statement && i < ARRAY_LEN(blobs); i++)
        sqlite3_bind_blob64(statement, next++, blobs[i].ptr, blobs[i].len, SQLITE_STATIC);
    job->totals.count++;
    job->totals.bytes += size;
    return finish(statement, step(job, statement));
}

static int reject_again(struct job *job, const struct bk_item *item)
{
    sqlite3_stmt *update = prepare(
        job, "UPDATE aside SET retry = 0, reason = ?3 WHERE sink = ?1 AND id = ?2", item->aside_id);
    if (update)
        sqlite3_bind_text(update, 3, item->reason, -1, SQLITE_STATIC);
    return finish(update, step(job, update));
}

static int delete_some(struct job *job)
{
    sqlite3_stmt *delete =
        prepare(job, "DELETE FROM aside WHERE " SOME " RETURNING " SIZE_OF_ROW, job->id);
    int status;
    for (; (status = step(job, delete)) == SQLITE_ROW; job->changed++) {
        job->totals.count--;
        job->totals.bytes -= sqlite3_column_int64(delete, 0);
    }
    return finish(delete, status);
}

static int record_item(struct job *job, struct bk_item *item)
{
    job->id = item->aside_id;
    if (item->state != BK_ITEM_REJECTED)
        return item->aside_id && item->state > BK_ITEM_REJECTED ? delete_some(job) : SQLITE_OK;
    if (item->aside_id)
        return reject_again(job, item);
    int64_t size = (int64_t)(item->size + strlen(item->reason) + ROW_OVERHEAD_BYTES);
    if (job->totals.bytes + size <= BK_ASIDE_MAX_BYTES)
        return insert(job, item, size);
    item->state = BK_ITEM_LOST;
    return SQLITE_OK;
}

static int record_items(struct job *job)
{
    int status = SQLITE_OK;
    for (struct list_node *node = job->items->first; node && status == SQLITE_OK; node = node->next)
        status = record_item(job, bk_item_of(node));
    return status;
}

static bool needs_record(const struct bk_item *item)
{
    return item->state == BK_ITEM_REJECTED || (item->aside_id && item->state > BK_ITEM_REJECTED);
}

bool bk_aside_record(struct bk_aside *aside, struct list *items, struct fault *fault)
{
    struct list_node *node = items->first;
    while (node && !needs_record(bk_item_of(node)))
        node = node->next;
    if (node && !run(&(struct job){ aside, record_items, .items = items }, fault))
        return false;
    for (; node; node = node->next) {
        struct bk_item *item = bk_item_of(node);
        if (item->state == BK_ITEM_REJECTED)
            item->state = BK_ITEM_SET_ASIDE;
        if (item->state > BK_ITEM_REJECTED)
            item->aside_id = 0;
    }
    return true;
}

static struct bytes blob_at(sqlite3_stmt *select, int column)
{
    const void *blob = sqlite3_column_blob(select, column);
    return bytes_of(blob, (size_t)sqlite3_column_bytes(select, column));
}

static int show_entries(struct job *job, sqlite3_stmt *select)
{
    int status;
    while ((status = step(job, select)) == SQLITE_ROW) {
        struct bk_aside_entry entry = {
            .id = sqlite3_column_int64(select, 0),
            .reason = (const char *)sqlite3_column_text(select, 1),
            .retrying = sqlite3_column_int(select, 2),
            .message = { .utc_ms = sqlite3_column_int64(select, 3),
                         .serial = (uint64_t)sqlite3_column_int64(select, 4),
                         .broker_id = (uint64_t)sqlite3_column_int64(select, 5),
                         .qos = (uint8_t)sqlite3_column_int(select, 6),
                         .retain = sqlite3_column_int(select, 7),
                         .topic = blob_at(select, 8),
                         .client_id = blob_at(select, 9),
                         .username = blob_at(select, 10),
                         .properties = blob_at(select, 11),
                         .attributes = blob_at(select, 12),
                         .payload = blob_at(select, 13) },
        };
        if (!job->show(job->context, &entry))
            break;
    }
    return finish(select, status);
}

static int list_entries(struct job *job)
{
    return show_entries(job, prepare(job, SELECT_ENTRIES " AND id >= ?2 ORDER BY id", job->id));
}

bool bk_aside_list(struct bk_aside *aside, int64_t from,
                   bool (*show)(void *context, const struct bk_aside_entry *entry), void *context,
                   struct fault *fault)
{
    struct job job = { aside, list_entries, .id = from, .show = show, .context = context };
    return run_if_stored(&job, fault);
}

static bool take_retry(void *context, const struct bk_aside_entry *entry)
{
    struct job *job = context;
    struct bk_item *item = bk_item_new(&entry->message);
    item->is_retry = true;
    item->aside_id = entry->id;
    list_append(job->items, &item->node);
    job->item_bytes += item->size;
    return ++job->item_count < RETRIES_AT_ONCE && job->item_bytes < RETRY_BYTES_AT_ONCE;
}

static int take_retries(struct job *job)
{
    int status = show_entries(job, prepare(job, SELECT_ENTRIES " AND retry ORDER BY id", 0));
    job->has_retries = job->item_count > 0;
    return status;
}

bool bk_aside_take_retries(struct bk_aside *aside, struct list *items, struct fault *fault)
{
    struct job job = { aside, take_retries, .items = items, .show = take_retry, .context = &job };
    return run(&job, fault);
}

static int mark_for_retry(struct job *job)
{
    sqlite3_stmt *update = prepare(job, "UPDATE aside SET retry = 1 WHERE " SOME, job->id);
    int status = finish(update, step(job, update));
    job->changed = sqlite3_changes(job->db);
    job->has_retries |= job->changed > 0;
    return status;
}

bool bk_aside_retry(struct bk_aside *aside, int64_t id, int64_t *count, struct fault *fault)
{
    struct job job = { aside, mark_for_retry, .id = id };
    bool done = run_if_stored(&job, fault);
    *count = job.changed;
    return done;
}

bool bk_aside_delete(struct bk_aside *aside, int64_t id, int64_t *count, struct fault *fault)
{
    struct job job = { aside, delete_some, .id = id };
    bool done = run_if_stored(&job, fault);
    *count = job.changed;
    return done;
}
