#include "brokerd/sink/aside_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/containers/text_list.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/text/log.h"
#include "proto-ipc/model/base/model.h"

enum { BUSY_TIMEOUT_MS = 10000 }; /* a backup reads it */

static const char setup[] =
    "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = FULL; PRAGMA cache_size = -256;"
    "CREATE TABLE IF NOT EXISTS aside (id INTEGER PRIMARY KEY AUTOINCREMENT, sink TEXT NOT NULL,"
    " size INTEGER NOT NULL, retry INTEGER NOT NULL DEFAULT 0, reason TEXT NOT NULL,"
    " time_ms INTEGER, serial INTEGER, broker_id INTEGER, qos INTEGER, retain INTEGER,"
    " topic BLOB, client_id BLOB, username BLOB, properties BLOB, attributes BLOB, payload BLOB);"
    "CREATE INDEX IF NOT EXISTS by_sink ON aside (sink, id, size);"
    "CREATE INDEX IF NOT EXISTS to_retry ON aside (sink, id) WHERE retry;";

struct bk_aside_file {
    char *path;
    uv_mutex_t lock; /* guards db and forgetting, and is held for long */
    sqlite3 *db;
    struct text_list forgetting;
    uv_mutex_t forgotten_lock;
    struct text_list forgotten;
};

static void deinit(void *model)
{
    struct bk_aside_file *file = model;
    sqlite3_close(file->db);
    text_list_deinit(&file->forgetting);
    text_list_deinit(&file->forgotten);
    uv_mutex_destroy(&file->lock);
    uv_mutex_destroy(&file->forgotten_lock);
    free(file->path);
}

struct bk_aside_file *bk_aside_file_new(const char *data_dir)
{
    struct bk_aside_file *file = model_new(sizeof *file, deinit);
    file->path = file_path_join(data_dir, "sinks.db");
    if (uv_mutex_init(&file->lock) != 0 || uv_mutex_init(&file->forgotten_lock) != 0)
        abort();
    return file;
}

bool bk_aside_file_exists(const struct bk_aside_file *file)
{
    return file_exists(file->path);
}

void bk_aside_file_forget(struct bk_aside_file *file, const char *sink)
{
    uv_mutex_lock(&file->forgotten_lock);
    text_list_add(&file->forgotten, mem_strdup(sink));
    uv_mutex_unlock(&file->forgotten_lock);
}

static int open_file(struct bk_aside_file *file)
{
    int status =
        sqlite3_open_v2(file->path, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    if (status != SQLITE_OK)
        return status;
    sqlite3_busy_timeout(file->db, BUSY_TIMEOUT_MS);
    return sqlite3_exec(file->db, setup, NULL, NULL, NULL);
}

static int delete_forgotten(struct bk_aside_file *file)
{
    uv_mutex_lock(&file->forgotten_lock);
    for (size_t i = 0; i < file->forgotten.count; i++)
        text_list_add(&file->forgetting, mem_strdup(file->forgotten.items[i]));
    text_list_deinit(&file->forgotten);
    uv_mutex_unlock(&file->forgotten_lock);

    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < file->forgetting.count; i++) {
        char *sql = sqlite3_mprintf("DELETE FROM aside WHERE sink = %Q", file->forgetting.items[i]);
        status = sqlite3_exec(file->db, mem_checked(sql), NULL, NULL, NULL);
        sqlite3_free(sql);
    }
    if (status == SQLITE_OK)
        text_list_deinit(&file->forgetting);
    return status;
}

/* Closing undoes the transaction. */
static void give_up(struct bk_aside_file *file, int status)
{
    sqlite3_close(file->db);
    file->db = NULL;
    if (status != SQLITE_CORRUPT && status != SQLITE_NOTADB)
        return;
    char *kept = mem_printf("%s.corrupt-%" PRId64, file->path, clock_utc_ms() / 1000);
    if (os_replace_file(file->path, kept) == 0)
        log_error("the messages that sinks had set aside cannot be read; the file is kept as %s",
                  kept);
    free(kept);
}

bool bk_aside_file_run(struct bk_aside_file *file, bk_aside_work_fn *work, bk_aside_done_fn *done,
                       void *context, struct fault *fault)
{
    uv_mutex_lock(&file->lock);
    int status = file->db ? SQLITE_OK : open_file(file);
    if (status == SQLITE_OK)
        status = delete_forgotten(file);
    if (status == SQLITE_OK)
        status = sqlite3_exec(file->db, "BEGIN", NULL, NULL, NULL);
    if (status == SQLITE_OK && work)
        status = work(file->db, context);
    if (status == SQLITE_OK)
        status = sqlite3_exec(file->db, "COMMIT", NULL, NULL, NULL);
    if (status == SQLITE_OK && done)
        done(context);
    if (status != SQLITE_OK)
        give_up(file, status);
    uv_mutex_unlock(&file->lock);
    return status == SQLITE_OK ||
           fault_set(fault, FAULT_UNAVAILABLE, "sinks.db: %s", sqlite3_errstr(status));
}
