#include "brokerd/core/loops/loops.h"

#include "brokerd/core/loops/judge.h"
#include "brokerd/core/loops/marking.h"
#include "brokerd/core/loops/silence.h"
#include "brokerd/core/session/dispatch.h"

enum { CLIENT_CHECKS_PER_MS = 32 };

void bk_loops_free(struct bk_loops *loops)
{
    if (!loops)
        return;
    bk_loops_let_go(loops);
    buf_deinit(&loops->properties);
    free(loops);
}

static struct bk_proof test_by_timing(struct bk_loops *loops, const struct bk_pass *pass)
{
    int64_t now_ms = bk_loops_now(loops);
    bool any_client = !pass->of_client && !pass->of_sink;
    struct bk_timing_verdict verdict =
        bk_timing_pass(&loops->timing, pass->key,
                       loops->phase == BK_SILENCE_IDLE && loops->timed != BK_HOLDS_WAYS, now_ms);
    if (verdict.bets) {
        bk_loops_let_go(loops);
        bk_hold_ways(&loops->hold, pass->plan, any_client);
        bool had_rival = loops->suspect.key == pass->key && loops->suspect.has_rival;
        bk_loops_suspect(loops, pass, any_client);
        loops->suspect.has_rival = had_rival && loops->timing.finalist;
        loops->timed = BK_HOLDS_WAYS;
        loops->timed_until_ms = now_ms + verdict.hold_ms;
    }
    return (struct bk_proof){ .lap_ms = verdict.lap_ms, .any_client = any_client };
}

static const struct bk_lap *count_lap(struct bk_loops *loops, const struct bk_pass *pass)
{
    struct bk_onward onward = { 0 };
    const struct bk_target *t = BUF_ITEMS(&pass->plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&pass->plan->targets, struct bk_target); left; left--, t++) {
        if (!t->session->relay || !t->session->online)
            continue;
        onward.backlog = bk_most(onward.backlog, bk_hold_backlog(t->session));
        onward.waits |= !bk_dispatch_ready(loops->hold.sessions, t->session, t->granted);
    }
    return bk_laps_count(&loops->laps, pass->key, onward, bk_loops_now(loops));
}

static struct bk_proof test(struct bk_loops *loops, const struct bk_pass *pass, struct bk_run *run,
                            struct bk_content *content)
{
    bool has_bridge =
        pass->plan->relay >= BK_RELAY_YES || (pass->sender && pass->sender->relay >= BK_RELAY_YES);
    if ((pass->of_client || !has_bridge) && bk_marking_test(loops, run, content))
        return (struct bk_proof){ .lap_ms = BK_MIN_QUIET_MS, .is_flood = true, .is_firm = true };
    if (!has_bridge)
        return (struct bk_proof){ 0 };
    const struct bk_lap *slow = pass->plan->relay ? count_lap(loops, pass) : NULL;
    bool is_spared = bk_tracer_spares(&loops->tracers, (struct bk_sign){ pass->key, content->qos },
                                      bk_loops_now(loops));
    if (bk_silence_overflows(loops))
        bk_silence_acquit(loops);
    else if (loops->phase != BK_SILENCE_IDLE && pass->key == loops->suspect.key)
        return bk_silence_test(loops, pass->plan);
    else if (loops->phase == BK_SILENCE_IDLE && !is_spared && !loops->timing.finalist &&
             bk_loops_now(loops) >= loops->repeats.slow.until_ms)
        bk_silence_consider(loops, pass, run, slow);
    return is_spared ? (struct bk_proof){ 0 } : test_by_timing(loops, pass);
}

static bool awaits_return(const struct bk_loops *loops)
{
    return loops->phase == BK_SILENCE_AWAITING || loops->timing.finalist;
}

/* While the suspect is on its lap, another message that crosses a bridge may be the answer that
 * makes a program send it again. A loop needs no answer, so these are held. Some rings pass here
 * twice: by the same bridge under another name, by other bridges, or by way of a sink. */
static void hold_if_answer(struct bk_loops *loops, const struct bk_pass *pass)
{
    const struct bk_suspect *suspect = &loops->suspect;
    int64_t now_ms = bk_loops_now(loops);
    int64_t hold_ms = bk_timing_answer_hold_ms(&loops->timing, now_ms);
    if (!awaits_return(loops) || suspect->of_sink || pass->sender == suspect->sender ||
        (pass->digest == suspect->digest && suspect->between_bridges &&
         bk_pass_is_between_bridges(pass)))
        return;
    bk_hold_others(&loops->hold, pass->plan, !pass->of_client);
    if (loops->phase == BK_SILENCE_IDLE && loops->timed == BK_HOLDS_NOTHING) {
        loops->timed = BK_HOLDS_ANSWERS;
        loops->timed_until_ms = now_ms + hold_ms;
    }
}

