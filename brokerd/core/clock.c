#include "brokerd/core/clock.h"

#include <stdlib.h>

#include "brokerd/core/core.h"

/* 2025-01-01. This program is newer, so a clock that shows less has not been set. */
#define EARLIEST_UTC_MS INT64_C(1735689600000)

/* A clock that is corrected by this little was not wrong. */
enum { TOLERANCE_MS = 60000, STEP_MS = 1000 };

static bool was_behind(const struct bk_clock_record *reading)
{
    return reading->utc_ms < EARLIEST_UTC_MS ||
           reading->utc_ms < reading->latest_utc_ms - TOLERANCE_MS;
}

int64_t bk_clock_downtime_ms(const struct bk_clock_record *before,
                             const struct bk_clock_record *after)
{
    if (after->boot_id.len && bytes_equal(before->boot_id, after->boot_id) &&
        after->uptime_ms >= before->uptime_ms)
        return after->uptime_ms - before->uptime_ms;
    /* If the wall clock has been put right meanwhile, the correction would pass for downtime. */
    if (was_behind(before) || (after->synchronized && !before->synchronized))
        return 0;
    return after->utc_ms > before->utc_ms ? after->utc_ms - before->utc_ms : 0;
}

static void set_now(struct bk_core *core, int64_t now_ms)
{
    core->clock.offset_ms += now_ms - core->now_ms;
    core->clock.wall_lead_ms = core->utc_ms - now_ms;
    core->now_ms = now_ms;
}

void bk_clock_start(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms, struct os_boot boot)
{
    core->clock = (struct bk_clock){ .boot = boot };
    core->clock.boot.uptime_ms -= monotonic_ms;
    bk_core_set_time(core, monotonic_ms, utc_ms);
    set_now(core, utc_ms > 0 ? utc_ms : 1); /* in a record, 0 stands for no time */
}

void bk_clock_restore(struct bk_core *core, const struct bk_clock_record *stored)
{
    core->clock.latest_utc_ms = stored->latest_utc_ms;
    struct bk_clock_record now = bk_clock_read(core);
    set_now(core, stored->broker_ms + bk_clock_downtime_ms(stored, &now));
}

void bk_clock_reach(struct bk_core *core, int64_t reached_ms)
{
    if (reached_ms > core->now_ms)
        set_now(core, reached_ms);
}

bool bk_clock_stepped(struct bk_core *core)
{
    int64_t lead_ms = core->utc_ms - core->now_ms;
    if (llabs(lead_ms - core->clock.wall_lead_ms) < STEP_MS)
        return false;
    core->clock.wall_lead_ms = lead_ms;
    return true;
}

struct bk_clock_record bk_clock_read(struct bk_core *core)
{
    struct bk_clock *clock = &core->clock;
    bool synchronized = core->io.clock_synchronized();
    if (synchronized || core->utc_ms > clock->latest_utc_ms)
        clock->latest_utc_ms = core->utc_ms;
    return (struct bk_clock_record){
        .broker_ms = core->now_ms,
        .utc_ms = core->utc_ms,
        .latest_utc_ms = clock->latest_utc_ms,
        .uptime_ms = core->now_ms - clock->offset_ms + clock->boot.uptime_ms,
        .synchronized = synchronized,
        .boot_id = bytes_str(clock->boot.id),
    };
}
