#include "adminsrv/http/deadline.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/base/allowance.h"
#include "adminsrv/base/ticker.h"
#include "adminsrv/http/socket.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/containers/list.h"

enum {
    SWEEP_MS = 1000,
    MAX_UNIDENTIFIED = 1024, /* well below what server.c lets one address have */
};

#define NEVER INT64_MAX

struct deadline {
    struct list_node in_list;
    struct adm_deadlines *all;
    struct MHD_Connection *connection;
    int64_t due_ms;
    bool idles_longer; /* than ADM_IDLE_TIMEOUT_S, until its first request */
};

struct adm_deadlines {
    struct adm_state *state;
    struct adm_ticker *ticker;
    uv_mutex_t lock;          /* a connection leaves the list before its socket is closed */
    struct list unidentified; /* oldest first */
    size_t count;
};

static int64_t from_now(int64_t seconds)
{
    return clock_monotonic_ms() + seconds * 1000;
}

static void sweep(void *context)
{
    struct adm_deadlines *deadlines = context;
    int64_t now_ms = clock_monotonic_ms();
    uv_mutex_lock(&deadlines->lock);
    LIST_EACH (node, &deadlines->unidentified) {
        struct deadline *deadline = CONTAINER_OF(node, struct deadline, in_list);
        if (now_ms >= deadline->due_ms)
            adm_socket_cut(deadline->connection);
    }
    uv_mutex_unlock(&deadlines->lock);
}

struct adm_deadlines *adm_deadlines_new(struct adm_state *state)
{
    struct adm_deadlines *deadlines = mem_zalloc(sizeof *deadlines);
    deadlines->state = state;
    uv_mutex_init(&deadlines->lock);
    deadlines->ticker = adm_ticker_start(SWEEP_MS, sweep, deadlines);
    return deadlines;
}

void adm_deadlines_free(struct adm_deadlines *deadlines)
{
    adm_ticker_stop(deadlines->ticker);
    uv_mutex_destroy(&deadlines->lock);
    free(deadlines);
}

static void leave(struct deadline *deadline)
{
    if (!list_linked(&deadline->in_list))
        return;
    list_remove(&deadline->all->unidentified, &deadline->in_list);
    deadline->all->count--;
}

static void join(struct deadline *deadline, int64_t seconds)
{
    struct adm_deadlines *all = deadline->all;
    for (size_t most = adm_allowance(MAX_UNIDENTIFIED, 8); all->count >= most;) {
        struct deadline *oldest = CONTAINER_OF(all->unidentified.first, struct deadline, in_list);
        adm_socket_cut(oldest->connection);
        leave(oldest);
    }
    deadline->due_ms = from_now(seconds);
    list_append(&all->unidentified, &deadline->in_list);
    all->count++;
}

void adm_deadlines_notify(void *deadlines, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what)
{
    struct adm_deadlines *all = deadlines;
    struct deadline *deadline = *state;
    unsigned seconds = adm_state_connect_timeout_s(all->state);
    bool idles_longer = what == MHD_CONNECTION_NOTIFY_STARTED && seconds > ADM_IDLE_TIMEOUT_S;
    if (idles_longer)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
    uv_mutex_lock(&all->lock);
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = deadline = mem_alloc(sizeof *deadline);
        *deadline =
            (struct deadline){ .all = all, .connection = connection, .idles_longer = idles_longer };
        join(deadline, seconds);
    } else if (deadline) {
        leave(deadline);
        free(deadline);
    }
    uv_mutex_unlock(&all->lock);
}

static struct deadline *deadline_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void adm_deadline_lift(struct MHD_Connection *connection, bool known)
{
    struct deadline *deadline = deadline_of(connection);
    if (deadline->idles_longer)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, ADM_IDLE_TIMEOUT_S);
    deadline->idles_longer = false;
    uv_mutex_lock(&deadline->all->lock);
    deadline->due_ms = NEVER;
    if (known)
        leave(deadline);
    uv_mutex_unlock(&deadline->all->lock);
}

void adm_deadline_renew(struct MHD_Connection *connection)
{
    struct deadline *deadline = deadline_of(connection);
    uv_mutex_lock(&deadline->all->lock);
    leave(deadline);
    join(deadline, ADM_IDLE_TIMEOUT_S);
    uv_mutex_unlock(&deadline->all->lock);
}

/* libmicrohttpd counts from now when a connection that had no time-out is given one. */
void adm_deadline_restart_idle_time(struct MHD_Connection *connection)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, ADM_IDLE_TIMEOUT_S);
}
