#include "common/platform/file.h"

#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/platform/os.h"

enum { CHUNK_SIZE = 64 * 1024, PATH_SIZE = 4096 };

/* The result of a blocking libuv call, after its request is released. */
static int finish(uv_fs_t *request, int result)
{
    uv_fs_req_cleanup(request);
    return result;
}

static bool report(int error, const char *verb, const char *path, struct fault *fault)
{
    if (error >= 0)
        return true;
    return fault_set(fault, error == UV_ENOENT ? FAULT_NOT_FOUND : FAULT_UNAVAILABLE,
                     "cannot %s %s: %s", verb, path, uv_strerror(error));
}

/* Stops once out has grown past limit. */
static int read_to_end(uv_file file, size_t limit, struct buf *out)
{
    uv_fs_t request;
    int count;
    do {
        uv_buf_t room = uv_buf_init((char *)buf_reserve(out, CHUNK_SIZE + 1), CHUNK_SIZE);
        count = finish(&request, uv_fs_read(NULL, &request, file, &room, 1, -1, NULL));
        out->len += count > 0 ? (size_t)count : 0;
        out->ptr[out->len] = 0;
    } while (count > 0 && out->len <= limit);
    return count;
}

bool file_read_descriptor(int descriptor, const char *name, size_t max_size, struct buf *out,
                          struct fault *fault)
{
    size_t limit = max_size < SIZE_MAX - out->len ? out->len + max_size : SIZE_MAX;
    if (!report(read_to_end(descriptor, limit, out), "read", name, fault))
        return false;
    return out->len <= limit ||
           fault_set(fault, FAULT_TOO_LARGE, "%s is larger than %zu bytes", name, max_size);
}

bool file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault)
{
    uv_fs_t request;
    uv_file file = finish(&request, uv_fs_open(NULL, &request, path, UV_FS_O_RDONLY, 0, NULL));
    if (!report(file, "read", path, fault))
        return false;
    bool ok = file_read_descriptor(file, path, max_size, out, fault);
    finish(&request, uv_fs_close(NULL, &request, file, NULL));
    return ok;
}

static int write_all(uv_file file, struct bytes data)
{
    while (data.len) {
        uv_fs_t request;
        uv_buf_t chunk = uv_buf_init((char *)data.ptr, data.len < 1U << 30 ? data.len : 1U << 30);
        int count = finish(&request, uv_fs_write(NULL, &request, file, &chunk, 1, -1, NULL));
        if (count <= 0)
            return count ? count : UV_EIO;
        data = bytes_skip(data, (size_t)count);
    }
    return 0;
}

/* Small parts are gathered, so that a file of 100,000 of them takes few system calls. */
static int write_parts(uv_file file, const struct bytes *parts, size_t count)
{
    struct buf pending = { 0 };
    int error = 0;
    for (size_t i = 0; i < count && !error; i++) {
        if (pending.len + parts[i].len > CHUNK_SIZE) {
            error = write_all(file, buf_bytes(&pending));
            pending.len = 0;
        }
        if (parts[i].len <= CHUNK_SIZE)
            buf_append(&pending, parts[i]);
        else if (!error)
            error = write_all(file, parts[i]);
    }
    if (!error)
        error = write_all(file, buf_bytes(&pending));
    buf_deinit(&pending);
    return error;
}

/* A file that root replaces must stay readable by the service. For others this changes nothing. */
static void keep_owner(uv_file file, const char *path)
{
    uv_fs_t old;
    uv_fs_t request;
    if (finish(&old, uv_fs_lstat(NULL, &old, path, NULL)) == 0) {
        finish(&request,
               uv_fs_fchown(NULL, &request, file, old.statbuf.st_uid, old.statbuf.st_gid, NULL));
    }
}

static int write_draft(const char *draft, const char *path, const struct bytes *parts, size_t count)
{
    uv_fs_t request;
    finish(&request, uv_fs_unlink(NULL, &request, draft, NULL));
    int flags = UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL;
    uv_file file = finish(&request, uv_fs_open(NULL, &request, draft, flags, 0600, NULL));
    if (file < 0)
        return file;
    int error = os_make_private(draft); /* on Windows, the mode does not do that */
    keep_owner(file, path);
    if (!error)
        error = write_parts(file, parts, count);
    if (!error)
        error = finish(&request, uv_fs_fsync(NULL, &request, file, NULL));
    int closed = finish(&request, uv_fs_close(NULL, &request, file, NULL));
    return error ? error : closed;
}

