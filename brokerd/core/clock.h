/* The broker's own clock, which times every duration: expiry, delays and keep-alives. It runs at
 * the pace of the monotonic clock, so setting the wall clock does not move it, and it is stored, so
 * a restart takes it up where it was. The time spent down is added if it can be known. */
#pragma once

#include "brokerd/store/record.h"
#include "common/platform/os.h"

struct bk_core;

struct bk_clock {
    int64_t offset_ms;     /* of this clock from the monotonic one */
    int64_t wall_lead_ms;  /* of the wall clock over this one, as of the last step */
    int64_t latest_utc_ms; /* that the wall clock has been seen to show */
    int64_t stored_ms;     /* when it was last stored */
    int64_t resumed_ms;    /* when the process last went on after a pause */
    struct os_boot boot;   /* with the uptime at the monotonic clock's 0 */
};

/* Once, before all else: starts it at the wall clock's time. */
void bk_clock_start(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms,
                    struct os_boot boot);
/* Takes it up from its record, before any other is restored. */
void bk_clock_restore(struct bk_core *core, const struct bk_clock_record *stored);
/* Moves it on to a time that it is known to have reached. */
void bk_clock_reach(struct bk_core *core, int64_t reached_ms);
/* Whether the wall clock has been set since the last call. */
bool bk_clock_stepped(struct bk_core *core);
/* Borrows from core. */
struct bk_clock_record bk_clock_read(struct bk_core *core);

/* How long the broker was down between two readings, or 0 if that cannot be known. */
int64_t bk_clock_downtime_ms(const struct bk_clock_record *before,
                             const struct bk_clock_record *after);
