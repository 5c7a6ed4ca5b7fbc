#include "brokerd/control/config/cluster.h"

#include "brokerd/app/broker.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/control/config/follower.h"
#include "brokerd/control/config/proposer.h"
#include "brokerd/control/config/state.h"
#include "brokerd/sink/sinks.h"

/* A brokerd that is stopping has no follower, and takes no more part. */

static bool configure(struct bk_broker *broker, const char *digest, struct bytes document)
{
    return broker->follower && bk_follower_configure(broker->follower, digest, document);
}

static bool configured(struct bk_broker *broker, const char *digest)
{
    return !broker->follower || strcmp(bk_state_document(broker->state)->digest, digest) == 0;
}

static void changed(struct bk_broker *broker)
{
    if (!broker->follower)
        return;
    bk_bridges_follow_lead(broker->bridges);
    bk_sinks_follow_lead(broker->sinks);
    bk_proposer_review(broker->proposer);
}

const struct bk_cluster_handler bk_state_cluster_handler = { configure, configured, changed };
