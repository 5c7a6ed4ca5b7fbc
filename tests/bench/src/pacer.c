#include "tests/bench/src/pacer.h"

#include <stdbool.h>
#include <stdlib.h>

#include "common/base/mem.h"

struct pacer {
    uv_async_t wake;
    uv_thread_t thread;
    uv_mutex_t mutex;
    uv_cond_t stop;
    bool stopping;
    uint64_t start_ns;
};

static void tick(void *argument)
{
    struct pacer *pacer = argument;
    uv_mutex_lock(&pacer->mutex);
    while (!pacer->stopping) {
        uint64_t into_tick = (uv_hrtime() - pacer->start_ns) % PACER_TICK_NS;
        (void)uv_cond_timedwait(&pacer->stop, &pacer->mutex, PACER_TICK_NS - into_tick);
        uv_async_send(&pacer->wake);
    }
    uv_mutex_unlock(&pacer->mutex);
}

struct pacer *pacer_new(uv_loop_t *loop, uint64_t start_ns)
{
    struct pacer *pacer = mem_alloc(sizeof *pacer);
    *pacer = (struct pacer){ .wake.data = pacer, .start_ns = start_ns };
    if (uv_async_init(loop, &pacer->wake, NULL) || uv_mutex_init(&pacer->mutex) ||
        uv_cond_init(&pacer->stop) || uv_thread_create(&pacer->thread, tick, pacer))
        abort();
    return pacer;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void pacer_free(struct pacer *pacer)
{
    if (!pacer)
        return;
    uv_mutex_lock(&pacer->mutex);
    pacer->stopping = true;
    uv_mutex_unlock(&pacer->mutex);
    uv_thread_join(&pacer->thread);
    uv_cond_destroy(&pacer->stop);
    uv_mutex_destroy(&pacer->mutex);
    uv_close((uv_handle_t *)&pacer->wake, on_closed);
}
