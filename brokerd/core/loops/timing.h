/* The test by timing, for a message that comes again and again in a slow rhythm (see loops.h).
 *
 * Say that it has come once a second, 16 times. The next copy is held for 0 to 7 steps of 20 ms,
 * drawn at random: 100 ms. A heartbeat comes again after 1,000 ms all the same, and that ends its
 * test. A loop comes again after 1,100.
 *
 * Each hold is a bet on when the message returns. The odds of a loop are multiplied by how well the
 * return fits the hold that was drawn, against those that might have been. A sender that does not
 * wait for us cannot know the draw, so whatever its rhythm, it reaches odds of n with a chance of
 * 1 in n at most. A loop gains sevenfold with each lap, and less if its laps vary.
 *
 * Several copies may circle, so that a lap ends only with the second or third to come. Each number
 * of copies has odds of its own.
 *
 * A program that repeats a request some time after each answer follows the holds too. So at odds of
 * 1,000 the message becomes the finalist, and starts again. Whatever could be an answer is now held
 * as well, and for longer, which only a loop does not mind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BK_TIMING_SLOTS = 512, BK_TIMING_HISTORY = 16, BK_TIMING_COPIES = 8 };

/* One message. The two arrays are rings, by the number of the pass. */
struct bk_rhythm {
    uint64_t key;
    int64_t expires_ms; /* when another may take its slot */
    uint32_t passes;
    uint32_t test_at;
    uint32_t came_ms[BK_TIMING_HISTORY];
    uint8_t draws[BK_TIMING_HISTORY]; /* the steps that it was held for, + 1; 0 for no bet */
    uint16_t step_ms;                 /* 0 unless it is being tested */
    uint16_t bets;
    struct bk_lap_guess {
        float ms;
        float spread_ms;
        float odds;           /* 0 once it is ruled out */
    } laps[BK_TIMING_COPIES]; /* by the number of copies - 1 */
};

/* Starts zeroed. */
struct bk_timing {
    struct bk_rhythm *finalist;
    int64_t rest_until_ms; /* no test begins before */
    unsigned acquittals;
    struct bk_rhythm slots[BK_TIMING_SLOTS];
};

struct bk_timing_verdict {
    bool bets; /* its ways are to be held for hold_ms, which may be 0 */
    int64_t hold_ms;
    int64_t lap_ms; /* of the loop, if that is now proved; otherwise 0 */
};

/* A message passes. key is not 0, and is secret. */
struct bk_timing_verdict bk_timing_pass(struct bk_timing *timing, uint64_t key, bool may_hold,
                                        int64_t now_ms);
/* How long to hold what could be an answer to the finalist; 0 if there is none. */
int64_t bk_timing_answer_hold_ms(struct bk_timing *timing, int64_t now_ms);
/* Ends the finalist's test, and any rest. */
void bk_timing_reset(struct bk_timing *timing);
