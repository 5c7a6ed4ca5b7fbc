#include "common/platform/os.h"

#include <aclapi.h>
#include <ctype.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/platform/security.h"
#include "common/platform/text.h"

enum { RENAME_ATTEMPTS = 100, RENAME_PAUSE_MS = 20 };

/* Being told to stop. */

static SRWLOCK stop_lock = SRWLOCK_INIT;
static uv_async_t *stop_watcher;
static bool stop_requested;

void windows_request_stop(void)
{
    AcquireSRWLockExclusive(&stop_lock);
    stop_requested = true;
    if (stop_watcher)
        uv_async_send(stop_watcher);
    ReleaseSRWLockExclusive(&stop_lock);
}

/* Windows ends the process as soon as a handler returns from a closed console, so none does. */
static BOOL WINAPI on_console_event(DWORD event)
{
    if (event == CTRL_LOGOFF_EVENT || event == CTRL_SHUTDOWN_EVENT)
        return TRUE; /* only a service gets these, and its manager says when to stop */
    windows_request_stop();
    if (event == CTRL_CLOSE_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

void os_watch_stop(uv_async_t *watcher)
{
    AcquireSRWLockExclusive(&stop_lock);
    stop_watcher = watcher;
    if (watcher && stop_requested)
        uv_async_send(watcher);
    ReleaseSRWLockExclusive(&stop_lock);
    /* The latest handler is asked first, and this one must come before libuv's and the C
     * runtime's. */
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

void os_prepare_process(void)
{
    /* A crash must end in a restart, not in a dialog that nobody sees. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

/* Names. Pipes and mutexes are not in the file system, so theirs are made from a directory's. */

char *os_socket_path(const char *directory, const char *name, struct fault *fault)
{
    uv_fs_t real;
    int error = uv_fs_realpath(NULL, &real, directory, NULL);
    /* Some RAM disks cannot tell a real path. */
    wchar_t *path = windows_widen(error ? directory : real.ptr);
    uv_fs_req_cleanup(&real);
    uint64_t digest[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    SHA256((const unsigned char *)path, wcslen(path) * sizeof *path, (unsigned char *)digest);
    free(path);
    if (error != UV_ENOENT && error != UV_EPERM)
        return mem_printf("elxmqttbroker-%016" PRIx64 "-%s", digest[0], name);
    fault_format(fault, FAULT_UNAVAILABLE, "cannot open %s: %s", directory, uv_strerror(error));
    return NULL;
}

/* Locks. */

struct os_lock {
    HANDLE handle;
    bool is_mutex;
};

static struct os_lock *lock_new(HANDLE handle, bool is_mutex)
{
    struct os_lock *lock = mem_alloc(sizeof *lock);
    *lock = (struct os_lock){ handle, is_mutex };
    return lock;
}

struct os_lock *os_lock_file(const char *path, struct fault *fault)
{
    wchar_t *wide = windows_widen(path);
    HANDLE file = CreateFileW(wide, GENERIC_WRITE, FILE_SHARE_READ, NULL, OPEN_ALWAYS,
                              FILE_ATTRIBUTE_NORMAL, NULL);
    DWORD error = GetLastError();
    free(wide);
    if (file != INVALID_HANDLE_VALUE)
        return lock_new(file, false);
    windows_fail(fault, error, "cannot lock %s", path);
    if (error == ERROR_SHARING_VIOLATION)
        fault->code = FAULT_DUPLICATE;
    return NULL;
}

struct os_lock *os_lock_directory(const char *path, struct fault *fault)
{
    char *name = os_socket_path(path, "lock", fault);
    if (!name)
        return NULL;
    char *global_name = mem_printf("Global\\%s", name);
    HANDLE mutex = CreateMutexA(windows_private(), FALSE, global_name);
    if (mutex)
        WaitForSingleObject(mutex, INFINITE); /* one that its holder abandoned is ours too */
    else
        windows_fail(fault, GetLastError(), "cannot lock %s", path);
    free(global_name);
    free(name);
    return mutex ? lock_new(mutex, true) : NULL;
}

void os_unlock(struct os_lock *lock)
{
    if (!lock)
        return;
    if (lock->is_mutex)
        ReleaseMutex(lock->handle);
    CloseHandle(lock->handle);
    free(lock);
}

/* Files. */

int os_make_private(const char *path)
{
    wchar_t *wide = windows_widen(path);
    BOOL present, defaulted;
    ACL *rules = NULL;
    GetSecurityDescriptorDacl(windows_private()->lpSecurityDescriptor, &present, &rules,
                              &defaulted);
    DWORD error = SetNamedSecurityInfoW(
        wide, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION, NULL,
        NULL, rules, NULL);
    free(wide);
    /* FAT, as on a memory stick, knows no rights. */
    return error == ERROR_NOT_SUPPORTED ? 0 : uv_translate_sys_error((int)error);
}

/* A file cannot be replaced while anyone has it open: the other daemon, or a virus scanner. */
int os_replace_file(const char *from, const char *to)
{
    wchar_t *source = windows_widen(from);
    wchar_t *target = windows_widen(to);
    DWORD error = 0;
    for (int i = 0; i < RENAME_ATTEMPTS; i++) {
        bool moved =
            MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
        error = moved ? 0 : GetLastError();
        if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)
            break;
        Sleep(RENAME_PAUSE_MS);
    }
    free(source);
    free(target);
    return uv_translate_sys_error((int)error);
}

/* os_replace_file() has written through. */
int os_sync_directory(const char *path)
{
    (void)path;
    return 0;
}

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

bool os_path_is_absolute(const char *path)
{
    return is_separator(path[0]) || (isalpha((unsigned char)path[0]) && path[1] == ':');
}

int os_path_last_separator(const char *path)
{
    int at = (int)strlen(path) - 1;
    while (at >= 0 && !is_separator(path[at]))
        at--;
    return at;
}

/* The machine, and whoever runs us. */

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
    return (int64_t)uv_get_free_memory();
}

double os_load_average(void)
{
    return -1;
}

static void (*notice_listener)(const char *state);

void windows_forward_notices(void (*listener)(const char *state))
{
    notice_listener = listener;
}

void os_notify(const char *state)
{
    if (notice_listener)
        notice_listener(state);
}

uint64_t os_watchdog_ms(void)
{
    return 0;
}

bool os_log_is_journal(void)
{
    return false;
}

/* The heap does that by itself. */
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

/* Windows has no id for a boot, so one is kept in a volatile key, which is never written to disk.
 * It also ends when the account logs off, and that then passes for a reboot. */
struct os_boot os_boot(void)
{
    struct os_boot boot = { .uptime_ms = (int64_t)GetTickCount64() };
    HKEY key;
    if (RegCreateKeyExW(HKEY_CURRENT_USER, L"Software\\ELXMQTTBrokerBoot", 0, NULL,
                        REG_OPTION_VOLATILE, KEY_QUERY_VALUE | KEY_SET_VALUE, NULL, &key, NULL))
        return boot;
    uint64_t id;
    DWORD size = sizeof id;
    if (!RegGetValueW(key, NULL, L"id", RRF_RT_REG_QWORD, NULL, &id, &size) ||
        (!uv_random(NULL, NULL, &id, sizeof id, 0, NULL) &&
         !RegSetValueExW(key, L"id", 0, REG_QWORD, (const BYTE *)&id, sizeof id)))
        (void)snprintf(boot.id, sizeof boot.id, "%016" PRIx64, id);
    RegCloseKey(key);
    return boot;
}

bool os_clock_synchronized(void)
{
    return false;
}

/* Windows aligns these to 64 KiB. */
void *os_map_chunk(void)
{
    return VirtualAlloc(NULL, OS_CHUNK_BYTES, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void os_unmap_chunk(void *chunk)
{
    VirtualFree(chunk, 0, MEM_RELEASE);
}
