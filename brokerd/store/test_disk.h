/* For tests: a disk below SQLite that fails on demand, and that can show what a power cut would
 * leave. As on Linux, writes whose sync failed stay readable but never reach the platter.
 * It takes the place of the default VFS, and watches one database in a directory of its own. */
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <uv.h>

#include "brokerd/store/db.h"
#include "brokerd/store/test_model.h"

/* A file as it would be after a power cut, and the writes since its last sync. */
struct platter {
    struct buf synced;
    struct buf unsynced; /* each a struct disk_write and its bytes */
};

struct disk_write {
    size_t offset;
    size_t length; /* 0 truncates */
};

static struct {
    sqlite3_vfs vfs;
    sqlite3_vfs *real;
    sqlite3_io_methods methods[2];
    const sqlite3_io_methods *real_methods;
    uv_mutex_t mutex; /* for the platters */
    char *directory;
    char *path;
    char *wal_path;
    struct platter platters[2]; /* the database and its WAL, as with methods */
    /* How many more succeed before all fail; negative for no failure. */
    atomic_int writes_left;
    atomic_int syncs_left;
    atomic_int failures;
} disk;

static inline bool disk_fails(atomic_int *left)
{
    if (*left > 0)
        (*left)--;
    else if (*left == 0)
        return ++disk.failures;
    return false;
}

static inline void disk_heal(void)
{
    disk.writes_left = disk.syncs_left = -1;
}

static inline void disk_note(sqlite3_file *file, sqlite3_int64 offset, struct bytes data)
{
    struct disk_write write = { (size_t)offset, data.len };
    uv_mutex_lock(&disk.mutex);
    struct buf *unsynced = &disk.platters[file->pMethods == &disk.methods[1]].unsynced;
    buf_append(unsynced, bytes_of(&write, sizeof write));
    buf_append(unsynced, data);
    uv_mutex_unlock(&disk.mutex);
}

static inline int disk_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    /* A full disk still takes what fits. */
    bool fails = disk_fails(&disk.writes_left);
    int taken = fails ? size / 2 : size;
    disk_note(file, offset, bytes_of(data, (size_t)taken));
    int result = disk.real_methods->xWrite(file, data, taken, offset);
    return fails ? SQLITE_FULL : result;
}

static inline int disk_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    disk_note(file, size, BYTES(""));
    return disk.real_methods->xTruncate(file, size);
}

static inline void platter_settle(struct platter *platter)
{
    struct buf *image = &platter->synced;
    for (struct bytes rest = buf_bytes(&platter->unsynced); rest.len;) {
        struct disk_write write;
        memcpy(&write, rest.ptr, sizeof write);
        size_t end = write.offset + write.length;
        if (end > image->len)
            memset(buf_reserve(image, end - image->len), 0, end - image->len);
        if (end > image->len || !write.length)
            image->len = end;
        if (write.length)
            memcpy(image->ptr + write.offset, rest.ptr + sizeof write, write.length);
        rest = bytes_skip(rest, sizeof write + write.length);
    }
}

static inline int disk_sync(sqlite3_file *file, int flags)
{
    (void)flags;
    bool fails = disk_fails(&disk.syncs_left);
    uv_mutex_lock(&disk.mutex);
    struct platter *platter = &disk.platters[file->pMethods == &disk.methods[1]];
    if (!fails)
        platter_settle(platter);
    platter->unsynced.len = 0;
    uv_mutex_unlock(&disk.mutex);
    return fails ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static inline int disk_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                            int *out_flags)
{
    (void)vfs;
    int result = disk.real->xOpen(disk.real, name, file, flags, out_flags);
    bool is_wal = name && strcmp(name, disk.wal_path) == 0;
    if (result != SQLITE_OK || !(is_wal || (name && strcmp(name, disk.path) == 0)))
        return result;
    /* The two files' own methods differ only in locking and closing. */
    sqlite3_io_methods *methods = &disk.methods[is_wal];
    disk.real_methods = file->pMethods;
    *methods = *file->pMethods;
    methods->xWrite = disk_write;
    methods->xTruncate = disk_truncate;
    methods->xSync = disk_sync;
    file->pMethods = methods;
    return result;
}

