#include "brokerd/cluster/snapshot/files.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "brokerd/store/db.h"
#include "brokerd/store/file.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "proto-ipc/document/document.h"

#define STORE "broker.db"
#define AGREED_USERS "users.agreed.json"
#define DRAFT ".snapshot.tmp"

enum { BUSY_TIMEOUT_MS = 5000 };

static const char *const names[BK_PART_COUNT] = { "users.json", STORE };

char *bk_draft_path(const struct config *config, enum bk_part part)
{
    return mem_printf("%s/%s" DRAFT, config->data_dir, names[part]);
}

static bool remove_file(const struct config *config, const char *name, struct fault *fault)
{
    char *path = file_path_join(config->data_dir, name);
    bool ok = unlink(path) == 0 || errno == ENOENT ||
              fault_set(fault, FAULT_UNAVAILABLE, "cannot remove %s: %s", path,
                        uv_strerror(uv_translate_sys_error(errno)));
    free(path);
    return ok;
}

void bk_drafts_discard(const struct config *config)
{
    static const char *const drafts[] = { "users.json" DRAFT, STORE DRAFT "-wal",
                                          STORE DRAFT "-shm", STORE DRAFT "-journal", STORE DRAFT };
    struct fault ignored;
    for (size_t i = 0; i < ARRAY_LEN(drafts); i++)
        remove_file(config, drafts[i], &ignored);
}

static bool is_empty(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 ? about.st_size == 0 : errno == ENOENT;
}

static bool copy_failed(int result, struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "cannot copy " STORE ": %s", sqlite3_errstr(result));
}

/* Begins a read transaction, which fixes what a copy will hold. The store's thread does not wait
 * for it. *out stays NULL if there is no store, and needs sqlite3_close() either way. */
static bool open_store(const struct config *config, bool running, sqlite3 **out,
                       struct fault *fault)
{
    char *path = file_path_join(config->data_dir, STORE);
    char *uri = running ? NULL : file_sqlite_reading_uri(path);
    int result = is_empty(path)
                     ? SQLITE_OK
                     : sqlite3_open_v2(uri ? uri : path, out,
                                       SQLITE_OPEN_READONLY | (uri ? SQLITE_OPEN_URI : 0), NULL);
    if (*out && result == SQLITE_OK) {
        sqlite3_busy_timeout(*out, BUSY_TIMEOUT_MS);
        result = sqlite3_exec(*out, "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1", NULL, NULL, NULL);
    }
    free(uri);
    free(path);
    return result == SQLITE_OK || copy_failed(result, fault);
}

