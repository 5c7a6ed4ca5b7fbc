#include "brokerd/core/loops/judge.h"

#include <stdio.h>

#include "brokerd/core/loops/silence.h"
#include "brokerd/core/session/dispatch.h"

enum { GUARDED_SLOW_LAPS = 32, GUARD_MS = 600000 };

static void name(struct bk_loops *loops, const struct bk_pass *pass, struct bk_proof proof,
                 const char *outcome, int64_t until_ms)
{
    char way[BK_NAMING_SIZE];
    bk_naming_describe(pass->content->topic, pass->sender, pass->plan, proof.any_client, way);
    (void)snprintf(loops->description, sizeof loops->description, "%s; %s", way, outcome);
    loops->named_until_ms = until_ms;
    bk_session_report(loops->hold.sessions, pass->sender,
                      (struct bk_event){ .type = EVENT_BRIDGE,
                                         .reason = REASON_BRIDGE_LOOP,
                                         .detail = loops->description });
}

static void convict(struct bk_loops *loops, const struct bk_pass *pass, struct bk_proof proof)
{
    int64_t now_ms = bk_loops_now(loops);
    struct bk_guard slow = { now_ms + GUARDED_SLOW_LAPS * proof.lap_ms, 2 * proof.lap_ms };
    int64_t until_ms = slow.until_ms > now_ms + GUARD_MS ? slow.until_ms : now_ms + GUARD_MS;
    bk_repeats_guard_topic(&loops->repeats, pass->topic_key,
                           (struct bk_guard){ until_ms, slow.gap_ms }, proof.is_firm, now_ms);
    if (proof.is_flood)
        loops->repeats.bridges_until_ms = until_ms;
    if (proof.is_flood && proof.is_firm)
        loops->repeats.firm_until_ms = until_ms;
    if (proof.is_flood && proof.is_slow)
        loops->repeats.slow = slow;
    if (pass->of_client && pass->sender)
        pass->sender->relay = BK_RELAY_YES;

    bk_loops_let_go(loops);
    bk_timing_reset(&loops->timing);
    loops->phase = BK_SILENCE_IDLE;
    loops->acquittals = 0;
    loops->laps.count = 0;
    loops->origins = (struct bk_origins){ 0 }; /* the same messages can then show it again */
    loops->drops_until_ms = until_ms;
    name(loops, pass, proof, "its repeats are dropped", until_ms);
}

/* Where no way takes that QoS, the sender has raised it already. */
static bool any_way_takes(const struct bk_plan *plan, bool any_client, uint8_t qos)
{
    const struct bk_target *t = BUF_ITEMS(&plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, t++) {
        if (bk_hold_is_way(t->session, any_client) && t->granted >= qos)
            return true;
    }
    return false;
}

/* Whether the suspect's sender is known, without a tracer, to pass on what it is given. */
static bool passes_on(const struct bk_loops *loops, const struct bk_pass *pass)
{
    const struct bk_suspect *suspect = &loops->suspect;
    if (pass->key != suspect->key)
        return false;
    /* A sink has been brought back what it made anew, or what nobody has acknowledged. */
    if (pass->of_sink)
        return bk_pass_payload(pass) != suspect->payload ||
               (suspect->source.key && !suspect->source.qos);
    /* A rival may be a probe, which the suspect only echoes. */
    return !suspect->has_rival &&
           bk_origins_takes_up(&loops->origins, pass->topic_key, bk_loops_now(loops));
}

/* A queue that is overflowing would discard the tracer first, and drops messages as it is. */
static bool overflows_a_way(const struct bk_loops *loops, const struct bk_pass *pass)
{
    if (bk_loops_overflows(loops) == loops->suspect.overflows)
        return false;
    const struct bk_target *t = BUF_ITEMS(&pass->plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&pass->plan->targets, struct bk_target); left; left--, t++) {
        if (t->session->relay && t->session->online &&
            bk_dispatch_is_half_full(loops->hold.sessions, t->session, pass->content))
            return true;
    }
    return false;
}

enum bk_loop_verdict bk_judge(struct bk_loops *loops, const struct bk_pass *pass,
                              struct bk_proof proof)
{
    int64_t now_ms = bk_loops_now(loops);
    struct bk_sign own = { pass->key, pass->content->qos };
    bool has_source = pass->of_sink && pass->key == loops->suspect.key && loops->suspect.source.key;
    struct bk_sign sign = has_source ? loops->suspect.source : own;
    proof.is_firm |= passes_on(loops, pass);
    if (!proof.is_firm && own.qos && overflows_a_way(loops, pass)) {
        proof.is_firm = true;
        proof.is_flood = false; /* that says nothing about other topics */
    }
    if (proof.is_firm || !own.qos) {
        convict(loops, pass, proof);
        return BK_LOOP_DROP;
    }
    bk_silence_acquit(loops);
    bk_tracer_send(&loops->tracers, own, pass->topic_key, proof, now_ms);
    if (has_source)
        bk_tracer_send(&loops->tracers, sign, 0, proof, now_ms);
    if (now_ms >= loops->drops_until_ms)
        name(loops, pass, proof,
             "or else a program sends it again each time it arrives, so it is not dropped",
             now_ms + GUARD_MS);
    if (own.qos < sign.qos || !any_way_takes(pass->plan, proof.any_client, sign.qos))
        return BK_LOOP_PASS;
    return sign.qos == 1 ? BK_LOOP_COPY : BK_LOOP_LOWER;
}

void bk_judge_observe(struct bk_suspect *suspect, const struct bk_pass *pass)
{
    suspect->has_rival |= pass->digest == suspect->digest && pass->key != suspect->key;
    if (!suspect->of_sink || pass->of_sink)
        return;
    /* A sink chooses its own QoS, so its tracer is looked for on the way to it. */
    bool feeds_sink = false;
    const struct bk_target *t = BUF_ITEMS(&pass->plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&pass->plan->targets, struct bk_target); left; left--, t++)
        feeds_sink |= bk_loops_is_sink(t->session);
    if (feeds_sink && bk_pass_payload(pass) == suspect->payload)
        suspect->source = (struct bk_sign){ pass->key, pass->content->qos };
}
