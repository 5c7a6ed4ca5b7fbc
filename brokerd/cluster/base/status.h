/* How a node stands with NATS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum bk_cluster_stage {
    BK_CLUSTER_WAITING,   /* for NATS, or for JetStream to have a leader */
    BK_CLUSTER_FOUNDING,  /* writes the first snapshot */
    BK_CLUSTER_LOADING,   /* fetches a snapshot */
    BK_CLUSTER_FOLLOWING, /* the files are open, and bk_node_view() says the rest */
};

/* Whether NATS syncs each write before it answers, as durability "power" needs. */
enum bk_cluster_sync {
    BK_SYNC_UNKNOWN,  /* NATS does not tell this account */
    BK_SYNC_PERIODIC, /* at least one server lacks sync_interval: always */
    BK_SYNC_ALWAYS,
};

struct bk_cluster_status {
    enum bk_cluster_stage stage;
    bool connected;
    enum bk_cluster_sync sync;
    uint64_t id;             /* of the cluster; 0 until it is known */
    char server_version[32]; /* empty until it has connected */
    char trouble[512];       /* what it waits for now, in words; empty while all is well */
    char last_error[512];    /* which may be over by now */
    int64_t last_error_ms;   /* UTC; 0 if there was none */
    /* These are a few seconds old. */
    unsigned replicas;         /* NATS servers that should hold the log */
    unsigned current_replicas; /* those that are up to date */
    uint64_t log_first;        /* positions */
    uint64_t log_last;
    uint64_t log_bytes;
    uint64_t snapshot_position; /* the first that the latest snapshot lacks */
    uint64_t snapshot_bytes;
    int64_t snapshot_ms; /* UTC */
};
