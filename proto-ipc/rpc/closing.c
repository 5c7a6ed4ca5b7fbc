#include "proto-ipc/rpc/closing.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"

enum { PATIENCE_NS = 1000000000 };

struct closing {
    nng_socket socket;
    uv_mutex_t lock;
    uv_cond_t changed;
    bool done;
    const void *context;
    struct closing *next;
};

/* Those given up on. They are kept on purpose, and a leak checker has to be able to see that. */
static _Atomic(struct closing *) abandoned;

static void run(void *context)
{
    struct closing *closing = context;
    nng_close(closing->socket);
    uv_mutex_lock(&closing->lock);
    closing->done = true;
    uv_cond_signal(&closing->changed);
    uv_mutex_unlock(&closing->lock);
}

bool ipc_close_socket(nng_socket socket, const void *context)
{
    struct closing *closing = mem_zalloc(sizeof *closing);
    closing->socket = socket;
    closing->context = context;
    uv_mutex_init(&closing->lock);
    uv_cond_init(&closing->changed);

    uv_thread_t thread;
    uv_mutex_lock(&closing->lock);
    int error = uv_thread_create(&thread, run, closing);
    bool started = !error;
    while (!closing->done && !error)
        error = uv_cond_timedwait(&closing->changed, &closing->lock, PATIENCE_NS);
    bool done = closing->done;
    uv_mutex_unlock(&closing->lock);
    if (started && !done) {
        closing->next = atomic_exchange(&abandoned, closing);
        return false; /* the thread keeps closing */
    }

    if (started)
        uv_thread_join(&thread);
    uv_cond_destroy(&closing->changed);
    uv_mutex_destroy(&closing->lock);
    free(closing);
    return done;
}
