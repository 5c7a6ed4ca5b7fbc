/* The broker's own clock, which times every duration: expiry, delays and keep-alives. It runs at
 * the pace of the monotonic clock, so setting the wall clock does not move it, and it is stored, so
 * a restart takes it up where it was. The time spent down is added if it can be known. */
#pragma once

#include "brokerd/store/record.h"
#include "common/platform/os.h"

struct bk_clock {
    int64_t now_ms;
    int64_t utc_ms;
    int64_t offset_ms;     /* of this clock from the monotonic one */
    int64_t wall_lead_ms;  /* of the wall clock over this one, as of the last step */
    int64_t latest_utc_ms; /* that the wall clock has been seen to show */
    int64_t stored_ms;     /* when it was last stored */
    int64_t resumed_ms;    /* when the process last went on after a pause */
    struct os_boot boot;   /* with the uptime at the monotonic clock's 0 */
};

/* Once, before all else: starts it at the wall clock's time. */
void bk_clock_start(struct bk_clock *clock, int64_t monotonic_ms, int64_t utc_ms,
                    struct os_boot boot);
/* Takes it up from its record, before any other is restored. synchronized, here and below, says
 * whether the system vouches for the wall clock. */
void bk_clock_restore(struct bk_clock *clock, const struct bk_clock_record *stored,
                      bool synchronized);
/* Moves it on to a time that it is known to have reached. */
void bk_clock_reach(struct bk_clock *clock, int64_t reached_ms);
/* Whether the wall clock has been set since the last call. */
bool bk_clock_stepped(struct bk_clock *clock);
/* Borrows from clock. */
struct bk_clock_record bk_clock_read(struct bk_clock *clock, bool synchronized);

/* How long the broker was down between two readings, or 0 if that cannot be known. */
int64_t bk_clock_downtime_ms(const struct bk_clock_record *before,
                             const struct bk_clock_record *after);

/* When a peer last heard at heard_ms has been silent for span_ms. After a pause of the process this
 * leaves time to read what the peer sent meanwhile. */
int64_t bk_clock_silence_ends_ms(const struct bk_clock *clock, int64_t heard_ms, int64_t span_ms);

static inline void bk_clock_set(struct bk_clock *clock, int64_t monotonic_ms, int64_t utc_ms)
{
    clock->now_ms = monotonic_ms + clock->offset_ms;
    clock->utc_ms = utc_ms;
}
