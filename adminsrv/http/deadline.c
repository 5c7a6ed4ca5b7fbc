#include "adminsrv/http/deadline.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/http/socket.h"
#include "adminsrv/ticker.h"
#include "common/clock.h"
#include "common/list.h"
#include "common/mem.h"

enum { SWEEP_MS = 1000 };

#define NEVER INT64_MAX

struct deadline {
    struct list_node in_list;
    struct MHD_Connection *connection;
    _Atomic int64_t due_ms;
};

struct adm_deadlines {
    struct adm_ticker *ticker;
    uv_mutex_t lock; /* a connection leaves the list before its socket is closed */
    struct list list;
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
    LIST_EACH (node, &deadlines->list) {
        struct deadline *deadline = CONTAINER_OF(node, struct deadline, in_list);
        if (now_ms >= deadline->due_ms)
            adm_socket_cut(deadline->connection);
    }
    uv_mutex_unlock(&deadlines->lock);
}

struct adm_deadlines *adm_deadlines_new(void)
{
    struct adm_deadlines *deadlines = mem_zalloc(sizeof *deadlines);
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

void adm_deadlines_notify(void *deadlines, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what)
{
    struct adm_deadlines *all = deadlines;
    struct deadline *deadline = *state;
    uv_mutex_lock(&all->lock);
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = deadline = mem_zalloc(sizeof *deadline);
        deadline->connection = connection;
        deadline->due_ms = from_now(ADM_FIRST_REQUEST_TIMEOUT_S);
        list_append(&all->list, &deadline->in_list);
    } else if (deadline) {
        list_remove(&all->list, &deadline->in_list);
        free(deadline);
    }
    uv_mutex_unlock(&all->lock);
}

static struct deadline *deadline_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void adm_deadline_lift(struct MHD_Connection *connection)
{
    deadline_of(connection)->due_ms = NEVER;
}

void adm_deadline_renew(struct MHD_Connection *connection)
{
    deadline_of(connection)->due_ms = from_now(ADM_IDLE_TIMEOUT_S);
}
