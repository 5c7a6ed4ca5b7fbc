/* This brokerd as a node of a cluster: joins core/node.h to NATS. docs/dev/cluster.md has the
 * design. Event-loop thread only.
 *
 * A start has two halves. bk_cluster_open() connects, and founds the cluster or fetches its state;
 * until it calls prepared(), users.json and broker.db may be replaced, and must not be opened. */
#pragma once

#include "brokerd/cluster/base/status.h"
#include "brokerd/core/api/node_io.h"
#include "common/base/fault.h"

struct bk_broker;
struct bk_cluster;
struct config;

/* The calls of struct bk_node_io that are not NATS's business. */
struct bk_cluster_handler {
    bool (*configure)(struct bk_broker *broker, const char *digest, struct bytes document);
    bool (*configured)(struct bk_broker *broker, const char *digest);
    void (*changed)(struct bk_broker *broker);
};

/* What whoever starts and stops brokerd is told. */
struct bk_cluster_owner {
    /* The files are this cluster's. The callee opens them, with the next two functions. */
    void (*prepared)(void *context);
    /* After bk_cluster_leave(): the others know, or cannot be told. */
    void (*left)(void *context);
    /* The node cannot go on. With restart, a new process can: it will load a snapshot. */
    void (*failed)(void *context, const struct fault *fault, bool restart);
    void *context;
};

/* For a single broker: fails if its data directory is a node's, which it would put out of step. */
bool bk_cluster_check_single(const struct config *config, struct fault *fault);

/* broker has its loop, config and core. Borrows broker and handler. */
struct bk_cluster *bk_cluster_open(struct bk_broker *broker,
                                   const struct bk_cluster_handler *handler,
                                   const struct bk_cluster_owner *owner, struct fault *fault);
/* Before bk_core_begin_restore(). */
void bk_cluster_enable(struct bk_cluster *cluster);
/* After bk_core_finish_restore(), once the node can serve. */
void bk_cluster_follow(struct bk_cluster *cluster);
/* At the end of every loop turn, after bk_core_flush(). */
void bk_cluster_flush(struct bk_cluster *cluster);

/* broker.db has proved corrupt, and what was salvaged must not pass for the cluster's state. Has
 * the next start load a snapshot; failed() follows, from the loop. */
void bk_cluster_discard_store(struct bk_cluster *cluster);

/* Closes all clients and tells the other nodes; left() follows within 3 s, from the loop. */
void bk_cluster_leave(struct bk_cluster *cluster);
/* After the core has been freed. Accepts NULL. */
void bk_cluster_close(struct bk_cluster *cluster);

/* At any stage. */
void bk_cluster_status(struct bk_cluster *cluster, struct bk_cluster_status *out);
