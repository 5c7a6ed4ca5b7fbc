#include "brokerd/control/operations.h"

#include "brokerd/app/broker.h"
#include "brokerd/control/config/follower.h"
#include "brokerd/control/config/proposer.h"
#include "brokerd/control/request/job.h"
#include "brokerd/control/status/sys.h"
#include "brokerd/control/traffic/watch.h"
#include "brokerd/core/core.h"

void bk_operations_open(struct bk_broker *broker)
{
    broker->started_ms = bk_core_now_ms(broker->core);
    broker->jobs = bk_jobs_open(broker);
    broker->watches = bk_watches_open(broker);
    broker->sys = bk_sys_open(broker);
    if (broker->cluster) {
        broker->follower = bk_follower_open(broker);
        broker->proposer = bk_proposer_open(broker);
    }
}

void bk_operations_close(struct bk_broker *broker)
{
    if (!broker->jobs)
        return;
    bk_proposer_close(broker->proposer);
    bk_follower_close(broker->follower);
    broker->proposer = NULL;
    broker->follower = NULL;
    bk_sys_close(broker->sys);
    bk_watches_close(broker->watches);
    bk_jobs_close(broker->jobs);
}
