/* Windows has no clusters: config.json refuses their keys, so nothing gets past opening. */
#include "brokerd/cluster/cluster.h"

#include <stddef.h>

bool bk_cluster_check_single(const struct config *config, struct fault *fault)
{
    (void)config;
    (void)fault;
    return true;
}

struct bk_cluster *bk_cluster_open(struct bk_broker *broker,
                                   const struct bk_cluster_handler *handler,
                                   const struct bk_cluster_owner *owner, struct fault *fault)
{
    (void)broker;
    (void)handler;
    (void)owner;
    fault_format(fault, FAULT_UNAVAILABLE, "the Windows version cannot be a node of a cluster");
    return NULL;
}

void bk_cluster_enable(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_follow(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_flush(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_discard_store(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_leave(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_close(struct bk_cluster *cluster)
{
    (void)cluster;
}

void bk_cluster_status(struct bk_cluster *cluster, struct bk_cluster_status *out)
{
    (void)cluster;
    *out = (struct bk_cluster_status){ 0 };
}
