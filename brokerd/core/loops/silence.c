#include "brokerd/core/loops/silence.h"

enum {
    UNMARKED_REPEATS = 3 * BK_SUSPECT_REPEATS, /* two marks have not come back */
    ROUNDS = 3,
    CLIENTS_LONGEST_GAP_MS = 200, /* beyond it, the test would hold them too long */
    MAX_BACK_OFFS = 6,
};

/* The time doubles, so that no rhythm of bursts fits it. A slow lap is long enough as it is. */
static void hold_for_silence(struct bk_loops *loops, const struct bk_plan *plan)
{
    bk_hold_ways(&loops->hold, plan, loops->suspect.any_client);
    loops->due_ms = loops->slow.ms ? loops->since_ms + 2 * loops->quiet_ms
                                   : bk_loops_now(loops) + (loops->quiet_ms << (loops->round + 1));
}

static void begin_round(struct bk_loops *loops, const struct bk_plan *plan, unsigned round)
{
    bk_loops_let_go(loops);
    loops->hold.sessions->holds_are_firm = loops->suspect.between_bridges;
    loops->phase = BK_SILENCE_HOLDING;
    loops->round = round;
    loops->since_ms = bk_loops_now(loops);
    loops->since_pass = loops->laps.passes;
    hold_for_silence(loops, plan);
}

/* A test that holds clients, or is of a client's message, is repeated only at ever higher counts.
 */
void bk_silence_acquit(struct bk_loops *loops)
{
    bk_loops_let_go(loops);
    loops->phase = BK_SILENCE_IDLE;
    loops->acquitted_ms = bk_loops_now(loops);
    loops->acquittals += loops->acquittals < MAX_BACK_OFFS;
    loops->laps.count = 0;
    struct bk_run *run = &loops->repeats.runs[loops->suspect.key % BK_REPEATS_SLOTS];
    if (run->key != loops->suspect.key)
        return;
    uint64_t count = run->count;
    run->test_at = (uint32_t)bk_least(
        loops->suspect.between_bridges ? count + BK_SUSPECT_REPEATS : 4 * count, UINT32_MAX);
    run->max_gap_ms = 0;
    run->cleared = true;
}

/* Tests of real senders take a small share of the time. The key is secret, so its part keeps two
 * brokers on one loop from holding it at the same moment. */
static void accuse(struct bk_loops *loops, const struct bk_pass *pass, bool any_client,
                   const struct bk_run *run, const struct bk_lap *slow)
{
    int64_t now_ms = bk_loops_now(loops);
    int64_t quiet_ms = BK_MIN_QUIET_MS + (slow ? slow->ms : (int64_t)run->max_gap_ms) * 3 / 2;
    int64_t rest_ms = loops->acquittals ? quiet_ms * 10 << loops->acquittals : 0;
    if (rest_ms && pass->key == loops->suspect.key) /* another gets its turn first */
        rest_ms += 2 * quiet_ms;
    int64_t first_ms = slow ? loops->laps.began_ms : run->first_ms;
    if (!slow && now_ms < run->testable_ms)
        return;
    if (now_ms - first_ms < (int64_t)(pass->key >> 54) || now_ms - loops->acquitted_ms < rest_ms)
        return;
    bk_loops_suspect(loops, pass, any_client);
    loops->quiet_ms = quiet_ms;
    loops->slow = slow ? *slow : (struct bk_lap){ 0 };
    begin_round(loops, pass->plan, 0);
}

void bk_silence_consider(struct bk_loops *loops, const struct bk_pass *pass, struct bk_run *run,
                         const struct bk_lap *slow)
{
    uint32_t repeats = pass->of_client ? UNMARKED_REPEATS : BK_SUSPECT_REPEATS;
    if (!run || run->count < repeats || run->count < run->test_at) {
        if (slow && (slow->queues_here || !pass->of_client))
            accuse(loops, pass, false, run, slow);
        return;
    }
    bool is_quick = run->max_gap_ms <= CLIENTS_LONGEST_GAP_MS;
    if (bk_pass_is_between_bridges(pass)) {
        /* The bridges that it leaves by may have no part in the loop. */
        accuse(loops, pass, is_quick && run->cleared && !pass->of_sink, run, NULL);
    } else if (is_quick) {
        accuse(loops, pass, !pass->of_client, run, NULL);
    } else { /* that may have been a hiccup */
        run->max_gap_ms = 0;
        run->test_at = run->count + BK_SUSPECT_REPEATS;
    }
}

struct bk_proof bk_silence_test(struct bk_loops *loops, const struct bk_plan *plan)
{
    int64_t waited_ms = bk_loops_now(loops) - loops->since_ms;
    if (loops->phase == BK_SILENCE_HOLDING) {
        if (waited_ms > loops->quiet_ms)
            bk_silence_acquit(loops);
        else
            hold_for_silence(loops, plan); /* copies that were on their way */
        return (struct bk_proof){ 0 };
    }
    /* New messages have joined the lap. */
    if (loops->slow.ms && loops->quiet_ms < waited_ms * 3 / 2)
        loops->quiet_ms = waited_ms * 3 / 2;
    if (loops->round + 1 == ROUNDS)
        return (struct bk_proof){ .lap_ms = loops->quiet_ms,
                                  .any_client = loops->suspect.any_client,
                                  .is_flood = plan->relay,
                                  .is_slow = loops->slow.ms };
    begin_round(loops, plan, loops->round + 1);
    return (struct bk_proof){ 0 };
}

bool bk_silence_overflows(const struct bk_loops *loops)
{
    return loops->phase == BK_SILENCE_HOLDING && loops->slow.ms && !loops->round &&
           !loops->slow.queues_here &&
           loops->laps.passes - loops->since_pass > loops->slow.passes * 3 / 2;
}

void bk_silence_run_timer(struct bk_loops *loops)
{
    uint64_t passes = loops->laps.passes;
    if (loops->phase == BK_SILENCE_HOLDING) {
        loops->released_backlog = bk_hold_release(&loops->hold);
        loops->phase = BK_SILENCE_AWAITING;
        loops->since_ms = bk_loops_now(loops);
        loops->since_pass = passes;
    } else if (!loops->slow.ms || passes == loops->checked_pass ||
               passes - loops->since_pass > 2 * loops->released_backlog) {
        bk_silence_acquit(loops); /* otherwise it may still be in the queue */
        return;
    }
    loops->checked_pass = passes;
    loops->due_ms = bk_loops_now(loops) + loops->quiet_ms;
}
