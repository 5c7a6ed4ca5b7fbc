/* When a peer hangs up before the handshake, nng 1.5 takes the EPIPE for its own listener having
 * been closed, and never accepts again. All that shows of it is an error count. So while nobody is
 * connected that count is watched, and a listener that has one is replaced. */
#include "proto-ipc/rpc/listener.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/text/log.h"
#include "proto-ipc/rpc/access.h"
#include "proto-ipc/rpc/message.h"

enum { CHECK_INTERVAL_MS = 100 };

struct ipc_listener {
    nng_socket socket;
    nng_listener listener;
    bool listening;
    char *url;
    atomic_int peers;
    uv_timer_t timer;
};

static void count_peer(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    (void)pipe;
    struct ipc_listener *l = context;
    atomic_fetch_add(&l->peers, event == NNG_PIPE_EV_ADD_PRE ? 1 : -1);
}

static bool start(struct ipc_listener *l, struct fault *fault)
{
    l->listening = ipc_check(nng_listener_create(&l->listener, l->socket, l->url), l->url, fault) &&
                   ipc_check(ipc_restrict_listener(l->listener), l->url, fault) &&
                   ipc_check(nng_listener_start(l->listener, 0), l->url, fault);
    return l->listening;
}

static bool has_failed(const struct ipc_listener *l)
{
    nng_stat *all = NULL;
    if (nng_stats_get(&all) != 0)
        return false;
    nng_stat *errors = nng_stat_find(nng_stat_find_listener(all, l->listener), "other");
    bool failed = errors && nng_stat_value(errors) > 0;
    nng_stats_free(all);
    return failed;
}

static void check(uv_timer_t *timer)
{
    struct ipc_listener *l = CONTAINER_OF(timer, struct ipc_listener, timer);
    if (atomic_load(&l->peers) > 0 || (l->listening && !has_failed(l)))
        return;
    struct fault fault;
    bool first_try = l->listening;
    nng_listener_close(l->listener);
    if (!start(l, &fault) && first_try)
        log_error("cannot listen again, and will keep trying: %s", fault.message);
}

struct ipc_listener *ipc_listener_open(uv_loop_t *loop, nng_socket socket, const char *url,
                                       struct fault *fault)
{
    struct ipc_listener *l = mem_zalloc(sizeof *l);
    l->socket = socket;
    l->url = mem_strdup(url);
    uv_timer_init(loop, &l->timer);
    uv_timer_start(&l->timer, check, CHECK_INTERVAL_MS, CHECK_INTERVAL_MS);
    if (ipc_check(nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, count_peer, l), url, fault) &&
        ipc_check(nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, count_peer, l), url, fault) &&
        start(l, fault))
        return l;
    ipc_listener_close(l, true);
    return NULL;
}

static void timer_closed(uv_handle_t *timer)
{
    struct ipc_listener *l = CONTAINER_OF(timer, struct ipc_listener, timer);
    free(l->url);
    free(l);
}

void ipc_listener_close(struct ipc_listener *listener, bool socket_closed)
{
    if (listener)
        uv_close((uv_handle_t *)&listener->timer, socket_closed ? timer_closed : NULL);
}
