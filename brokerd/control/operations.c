#include "brokerd/control/operations.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/broker.h"
#include "brokerd/control/job.h"
#include "brokerd/control/sys.h"
#include "brokerd/control/watch.h"
#include "common/bytes.h"
#include "common/clock.h"

struct bk_operations *bk_operations_open(struct bk_broker *broker)
{
    uint64_t boot = bytes_hash(BYTES("boot"), (uint64_t)clock_utc_ms());
    struct bk_operations *operations = mem_alloc(sizeof *operations);
    *operations = (struct bk_operations){
        .jobs = bk_jobs_open(broker),
        .watches = bk_watches_open(broker),
        .sys = bk_sys_open(broker),
        .started_ms = broker->core->now_ms,
    };
    (void)snprintf(operations->boot, sizeof operations->boot, "%016" PRIx64, boot);
    return operations;
}

void bk_operations_close(struct bk_operations *operations)
{
    if (!operations)
        return;
    bk_sys_close(operations->sys);
    bk_watches_close(operations->watches);
    bk_jobs_close(operations->jobs);
    free(operations);
}