static void void_test(struct bk_loops *loops)
{
    loops->hold.sessions->hold_was_lifted = false;
    if (loops->phase != BK_SILENCE_IDLE)
        bk_silence_acquit(loops);
    else if (loops->timing.finalist)
        bk_timing_reset(&loops->timing);
}

/* Of a flood from or to ordinary clients a part is enough, since what loops comes again. */
static bool passes_unchecked(struct bk_loops *loops)
{
    if (loops->checks_ms != bk_loops_now(loops)) {
        loops->checks_ms = bk_loops_now(loops);
        loops->checks = 0;
    }
    return loops->phase == BK_SILENCE_IDLE && ++loops->checks > CLIENT_CHECKS_PER_MS &&
           !loops->timing.finalist;
}

static void identify(struct bk_pass *pass, const struct bk_content *content)
{
    struct bk_receiver *maker = pass->of_sink ? pass->sender->receiver : NULL;
    uint64_t topic = bytes_hash(content->topic, 0);
    uint64_t sender = pass->sender ? bytes_hash(bk_session_name(pass->sender), 0) : 0;
    pass->digest = maker ? bytes_hash(content->topic, maker->type->lineage(maker))
                         : bytes_hash(content->payload, topic);
    pass->key = pass->digest + sender;
    pass->topic_key = topic + 3 * sender;
}

enum bk_loop_verdict bk_loops_admit(struct bk_loops **made, struct bk_sessions *sessions,
                                    const struct bk_plan *plan, struct bk_session *sender,
                                    struct bk_content *content)
{
    /* A path stops any loop, but the message may still be an answer. */
    bool is_followed = !content->path.len && (sender || content->fired) &&
                       (plan->relay || (sender && sender->relay >= BK_RELAY_YES));
    if (!is_followed && !(*made && awaits_return(*made)))
        return BK_LOOP_PASS;
    if (!*made) {
        *made = mem_zalloc(sizeof **made);
        (*made)->hold.sessions = sessions;
    }
    struct bk_loops *loops = *made;
    if (sessions->hold_was_lifted)
        void_test(loops);
    struct bk_pass pass = { .content = content, .plan = plan, .sender = sender };
    pass.of_sink = bk_loops_is_sink(sender);
    pass.of_client = !pass.of_sink && !(sender && sender->relay);
    if (!bk_pass_is_between_bridges(&pass) && passes_unchecked(loops))
        return BK_LOOP_PASS;
    identify(&pass, content);
    if (awaits_return(loops))
        hold_if_answer(loops, &pass);
    if (awaits_return(loops) || loops->phase == BK_SILENCE_HOLDING)
        bk_judge_observe(&loops->suspect, &pass);
    if (!is_followed)
        return BK_LOOP_PASS;
    struct bk_run *run =
        bk_repeats_count(&loops->repeats, pass.key, pass.topic_key, bk_loops_now(loops));
    if (plan->relay)
        bk_origins_note(
            &loops->origins,
            (struct bk_sighting){ pass.digest, pass.key, pass.topic_key, run && run->count == 1 },
            bk_loops_now(loops));
    struct bk_proof proof = bk_tracer_pass(
        &loops->tracers, (struct bk_sign){ pass.key, content->qos }, bk_loops_now(loops));
    if (!proof.lap_ms && bk_repeats_forbid(&loops->repeats, run, bk_pass_is_between_bridges(&pass),
                                           content->qos, bk_loops_now(loops)))
        return BK_LOOP_DROP;
    if (!proof.lap_ms)
        proof = test(loops, &pass, run, content);
    return proof.lap_ms ? bk_judge(loops, &pass, proof) : BK_LOOP_PASS;
}

int64_t bk_loops_due_ms(const struct bk_loops *loops)
{
    if (loops && loops->phase != BK_SILENCE_IDLE)
        return loops->due_ms;
    return loops && loops->timed != BK_HOLDS_NOTHING ? loops->timed_until_ms : BK_NEVER;
}

void bk_loops_run_timer(struct bk_loops *loops)
{
    if (!loops || bk_loops_due_ms(loops) > bk_loops_now(loops))
        return;
    if (loops->phase == BK_SILENCE_IDLE)
        bk_loops_let_go(loops);
    else
        bk_silence_run_timer(loops);
}

const char *bk_loops_describe(const struct bk_loops *loops)
{
    return loops && bk_loops_now(loops) < loops->named_until_ms ? loops->description : NULL;
}

void bk_loops_forget(struct bk_loops *loops)
{
    if (!loops)
        return;
    bk_repeats_end_guards(&loops->repeats);
    bk_timing_reset(&loops->timing);
    loops->tracers = (struct bk_tracers){ 0 };
    loops->origins = (struct bk_origins){ 0 };
    loops->named_until_ms = loops->drops_until_ms = 0;
    loops->acquittals = 0;
}
