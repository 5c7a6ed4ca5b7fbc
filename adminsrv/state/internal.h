/* The inside of struct adm_state. Private to this folder. */
#pragma once

#include <stdatomic.h>

#include <uv.h>

#include "proto-ipc/document/delta.h"
#include "proto-ipc/rpc/client.h"

struct adm_state {
    char *path;
    bool in_cluster;
    uv_mutex_t proposing; /* in a cluster, held through a whole change; taken before the next two */
    /* The document changes only with both locks held, so either is enough for reading it. */
    uv_mutex_t changing; /* held through a whole transaction; taken first */
    uv_mutex_t reading;  /* held briefly */
    struct document document;
    uv_stat_t file;      /* as it was when last read or written; changes as the document does */
    uv_mutex_t key_lock; /* for the next, which is also read under the others; taken last */
    char etag_key[PASSWORD_SECRET_SIZE];
    atomic_uint outside_changes;

    struct ipc_client *client;
    uint64_t transaction; /* the number of the last one; under changing */
    atomic_bool broker_up;
    atomic_bool administers;
    struct adm_ticker *watcher;
    int64_t next_look_ms; /* these two are the watcher's own */
    int64_t next_sync_ms;
};
