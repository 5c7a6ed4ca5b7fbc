/* The parts of a running brokerd, as the IPC handlers see them. Event-loop thread only. */
#pragma once

#include <uv.h>

struct bk_broker {
    uv_loop_t *loop;
    const struct config *config;
    struct bk_events *events;
    struct bk_core *core;
    struct bk_auth *auth;
    struct bk_store *store; /* NULL without persistence, and until users.json has been read */
    struct bk_net *net;     /* NULL until the state has been restored */
    struct bk_bridges *bridges;
    struct bk_control *control;
    struct bk_state *state;
    struct bk_jobs *jobs; /* NULL until it serves, as are the next two */
    struct bk_watches *watches;
    struct bk_sys *sys;
    int64_t started_ms;
    char store_error[256]; /* why the store is failing, while it is */
};

/* Runs brokerd until it is told to stop; returns its exit status. */
int bk_main(int argc, char **argv);

/* Gives the core the time. Call it on entering from a libuv callback, before using the core;
 * whatever is then queued is sent, and stored, at the end of the loop's turn. */
void bk_broker_wake(struct bk_broker *broker);
