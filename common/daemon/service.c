#include "common/daemon/service.h"

#include <signal.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/os.h"
#include "common/text/log.h"

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP };

struct service {
    void (*stop)(void *context); /* NULL once called */
    void *context;
    uv_signal_t signals[ARRAY_LEN(handled_signals)];
    uv_async_t stop_request;
    uv_timer_t watchdog;
    uv_pipe_t launcher;
    uv_write_t ready;
    bool has_launcher;
    char discarded;
    size_t open_handles;
};

/* Under the launcher, it alone speaks to systemd. */
static void notify(const struct service *service, const char *state)
{
    if (!service->has_launcher)
        os_notify(state);
}

static void request_stop(struct service *service)
{
    void (*stop)(void *context) = service->stop;
    if (!stop)
        return;
    service->stop = NULL;
    notify(service, "STOPPING=1");
    stop(service->context);
}

static void on_signal(uv_signal_t *handle, int number)
{
    /* Renewal hooks and log rotation send SIGHUP out of habit; it must not cost the clients. */
    if (number == SIGHUP)
        log_info("SIGHUP ignored: certificates reload by themselves, config.json at a restart");
    else
        request_stop(handle->data);
}

static void on_stop_request(uv_async_t *handle)
{
    request_stop(handle->data);
}

static void on_watchdog(uv_timer_t *timer)
{
    notify(timer->data, "WATCHDOG=1");
}

static void on_launcher_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct service *service = handle->data;
    *room = uv_buf_init(&service->discarded, 1);
}

static void on_launcher_read(uv_stream_t *pipe, ssize_t count, const uv_buf_t *room)
{
    (void)room;
    if (count < 0) {
        uv_read_stop(pipe);
        request_stop(pipe->data);
    }
}

static void attach_launcher(struct service *service)
{
    const char *descriptor = getenv(SERVICE_PIPE_VARIABLE);
    service->has_launcher =
        descriptor && uv_pipe_open(&service->launcher, (int)strtol(descriptor, NULL, 10)) == 0;
    if (service->has_launcher)
        uv_read_start((uv_stream_t *)&service->launcher, on_launcher_alloc, on_launcher_read);
}

struct service *service_open(uv_loop_t *loop, void (*stop)(void *context), void *context)
{
    struct service *service = mem_zalloc(sizeof *service);
    service->stop = stop;
    service->context = context;
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        uv_signal_init(loop, &service->signals[i]);
        service->signals[i].data = service;
        uv_signal_start(&service->signals[i], on_signal, handled_signals[i]);
    }
    uv_async_init(loop, &service->stop_request, on_stop_request);
    service->stop_request.data = service;
    os_watch_stop(&service->stop_request);

    uv_timer_init(loop, &service->watchdog);
    service->watchdog.data = service;
    uint64_t period_ms = os_watchdog_ms() / 3;
    if (period_ms)
        uv_timer_start(&service->watchdog, on_watchdog, period_ms, period_ms);

    uv_pipe_init(loop, &service->launcher, 0);
    service->launcher.data = service;
    attach_launcher(service);
    return service;
}

void service_ready(struct service *service)
{
    notify(service, "READY=1");
    if (service->has_launcher) {
        uv_buf_t byte = uv_buf_init("\n", 1);
        uv_write(&service->ready, (uv_stream_t *)&service->launcher, &byte, 1, NULL);
    }
}

static void on_closed(uv_handle_t *handle)
{
    struct service *service = handle->data;
    if (--service->open_handles == 0)
        free(service);
}

static void close_handle(struct service *service, void *handle)
{
    service->open_handles++;
    uv_close(handle, on_closed);
}

void service_close(struct service *service)
{
    service->stop = NULL;
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        close_handle(service, &service->signals[i]);
        /* A second signal must not cut short the last writes to the store. */
        (void)signal(handled_signals[i], SIG_IGN);
    }
    os_watch_stop(NULL);
    close_handle(service, &service->stop_request);
    close_handle(service, &service->watchdog);
    close_handle(service, &service->launcher);
}
