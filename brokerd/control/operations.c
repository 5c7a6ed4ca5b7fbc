#include "brokerd/control/operations.h"

#include <stdlib.h>

#include "brokerd/broker.h"
#include "brokerd/control/job.h"
#include "brokerd/control/sys.h"
#include "brokerd/control/watch.h"
#include "brokerd/core/core.h"
#include "common/base/mem.h"

struct bk_operations *bk_operations_open(struct bk_broker *broker)
{
    struct bk_operations *operations = mem_alloc(sizeof *operations);
    *operations = (struct bk_operations){
        .jobs = bk_jobs_open(broker),
        .watches = bk_watches_open(broker),
        .sys = bk_sys_open(broker),
        .started_ms = broker->core->now_ms,
    };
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
