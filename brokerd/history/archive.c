/* Messages that are kept equally long share a series of files, and only the last of each series is
 * written. A file takes a sixteenth of that time, or of the size limit, whichever ends first: so
 * there are few files, and deleting one gives up little.
 *
 * Any failure closes every file and forgets what was known of them. They are then found
 * as a start would find them, which makes one way of recovery for a full disk and for a kill. */
#include "brokerd/history/archive.h"

#include <stdlib.h>
#include <uv.h>

#include "brokerd/history/file.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "proto-ipc/model/base/model.h"

enum {
    FILES_IN_A_SERIES = 16,
    MIN_SPAN_MS = 1000,
    MIN_FILE_BYTES = 64 << 10,
    MAX_FILE_BYTES = 256 << 20,
    MAX_WAL_BYTES = 8 << 20,
    TIGHT_DISK_BYTES = 256 << 20,
    MIN_TIGHT_LIMIT_BYTES = 128 << 20,
    MAX_REST_MS = 60000,
    MAX_CLOCK_DOUBT_MS = 600000,
};

struct bk_archive {
    const char *directory;
    struct buf files; /* by serial */
    bool loaded;
    uint64_t last_serial;
    const struct history_rules *judged_by;
    struct buf damaged;   /* the serials of the files that have been given up */
    uint64_t tight_bytes; /* the size at which a nearly full disk holds it; or 0 */

    /* During a piece of work. */
    uint64_t max_bytes;
    const struct bk_archive_order *order;
    struct bk_archive_outcome *outcome;
};

#define EACH_FILE(file, archive)                                        \
    for (struct bk_history_file * (file) = file_at(archive, 0); (file); \
         (file) = after(archive, file))

static size_t file_count(const struct bk_archive *archive)
{
    return BUF_COUNT(&archive->files, struct bk_history_file);
}

/* NULL past the last. */
static struct bk_history_file *file_at(const struct bk_archive *archive, size_t index)
{
    return index < file_count(archive) ? &BUF_ITEMS(&archive->files, struct bk_history_file)[index]
                                       : NULL;
}

static struct bk_history_file *after(const struct bk_archive *archive,
                                     const struct bk_history_file *file)
{
    return file_at(archive, (size_t)(file - file_at(archive, 0)) + 1);
}

static uint64_t clamp(uint64_t value, uint64_t min, uint64_t max)
{
    return value < min ? min : value > max ? max : value;
}

static int64_t span_ms(uint64_t keep_s, int64_t max_ms)
{
    return (int64_t)clamp(keep_s * 1000 / FILES_IN_A_SERIES, MIN_SPAN_MS, (uint64_t)max_ms);
}

static uint64_t file_limit(const struct bk_archive *archive)
{
    uint64_t max = archive->max_bytes;
    return max ? clamp(max / FILES_IN_A_SERIES, MIN_FILE_BYTES, MAX_FILE_BYTES) : MAX_FILE_BYTES;
}

static int64_t last_ms(const struct bk_history_file *file)
{
    return file->last_key ? history_key_ms(file->last_key) : file->changed_ms;
}

struct bk_archive *bk_archive_new(const char *directory)
{
    struct bk_archive *archive = mem_zalloc(sizeof *archive);
    archive->directory = directory;
    return archive;
}

static void forget_files(struct bk_archive *archive)
{
    EACH_FILE (file, archive)
        bk_history_file_deinit(file);
    buf_deinit(&archive->files);
}

void bk_archive_free(struct bk_archive *archive)
{
    forget_files(archive);
    model_unref(archive->judged_by);
    buf_deinit(&archive->damaged);
    free(archive);
}

