#include <stdlib.h>

#include "adminsrv/state/internal.h"
#include "common/clock.h"
#include "common/mem.h"

enum {
    HELLO_TIMEOUT_MS = 3000,
    PAUSE_UP_MS = 500,
    PAUSE_DOWN_MS = 50,
    /* After a failure that needs an operator, such as a damaged file; each is logged. */
    SYNC_RETRY_MS = 10000,
};

struct adm_watcher {
    struct adm_state *state;
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t stop_requested;
    bool stopping;
    int64_t next_sync_ms;
};

static bool is_in_step(struct adm_state *state, struct json_object *status)
{
    bool same = bytes_equal(jsonx_bytes(jsonx_get(status, "digest")),
                            bytes_str(adm_state_lock(state)->digest));
    adm_state_unlock(state);
    return same && !jsonx_get(status, "configAuth");
}

/* brokerd counts as up only after the attempt to bring it in step, so that whoever waits for that
 * finds earlier changes in force. */
static void look(struct adm_watcher *watcher)
{
    struct adm_state *state = watcher->state;
    struct fault fault;
    struct json_object *status = adm_state_call(state, "hello", NULL, HELLO_TIMEOUT_MS, &fault);
    if (!status) {
        watcher->next_sync_ms = 0;
    } else if (!is_in_step(state, status) && clock_monotonic_ms() >= watcher->next_sync_ms) {
        uv_mutex_lock(&state->changing);
        if (!adm_change_sync_broker(state))
            watcher->next_sync_ms = clock_monotonic_ms() + SYNC_RETRY_MS;
        uv_mutex_unlock(&state->changing);
    }
    atomic_store(&state->broker_up, status != NULL);
    json_object_put(status);
}

/* False once it is time to stop. */
static bool rest(struct adm_watcher *watcher)
{
    uint64_t pause_ms = adm_state_broker_up(watcher->state) ? PAUSE_UP_MS : PAUSE_DOWN_MS;
    uv_mutex_lock(&watcher->lock);
    if (!watcher->stopping)
        (void)uv_cond_timedwait(&watcher->stop_requested, &watcher->lock, pause_ms * 1000000);
    bool going_on = !watcher->stopping;
    uv_mutex_unlock(&watcher->lock);
    return going_on;
}

static void run(void *context)
{
    do
        look(context);
    while (rest(context));
}

static void release(struct adm_watcher *watcher)
{
    uv_cond_destroy(&watcher->stop_requested);
    uv_mutex_destroy(&watcher->lock);
    free(watcher);
}

struct adm_watcher *adm_watcher_start(struct adm_state *state, struct fault *fault)
{
    struct adm_watcher *watcher = mem_zalloc(sizeof *watcher);
    watcher->state = state;
    uv_mutex_init(&watcher->lock);
    uv_cond_init(&watcher->stop_requested);
    int status = uv_thread_create(&watcher->thread, run, watcher);
    if (status == 0)
        return watcher;
    fault_format(fault, FAULT_UNAVAILABLE, "cannot start a thread: %s", uv_strerror(status));
    release(watcher);
    return NULL;
}

void adm_watcher_stop(struct adm_watcher *watcher)
{
    if (!watcher)
        return;
    uv_mutex_lock(&watcher->lock);
    watcher->stopping = true;
    uv_cond_signal(&watcher->stop_requested);
    uv_mutex_unlock(&watcher->lock);
    uv_thread_join(&watcher->thread);
    release(watcher);
}
