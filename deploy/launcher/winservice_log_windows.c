/* All three processes write into one pipe, and a thread empties it into the file, so that one
 * writer alone decides when the file is full. */
#include "deploy/launcher/winservice_log.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/platform/text.h"

enum { MAX_FILE_SIZE = 10 << 20, PIPE_SIZE = 64 << 10, TAIL_SIZE = 2048 };

static struct {
    char *path;
    char *previous_path;
    HANDLE file;
    int64_t size;
    int source;
    uv_thread_t thread;
    struct buf tail;
} journal;

char *winservice_log_path(const struct flags *flags)
{
    static const char name[] = "elxmqttbroker.log";
    if (!flags->config)
        return file_path_beside_program(name);
    char *directory = file_path_directory(flags->config);
    char *path = file_path_join(directory, name);
    free(directory);
    return path;
}

static DWORD open_file(DWORD disposition)
{
    wchar_t *path = windows_widen(journal.path);
    journal.file = CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                               disposition, FILE_ATTRIBUTE_NORMAL, NULL);
    DWORD error = journal.file == INVALID_HANDLE_VALUE ? GetLastError() : 0;
    free(path);
    LARGE_INTEGER end = { 0 };
    SetFilePointerEx(journal.file, end, &end, FILE_END);
    journal.size = error ? MAX_FILE_SIZE : end.QuadPart; /* so that the next line tries again */
    return error;
}

/* If a viewer keeps the file from being renamed, it is emptied: the limit holds either way. */
static void rotate(void)
{
    if (journal.file != INVALID_HANDLE_VALUE) {
        CloseHandle(journal.file);
        os_replace_file(journal.path, journal.previous_path);
    }
    open_file(CREATE_ALWAYS);
}

static void append(struct bytes lines)
{
    if (journal.size + (int64_t)lines.len > MAX_FILE_SIZE)
        rotate();
    DWORD written = 0;
    WriteFile(journal.file, lines.ptr, (DWORD)lines.len, &written, NULL);
    journal.size += written;

    buf_append(&journal.tail, lines);
    if (journal.tail.len > TAIL_SIZE)
        buf_consume(&journal.tail, journal.tail.len - TAIL_SIZE);
}

static void pump(void *unused)
{
    (void)unused;
    struct buf pending = { 0 };
    for (int got; (got = _read(journal.source, buf_reserve(&pending, PIPE_SIZE), PIPE_SIZE)) > 0;) {
        size_t whole = pending.len += (size_t)got;
        while (whole && pending.ptr[whole - 1] != '\n')
            whole--;
        append(bytes_of(pending.ptr, whole));
        buf_consume(&pending, whole);
    }
    buf_deinit(&pending);
}

/* Takes descriptor. */
static void redirect_output(int descriptor)
{
    _dup2(descriptor, 1);
    _dup2(descriptor, 2);
    _close(descriptor);
    /* A service starts without streams, and freopen() refuses one that was never open. */
    stderr->_file = 2;
}

bool winservice_log_open(const char *path, struct fault *fault)
{
    journal.path = mem_strdup(path);
    journal.previous_path = mem_printf("%s.1", path);
    DWORD error = open_file(OPEN_ALWAYS);
    if (error)
        return windows_fail(fault, error, "cannot write %s", path);

    /* Descriptors 0 to 2 are filled first, so that the pipe cannot get one of them. */
    int filler;
    do
        filler = _open("NUL", _O_RDWR);
    while (filler >= 0 && filler <= 2);
    _close(filler);
    int ends[2];
    if (_pipe(ends, PIPE_SIZE, _O_BINARY | _O_NOINHERIT) != 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot make a pipe for %s", path);
    journal.source = ends[0];
    redirect_output(ends[1]);
    return uv_thread_create(&journal.thread, pump, NULL) == 0 ||
           fault_set(fault, FAULT_UNAVAILABLE, "cannot start a thread for %s", path);
}

char *winservice_log_close(void)
{
    redirect_output(_open("NUL", _O_WRONLY));
    uv_thread_join(&journal.thread);
    _close(journal.source);
    CloseHandle(journal.file);
    char *tail = bytes_dup(buf_bytes(&journal.tail));
    buf_deinit(&journal.tail);
    free(journal.previous_path);
    free(journal.path);
    return tail;
}
