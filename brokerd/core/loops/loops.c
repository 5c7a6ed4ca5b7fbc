#include "brokerd/core/loops/loops.h"

#include <stdio.h>

#include "brokerd/core/loops/hold.h"
#include "brokerd/core/loops/laps.h"
#include "brokerd/core/loops/naming.h"
#include "brokerd/core/loops/repeats.h"
#include "brokerd/core/loops/timing.h"
#include "brokerd/core/loops/tracer.h"
#include "brokerd/core/session/dispatch.h"
#include "common/mqtt/properties.h"

#define MARK_PROPERTY BYTES("elx-loop")

enum {
    SUSPECT_REPEATS = 50,
    UNMARKED_REPEATS = 3 * SUSPECT_REPEATS, /* two marks have not come back */
    GUARDED_SLOW_LAPS = 32,
    ROUNDS = 3,
    CLIENT_CHECKS_PER_MS = 32,
    MIN_QUIET_MS = 100,
    CLIENTS_LONGEST_GAP_MS = 200, /* beyond it, a test by silence would hold them too long */
    MAX_BACK_OFFS = 6,
    GUARD_MS = 600000,
    MAX_OUTCOME_BYTES = 100,
    COMPANION_REPEATS = 8,
};

/* A message that passes. */
struct pass {
    const struct bk_content *content;
    const struct bk_plan *plan;
    struct bk_session *sender; /* NULL for a delayed one */
    uint64_t digest;           /* of its topic and payload */
    uint64_t key;              /* of those and its sender */
    uint64_t topic_key;        /* of its topic and its sender */
    bool of_client;            /* nothing shows its sender to be a bridge */
    bool of_sink;
};

/* The message under test. Its sender may have ended since, and is only compared. */
struct suspect {
    uint64_t digest;
    uint64_t key;
    uint64_t topic_key;
    uint64_t payload;    /* its hash, if a sink sent it */
    struct bk_sign sign; /* by which a tracer is known: itself, or what the sink made it from */
    const void *sender;
    bool between_bridges;
    bool of_sink;
    bool any_client; /* may be its way on */
};

/* Another payload on the suspect's topic, which falls silent with it. */
struct companion {
    uint64_t key;
    unsigned rounds;   /* a bit for each in which it came */
    bool went_on;      /* late in a hold, as a real sender does */
    unsigned arrivals; /* on that topic, during this hold */
    unsigned most_arrivals;
};

enum phase { IDLE, HOLDING, AWAITING_RETURN };

struct bk_loops {
    struct bk_hold hold;
    struct suspect suspect; /* of the test by silence, or the finalist of that by timing */

    /* The test by silence, of one suspect at a time. */
    enum phase phase;
    unsigned round;
    struct companion companion;
    int64_t quiet_ms;   /* longer than a lap */
    struct bk_lap slow; /* zeroed unless the suspect is one of `laps` */
    int64_t since_ms;   /* when its ways were last held, or let go */
    uint64_t since_pass;
    uint64_t checked_pass;
    size_t released_backlog;
    int64_t due_ms;
    int64_t acquitted_ms;
    unsigned acquittals;

    /* The test by timing, while the phase is IDLE. */
    enum { HOLDS_NOTHING, HOLDS_WAYS, HOLDS_ANSWERS } timed;
    int64_t timed_until_ms;

    /* The test by marking. */
    struct buf properties;

    int64_t checks_ms;
    unsigned checks; /* in that millisecond, of what comes from or goes to clients alone */
    int64_t named_until_ms;
    int64_t drops_until_ms;
    char description[BK_NAMING_SIZE + MAX_OUTCOME_BYTES];
    struct bk_laps laps;
    struct bk_repeats repeats;
    struct bk_timing timing;
    struct bk_tracers tracers;
};

static int64_t now_of(const struct bk_loops *loops)
{
    return loops->hold.sessions->base->clock.now_ms;
}

static bool is_between_bridges(const struct pass *pass)
{
    return !pass->of_client && pass->plan->relay;
}

static uint64_t payload_of(const struct pass *pass)
{
    return pass->of_sink ? bytes_hash(pass->content->payload, 0) : 0;
}

static struct suspect suspect_of(const struct pass *pass, bool any_client)
{
    return (struct suspect){ .digest = pass->digest,
                             .key = pass->key,
                             .topic_key = pass->topic_key,
                             .payload = payload_of(pass),
                             .sign = { pass->key, pass->of_sink ? 0 : pass->content->qos },
                             .sender = pass->sender,
                             .between_bridges = is_between_bridges(pass),
                             .of_sink = pass->of_sink,
                             .any_client = any_client };
}

