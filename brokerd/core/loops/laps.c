#include "brokerd/core/loops/laps.h"

enum {
    RETURNS = 3,
    QUEUES_IN_RING = 4, /* so the longest holds at least this share of what circles */
    /* Without a queue here. */
    LONGEST_LAP_MS = 10000,
    LOWEST_RATE = 50,
};

static bool is_spent(const struct bk_laps *laps, size_t backlog, int64_t now_ms)
{
    return !laps->count ||
           (now_ms - laps->began_ms > (int64_t)(RETURNS + 1) * LONGEST_LAP_MS &&
            laps->passes - laps->first_pass > backlog * (RETURNS + 1) * QUEUES_IN_RING);
}

static bool most_return(const struct bk_laps *laps)
{
    size_t returning = 0;
    for (size_t i = 0; i < laps->count; i++)
        returning += laps->samples[i].returns >= RETURNS;
    return returning * 4 >= laps->count * 3;
}

const struct bk_lap *bk_laps_count(struct bk_laps *laps, uint64_t digest, struct bk_onward onward,
                                   int64_t now_ms)
{
    size_t backlog = onward.backlog + onward.waits;
    laps->passes++;
    if (!onward.waits)
        laps->free_pass = laps->passes;
    if (is_spent(laps, backlog, now_ms)) {
        laps->count = 0;
        laps->first_pass = laps->passes;
        laps->began_ms = now_ms;
    }
    struct bk_lap_sample *sample = laps->samples;
    while (sample < laps->samples + laps->count && sample->digest != digest)
        sample++;
    if (sample == laps->samples + laps->count) {
        if (laps->passes - laps->first_pass < BK_LAPS_SAMPLES)
            laps->samples[laps->count++] = (struct bk_lap_sample){ .digest = digest,
                                                                   .last_ms = now_ms,
                                                                   .last_pass = laps->passes };
        return NULL;
    }
    struct bk_lap *lap = &sample->longest;
    sample->returns += sample->returns < RETURNS && now_ms - sample->last_ms > BK_LAPS_QUICK_MS;
    if (now_ms - sample->last_ms >= lap->ms) {
        lap->ms = now_ms - sample->last_ms;
        lap->passes = laps->passes - sample->last_pass;
    }
    /* Heartbeats that come together queue too, but not the first of them. */
    lap->queues_here =
        laps->free_pass < sample->last_pass && backlog * QUEUES_IN_RING >= lap->passes;
    sample->last_ms = now_ms;
    sample->last_pass = laps->passes;
    bool is_busy =
        lap->ms <= LONGEST_LAP_MS && lap->passes * 1000 >= (uint64_t)lap->ms * LOWEST_RATE;
    return sample->returns == RETURNS && (lap->queues_here || is_busy) && most_return(laps) ? lap
                                                                                            : NULL;
}
