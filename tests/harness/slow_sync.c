/* Preloaded by slow_sync.py: each sync adds a byte to the file $ELX_SYNC_LOG, and takes
 * $ELX_SYNC_MS in place of the disk's own time. One of broker.db also waits for as long as the
 * file $ELX_SYNC_HOLD exists. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_held(int fd)
{
    const char *hold = getenv("ELX_SYNC_HOLD");
    char link[32];
    char path[4096] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return hold && access(hold, F_OK) == 0 && readlink(link, path, sizeof path - 1) > 0 &&
           strstr(path, "/broker.db");
}

int fsync(int fd)
{
    const char *path = getenv("ELX_SYNC_LOG");
    const char *delay_ms = getenv("ELX_SYNC_MS");
    int log = path && delay_ms ? open(path, O_WRONLY | O_APPEND) : -1;
    if (log < 0 || write(log, ".", 1) != 1)
        abort();
    close(log);
    while (is_held(fd))
        usleep(10000);
    return usleep((useconds_t)strtoul(delay_ms, NULL, 10) * 1000);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
