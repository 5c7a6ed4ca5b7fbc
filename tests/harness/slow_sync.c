/* Preloaded by slow_sync.py: each sync adds a byte to the file $ELX_SYNC_LOG, and takes
 * $ELX_SYNC_MS in place of the disk's own time. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int fsync(int fd)
{
    (void)fd;
    const char *path = getenv("ELX_SYNC_LOG");
    const char *delay_ms = getenv("ELX_SYNC_MS");
    int log = path && delay_ms ? open(path, O_WRONLY | O_APPEND) : -1;
    if (log < 0 || write(log, ".", 1) != 1)
        abort();
    close(log);
    return usleep((useconds_t)strtoul(delay_ms, NULL, 10) * 1000);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
