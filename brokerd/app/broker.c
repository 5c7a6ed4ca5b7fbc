#include "brokerd/app/broker.h"

#include "brokerd/core/core.h"
#include "common/base/clock.h"

enum { PAUSE_MS = BK_LONGEST_SLEEP_MS + 250 };

void bk_broker_wake(struct bk_broker *broker)
{
    struct bk_core *core = broker->core;
    int64_t before_ms = bk_core_now_ms(core);
    bk_core_set_time(core, clock_monotonic_ms(), clock_utc_ms());
    if (bk_core_now_ms(core) - before_ms > PAUSE_MS)
        bk_core_resumed(core);
}
