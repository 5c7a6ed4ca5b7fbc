#include "brokerd/core/loops/timing.h"

#include <stdlib.h>

#include "common/base/bytes.h"

enum {
    DRAWS = 8,
    MOST_STEPS = DRAWS - 1,
    SHORTEST_STEP_MS = 20,
    LONGEST_STEP_MS = 100,
    SHORTEST_GAP_MS = 100, /* on average; what is quicker is tested by silence */
    LONGEST_GAP_MS = 3600000,
    LEAST_SPREAD_MS = 3,
    MOST_SPREAD_MS = 400,
    LEAST_PATIENCE_MS = 2000,
    MOST_BETS = 400,
    MOST_COUNTED_ACQUITTALS = 200,
};

#define LOST_ODDS 0.2F
#define FINALIST_ODDS 1e3F
#define PROVED_ODDS 1e9F
/* It survives one stray lap, and not two. */
#define FINALIST_STARTING_ODDS 4.F
/* The part of the odds that is bet on each lap. */
#define STAKE 0.9F

static uint64_t draw(uint64_t key, int64_t now_ms)
{
    return bytes_hash(bytes_of(&now_ms, sizeof now_ms), key);
}

/* The time that the copy of a pass took to come again, if that many circle. */
static uint32_t lap_from(const struct bk_rhythm *rhythm, uint32_t pass, uint32_t copies)
{
    return rhythm->came_ms[(pass + copies) % BK_TIMING_HISTORY] -
           rhythm->came_ms[pass % BK_TIMING_HISTORY];
}