static size_t let_go(struct bk_loops *loops)
{
    loops->timed = HOLDS_NOTHING;
    loops->hold.sessions->holds_are_firm = false;
    return bk_hold_release(&loops->hold);
}

void bk_loops_free(struct bk_loops *loops)
{
    if (!loops)
        return;
    let_go(loops);
    buf_deinit(&loops->properties);
    free(loops);
}

static void name(struct bk_loops *loops, const struct pass *pass, struct bk_proof proof,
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

static void convict(struct bk_loops *loops, const struct pass *pass, struct bk_proof proof)
{
    int64_t now_ms = now_of(loops);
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

    let_go(loops);
    bk_timing_reset(&loops->timing);
    loops->phase = IDLE;
    loops->acquittals = 0;
    loops->laps.count = 0;
    loops->drops_until_ms = until_ms;
    name(loops, pass, proof, "its repeats are dropped", until_ms);
}

/* The time doubles, so that no rhythm of bursts fits it. A slow lap is long enough as it is. */
static void hold_for_silence(struct bk_loops *loops, const struct bk_plan *plan)
{
    bk_hold_ways(&loops->hold, plan, loops->suspect.any_client);
    loops->due_ms = loops->slow.ms ? loops->since_ms + 2 * loops->quiet_ms
                                   : now_of(loops) + (loops->quiet_ms << (loops->round + 1));
}

static void begin_round(struct bk_loops *loops, const struct bk_plan *plan, unsigned round)
{
    let_go(loops);
    loops->hold.sessions->holds_are_firm = loops->suspect.between_bridges;
    loops->phase = HOLDING;
    loops->round = round;
    loops->companion.arrivals = 0;
    loops->since_ms = now_of(loops);
    loops->since_pass = loops->laps.passes;
    hold_for_silence(loops, plan);
}

/* A test that holds clients, or is of a client's message, is repeated only at ever higher counts.
 */
static void acquit(struct bk_loops *loops)
{
    let_go(loops);
    loops->phase = IDLE;
    loops->acquitted_ms = now_of(loops);
    loops->acquittals += loops->acquittals < MAX_BACK_OFFS;
    loops->laps.count = 0;
    struct bk_run *run = &loops->repeats.runs[loops->suspect.key % BK_REPEATS_SLOTS];
    if (run->key != loops->suspect.key)
        return;
    uint64_t count = run->count;
    run->test_at = (uint32_t)bk_least(
        loops->suspect.between_bridges ? count + SUSPECT_REPEATS : 4 * count, UINT32_MAX);
    run->max_gap_ms = 0;
    run->cleared = true;
}

/* Tests of real senders take a small share of the time. The key is secret, so its part keeps two
 * brokers on one loop from holding it at the same moment. */
static void accuse(struct bk_loops *loops, const struct pass *pass, bool any_client,
                   const struct bk_run *run, const struct bk_lap *slow)
{
    int64_t now_ms = now_of(loops);
    int64_t quiet_ms = MIN_QUIET_MS + (slow ? slow->ms : (int64_t)run->max_gap_ms) * 3 / 2;
    int64_t rest_ms = loops->acquittals ? quiet_ms * 10 << loops->acquittals : 0;
    if (rest_ms && pass->key == loops->suspect.key) /* another gets its turn first */
        rest_ms += 2 * quiet_ms;
    int64_t first_ms = slow ? loops->laps.began_ms : run->first_ms;
    if (!slow && now_ms < run->testable_ms)
        return;
    if (now_ms - first_ms < (int64_t)(pass->key >> 54) || now_ms - loops->acquitted_ms < rest_ms)
        return;
    loops->suspect = suspect_of(pass, any_client);
    loops->quiet_ms = quiet_ms;
    loops->companion = (struct companion){ 0 };
    loops->slow = slow ? *slow : (struct bk_lap){ 0 };
    begin_round(loops, pass->plan, 0);
}

/* Begins the test by silence, if the message is a suspect. */
static void consider(struct bk_loops *loops, const struct pass *pass, struct bk_run *run,
                     const struct bk_lap *slow)
{
    uint32_t repeats = pass->of_client ? UNMARKED_REPEATS : SUSPECT_REPEATS;
    if (!run || run->count < repeats || run->count < run->test_at) {
        if (slow && (slow->queues_here || !pass->of_client))
            accuse(loops, pass, false, run, slow);
        return;
    }
    bool is_quick = run->max_gap_ms <= CLIENTS_LONGEST_GAP_MS;
    if (is_between_bridges(pass)) {
        /* The bridges that it leaves by may have no part in the loop. */
        accuse(loops, pass, is_quick && run->cleared && !pass->of_sink, run, NULL);
    } else if (is_quick) {
        accuse(loops, pass, !pass->of_client, run, NULL);
    } else { /* that may have been a hiccup */
        run->max_gap_ms = 0;
        run->test_at = run->count + SUSPECT_REPEATS;
    }
}

/* A message on the suspect's topic passes during the test by silence. */
static void note_companion(struct bk_loops *loops, const struct pass *pass,
                           const struct bk_run *run)
{
    struct companion *companion = &loops->companion;
    bool holds = loops->phase == HOLDING;
    if (!loops->slow.ms && !(run && run->count >= COMPANION_REPEATS))
        return;
    companion->arrivals += holds;
    companion->most_arrivals = (unsigned)bk_most(companion->most_arrivals, companion->arrivals);
    if (!companion->key && pass->key != loops->suspect.key && (holds || loops->slow.queues_here))
        companion->key = pass->key;
    if (pass->key != companion->key)
        return;
    companion->rounds |= 1U << loops->round;
    companion->went_on |= holds && now_of(loops) - loops->since_ms > loops->quiet_ms;
}

/* A probe has one message on its way, which is being held, and one more for each tracer that it has
 * answered. */
static bool is_accompanied(const struct bk_loops *loops)
{
    const struct companion *companion = &loops->companion;
    return companion->rounds == (1U << ROUNDS) - 1 && !companion->went_on &&
           (loops->slow.queues_here ||
            companion->most_arrivals > bk_tracer_count(&loops->tracers, loops->suspect.topic_key));
}

/* The suspect has come again. */
static struct bk_proof test_by_silence(struct bk_loops *loops, const struct bk_plan *plan)
{
    int64_t waited_ms = now_of(loops) - loops->since_ms;
    if (loops->phase == HOLDING) {
        if (waited_ms > loops->quiet_ms)
            acquit(loops);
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
                                  .is_slow = loops->slow.ms,
                                  .is_firm = is_accompanied(loops) };
    begin_round(loops, plan, loops->round + 1);
    return (struct bk_proof){ 0 };
}

/* Whether more has come during the hold of a slow lap than can have been on its way. */
static bool overflows_lap(const struct bk_loops *loops)
{
    return loops->phase == HOLDING && loops->slow.ms && !loops->round && !loops->slow.queues_here &&
           loops->laps.passes - loops->since_pass > loops->slow.passes * 3 / 2;
}

static struct bk_proof test_by_timing(struct bk_loops *loops, const struct pass *pass)
{
    int64_t now_ms = now_of(loops);
    bool any_client = !pass->of_client && !pass->of_sink;
    struct bk_timing_verdict verdict = bk_timing_pass(
        &loops->timing, pass->key, loops->phase == IDLE && loops->timed != HOLDS_WAYS, now_ms);
    if (verdict.bets) {
        let_go(loops);
        bk_hold_ways(&loops->hold, pass->plan, any_client);
        loops->suspect = suspect_of(pass, any_client);
        loops->timed = HOLDS_WAYS;
        loops->timed_until_ms = now_ms + verdict.hold_ms;
    }
    return (struct bk_proof){ .lap_ms = verdict.lap_ms, .any_client = any_client };
}

/* It differs for each run, so that a stored copy proves nothing later. */
static uint64_t mark_of(const struct bk_loops *loops, const struct bk_run *run)
{
    return loops->hold.sessions->base->broker_id ^ (uint64_t)run->first_ms;
}

/* True if this copy bears the mark. */
static bool test_by_marking(struct bk_loops *loops, const struct bk_run *run,
                            struct bk_content *content)
{
    char mark[24];
    struct mqtt_property found;
    if (!run || run->count < SUSPECT_REPEATS)
        return false;
    (void)snprintf(mark, sizeof mark, "%llx", (unsigned long long)mark_of(loops, run));
    if (mqtt_find_user_property(content->properties, MARK_PROPERTY, &found))
        return bytes_equal(found.value, bytes_str(mark));
    /* Subscribers see the mark, so it comes ever more rarely: at 50, 100, 200 repeats and so on. */
    uint32_t fifties = run->count / SUSPECT_REPEATS;
    if (run->count % SUSPECT_REPEATS || fifties & (fifties - 1))
        return false;
    loops->properties.len = 0;
    buf_append(&loops->properties, content->properties);
    mqtt_add_user_property(&loops->properties, MARK_PROPERTY, bytes_str(mark));
    content->properties = buf_bytes(&loops->properties);
    return false;
}

static const struct bk_lap *count_lap(struct bk_loops *loops, const struct pass *pass)
{
    struct bk_onward onward = { 0 };
    const struct bk_target *t = BUF_ITEMS(&pass->plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&pass->plan->targets, struct bk_target); left; left--, t++) {
        if (!t->session->relay || !t->session->online)
            continue;
        onward.backlog = bk_most(onward.backlog, bk_hold_backlog(t->session));
        onward.waits |= !bk_dispatch_ready(loops->hold.sessions, t->session, t->granted);
    }
    return bk_laps_count(&loops->laps, pass->key, onward, now_of(loops));
}

