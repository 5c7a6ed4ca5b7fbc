#include "adminsrv/base/ticker.h"

#include <stdbool.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/text/log.h"

struct adm_ticker {
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t woken;
    bool stopping;
    int pause_ms;
    void (*tick)(void *context);
    void *context;
};

static void run(void *argument)
{
    struct adm_ticker *ticker = argument;
    for (bool stopping = false; !stopping;) {
        ticker->tick(ticker->context);
        uv_mutex_lock(&ticker->lock);
        if (!ticker->stopping)
            uv_cond_timedwait(&ticker->woken, &ticker->lock, (uint64_t)ticker->pause_ms * 1000000);
        stopping = ticker->stopping;
        uv_mutex_unlock(&ticker->lock);
    }
}

struct adm_ticker *adm_ticker_start(int pause_ms, void (*tick)(void *context), void *context)
{
    struct adm_ticker *ticker = mem_alloc(sizeof *ticker);
    *ticker = (struct adm_ticker){ .pause_ms = pause_ms, .tick = tick, .context = context };
    uv_mutex_init(&ticker->lock);
    uv_cond_init(&ticker->woken);
    int error = uv_thread_create(&ticker->thread, run, ticker);
    if (error) {
        log_error("cannot start a thread: %s", uv_strerror(error));
        abort();
    }
    return ticker;
}

void adm_ticker_stop(struct adm_ticker *ticker)
{
    uv_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    uv_cond_signal(&ticker->woken);
    uv_mutex_unlock(&ticker->lock);
    uv_thread_join(&ticker->thread);
    uv_cond_destroy(&ticker->woken);
    uv_mutex_destroy(&ticker->lock);
    free(ticker);
}