static bool copy_store(sqlite3 *source, const char *to, struct fault *fault)
{
    sqlite3 *draft = NULL;
    sqlite3_backup *backup = NULL;
    int result = sqlite3_open(to, &draft);
    if (result == SQLITE_OK) {
        sqlite3_exec(draft, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
        backup = sqlite3_backup_init(draft, "main", source, "main");
        result = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(draft);
    }
    sqlite3_backup_finish(backup);
    sqlite3_close(draft);
    sqlite3_exec(source, "ROLLBACK", NULL, NULL, NULL); /* lets the store empty its WAL again */
    return result == SQLITE_DONE || copy_failed(result, fault);
}

/* Damage would otherwise reach every node that loads the snapshot. */
static bool check_store(const char *draft, struct fault *fault)
{
    struct bk_db *db = bk_db_new(draft);
    bool sound = bk_db_check(db) == BK_DB_OK;
    *fault = *bk_db_fault(db);
    bk_db_free(db);
    return sound || fault_within(fault, "the copy of " STORE " is unusable: ");
}

static bool draft_store(const struct config *config, sqlite3 *source, struct fault *fault)
{
    char *draft = bk_draft_path(config, BK_PART_STORE);
    bool ok = bk_file_claim(draft, fault) &&
              (!source || (copy_store(source, draft, fault) && check_store(draft, fault)));
    free(draft);
    return ok;
}

/* A running node has its own copy, which nobody edits. */
static bool read_users(const struct config *config, bool running, struct buf *out,
                       struct fault *fault)
{
    char *path = file_path_join(config->data_dir, running ? AGREED_USERS : names[BK_PART_USERS]);
    bool ok = file_read(path, DOCUMENT_MAX_BYTES, out, fault) || fault->code == FAULT_NOT_FOUND;
    free(path);
    return ok;
}

/* The users must stand still only while the store is opened. If that went for the whole copy,
 * steady changes would keep every snapshot from being taken. */
bool bk_drafts_make(const struct config *config, bool running, struct fault *fault)
{
    bk_drafts_discard(config);
    struct buf before = { 0 };
    struct buf after = { 0 };
    char *draft = bk_draft_path(config, BK_PART_USERS);
    sqlite3 *source = NULL;
    bool ok = read_users(config, running, &before, fault) &&
              open_store(config, running, &source, fault) &&
              read_users(config, running, &after, fault) &&
              (bytes_equal(buf_bytes(&before), buf_bytes(&after)) ||
               fault_set(fault, FAULT_CHANGED, "users.json changed during the copy")) &&
              draft_store(config, source, fault) && file_replace(draft, buf_bytes(&after), fault);
    sqlite3_close(source);
    free(draft);
    buf_deinit(&after);
    buf_deinit(&before);
    return ok;
}

static bool users_hold_data(const struct config *config, bool *out, struct fault *fault)
{
    struct document found;
    struct document fresh;
    document_init(&found);
    document_init(&fresh);
    char *path = document_path(config->data_dir);
    bool ok = document_load(&found, path, DOCUMENT_TO_SERVE, fault);
    *out = user_set_count(&found.users) > 0;
    for (enum section s = 0; ok && s < SECTION_COUNT; s++) {
        if (s != SECTION_APPLIED && !section_equal(s, found.sections[s], fresh.sections[s]))
            *out = true;
    }
    free(path);
    document_deinit(&fresh);
    document_deinit(&found);
    return ok;
}

/* Every store has one session without a name, which only keeps the broker's id. */
static void note_data(void *found, const struct bk_record *record)
{
    if (record->kind == BK_RECORD_MESSAGE ||
        (record->kind == BK_RECORD_SESSION && record->session.name.len))
        *(bool *)found = true;
}

/* Opening a store may change it, so a copy is opened. */
static bool store_holds_data(const struct config *config, bool *out, struct fault *fault)
{
    bk_drafts_discard(config);
    sqlite3 *source = NULL;
    bool ok = open_store(config, false, &source, fault) && draft_store(config, source, fault);
    sqlite3_close(source);
    char *draft = bk_draft_path(config, BK_PART_STORE);
    if (ok && !is_empty(draft)) {
        struct bk_db *db = bk_db_new(draft);
        ok = bk_db_open(db, note_data, out) == BK_DB_OK;
        *fault = *bk_db_fault(db);
        bk_db_free(db);
    }
    free(draft);
    bk_drafts_discard(config);
    return ok;
}

bool bk_files_hold_data(const struct config *config, bool *out, struct fault *fault)
{
    return users_hold_data(config, out, fault) && (*out || store_holds_data(config, out, fault));
}

/* The store sets a corrupt file aside as broker.db.corrupt-TIME, and only then tells of it. */
static uint64_t last_set_aside(const struct config *config)
{
    static const char start[] = STORE ".corrupt-";
    uint64_t last = 0;
    uv_fs_t request;
    uv_dirent_t entry;
    int count = uv_fs_scandir(NULL, &request, config->data_dir, 0, NULL);
    while (count > 0 && uv_fs_scandir_next(&request, &entry) == 0) {
        uint64_t number = bytes_starts_with(bytes_str(entry.name), bytes_str(start))
                              ? strtoull(entry.name + strlen(start), NULL, 10)
                              : 0;
        last = number > last && number <= INT64_MAX ? number : last;
    }
    uv_fs_req_cleanup(&request);
    return last;
}

static bool is_missing(const struct config *config, const char *name)
{
    char *path = file_path_join(config->data_dir, name);
    bool missing = is_empty(path);
    free(path);
    return missing;
}

/* Without the agreed users, whatever users.json holds would pass for the cluster's. */
bool bk_files_need_snapshot(const struct config *config, const struct bk_marker *marker)
{
    return is_missing(config, STORE) || is_missing(config, AGREED_USERS) || marker->reload ||
           last_set_aside(config) > marker->set_aside;
}

static bool install(const struct config *config, enum bk_part part, struct fault *fault)
{
    char *draft = bk_draft_path(config, part);
    char *path = file_path_join(config->data_dir, names[part]);
    bool empty = is_empty(draft);
    int error = empty ? 0 : os_replace_file(draft, path);
    if (error)
        fault_format(fault, FAULT_UNAVAILABLE, "cannot replace %s: %s", path, uv_strerror(error));
    else if (part == BK_PART_STORE)
        bk_file_discard_draft(path);
    free(path);
    free(draft);
    return empty ? remove_file(config, names[part], fault) : !error;
}

static bool sync_names(const struct config *config, struct fault *fault)
{
    int error = os_sync_directory(config->data_dir);
    return !error || fault_set(fault, FAULT_UNAVAILABLE, "cannot sync %s: %s", config->data_dir,
                               uv_strerror(error));
}

bool bk_drafts_install(const struct config *config, uint64_t id, struct fault *fault)
{
    const struct bk_marker loading = { .id = id, .reload = true };
    const struct bk_marker loaded = { .id = id, .set_aside = last_set_aside(config) };
    return bk_marker_write(config, &loading, fault) && remove_file(config, AGREED_USERS, fault) &&
           remove_file(config, STORE "-wal", fault) && remove_file(config, STORE "-shm", fault) &&
           install(config, BK_PART_USERS, fault) && install(config, BK_PART_STORE, fault) &&
           sync_names(config, fault) && bk_marker_write(config, &loaded, fault);
}