static struct bk_proof test(struct bk_loops *loops, const struct pass *pass, struct bk_run *run,
                            struct bk_content *content)
{
    bool has_bridge =
        pass->plan->relay >= BK_RELAY_YES || (pass->sender && pass->sender->relay >= BK_RELAY_YES);
    if ((pass->of_client || !has_bridge) && test_by_marking(loops, run, content))
        return (struct bk_proof){ .lap_ms = MIN_QUIET_MS, .is_flood = true, .is_firm = true };
    if (!has_bridge)
        return (struct bk_proof){ 0 };
    const struct bk_lap *slow = pass->plan->relay ? count_lap(loops, pass) : NULL;
    bool is_spared = bk_tracer_spares(&loops->tracers, (struct bk_sign){ pass->key, content->qos },
                                      now_of(loops));
    if (loops->phase != IDLE && pass->topic_key == loops->suspect.topic_key)
        note_companion(loops, pass, run);
    if (overflows_lap(loops))
        acquit(loops);
    else if (loops->phase != IDLE && pass->key == loops->suspect.key)
        return test_by_silence(loops, pass->plan);
    else if (loops->phase == IDLE && !is_spared && !loops->timing.finalist &&
             now_of(loops) >= loops->repeats.slow.until_ms)
        consider(loops, pass, run, slow);
    return is_spared ? (struct bk_proof){ 0 } : test_by_timing(loops, pass);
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

/* The message has followed our holds. */
static enum bk_loop_verdict judge(struct bk_loops *loops, const struct pass *pass,
                                  struct bk_proof proof)
{
    int64_t now_ms = now_of(loops);
    struct bk_sign own = { pass->key, pass->content->qos };
    struct bk_sign sign = pass->of_sink ? loops->suspect.sign : own;
    /* A sink has been brought back what it made anew, or what nobody has acknowledged. */
    proof.is_firm |= pass->of_sink && (payload_of(pass) != loops->suspect.payload || !sign.qos);
    if (proof.is_firm || !own.qos) {
        convict(loops, pass, proof);
        return BK_LOOP_DROP;
    }
    acquit(loops);
    bk_tracer_send(&loops->tracers, own, pass->topic_key, proof, now_ms);
    if (pass->of_sink)
        bk_tracer_send(&loops->tracers, sign, 0, proof, now_ms);
    if (now_ms >= loops->drops_until_ms)
        name(loops, pass, proof,
             "or else a program sends it again each time it arrives, so it is not dropped",
             now_ms + GUARD_MS);
    if (own.qos < sign.qos || !any_way_takes(pass->plan, proof.any_client, sign.qos))
        return BK_LOOP_PASS;
    return sign.qos == 1 ? BK_LOOP_COPY : BK_LOOP_LOWER;
}

/* A sink chooses its own QoS, so its tracer is looked for on the way to it. */
static void note_source(struct suspect *suspect, const struct pass *pass)
{
    const struct bk_target *t = BUF_ITEMS(&pass->plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&pass->plan->targets, struct bk_target); left; left--, t++) {
        if (t->session->receiver && t->session->receiver->type->lineage &&
            bytes_hash(pass->content->payload, 0) == suspect->payload)
            suspect->sign = (struct bk_sign){ pass->key, pass->content->qos };
    }
}

