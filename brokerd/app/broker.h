/* The parts of a running brokerd, by which they find each other. Event-loop thread only. */
#pragma once

#include <uv.h>

#include "common/containers/list.h"

/* The loop turns at least this often, unless the process is held up. */
enum { BK_LONGEST_SLEEP_MS = 500 };

struct bk_broker {
    uv_loop_t *loop;
    const struct config *config;
    struct bk_events *events;
    struct bk_core *core;
    struct bk_auth *auth;
    struct bk_presence *presence;
    struct bk_store *store; /* NULL without persistence, and until users.json has been read */
    struct bk_net *net;     /* NULL until the state has been restored */
    struct bk_bridges *bridges;
    struct bk_history *history; /* NULL while there is no rule and no file */
    struct bk_sinks *sinks;     /* NULL until it serves, and once it stops */
    struct list errands[2];     /* see control/sinks/errand.h */
    struct bk_cluster *cluster; /* NULL on a single broker */
    struct bk_control *control;
    struct bk_state *state; /* NULL while a node of a cluster waits for its files */
    struct bk_jobs *jobs;   /* NULL until it serves, as are the next two */
    struct bk_watches *watches;
    struct bk_sys *sys;
    struct bk_follower *follower; /* these two likewise, and on a single broker */
    struct bk_proposer *proposer;
    unsigned io_threads;
    int64_t started_ms;
    bool store_failing;     /* broker.db itself, whatever a cluster's log does */
    char store_error[256];  /* why the store is failing, while it is */
    char follow_error[256]; /* likewise, why the cluster's next users.json cannot be taken */
};

/* Gives the core the time. Call it on entering from a libuv callback, before using the core;
 * whatever is then queued is sent, and stored, at the end of the loop's turn. */
void bk_broker_wake(struct bk_broker *broker);