/* Writes at an offset of a file, which is created if need be. */
static inline void disk_overwrite(const char *path, long offset, struct bytes data)
{
    FILE *file = fopen(path, "r+b");
    if (!file)
        file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_true(!data.len || fwrite(data.ptr, data.len, 1, file) == 1);
    assert_int_equal(fclose(file), 0);
}

/* Opens a database of its own, and tells whether it holds just what the model does. */
static inline bool disk_file_holds(const char *path, const struct model *model)
{
    struct model_check check = { .model = model };
    struct bk_db *db = bk_db_new(path);
    enum bk_db_result outcome = bk_db_open(db, model_check_record, &check);
    bk_db_free(db);
    return outcome == BK_DB_OK && model_check_passed(&check);
}

static inline bool disk_holds_after_power_cut(const struct model *model)
{
    static const char *const suffixes[] = { "", "-wal", "-shm" };
    char *copies[ARRAY_LEN(suffixes)];
    uv_mutex_lock(&disk.mutex);
    for (size_t i = 0; i < ARRAY_LEN(copies); i++) {
        copies[i] = mem_printf("%s/cut.db%s", disk.directory, suffixes[i]);
        if (i < ARRAY_LEN(disk.platters))
            disk_overwrite(copies[i], 0, buf_bytes(&disk.platters[i].synced));
    }
    uv_mutex_unlock(&disk.mutex);
    bool holds = disk_file_holds(copies[0], model);
    for (size_t i = 0; i < ARRAY_LEN(copies); i++) {
        (void)remove(copies[i]);
        free(copies[i]);
    }
    return holds;
}

static inline int disk_set_up(void **state)
{
    (void)state;
    char temporary[1024];
    size_t size = sizeof temporary;
    assert_int_equal(uv_os_tmpdir(temporary, &size), 0);
    char *pattern = mem_printf("%s/elx-store-XXXXXX", temporary);
    uv_fs_t made;
    uv_fs_t resolved;
    assert_int_equal(uv_fs_mkdtemp(NULL, &made, pattern, NULL), 0);
    assert_int_equal(uv_fs_realpath(NULL, &resolved, made.path, NULL), 0);
    disk.directory = mem_strdup(resolved.ptr);
    uv_fs_req_cleanup(&made);
    uv_fs_req_cleanup(&resolved);
    free(pattern);

    disk.path = mem_printf("%s/broker.db", disk.directory);
    disk.wal_path = mem_printf("%s-wal", disk.path);
    disk.failures = 0;
    disk_heal();
    disk.real = sqlite3_vfs_find(NULL);
    disk.vfs = *disk.real;
    disk.vfs.zName = "faulty";
    disk.vfs.xOpen = disk_open;
    return uv_mutex_init(&disk.mutex) || sqlite3_vfs_register(&disk.vfs, 1);
}

static inline int disk_tear_down(void **state)
{
    (void)state;
    sqlite3_vfs_unregister(&disk.vfs);
    sqlite3_vfs_register(disk.real, 1);
    uv_fs_t request;
    uv_fs_scandir(NULL, &request, disk.directory, 0, NULL);
    for (uv_dirent_t entry; uv_fs_scandir_next(&request, &entry) == 0;) {
        char *path = mem_printf("%s/%s", disk.directory, entry.name);
        (void)remove(path);
        free(path);
    }
    uv_fs_req_cleanup(&request);
    int error = uv_fs_rmdir(NULL, &request, disk.directory, NULL);
    uv_fs_req_cleanup(&request);
    for (size_t i = 0; i < ARRAY_LEN(disk.platters); i++) {
        buf_deinit(&disk.platters[i].synced);
        buf_deinit(&disk.platters[i].unsynced);
    }
    uv_mutex_destroy(&disk.mutex);
    free(disk.directory);
    free(disk.path);
    free(disk.wal_path);
    return error;
}

#define DISK_TEST(name) cmocka_unit_test_setup_teardown(name, disk_set_up, disk_tear_down)