static bool awaits_return(const struct bk_loops *loops)
{
    return loops->phase == AWAITING_RETURN || loops->timing.finalist;
}

/* While the suspect is on its lap, another message that crosses a bridge may be the answer that
 * makes a program send it again. A loop needs no answer, so these are held. Some rings pass here
 * twice: by the same bridge under another name, by other bridges, or by way of a sink. */
static void hold_if_answer(struct bk_loops *loops, const struct pass *pass)
{
    const struct suspect *suspect = &loops->suspect;
    int64_t now_ms = now_of(loops);
    int64_t hold_ms = bk_timing_answer_hold_ms(&loops->timing, now_ms);
    if (!awaits_return(loops) || suspect->of_sink || pass->sender == suspect->sender ||
        (pass->digest == suspect->digest && suspect->between_bridges && is_between_bridges(pass)))
        return;
    bk_hold_others(&loops->hold, pass->plan, !pass->of_client);
    if (loops->phase == IDLE && loops->timed == HOLDS_NOTHING) {
        loops->timed = HOLDS_ANSWERS;
        loops->timed_until_ms = now_ms + hold_ms;
    }
}

static void void_test(struct bk_loops *loops)
{
    loops->hold.sessions->hold_was_lifted = false;
    if (loops->phase != IDLE)
        acquit(loops);
    else if (loops->timing.finalist)
        bk_timing_reset(&loops->timing);
}

