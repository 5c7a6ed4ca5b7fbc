/* The few services of the operating system that libuv does not cover. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "common/base/fault.h"

/* Files private by default, failed writes as errors rather than signals, and the soft descriptor
 * limit raised to the hard one. */
void os_prepare_process(void);

/* Has watcher woken when the system asks this process to stop by other means than a signal, as
 * Windows does. NULL ends that. */
void os_watch_stop(uv_async_t *watcher);

/* An exclusive lock between processes, which ends with its holder. */
struct os_lock;

/* Locks a file, created if need be, without waiting. If another process holds it, the fault's
 * code is FAULT_DUPLICATE. */
struct os_lock *os_lock_file(const char *path, struct fault *fault);
/* Waits for the lock on an existing directory, which may be read-only. */
struct os_lock *os_lock_directory(const char *path, struct fault *fault);
void os_unlock(struct os_lock *lock); /* accepts NULL */

/* These three return 0 or a libuv error. */

/* Closes a file, or a directory and whatever is put into it, to other users. */
int os_make_private(const char *path);
/* A rename that atomically takes the place of an existing file. */
int os_replace_file(const char *from, const char *to);
/* Makes a rename within the directory durable. */
int os_sync_directory(const char *path);

bool os_path_is_absolute(const char *path);
/* The offset of the separator before the last part of path, or -1. */
int os_path_last_separator(const char *path);

/* A spelling of directory/name that fits a local socket's address, valid in this process only. The
 * directory must exist. On Windows it is a name for a pipe. The result is released with free(). */
char *os_socket_path(const char *directory, const char *name, struct fault *fault);
/* What the system has for new allocations, reclaimable caches included; negative if unknown. */
int64_t os_available_memory_bytes(void);
/* The most memory that this process may take from now on: the machine's, its cgroup's or what its
 * own limits leave, whichever is least. 0 if unknown. */
uint64_t os_memory_limit_bytes(void);
/* How many whole cores this process may use, by its affinity and its cgroup's quota; at least 1. */
unsigned os_usable_cores(void);
/* Names the calling thread for top and debuggers, in up to 15 bytes, where the system can. */
void os_name_thread(const char *name);
/* Under a limit on the address space, has threads reserve less of it. Before starting any. */
void os_reserve_little(void);
/* Over a minute; negative if unknown. */
double os_load_average(void);
/* Tells one run of the machine from the next. The id is empty where the system has none. */
struct os_boot {
    char id[40];
    int64_t uptime_ms;
};
struct os_boot os_boot(void);
/* Whether the system is known to have set its wall clock from a time server since it booted. */
bool os_clock_synchronized(void);
/* Gives free heap pages back to the system, where the allocator does not by itself. */
void os_release_memory(void);
/* Has large blocks go back to the system as they are freed. Left in a heap they fragment it. */
void os_return_large_blocks(void);
/* Has all threads allocate from one heap, the only one that os_release_memory() empties fully.
 * For a process whose threads seldom work at once; call it before starting any. */
void os_use_one_heap(void);

/* For a large table that is used all over: fewer faults, and fewer misses of the TLB. */
void os_prefer_huge_pages(void *start, size_t size);

enum { OS_CHUNK_BYTES = 64 << 10 };
/* That much memory, straight from the system and aligned to its size. NULL if there is none. */
void *os_map_chunk(void);
void os_unmap_chunk(void *chunk);

/* Sends a state such as "READY=1" to systemd or Windows' service manager, if that started this
 * process. */
void os_notify(const char *state);
/* How soon systemd expects each "WATCHDOG=1"; 0 if it does not. */
uint64_t os_watchdog_ms(void);
/* Whether standard error goes to the journal, which adds the time and reads a level prefix. */
bool os_log_is_journal(void);

/* Only on Windows, for its service manager. */

/* Has the effect that SIGTERM has elsewhere, even if the loop does not run yet. Any thread. */
void windows_request_stop(void);
/* listener gets what is passed to os_notify(). Before other threads start. */
void windows_forward_notices(void (*listener)(const char *state));
