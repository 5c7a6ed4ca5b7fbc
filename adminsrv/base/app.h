/* The parts of a running adminsrv. The pointers are set before the first request and stay valid
 * until after the last; each part does its own locking. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

struct adm_route;

struct adm_app {
    const struct config *config;
    struct adm_state *state;     /* users.json, and the link to brokerd */
    struct adm_db *db;           /* admin.db */
    struct adm_account *account; /* the administrator's password and logins */
    struct adm_events *events;
    struct adm_timeline *timeline; /* of the history */
    struct adm_problems *problems;
    struct adm_monitor *monitor;
    char cookie_name[24];

    /* What api/routes.h declares. It comes by this way so that http/ need not know api/. */
    const struct adm_route *const *routes;
    const char *const *(*route_parameters)(const struct adm_route *route);

    atomic_bool web_listening; /* web.addr is bound, and no longer waited for */
    atomic_bool draining;      /* streams should end once they have sent what there is */
    atomic_bool stopping;      /* whatever is slow should give up */
    atomic_int open_streams;
    uv_mutex_t backup_lock; /* the copies share one scratch file */
};