/* Whether result is a success. A damaged file is left to its readers and to its expiry. */
static bool check(struct bk_archive *archive, struct bk_history_file *file, int result)
{
    struct bk_archive_outcome *outcome = archive->outcome;
    if (result == SQLITE_OK)
        return true;
    bk_history_file_close(file);
    if (result != SQLITE_CORRUPT && result != SQLITE_NOTADB && result != SQLITE_CONSTRAINT)
        return fault_set(&outcome->fault, FAULT_UNAVAILABLE, "%s: %s", file->path,
                         sqlite3_errstr(result));
    file->damaged = file->finished = true;
    *BUF_PUSH(&archive->damaged, uint64_t) = file->name.serial;
    fault_format(&outcome->fault, FAULT_UNAVAILABLE, "%s: %s", file->path, sqlite3_errstr(result));
    bytes_copy_text(outcome->damage, sizeof outcome->damage, bytes_str(outcome->fault.message));
    return false;
}

static struct bk_history_file *add_file(struct bk_archive *archive, struct history_name name)
{
    struct bk_history_file *file = BUF_PUSH(&archive->files, struct bk_history_file);
    bk_history_file_init(file, archive->directory, name);
    archive->last_serial = name.serial > archive->last_serial ? name.serial : archive->last_serial;
    for (size_t i = 0; i < BUF_COUNT(&archive->damaged, uint64_t); i++)
        file->damaged |= BUF_ITEMS(&archive->damaged, uint64_t)[i] == name.serial;
    return file;
}

/* Even where it fails, all files are listed, so that they can expire and make room. */
static bool load(struct bk_archive *archive)
{
    struct buf names = { 0 };
    forget_files(archive);
    bool ok = history_list(archive->directory, &names, &archive->outcome->fault);
    for (size_t i = 0; i < BUF_COUNT(&names, struct history_name); i++) {
        struct bk_history_file *file = add_file(archive, BUF_ITEMS(&names, struct history_name)[i]);
        file->finished = file->damaged || history_superseded(&names, i);
        bk_history_file_measure(file);
        if (!file->damaged && !check(archive, file, bk_history_file_load(file)))
            ok = ok && file->damaged;
        bk_history_file_close(file);
        bk_history_file_measure(file);
        file->doubt_ms = history_key_ms(file->last_key);
    }
    buf_deinit(&names);
    archive->loaded = ok;
    return ok;
}

static bool find(struct bk_archive *archive, const struct bk_content *content, bool *held)
{
    int64_t time_ms = content->created_utc_ms;
    EACH_FILE (file, archive) {
        if (*held || time_ms > file->doubt_ms || time_ms < file->first_ms || file->damaged)
            continue;
        if (!check(archive, file, bk_history_file_holds(file, content, held)))
            return false;
    }
    return true;
}

static bool finish(struct bk_archive *archive, struct bk_history_file *file)
{
    file->finished = true;
    return !file->writing ||
           check(archive, file, bk_history_file_seal(file, &archive->outcome->stored));
}

static bool span_has_ended(const struct bk_history_file *file, int64_t time_ms)
{
    return file->first_ms && time_ms - file->first_ms >= span_ms(file->name.keep_s, INT64_MAX);
}

/* When the clock has been set back, a new file keeps each one in the order of time. */
static bool can_take(const struct bk_archive *archive, const struct bk_history_file *file,
                     int64_t time_ms)
{
    return time_ms >= history_key_ms(file->last_key + 1) && !span_has_ended(file, time_ms) &&
           file->data_bytes < file_limit(archive);
}

static int begin(struct bk_archive *archive, struct bk_history_file *file)
{
    int result = bk_history_file_begin(
        file, clamp(file_limit(archive) / 2, MIN_FILE_BYTES / 2, MAX_WAL_BYTES));
    os_sync_directory(archive->directory);
    return result;
}

/* The file that is open for such a message; NULL on failure. */
static struct bk_history_file *file_for(struct bk_archive *archive, uint64_t keep_s,
                                        int64_t time_ms)
{
    for (size_t i = file_count(archive); i > 0; i--) {
        struct bk_history_file *file = file_at(archive, i - 1);
        if (file->finished || file->name.keep_s != keep_s)
            continue;
        if (can_take(archive, file, time_ms)) {
            int result = file->writing ? SQLITE_OK : begin(archive, file);
            if (result != SQLITE_BUSY) /* a reader is not waited for */
                return check(archive, file, result) ? file : NULL;
        }
        if (!finish(archive, file))
            return NULL;
    }
    if (!file_make_private_directory(archive->directory, &archive->outcome->fault))
        return NULL;
    struct bk_history_file *file =
        add_file(archive, (struct history_name){ archive->last_serial + 1, keep_s });
    return check(archive, file, begin(archive, file)) ? file : NULL;
}

