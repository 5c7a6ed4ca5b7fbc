#include "common/platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/platform/file.h"

char *os_socket_path(const char *directory, const char *name, struct fault *fault)
{
    char *path = file_path_join(directory, name);
    if (strlen(path) < sizeof((struct sockaddr_un){ 0 }).sun_path)
        return path;
    free(path);
    /* A descriptor gives any directory a short name. It stays open as long as the process. */
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        fault_format(fault, FAULT_UNAVAILABLE, "cannot open %s: %s", directory, strerror(errno));
        return NULL;
    }
    struct buf short_path = { 0 };
    buf_printf(&short_path, "/proc/self/fd/%d/%s", fd, name);
    return (char *)short_path.ptr;
}

int64_t os_available_memory_bytes(void)
{
    static const char label[] = "\nMemAvailable:";
    struct buf text = { 0 };
    struct fault ignored;
    const char *line = NULL;
    if (file_read("/proc/meminfo", 1 << 20, &text, &ignored))
        line = strstr((const char *)text.ptr, label);
    int64_t bytes = line ? strtoll(line + strlen(label), NULL, 10) * 1024 : -1;
    buf_deinit(&text);
    return bytes;
}

struct os_boot os_boot(void)
{
    struct os_boot boot = { 0 };
    struct buf id = { 0 };
    struct fault ignored;
    struct timespec uptime;
    if (clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 &&
        file_read("/proc/sys/kernel/random/boot_id", sizeof boot.id, &id, &ignored)) {
        bytes_copy_text(boot.id, sizeof boot.id, bytes_of(id.ptr, strcspn((char *)id.ptr, "\n")));
        boot.uptime_ms = (int64_t)uptime.tv_sec * 1000 + uptime.tv_nsec / 1000000;
    }
    buf_deinit(&id);
    return boot;
}

/* adjtimex() would know of other time daemons too, but the service's sandbox forbids it. */
bool os_clock_synchronized(void)
{
    return file_exists("/run/systemd/timesync/synchronized");
}

void os_release_memory(void)
{
    malloc_trim(0);
}

void os_use_one_heap(void)
{
    (void)mallopt(M_ARENA_MAX, 1);
}

/* sd_notify(3): one datagram, which does not justify linking libsystemd. */
void os_notify(const char *state)
{
    struct bytes path = bytes_str(getenv("NOTIFY_SOCKET"));
    struct sockaddr_un to = { .sun_family = AF_UNIX };
    if (!path.len || path.len >= sizeof to.sun_path)
        return;
    bytes_put((uint8_t *)to.sun_path, path);
    if (to.sun_path[0] == '@')
        to.sun_path[0] = 0;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&to,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.len));
    close(fd);
}

uint64_t os_watchdog_ms(void)
{
    const char *microseconds = getenv("WATCHDOG_USEC");
    const char *pid = getenv("WATCHDOG_PID");
    if (!microseconds || (pid && strtol(pid, NULL, 10) != getpid()))
        return 0;
    return strtoull(microseconds, NULL, 10) / 1000;
}

bool os_log_is_journal(void)
{
    /* The variable is inherited past redirections, so it is compared with the real stream. */
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    if (!journal || fstat(STDERR_FILENO, &stream) != 0)
        return false;
    char identity[48];
    (void)snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)stream.st_dev,
                   (uintmax_t)stream.st_ino);
    return strcmp(identity, journal) == 0;
}