/* Of a flood from or to ordinary clients a part is enough, since what loops comes again. */
static bool passes_unchecked(struct bk_loops *loops)
{
    if (loops->checks_ms != now_of(loops)) {
        loops->checks_ms = now_of(loops);
        loops->checks = 0;
    }
    return loops->phase == IDLE && ++loops->checks > CLIENT_CHECKS_PER_MS &&
           !loops->timing.finalist;
}

static void identify(struct pass *pass, const struct bk_content *content)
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
    struct pass pass = { .content = content, .plan = plan, .sender = sender };
    pass.of_sink = sender && sender->receiver && sender->receiver->type->lineage;
    pass.of_client = !pass.of_sink && !(sender && sender->relay);
    if (!is_between_bridges(&pass) && passes_unchecked(loops))
        return BK_LOOP_PASS;
    identify(&pass, content);
    if (awaits_return(loops))
        hold_if_answer(loops, &pass);
    if (awaits_return(loops) && loops->suspect.of_sink && !pass.of_sink)
        note_source(&loops->suspect, &pass);
    if (!is_followed)
        return BK_LOOP_PASS;
    struct bk_run *run = bk_repeats_count(&loops->repeats, pass.key, pass.topic_key, now_of(loops));
    struct bk_proof proof =
        bk_tracer_pass(&loops->tracers, (struct bk_sign){ pass.key, content->qos }, now_of(loops));
    if (!proof.lap_ms && bk_repeats_forbid(&loops->repeats, run, is_between_bridges(&pass),
                                           content->qos, now_of(loops)))
        return BK_LOOP_DROP;
    if (!proof.lap_ms)
        proof = test(loops, &pass, run, content);
    return proof.lap_ms ? judge(loops, &pass, proof) : BK_LOOP_PASS;
}

int64_t bk_loops_due_ms(const struct bk_loops *loops)
{
    if (loops && loops->phase != IDLE)
        return loops->due_ms;
    return loops && loops->timed != HOLDS_NOTHING ? loops->timed_until_ms : BK_NEVER;
}

void bk_loops_run_timer(struct bk_loops *loops)
{
    if (!loops || bk_loops_due_ms(loops) > now_of(loops))
        return;
    uint64_t passes = loops->laps.passes;
    if (loops->phase == IDLE) {
        let_go(loops);
        return;
    }
    if (loops->phase == HOLDING) {
        loops->released_backlog = bk_hold_release(&loops->hold);
        loops->phase = AWAITING_RETURN;
        loops->since_ms = now_of(loops);
        loops->since_pass = passes;
    } else if (!loops->slow.ms || passes == loops->checked_pass ||
               passes - loops->since_pass > 2 * loops->released_backlog) {
        acquit(loops); /* otherwise it may still be in the queue */
        return;
    }
    loops->checked_pass = passes;
    loops->due_ms = now_of(loops) + loops->quiet_ms;
}

const char *bk_loops_describe(const struct bk_loops *loops)
{
    return loops && now_of(loops) < loops->named_until_ms ? loops->description : NULL;
}

void bk_loops_forget(struct bk_loops *loops)
{
    if (!loops)
        return;
    bk_repeats_end_guards(&loops->repeats);
    bk_timing_reset(&loops->timing);
    loops->named_until_ms = loops->drops_until_ms = 0;
    loops->acquittals = 0;
}
