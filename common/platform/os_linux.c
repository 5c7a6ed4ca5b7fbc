#include "common/platform/os.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/base/mem.h"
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

enum { SMALL_STACK_BYTES = 1 << 20, LATER_THREADS = 24 };

/* The number after a label in one of the kernel's files; negative if there is none. */
static int64_t read_figure(const char *path, const char *label)
{
    struct buf text = { 0 };
    struct fault ignored;
    const char *at =
        file_read(path, 1 << 20, &text, &ignored) ? strstr((char *)text.ptr, label) : NULL;
    char *end = NULL;
    int64_t figure = at ? strtoll(at + strlen(label), &end, 10) : -1;
    if (at && end == at + strlen(label))
        figure = -1;
    buf_deinit(&text);
    return figure;
}

int64_t os_available_memory_bytes(void)
{
    int64_t kib = read_figure("/proc/meminfo", "\nMemAvailable:");
    return kib < 0 ? -1 : kib * 1024;
}

static uint64_t lower(uint64_t limit, int64_t other)
{
    return other > 0 && (uint64_t)other < limit ? (uint64_t)other : limit;
}

static int64_t read_group_figure(const char *directory, const char *file, const char *label)
{
    char *path = file_path_join(directory, file);
    int64_t figure = read_figure(path, label);
    free(path);
    return figure;
}

/* A limit on any cgroup above this one holds too. hierarchy is what precedes the group in
 * /proc/self/cgroup, and mount is where its files are. */
static uint64_t within_cgroups(uint64_t limit, const char *hierarchy, const char *mount,
                               uint64_t (*within)(uint64_t limit, const char *directory))
{
    struct buf text = { 0 };
    struct fault ignored;
    char *line = file_read("/proc/self/cgroup", 1 << 16, &text, &ignored)
                     ? strstr((char *)text.ptr, hierarchy)
                     : NULL;
    char *group = line ? line + strlen(hierarchy) : NULL;
    for (char *end = group ? group + strcspn(group, "\n") : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        char *directory = mem_printf("%s%s", mount, group);
        limit = within(limit, directory);
        free(directory);
    }
    buf_deinit(&text);
    return limit;
}

static uint64_t within_memory_cap(uint64_t limit, const char *directory)
{
    limit = lower(limit, read_group_figure(directory, "memory.max", ""));
    return lower(limit, read_group_figure(directory, "memory.high", ""));
}

static uint64_t within_quota(uint64_t cores, int64_t quota, int64_t period)
{
    return quota > 0 && period > 0 ? lower(cores, quota > period ? quota / period : 1) : cores;
}

static uint64_t within_cpu_cap(uint64_t cores, const char *directory)
{
    return within_quota(cores, read_group_figure(directory, "cpu.max", ""),
                        read_group_figure(directory, "cpu.max", " "));
}

static uint64_t within_cpu_cap_v1(uint64_t cores, const char *directory)
{
    return within_quota(cores, read_group_figure(directory, "cpu.cfs_quota_us", ""),
                        read_group_figure(directory, "cpu.cfs_period_us", ""));
}

unsigned os_usable_cores(void)
{
    uint64_t cores = uv_available_parallelism();
    cores = within_cgroups(cores, "0::", "/sys/fs/cgroup", within_cpu_cap);
    cores = within_cgroups(cores, ":cpu,cpuacct:", "/sys/fs/cgroup/cpu", within_cpu_cap_v1);
    return (unsigned)within_cgroups(cores, ":cpu:", "/sys/fs/cgroup/cpu", within_cpu_cap_v1);
}

void os_name_thread(const char *name)
{
    (void)pthread_setname_np(pthread_self(), name);
}

static bool is_capped(int resource, struct rlimit *cap)
{
    return getrlimit(resource, cap) == 0 && cap->rlim_cur != RLIM_INFINITY;
}

/* These count what is merely reserved, such as libraries and stacks, so that is taken off. */
static uint64_t within_rlimit(uint64_t limit, int resource, const char *label)
{
    struct rlimit cap;
    if (!is_capped(resource, &cap))
        return limit;
    int64_t left = (int64_t)cap.rlim_cur - read_figure("/proc/self/status", label) * 1024 -
                   (int64_t)LATER_THREADS * SMALL_STACK_BYTES;
    return lower(limit, left > 0 ? left : 1);
}

uint64_t os_memory_limit_bytes(void)
{
    /* libuv knows the limit of a version 1 cgroup. */
    uint64_t limit = lower(uv_get_total_memory(), (int64_t)uv_get_constrained_memory());
    limit = within_cgroups(limit, "0::", "/sys/fs/cgroup", within_memory_cap);
    return within_rlimit(within_rlimit(limit, RLIMIT_AS, "\nVmSize:"), RLIMIT_DATA, "\nVmData:");
}

/* Each thread would otherwise reserve 8 MiB for its stack and 64 MiB for a heap of its own. libuv
 * sizes its threads' stacks by the limit, and other libraries by the default. */
void os_reserve_little(void)
{
    struct rlimit cap;
    pthread_attr_t small;
    if ((!is_capped(RLIMIT_AS, &cap) && !is_capped(RLIMIT_DATA, &cap)) ||
        getrlimit(RLIMIT_STACK, &cap) || pthread_attr_init(&small))
        return;
    os_use_one_heap();
    cap.rlim_cur = SMALL_STACK_BYTES;
    (void)setrlimit(RLIMIT_STACK, &cap);
    (void)pthread_attr_setstacksize(&small, SMALL_STACK_BYTES);
    (void)pthread_setattr_default_np(&small);
    pthread_attr_destroy(&small);
}

void os_prefer_huge_pages(void *start, size_t size)
{
    const size_t huge = 2 << 20;
    size_t lead = -(uintptr_t)start % huge;
    if (size >= lead + huge)
        (void)madvise((char *)start + lead, (size - lead) / huge * huge, MADV_HUGEPAGE);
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

/* By itself glibc raises both thresholds to the largest block that it has seen freed. */
void os_return_large_blocks(void)
{
    (void)mallopt(M_MMAP_THRESHOLD, 2 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 2 << 20);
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
