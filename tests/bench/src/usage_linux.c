#include "tests/bench/src/usage.h"

#include <dirent.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

static bool add_resident(struct usage *sum, int pid)
{
    char *path = mem_printf("/proc/%d/statm", pid);
    struct buf text = { 0 };
    struct fault fault;
    const char *second = file_read(path, 256, &text, &fault) ? strchr((char *)text.ptr, ' ') : NULL;
    bool known = second != NULL;
    if (known)
        sum->resident_bytes += strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
    buf_deinit(&text);
    free(path);
    return known;
}

static bool read_thread_file(int pid, int id, const char *name, struct buf *text)
{
    char *path = mem_printf("/proc/%d/task/%d/%s", pid, id, name);
    struct fault fault;
    bool ok = file_read(path, 256, text, &fault);
    free(path);
    return ok;
}

/* It may have ended since it was listed. */
static void add_thread(struct usage *sum, int pid, int id)
{
    struct buf times = { 0 };
    struct buf name = { 0 };
    if (read_thread_file(pid, id, "schedstat", &times) &&
        read_thread_file(pid, id, "comm", &name)) {
        struct thread_usage *thread = &sum->threads[sum->thread_count++];
        thread->id = id;
        thread->cpu_ns = strtoll((char *)times.ptr, NULL, 10);
        bytes_copy_text(thread->name, sizeof thread->name,
                        bytes_of(name.ptr, strcspn((char *)name.ptr, "\n")));
    }
    buf_deinit(&times);
    buf_deinit(&name);
}

static void add_threads(struct usage *sum, int pid)
{
    char *path = mem_printf("/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    free(path);
    if (!tasks)
        return;
    for (struct dirent *entry; sum->thread_count < USAGE_MAX_THREADS && (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            add_thread(sum, pid, (int)strtol(entry->d_name, NULL, 10));
    closedir(tasks);
}

/* The process's CPU clock counts nanoseconds, where /proc counts ticks of 10 ms. */
bool usage_add(struct usage *sum, int pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
        return false;
    sum->cpu_ns += (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
    add_threads(sum, pid);
    return add_resident(sum, pid);
}