static int compare(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a;
    uint32_t y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static uint32_t median(uint32_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

static struct bk_lap_guess guess_lap(const struct bk_rhythm *rhythm, uint32_t copies)
{
    uint32_t ms[BK_TIMING_HISTORY];
    uint32_t count = BK_TIMING_HISTORY - copies;
    for (uint32_t i = 0; i < count; i++)
        ms[i] = lap_from(rhythm, rhythm->passes - BK_TIMING_HISTORY + i, copies);
    uint32_t lap_ms = median(ms, count);
    for (uint32_t i = 0; i < count; i++)
        ms[i] = ms[i] > lap_ms ? ms[i] - lap_ms : lap_ms - ms[i];
    uint64_t spread_ms = LEAST_SPREAD_MS + 2 * (uint64_t)median(ms, count);
    bool is_regular =
        lap_ms >= SHORTEST_GAP_MS && spread_ms <= MOST_SPREAD_MS && spread_ms <= lap_ms / 2;
    return (struct bk_lap_guess){ (float)lap_ms, (float)spread_ms, is_regular };
}

/* Two brokers on one loop spoil each other's tests, so the next begins at a random pass. */
static void put_off(struct bk_timing *timing, struct bk_rhythm *rhythm, uint32_t passes,
                    int64_t now_ms)
{
    if (timing->finalist == rhythm)
        timing->finalist = NULL;
    rhythm->step_ms = 0;
    rhythm->test_at = rhythm->passes + passes + draw(rhythm->key, now_ms) % BK_TIMING_HISTORY;
}

/* False if it has no rhythm to test. */
static bool begin_test(struct bk_rhythm *rhythm)
{
    uint32_t span_ms = lap_from(rhythm, rhythm->passes - BK_TIMING_HISTORY, BK_TIMING_HISTORY - 1);
    if (span_ms < SHORTEST_GAP_MS * (BK_TIMING_HISTORY - 1))
        return false;
    for (uint32_t copies = 1; copies <= BK_TIMING_COPIES; copies++) {
        struct bk_lap_guess lap = rhythm->laps[copies - 1] = guess_lap(rhythm, copies);
        float step_ms = 3 * lap.spread_ms;
        step_ms = step_ms < SHORTEST_STEP_MS ? SHORTEST_STEP_MS : step_ms;
        step_ms = step_ms > LONGEST_STEP_MS ? LONGEST_STEP_MS : step_ms;
        if (lap.odds > 0 && (!rhythm->step_ms || step_ms < (float)rhythm->step_ms))
            rhythm->step_ms = (uint16_t)step_ms;
    }
    rhythm->bets = 0;
    return rhythm->step_ms;
}

/* How likely a lap is to be off by that much. It falls slowly, since networks have hiccups. */
static float likelihood(const struct bk_lap_guess *lap, float off_ms)
{
    float root = 1 + off_ms * off_ms / (lap->spread_ms * lap->spread_ms);
    return 1 / (root * root);
}

/* Settles the bet on the copy that has now come round, if that many circle. */
static void settle_bet(struct bk_rhythm *rhythm, uint32_t copies)
{
    struct bk_lap_guess *lap = &rhythm->laps[copies - 1];
    uint32_t pass = rhythm->passes - 1 - copies;
    int drawn = rhythm->draws[pass % BK_TIMING_HISTORY] - 1;
    if (drawn < 0 || lap->odds <= 0)
        return;
    float late_ms = (float)lap_from(rhythm, pass, copies) - lap->ms;
    /* So a return that fits no draw loses. */
    float expected = likelihood(lap, (float)(MOST_STEPS * rhythm->step_ms));
    for (int steps = 0; steps < DRAWS; steps++)
        expected += likelihood(lap, late_ms - (float)(steps * rhythm->step_ms)) / DRAWS;
    float fit = likelihood(lap, late_ms - (float)(drawn * rhythm->step_ms));
    lap->odds *= 1 - STAKE + STAKE * fit / expected;
    if (lap->odds < LOST_ODDS)
        lap->odds = 0;
}

/* The number of copies with the best odds. Of equals the highest, so that one bet tries all. */
static uint32_t settle_bets(struct bk_rhythm *rhythm)
{
    uint32_t best = 1;
    for (uint32_t copies = 1; copies <= BK_TIMING_COPIES; copies++) {
        settle_bet(rhythm, copies);
        if (rhythm->laps[copies - 1].odds >= rhythm->laps[best - 1].odds)
            best = copies;
    }
    return best;
}

static bool has_open_bet(const struct bk_rhythm *rhythm, uint32_t copies)
{
    for (uint32_t back = 1; back < copies; back++) {
        if (rhythm->draws[(rhythm->passes - 1 - back) % BK_TIMING_HISTORY])
            return true;
    }
    return false;
}

static void make_finalist(struct bk_timing *timing, struct bk_rhythm *rhythm, uint32_t copies)
{
    timing->finalist = rhythm;
    for (uint32_t i = 0; i < BK_TIMING_COPIES; i++)
        rhythm->laps[i].odds = i + 1 == copies ? FINALIST_STARTING_ODDS : 0;
}

/* Holds take at most a hundredth of the time, and ever less while they find nothing. */
static void add_rest(struct bk_timing *timing, const struct bk_rhythm *rhythm, int64_t now_ms)
{
    if (timing->rest_until_ms < now_ms)
        timing->rest_until_ms = now_ms;
    timing->rest_until_ms += (int64_t)rhythm->step_ms * MOST_STEPS * (50 + 10 * timing->acquittals);
}

/* A slot stays with its message while that keeps coming. The wait for its first repeat is 2
 * seconds, or half as often twice that, and so on, which gives each length of lap its share of the
 * slots. */
static struct bk_rhythm *count_pass(struct bk_timing *timing, uint64_t key, int64_t now_ms)
{
    struct bk_rhythm *rhythm = &timing->slots[key % BK_TIMING_SLOTS];
    int64_t patience_ms;
    if (rhythm->key == key) {
        uint32_t gap_ms =
            (uint32_t)now_ms - rhythm->came_ms[(rhythm->passes - 1) % BK_TIMING_HISTORY];
        patience_ms = LEAST_PATIENCE_MS + 2 * (gap_ms < LONGEST_GAP_MS ? gap_ms : LONGEST_GAP_MS);
    } else if (now_ms < rhythm->expires_ms) {
        return NULL;
    } else {
        if (timing->finalist == rhythm)
            timing->finalist = NULL;
        *rhythm = (struct bk_rhythm){ .key = key, .test_at = BK_TIMING_HISTORY };
        patience_ms = (int64_t)LEAST_PATIENCE_MS << __builtin_ctzll(draw(key, now_ms) | 1U << 10);
    }
    /* One that is not due for a long time gives way to any other. */
    if (rhythm->test_at > rhythm->passes + 3 * BK_TIMING_HISTORY)
        rhythm->expires_ms = 0;
    else if (rhythm->expires_ms < now_ms + patience_ms)
        rhythm->expires_ms = now_ms + patience_ms;
    rhythm->came_ms[rhythm->passes % BK_TIMING_HISTORY] = (uint32_t)now_ms;
    rhythm->draws[rhythm->passes % BK_TIMING_HISTORY] = 0;
    rhythm->passes++;
    return rhythm;
}

struct bk_timing_verdict bk_timing_pass(struct bk_timing *timing, uint64_t key, bool may_hold,
                                        int64_t now_ms)
{
    const struct bk_timing_verdict nothing = { 0 };
    struct bk_rhythm *rhythm = count_pass(timing, key, now_ms);
    if (!rhythm)
        return nothing;
    may_hold &= !timing->finalist || timing->finalist == rhythm;
    if (!rhythm->step_ms) {
        if (rhythm->passes < rhythm->test_at || !may_hold || now_ms < timing->rest_until_ms)
            return nothing;
        if (!begin_test(rhythm)) {
            put_off(timing, rhythm, 4 * BK_TIMING_HISTORY, now_ms);
            return nothing;
        }
    }
    uint32_t copies = settle_bets(rhythm);
    const struct bk_lap_guess *lap = &rhythm->laps[copies - 1];
    if (lap->odds <= 0 || rhythm->bets == MOST_BETS) {
        timing->acquittals += timing->acquittals < MOST_COUNTED_ACQUITTALS;
        put_off(timing, rhythm, 3 * rhythm->passes, now_ms);
        return nothing;
    }
    if (timing->finalist == rhythm && lap->odds >= PROVED_ODDS) {
        struct bk_timing_verdict proved = { .lap_ms = (int64_t)lap->ms };
        bk_timing_reset(timing);
        *rhythm = (struct bk_rhythm){ 0 };
        return proved;
    }
    if (!may_hold || has_open_bet(rhythm, copies))
        return nothing;
    if (!timing->finalist && lap->odds >= FINALIST_ODDS)
        make_finalist(timing, rhythm, copies);
    add_rest(timing, rhythm, now_ms);
    unsigned steps = draw(key, now_ms) >> 32 & MOST_STEPS;
    rhythm->draws[(rhythm->passes - 1) % BK_TIMING_HISTORY] = (uint8_t)(steps + 1);
    rhythm->bets++;
    return (struct bk_timing_verdict){ .bets = true, .hold_ms = (int64_t)steps * rhythm->step_ms };
}

/* It varies, or a stream of other messages could make every answer come at the end of a hold. */
int64_t bk_timing_answer_hold_ms(struct bk_timing *timing, int64_t now_ms)
{
    struct bk_rhythm *finalist = timing->finalist;
    if (finalist && now_ms >= finalist->expires_ms)
        put_off(timing, finalist, BK_TIMING_HISTORY, now_ms);
    if (!timing->finalist)
        return 0;
    uint64_t longest_ms = (uint64_t)finalist->step_ms * MOST_STEPS;
    return (int64_t)(longest_ms + draw(finalist->key, now_ms) % longest_ms);
}

void bk_timing_reset(struct bk_timing *timing)
{
    if (timing->finalist)
        put_off(timing, timing->finalist, BK_TIMING_HISTORY, 0);
    timing->rest_until_ms = 0;
    timing->acquittals = 0;
}
