#include "common/platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"

void os_prepare_process(void)
{
    umask(077);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void os_watch_stop(uv_async_t *watcher)
{
    (void)watcher;
}

struct os_lock {
    int fd;
};

static struct os_lock *lock_path(const char *path, int open_flags, int lock_flags,
                                 struct fault *fault)
{
    int fd = open(path, open_flags | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | lock_flags) == 0) {
        struct os_lock *lock = mem_alloc(sizeof *lock);
        lock->fd = fd;
        return lock;
    }
    fault_format(fault, errno == EWOULDBLOCK ? FAULT_DUPLICATE : FAULT_UNAVAILABLE,
                 "cannot lock %s: %s", path, uv_strerror(uv_translate_sys_error(errno)));
    if (fd >= 0)
        close(fd);
    return NULL;
}

struct os_lock *os_lock_file(const char *path, struct fault *fault)
{
    return lock_path(path, O_RDWR | O_CREAT | O_NOFOLLOW, LOCK_NB, fault);
}

struct os_lock *os_lock_directory(const char *path, struct fault *fault)
{
    return lock_path(path, O_RDONLY | O_DIRECTORY, 0, fault);
}

void os_unlock(struct os_lock *lock)
{
    if (lock)
        close(lock->fd);
    free(lock);
}

int os_make_private(const char *path)
{
    struct stat info;
    bool done = stat(path, &info) == 0 && chmod(path, S_ISDIR(info.st_mode) ? 0700 : 0600) == 0;
    /* EPERM: a file system without modes, such as FAT. */
    return done || errno == EPERM ? 0 : uv_translate_sys_error(errno);
}

int os_replace_file(const char *from, const char *to)
{
    return rename(from, to) == 0 ? 0 : uv_translate_sys_error(errno);
}

int os_sync_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return uv_translate_sys_error(errno);
    /* EINVAL: the file system has nothing to sync for a directory. */
    int error = fsync(fd) == 0 || errno == EINVAL ? 0 : uv_translate_sys_error(errno);
    close(fd);
    return error;
}

bool os_path_is_absolute(const char *path)
{
    return path[0] == '/';
}

int os_path_last_separator(const char *path)
{
    const char *separator = strrchr(path, '/');
    return separator ? (int)(separator - path) : -1;
}

double os_load_average(void)
{
    double load[3] = { -1 };
    uv_loadavg(load);
    return load[0];
}

void *os_map_chunk(void)
{
    uint8_t *start = mmap(NULL, (size_t)2 * OS_CHUNK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    /* Mappings go downwards, so the highest place lets neighbouring chunks merge into one. */
    size_t above = (uintptr_t)start % OS_CHUNK_BYTES;
    uint8_t *chunk = start + OS_CHUNK_BYTES - above;
    (void)munmap(start, OS_CHUNK_BYTES - above);
    if (above)
        (void)munmap(chunk + OS_CHUNK_BYTES, above);
    return chunk;
}

void os_unmap_chunk(void *chunk)
{
    (void)munmap(chunk, OS_CHUNK_BYTES);
}