static bool write_message(struct bk_archive *archive, struct bk_content content, int64_t doubt_ms)
{
    const struct bk_archive_order *order = archive->order;
    uint64_t keep_s = history_rules_keep_s(order->rules, content.topic, 0);
    if (!keep_s && order->former_rules)
        keep_s = history_rules_keep_s(order->former_rules, content.topic, 0);
    content.created_utc_ms = history_clamp_ms(content.created_utc_ms);
    bool held = false;
    if (content.created_utc_ms <= doubt_ms && !find(archive, &content, &held))
        return false;
    if (held || !keep_s)
        return true;
    struct bk_history_file *file = file_for(archive, keep_s, content.created_utc_ms);
    if (!file)
        return false;
    file->keep_s = 0;
    return check(archive, file, bk_history_file_append(file, &content));
}

static bool write_batch(struct bk_archive *archive)
{
    const struct bk_archive_order *order = archive->order;
    int64_t doubt_ms = 0;
    EACH_FILE (file, archive)
        doubt_ms = file->doubt_ms > doubt_ms ? file->doubt_ms : doubt_ms;
    size_t count = bk_history_batch_count(order->batch);
    for (size_t i = 0; i < count; i++) {
        if (!write_message(archive, bk_history_batch_at(order->batch, i), doubt_ms))
            return false;
    }
    EACH_FILE (file, archive) {
        if (!file->writing)
            continue;
        /* While a backlog is written, the clock says nothing about what is still to come. */
        bool ended = order->close || (!count && span_has_ended(file, order->utc_ms));
        if (ended ? !finish(archive, file)
                  : !check(archive, file,
                           bk_history_file_commit(file, order->sync, &archive->outcome->stored)))
            return false;
    }
    return true;
}

static bool delete_file(struct bk_archive *archive, struct bk_history_file *file)
{
    file->finished = true;
    if (!bk_history_file_delete(file))
        return false;
    bk_history_file_deinit(file);
    archive->files.len -= sizeof *file;
    memmove(file, file + 1, (size_t)(archive->files.ptr + archive->files.len - (uint8_t *)file));
    return true;
}

static uint64_t shortest_s(const struct history_rules *rules, uint64_t keep_s)
{
    for (size_t i = 0; i < rules->count; i++)
        keep_s = rules->items[i].keep_s < keep_s ? rules->items[i].keep_s : keep_s;
    return keep_s;
}

static uint64_t longest_s(const struct history_rules *rules, uint64_t keep_s)
{
    for (size_t i = 0; i < rules->count; i++)
        keep_s = rules->items[i].keep_s > keep_s ? rules->items[i].keep_s : keep_s;
    return keep_s;
}

/* A rule's time may have changed since the file was written, so its topics are looked at, once it
 * is old enough for that to matter. A clock that has just jumped is given time to be put right. */
static bool has_expired(struct bk_archive *archive, struct bk_history_file *file)
{
    const struct bk_archive_order *order = archive->order;
    int64_t age_s = (order->utc_ms - last_ms(file)) / 1000;
    if (age_s < (int64_t)shortest_s(order->rules, file->name.keep_s))
        return false;
    if (!file->keep_s && !file->damaged && archive->loaded)
        archive->loaded = check(archive, file, bk_history_file_judge(file, order->rules));
    uint64_t keep_s = file->keep_s ? file->keep_s : longest_s(order->rules, file->name.keep_s);
    return age_s >= (int64_t)keep_s && order->steady_ms >= span_ms(keep_s, MAX_CLOCK_DOUBT_MS);
}

