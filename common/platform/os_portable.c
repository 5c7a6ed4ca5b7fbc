/* Systems with neither /proc nor systemd. */
#include "common/platform/os.h"

#include <stdlib.h>
#include <uv.h>

#include "common/platform/file.h"

/* The shortest limit among the systems that have Unix sockets. */
enum { SOCKET_PATH_MAX = 103 };

char *os_socket_path(const char *directory, const char *name, struct fault *fault)
{
    char *path = file_path_join(directory, name);
    if (strlen(path) <= SOCKET_PATH_MAX)
        return path;
    fault_format(fault, FAULT_INVALID_INPUT, "a socket's path holds %d bytes, too few for %s",
                 SOCKET_PATH_MAX, path);
    free(path);
    return NULL;
}

uint64_t os_memory_limit_bytes(void)
{
    return uv_get_total_memory();
}

unsigned os_usable_cores(void)
{
    return uv_available_parallelism();
}

void os_name_thread(const char *name)
{
    (void)name;
}

void os_reserve_little(void)
{
}

int64_t os_available_memory_bytes(void)
{
    uint64_t bytes = uv_get_free_memory();
    return bytes ? (int64_t)bytes : -1;
}

void os_release_memory(void)
{
}

void os_return_large_blocks(void)
{
}

void os_use_one_heap(void)
{
}

void os_prefer_huge_pages(void *start, size_t size)
{
    (void)start;
    (void)size;
}

struct os_boot os_boot(void)
{
    return (struct os_boot){ 0 };
}

bool os_clock_synchronized(void)
{
    return false;
}

void os_notify(const char *state)
{
    (void)state;
}

uint64_t os_watchdog_ms(void)
{
    return 0;
}

bool os_log_is_journal(void)
{
    return false;
}
