#include "brokerd/control/config/cluster.h"

/* No change of users.json is proposed yet, so none can come. */
static bool configure(struct bk_broker *broker, const char *digest, struct bytes document)
{
    (void)broker;
    (void)digest;
    (void)document;
    return false;
}

static void changed(struct bk_broker *broker)
{
    (void)broker;
}

const struct bk_cluster_handler bk_state_cluster_handler = { configure, changed };