static void expire(struct bk_archive *archive)
{
    if (archive->judged_by != archive->order->rules) {
        model_unref(archive->judged_by);
        archive->judged_by = model_ref(archive->order->rules);
        EACH_FILE (file, archive)
            file->keep_s = 0;
    }
    for (size_t i = file_count(archive); i > 0; i--) {
        struct bk_history_file *file = file_at(archive, i - 1);
        if (!(has_expired(archive, file) && delete_file(archive, file)) && !file->writing)
            bk_history_file_close(file);
    }
}

/* Of one series, or with keep_s 0 of all. */
static uint64_t total_bytes(const struct bk_archive *archive, uint64_t keep_s)
{
    uint64_t bytes = 0;
    EACH_FILE (file, archive)
        bytes += !keep_s || file->name.keep_s == keep_s ? file->bytes : 0;
    return bytes;
}

/* The last of the disk is left to broker.db. The history then stops growing, but does not shrink:
 * whatever else fills the disk must not be able to erase it. */
static void set_limit(struct bk_archive *archive)
{
    const struct bk_archive_order *order = archive->order;
    if (order->free_bytes / 2 >= TIGHT_DISK_BYTES)
        archive->tight_bytes = 0;
    else if (order->free_bytes < TIGHT_DISK_BYTES && !archive->tight_bytes)
        archive->tight_bytes =
            clamp(total_bytes(archive, 0) + MAX_WAL_BYTES, MIN_TIGHT_LIMIT_BYTES, UINT64_MAX);
    bool tight =
        archive->tight_bytes && (!order->max_bytes || archive->tight_bytes < order->max_bytes);
    archive->max_bytes = tight ? archive->tight_bytes : order->max_bytes;
    archive->outcome->disk_is_tight = tight;
}

/* The largest series gives way, so that a flood kept for an hour does not cost a year of readings.
 */
static void evict(struct bk_archive *archive)
{
    uint64_t max = archive->max_bytes;
    while (max && total_bytes(archive, 0) > max) {
        struct bk_history_file *victim = NULL;
        uint64_t most = 0;
        EACH_FILE (file, archive) {
            if (victim && victim->name.keep_s == file->name.keep_s)
                continue;
            uint64_t bytes = total_bytes(archive, file->name.keep_s);
            victim = bytes > most ? file : victim;
            most = bytes > most ? bytes : most;
        }
        if (!victim || !delete_file(archive, victim))
            return;
        archive->outcome->evicted = true;
    }
}

static void describe(const struct bk_archive *archive, struct bk_archive_outcome *outcome)
{
    uint64_t keep_s = shortest_s(archive->order->rules, UINT32_MAX);
    EACH_FILE (file, archive) {
        keep_s = file->name.keep_s < keep_s ? file->name.keep_s : keep_s;
        if (file->first_ms && (!outcome->oldest_ms || file->first_ms < outcome->oldest_ms))
            outcome->oldest_ms = file->first_ms;
    }
    outcome->files = file_count(archive);
    outcome->bytes = total_bytes(archive, 0);
    outcome->next_ms = span_ms(keep_s, MAX_REST_MS);
}

void bk_archive_work(struct bk_archive *archive, const struct bk_archive_order *order,
                     struct bk_archive_outcome *outcome)
{
    *outcome = (struct bk_archive_outcome){ 0 };
    archive->order = order;
    archive->outcome = outcome;
    bool loaded = archive->loaded || load(archive);
    set_limit(archive);
    outcome->written = loaded && write_batch(archive);
    struct fault why = outcome->fault;
    if (!outcome->written && archive->loaded)
        load(archive);
    expire(archive);
    evict(archive);
    outcome->fault = why;
    describe(archive, outcome);
    if (!order->rules->count && !outcome->files) {
        uv_fs_t request;
        uv_fs_rmdir(NULL, &request, archive->directory, NULL); /* so that a start has no work */
        uv_fs_req_cleanup(&request);
    }
}