bool file_replace_parts(const char *path, const struct bytes *parts, size_t count,
                        struct fault *fault)
{
    char *absolute = file_path_absolute(path);
    char *directory = file_path_directory(absolute);
    char *draft = mem_printf("%s.tmp", path);
    uv_fs_t request;
    int error = write_draft(draft, path, parts, count);
    if (!error)
        error = os_replace_file(draft, path);
    if (!error)
        error = os_sync_directory(directory);
    else
        finish(&request, uv_fs_unlink(NULL, &request, draft, NULL));
    free(draft);
    free(directory);
    free(absolute);
    return report(error, "write", path, fault);
}

bool file_replace(const char *path, struct bytes data, struct fault *fault)
{
    return file_replace_parts(path, &data, 1, fault);
}

bool file_exists(const char *path)
{
    uv_fs_t request;
    return finish(&request, uv_fs_stat(NULL, &request, path, NULL)) == 0;
}

static int make_directory(const char *path)
{
    uv_fs_t request;
    int error = finish(&request, uv_fs_stat(NULL, &request, path, NULL));
    if (!error)
        return (request.statbuf.st_mode & S_IFMT) == S_IFDIR ? 0 : UV_ENOTDIR;
    if (error != UV_ENOENT)
        return error;

    char *parent = file_path_directory(path);
    if (strcmp(parent, path) != 0)
        error = make_directory(parent);
    free(parent);
    if (!error)
        error = finish(&request, uv_fs_mkdir(NULL, &request, path, 0700, NULL));
    return error == UV_EEXIST ? 0 : error;
}

bool file_make_directory(const char *path, struct fault *fault)
{
    char *absolute = file_path_absolute(path);
    int error = make_directory(absolute);
    free(absolute);
    return report(error, "create the directory", path, fault);
}

bool file_make_private_directory(const char *path, struct fault *fault)
{
    bool existed = file_exists(path);
    return file_make_directory(path, fault) &&
           (existed || report(os_make_private(path), "protect", path, fault));
}

char *file_path_join(const char *directory, const char *name)
{
    if (os_path_is_absolute(name))
        return mem_strdup(name);
    while (name[0] == '.' && name[1] == '/' && name[2] != '/')
        name += 2;
    if (!*name || strcmp(name, ".") == 0)
        return mem_strdup(directory);
    bool separated = os_path_last_separator(directory) + 1 == (int)strlen(directory);
    return mem_printf("%s%s%s", directory, separated ? "" : "/", name);
}

char *file_path_absolute(const char *path)
{
    char here[PATH_SIZE];
    size_t size = sizeof here;
    return file_path_join(uv_cwd(here, &size) == 0 ? here : ".", path);
}

char *file_path_directory(const char *path)
{
    int separator = os_path_last_separator(path);
    if (separator < 0)
        return mem_strdup(".");
    /* A root keeps its separator: "D:" alone is the working directory of that drive. */
    bool is_root =
        separator == 0 || (separator == 2 && path[1] == ':' && os_path_is_absolute(path));
    return bytes_dup(bytes_of(path, (size_t)separator + is_root));
}

char *file_path_beside_program(const char *name)
{
    char program[PATH_SIZE];
    size_t size = sizeof program;
    if (uv_exepath(program, &size) != 0)
        return file_path_absolute(name);
    char *directory = file_path_directory(program);
    char *path = file_path_join(directory, name);
    free(directory);
    return path;
}

/* -1 if there is no such file. */
static int64_t size_of(const char *path, const char *suffix)
{
    char *name = mem_printf("%s%s", path, suffix);
    uv_fs_t request;
    int error = finish(&request, uv_fs_stat(NULL, &request, name, NULL));
    free(name);
    return error ? -1 : (int64_t)request.statbuf.st_size;
}

char *file_sqlite_reading_uri(const char *path)
{
    enum { WAL_HEADER_SIZE = 32 };
    struct buf uri = { 0 };
    buf_printf(&uri, "file:");
    for (const char *c = path; *c; c++)
        buf_printf(&uri, strchr("%?#/", *c) ? "%%%02X" : "%c", *c);
    /* SQLite would create a WAL and its index for a file that has none, and rebuild an index that
     * nobody uses. Without that rebuilding it cannot read a WAL that ends after its header, which
     * leaves the file itself complete. */
    int64_t wal_size = size_of(path, "-wal");
    bool indexed = size_of(path, "-shm") >= 0;
    if (indexed && (wal_size == 0 || wal_size > WAL_HEADER_SIZE))
        buf_printf(&uri, "?mode=ro&readonly_shm=1");
    else
        buf_printf(&uri, wal_size > WAL_HEADER_SIZE ? "?mode=ro" : "?immutable=1");
    return (char *)uri.ptr;
}
