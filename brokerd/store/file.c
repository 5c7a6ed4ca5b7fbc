#include "brokerd/store/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"

#define DRAFT "%s.salvaged"

static bool try_open(const char *path, int flags, struct fault *fault)
{
    uv_fs_t request;
    /* Windows would open a directory. */
    bool is_directory =
        uv_fs_stat(NULL, &request, path, NULL) == 0 && S_ISDIR(request.statbuf.st_mode);
    uv_fs_req_cleanup(&request);
    int file = UV_EISDIR;
    if (!is_directory) {
        file = uv_fs_open(NULL, &request, path, flags, 0600, NULL);
        uv_fs_req_cleanup(&request);
    }
    if (file < 0)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "cannot open %s: %s; it must be a file that the broker's user can read "
                         "and write",
                         path, uv_strerror(file));
    uv_fs_close(NULL, &request, file, NULL);
    uv_fs_req_cleanup(&request);
    return true;
}

bool bk_file_claim(const char *path, struct fault *fault)
{
    return try_open(path, UV_FS_O_RDWR | UV_FS_O_CREAT, fault);
}

bool bk_file_check(const char *path, struct fault *fault)
{
    return try_open(path, UV_FS_O_RDWR, fault);
}

static bool exists(const char *path)
{
    uv_fs_t request;
    int error = uv_fs_lstat(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
    return error == 0;
}

/* A file that is not there needs no moving. */
static int move(const char *from, const char *to, const char *suffix)
{
    char *source = mem_printf("%s%s", from, suffix);
    char *target = mem_printf("%s%s", to, suffix);
    uv_fs_t request;
    int error = uv_fs_rename(NULL, &request, source, target, NULL);
    uv_fs_req_cleanup(&request);
    free(source);
    free(target);
    return error == UV_ENOENT ? 0 : error;
}

char *bk_file_set_aside(const char *path, struct fault *fault)
{
    char *aside = NULL;
    for (long long stamp = time(NULL); !aside || exists(aside); stamp++) {
        free(aside);
        aside = mem_printf("%s.corrupt-%lld", path, stamp);
    }
    /* The file goes last: SQLite would delete a WAL that a crash left beside a new, empty one. */
    static const char *const suffixes[] = { "-wal", "-shm", "" };
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        int error = move(path, aside, suffixes[i]);
        if (error) {
            fault_format(fault, FAULT_UNAVAILABLE, "%s is corrupt and cannot be moved to %s: %s",
                         path, aside, uv_strerror(error));
            free(aside);
            return NULL;
        }
    }
    return aside;
}

char *bk_file_new_draft(const char *path, struct fault *fault)
{
    bk_file_discard_draft(path);
    char *draft = mem_printf(DRAFT, path);
    if (bk_file_claim(draft, fault))
        return draft;
    free(draft);
    return NULL;
}

void bk_file_discard_draft(const char *path)
{
    static const char *const suffixes[] = { "-journal", "" };
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        char *name = mem_printf(DRAFT "%s", path, suffixes[i]);
        uv_fs_t request;
        uv_fs_unlink(NULL, &request, name, NULL);
        uv_fs_req_cleanup(&request);
        free(name);
    }
}

bool bk_file_adopt_draft(const char *path, struct fault *fault)
{
    char *draft = mem_printf(DRAFT, path);
    char *directory = file_path_directory(path);
    int error = 0;
    if (!exists(path) && exists(draft)) {
        error = os_replace_file(draft, path);
        if (!error)
            error = os_sync_directory(directory);
    }
    free(directory);
    free(draft);
    return !error || fault_set(fault, FAULT_UNAVAILABLE, "cannot rename " DRAFT " to %s: %s", path,
                               path, uv_strerror(error));
}
