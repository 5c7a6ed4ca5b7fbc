#include "brokerd/core/base/clock.h"

#include <stdlib.h>

/* 2025-01-01. This program is newer, so a clock that shows less has not been set. */
#define EARLIEST_UTC_MS INT64_C(1735689600000)

/* A clock that is corrected by this little was not wrong. */
enum { TOLERANCE_MS = 60000, STEP_MS = 1000, CATCH_UP_MS = 10000 };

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

static void set_now(struct bk_clock *clock, int64_t now_ms)
{
    clock->offset_ms += now_ms - clock->now_ms;
    clock->wall_lead_ms = clock->utc_ms - now_ms;
    clock->now_ms = now_ms;
}

void bk_clock_start(struct bk_clock *clock, int64_t monotonic_ms, int64_t utc_ms,
                    struct os_boot boot)
{
    *clock = (struct bk_clock){ .boot = boot };
    clock->boot.uptime_ms -= monotonic_ms;
    bk_clock_set(clock, monotonic_ms, utc_ms);
    set_now(clock, utc_ms > 0 ? utc_ms : 1); /* in a record, 0 stands for no time */
}

void bk_clock_restore(struct bk_clock *clock, const struct bk_clock_record *stored,
                      bool synchronized)
{
    clock->latest_utc_ms = stored->latest_utc_ms;
    struct bk_clock_record now = bk_clock_read(clock, synchronized);
    set_now(clock, stored->broker_ms + bk_clock_downtime_ms(stored, &now));
}

void bk_clock_reach(struct bk_clock *clock, int64_t reached_ms)
{
    if (reached_ms > clock->now_ms)
        set_now(clock, reached_ms);
}

bool bk_clock_stepped(struct bk_clock *clock)
{
    int64_t lead_ms = clock->utc_ms - clock->now_ms;
    if (llabs(lead_ms - clock->wall_lead_ms) < STEP_MS)
        return false;
    clock->wall_lead_ms = lead_ms;
    return true;
}

struct bk_clock_record bk_clock_read(struct bk_clock *clock, bool synchronized)
{
    if (synchronized || clock->utc_ms > clock->latest_utc_ms)
        clock->latest_utc_ms = clock->utc_ms;
    return (struct bk_clock_record){
        .broker_ms = clock->now_ms,
        .utc_ms = clock->utc_ms,
        .latest_utc_ms = clock->latest_utc_ms,
        .uptime_ms = clock->now_ms - clock->offset_ms + clock->boot.uptime_ms,
        .synchronized = synchronized,
        .boot_id = bytes_str(clock->boot.id),
    };
}

int64_t bk_clock_silence_ends_ms(const struct bk_clock *clock, int64_t heard_ms, int64_t span_ms)
{
    int64_t caught_up_ms = clock->resumed_ms + (span_ms < CATCH_UP_MS ? span_ms : CATCH_UP_MS);
    return heard_ms + span_ms > caught_up_ms ? heard_ms + span_ms : caught_up_ms;
}
