/* The parts of a running adminsrv. The pointers are set before the first request and stay valid
 * until after the last; each part does its own locking. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "adminsrv/http/route.h"
#include "proto-ipc/reason.h"

struct adm_app {
    const struct config *config;
    struct adm_state *state;     /* users.json, and the link to brokerd */
    struct adm_db *db;           /* admin.db */
    struct adm_account *account; /* the administrator's password and logins */
    struct adm_events *events;
    struct adm_timeline *timeline; /* of the history */
    struct adm_problems *problems;
    struct adm_monitor *monitor;

    /* What api/routes.h declares. It comes by this way so that http/ need not know api/. */
    const struct adm_route *const *routes;
    const char *const *(*route_parameters)(const struct adm_route *route);

    atomic_bool web_listening; /* web.addr is bound, and no longer waited for */
    atomic_bool draining;      /* streams should end once they have sent what there is */
    atomic_bool stopping;      /* whatever is slow should give up */
    atomic_int open_streams;
    uv_mutex_t backup_lock; /* the copies share one scratch file */
};

/* Records a change as an `admin` event that names the caller. The detail says what changed, and
 * holds no secret. The event can be listed as soon as this returns. */
void adm_audit(const struct adm_request *request, enum reason reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Records an event that no request caused. Any thread. */
void adm_events_raise(struct adm_events *events, enum event_type type, enum reason reason,
                      const char *format, ...) __attribute__((format(printf, 4, 5)));
