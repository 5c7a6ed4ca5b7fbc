#include "deploy/launcher/child.h"

#include <signal.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/daemon/service.h"
#include "common/platform/file.h"
#include "deploy/launcher/executable.h"

struct launcher_child {
    struct launcher_child_options options;
    uv_process_t process;
    uv_pipe_t pipe;
    int open_handles;
    char received;
};

static void on_closed(uv_handle_t *handle)
{
    struct launcher_child *child = handle->data;
    if (--child->open_handles == 0)
        free(child);
}

void launcher_child_stop(struct launcher_child *child)
{
    if (!uv_is_closing((uv_handle_t *)&child->pipe))
        uv_close((uv_handle_t *)&child->pipe, on_closed);
}

void launcher_child_kill(struct launcher_child *child)
{
    uv_process_kill(&child->process, SIGKILL);
}

static void release(struct launcher_child *child)
{
    launcher_child_stop(child);
    uv_close((uv_handle_t *)&child->process, on_closed);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal_number)
{
    struct launcher_child *child = process->data;
    release(child);
    child->options.ended(child->options.context, (int)status, signal_number);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct launcher_child *child = handle->data;
    *room = uv_buf_init(&child->received, 1);
}

static void on_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *room)
{
    (void)room;
    struct launcher_child *child = pipe->data;
    if (count != 0)
        uv_read_stop(pipe);
    if (count > 0 && child->options.ready)
        child->options.ready(child->options.context);
}

static int spawn(uv_loop_t *loop, struct launcher_child *child, const char *path)
{
    size_t count = 0;
    while (child->options.arguments[count])
        count++;
    char **argv = mem_alloc((count + 2) * sizeof *argv);
    argv[0] = file_path_beside_program(child->options.name);
    memcpy(argv + 1, child->options.arguments, (count + 1) * sizeof *argv);

    uv_stdio_container_t stdio[] = {
        { .flags = UV_IGNORE },
        { .flags = child->options.quiet ? UV_IGNORE : UV_INHERIT_FD, .data.fd = 1 },
        { .flags = UV_INHERIT_FD, .data.fd = 2 },
        { .flags = UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE | UV_NONBLOCK_PIPE,
          .data.stream = (uv_stream_t *)&child->pipe },
    };
    const uv_process_options_t options = {
        .file = path,
        .args = argv,
        .stdio = stdio,
        .stdio_count = ARRAY_LEN(stdio),
        .exit_cb = on_process_exit,
    };
    uv_os_setenv(SERVICE_PIPE_VARIABLE, "3");
    /* On Windows this also puts it into a Job Object, which ends it if the launcher dies. */
    int error = uv_spawn(loop, &child->process, &options);
    free(argv[0]);
    free(argv);
    return error;
}

struct launcher_child *launcher_child_spawn(uv_loop_t *loop,
                                            const struct launcher_child_options *options,
                                            struct fault *fault)
{
    struct launcher_child *child = mem_zalloc(sizeof *child);
    child->options = *options;
    child->open_handles = 2;
    child->process.data = child;
    child->pipe.data = child;
    uv_pipe_init(loop, &child->pipe, 0);

    char *path = launcher_executable(options->name);
    int error = spawn(loop, child, path);
    if (error) {
        fault_format(fault, FAULT_UNAVAILABLE, "cannot run %s: %s", path, uv_strerror(error));
        release(child);
    } else {
        uv_read_start((uv_stream_t *)&child->pipe, on_alloc, on_read);
    }
    free(path);
    return error ? NULL : child;
}
