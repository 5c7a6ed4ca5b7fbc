#include "brokerd/core/route/loops.h"

#include <stdio.h>

#include "brokerd/core/route/laps.h"
#include "common/mqtt/properties.h"

#define MARK_PROPERTY BYTES("elx-loop")

enum {
    SLOTS = 2048,
    SUSPECT_REPEATS = 50,
    UNMARKED_REPEATS = 3 * SUSPECT_REPEATS, /* two marks have not come back */
    TOLERATED_REPEATS = 8,
    GUARDED_SLOW_LAPS = 32,
    ROUNDS = 3,
    CLIENT_CHECKS_PER_MS = 32,
    MIN_QUIET_MS = 100,
    MAX_BACK_OFFS = 6,
    GUARD_MS = 600000,
    MAX_NAMED_BYTES = 100,
};

/* A message that has been passing with no gap above BK_LAPS_QUICK_MS. */
struct run {
    uint64_t digest;
    int64_t first_ms;
    int64_t last_ms;
    int64_t testable_ms;
    uint32_t count;
    uint32_t max_gap_ms : 31;
    bool cleared : 1; /* an ordinary client has passed the test by holding with it */
};

/* The sessions that lead on, of one message. */
struct onward {
    size_t backlog;    /* the longest, of those that are online */
    uint64_t received; /* messages that have come in from them */
};

enum phase { IDLE, HOLDING, AWAITING_RETURN };

struct bk_loops {
    struct bk_sessions *sessions;

    /* The test by holding, of one suspect at a time. */
    enum phase phase;
    uint64_t suspect;
    unsigned round;
    int64_t quiet_ms;   /* longer than a lap */
    struct bk_lap slow; /* zeroed unless the suspect is one of `laps` */
    bool of_client;
    int64_t since_ms; /* when they were last held, or let go */
    uint64_t since_pass;
    uint64_t checked_pass;
    struct onward released; /* as they were let go */
    int64_t due_ms;
    struct buf held; /* struct held */
    int64_t acquitted_ms;
    unsigned acquittals;

    /* The test by marking. */
    struct buf properties;

    int64_t guard_until_ms;
    int64_t slow_gap_ms; /* stands for BK_LAPS_QUICK_MS until the next */
    int64_t slow_until_ms;
    int64_t checks_ms;
    unsigned checks; /* in that millisecond, of what ordinary clients have sent */
    struct bk_laps laps;
    char description[4 * MAX_NAMED_BYTES];
    struct run runs[SLOTS];
};

/* A session may end while it is held, so it is found again by name. */
struct held {
    uint8_t kind;
    char *name;
};

static int64_t now_of(const struct bk_loops *loops)
{
    return loops->sessions->base->clock.now_ms;
}

static void add_onward(struct onward *onward, const struct bk_session *session)
{
    size_t waiting = session->online ? bk_queue_waiting(&session->queue) : 0;
    onward->backlog = waiting > onward->backlog ? waiting : onward->backlog;
    onward->received += session->messages_received;
}

static struct onward onward_of(const struct bk_plan *plan)
{
    struct onward onward = { 0 };
    for (size_t i = 0; i < BUF_COUNT(&plan->targets, struct bk_target); i++) {
        const struct bk_session *session = BUF_ITEMS(&plan->targets, struct bk_target)[i].session;
        if (session->relay)
            add_onward(&onward, session);
    }
    return onward;
}

static void hold(struct bk_loops *loops, const struct bk_plan *plan)
{
    for (size_t i = 0; i < BUF_COUNT(&plan->targets, struct bk_target); i++) {
        struct bk_session *session = BUF_ITEMS(&plan->targets, struct bk_target)[i].session;
        if (!session->relay || session->held)
            continue;
        session->held = true;
        *BUF_PUSH(&loops->held, struct held) =
            (struct held){ session->kind, bytes_dup(bk_session_name(session)) };
    }
    /* The time doubles, so that no rhythm of bursts fits it. A slow lap is long enough as it is. */
    loops->due_ms = loops->slow.ms ? loops->since_ms + 2 * loops->quiet_ms
                                   : now_of(loops) + (loops->quiet_ms << (loops->round + 1));
}

static void let_go(struct bk_loops *loops)
{
    loops->released = (struct onward){ 0 };
    for (size_t i = 0; i < BUF_COUNT(&loops->held, struct held); i++) {
        struct held held = BUF_ITEMS(&loops->held, struct held)[i];
        struct bk_session *session =
            bk_session_find(loops->sessions, held.kind, bytes_str(held.name));
        if (session) {
            session->held = false;
            add_onward(&loops->released, session);
            bk_session_wake(loops->sessions, session);
        }
        free(held.name);
    }
    buf_deinit(&loops->held);
}

void bk_loops_free(struct bk_loops *loops)
{
    if (!loops)
        return;
    let_go(loops);
    buf_deinit(&loops->properties);
    free(loops);
}

static void acquit(struct bk_loops *loops)
{
    let_go(loops);
    loops->phase = IDLE;
    loops->acquitted_ms = now_of(loops);
    loops->acquittals += loops->acquittals < MAX_BACK_OFFS;
    loops->laps.count = 0;
    struct run *run = &loops->runs[loops->suspect % SLOTS];
    if (loops->of_client)
        run->cleared = true;
    else
        *run = (struct run){ 0 };
}

static void name_session(struct buf *text, const struct bk_session *session)
{
    char name[MAX_NAMED_BYTES];
    bytes_copy_text(name, sizeof name, bk_session_name(session));
    bool is_named = session->kind != BK_KIND_CLIENT && session->receiver;
    buf_printf(text, "%s \"%s\"", is_named ? session->receiver->type->label : "client", name);
}

static void convict(struct bk_loops *loops, const struct bk_plan *plan,
                    const struct bk_session *sender, struct bytes topic)
{
    char shown[MAX_NAMED_BYTES];
    struct buf text = { 0 };
    bytes_copy_text(shown, sizeof shown, topic);
    buf_printf(&text, "a message on \"%s\" keeps coming in by ", shown);
    name_session(&text, sender);
    const char *joint = " and leaving by ";
    for (size_t i = 0; i < BUF_COUNT(&plan->targets, struct bk_target); i++) {
        const struct bk_session *target = BUF_ITEMS(&plan->targets, struct bk_target)[i].session;
        if (!target->relay || text.len >= sizeof loops->description)
            continue;
        buf_printf(&text, "%s", joint);
        name_session(&text, target);
        joint = ", ";
    }
    bytes_copy_text(loops->description, sizeof loops->description, buf_bytes(&text));
    buf_deinit(&text);

    if (loops->slow.ms) {
        loops->slow_gap_ms = 2 * loops->quiet_ms;
        loops->slow_until_ms = now_of(loops) + GUARDED_SLOW_LAPS * loops->quiet_ms;
    }
    let_go(loops);
    loops->phase = IDLE;
    loops->acquittals = 0;
    loops->laps.count = 0;
    loops->guard_until_ms = now_of(loops) + GUARD_MS;
    if (loops->guard_until_ms < loops->slow_until_ms)
        loops->guard_until_ms = loops->slow_until_ms;
    bk_session_report(loops->sessions, sender,
                      (struct bk_event){ .type = EVENT_BRIDGE,
                                         .reason = REASON_BRIDGE_LOOP,
                                         .detail = loops->description });
}

/* A slot stays with its message while that keeps coming, or many at once would hide each other. */
static struct run *count_repeat(struct bk_loops *loops, uint64_t digest)
{
    struct run *run = &loops->runs[digest % SLOTS];
    int64_t now_ms = now_of(loops);
    int64_t gap_ms = now_ms - run->last_ms;
    int64_t limit_ms = now_ms < loops->slow_until_ms ? loops->slow_gap_ms : BK_LAPS_QUICK_MS;
    if (!run->count || gap_ms > limit_ms) {
        *run = (struct run){ .digest = digest, .first_ms = now_ms, .testable_ms = now_ms };
    } else if (run->digest != digest) {
        return NULL;
    } else if (gap_ms > run->max_gap_ms) {
        run->max_gap_ms = (uint32_t)gap_ms & INT32_MAX;
        /* Another broker on the loop may be holding it, and our test would spoil that one. */
        run->testable_ms = now_ms + 3 * gap_ms;
    }
    run->last_ms = now_ms;
    run->count += run->count < UINT32_MAX;
    return run;
}

static void begin_round(struct bk_loops *loops, const struct bk_plan *plan, unsigned round)
{
    loops->phase = HOLDING;
    loops->round = round;
    loops->since_ms = now_of(loops);
    loops->since_pass = loops->laps.passes;
    hold(loops, plan);
}

/* Tests of real senders take a small share of the time. The digest is secret, so its part keeps two
 * brokers on one loop from holding it at the same moment. */
static void accuse(struct bk_loops *loops, const struct bk_plan *plan, uint64_t digest,
                   bool of_client, const struct run *run, const struct bk_lap *slow)
{
    int64_t now_ms = now_of(loops);
    int64_t quiet_ms = MIN_QUIET_MS + (slow ? slow->ms : (int64_t)run->max_gap_ms) * 3 / 2;
    int64_t rest_ms = loops->acquittals ? quiet_ms * 10 << loops->acquittals : 0;
    int64_t first_ms = slow ? loops->laps.began_ms : run->first_ms;
    if (!slow && now_ms < run->testable_ms)
        return;
    if (now_ms - first_ms < (int64_t)(digest >> 54) || now_ms - loops->acquitted_ms < rest_ms)
        return;
    loops->suspect = digest;
    loops->of_client = of_client;
    loops->quiet_ms = quiet_ms;
    loops->slow = slow ? *slow : (struct bk_lap){ 0 };
    begin_round(loops, plan, 0);
}

/* The suspect has come again. True if that proves the loop. */
static bool test_by_holding(struct bk_loops *loops, const struct bk_plan *plan,
                            const struct onward *onward)
{
    int64_t waited_ms = now_of(loops) - loops->since_ms;
    if (loops->phase == HOLDING) {
        if (waited_ms > loops->quiet_ms)
            acquit(loops);
        else
            hold(loops, plan); /* copies that were on their way */
        return false;
    }
    if (loops->of_client && onward->received != loops->released.received) {
        acquit(loops);
        return false;
    }
    /* New messages have joined the lap. */
    if (loops->slow.ms && loops->quiet_ms < waited_ms * 3 / 2)
        loops->quiet_ms = waited_ms * 3 / 2;
    if (loops->round + 1 == ROUNDS)
        return true;
    begin_round(loops, plan, loops->round + 1);
    return false;
}

/* Whether more has come during the hold of a slow lap than can have been on its way. */
static bool overflows_lap(const struct bk_loops *loops)
{
    return loops->phase == HOLDING && loops->slow.ms && !loops->round && !loops->slow.queues_here &&
           loops->laps.passes - loops->since_pass > loops->slow.passes * 3 / 2;
}

/* It differs for each run, so that a stored copy proves nothing later. */
static uint64_t mark_of(const struct bk_loops *loops, const struct run *run)
{
    return loops->sessions->base->broker_id ^ (uint64_t)run->first_ms;
}

/* True if this copy bears the mark. */
static bool test_by_marking(struct bk_loops *loops, const struct run *run,
                            struct bk_content *content)
{
    char mark[24];
    struct mqtt_property found;
    if (run->count < SUSPECT_REPEATS)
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

/* Begins the test by holding, if the message is a suspect. */
static void consider(struct bk_loops *loops, const struct bk_plan *plan,
                     const struct bk_session *sender, uint64_t digest, bool of_client,
                     const struct run *run, const struct bk_lap *slow)
{
    if (of_client && sender->subscription_count)
        return;
    bool is_quick = run && (of_client ? run->count >= UNMARKED_REPEATS && !run->cleared &&
                                            plan->relay == BK_RELAY_STRIPS
                                      : run->count >= SUSPECT_REPEATS);
    if (is_quick)
        accuse(loops, plan, digest, of_client, run, NULL);
    else if (slow && (slow->queues_here || !of_client))
        accuse(loops, plan, digest, of_client, run, slow);
}

/* Of a flood from ordinary clients a part is enough, since what loops comes again. */
static bool passes_unchecked(struct bk_loops *loops)
{
    if (loops->checks_ms != now_of(loops)) {
        loops->checks_ms = now_of(loops);
        loops->checks = 0;
    }
    return loops->phase == IDLE && ++loops->checks > CLIENT_CHECKS_PER_MS;
}

bool bk_loops_admit(struct bk_loops **made, struct bk_sessions *sessions,
                    const struct bk_plan *plan, struct bk_session *sender,
                    struct bk_content *content)
{
    if (sender->relay < BK_RELAY_YES && plan->relay < BK_RELAY_YES)
        return true;
    if (!*made) {
        *made = mem_zalloc(sizeof **made);
        (*made)->sessions = sessions;
    }
    struct bk_loops *loops = *made;
    int64_t now_ms = now_of(loops);
    struct bk_receiver *maker = sender->receiver;
    bool transforms = maker && maker->type->lineage;
    bool of_client = !sender->relay && !transforms;
    if (of_client && passes_unchecked(loops))
        return true;
    uint64_t digest = transforms ? bytes_hash(content->topic, maker->type->lineage(maker))
                                 : bytes_hash(content->payload, bytes_hash(content->topic, 0));
    struct onward onward = onward_of(plan);
    const struct run *run = count_repeat(loops, digest);
    if (!of_client && now_ms < loops->guard_until_ms && run && run->count >= TOLERATED_REPEATS)
        return false;
    const struct bk_lap *slow = bk_laps_count(&loops->laps, digest, onward.backlog, now_ms);
    bool proved = of_client && run && test_by_marking(loops, run, content);
    if (proved)
        loops->slow.ms = 0;
    else if (overflows_lap(loops))
        acquit(loops);
    else if (loops->phase != IDLE)
        proved = digest == loops->suspect && test_by_holding(loops, plan, &onward);
    else if (now_ms >= loops->slow_until_ms)
        consider(loops, plan, sender, digest, of_client, run, slow);
    if (proved && of_client)
        sender->relay = BK_RELAY_YES;
    if (proved)
        convict(loops, plan, sender, content->topic);
    return !proved;
}

int64_t bk_loops_due_ms(const struct bk_loops *loops)
{
    return loops && loops->phase != IDLE ? loops->due_ms : BK_NEVER;
}

void bk_loops_run_timer(struct bk_loops *loops)
{
    if (!loops || bk_loops_due_ms(loops) > now_of(loops))
        return;
    uint64_t passes = loops->laps.passes;
    if (loops->phase == HOLDING) {
        let_go(loops);
        loops->phase = AWAITING_RETURN;
        loops->since_ms = now_of(loops);
        loops->since_pass = passes;
    } else if (!loops->slow.ms || passes == loops->checked_pass ||
               passes - loops->since_pass > 2 * loops->released.backlog) {
        acquit(loops); /* otherwise it may still be in the queue */
        return;
    }
    loops->checked_pass = passes;
    loops->due_ms = now_of(loops) + loops->quiet_ms;
}

const char *bk_loops_describe(const struct bk_loops *loops)
{
    return loops && now_of(loops) < loops->guard_until_ms ? loops->description : NULL;
}

void bk_loops_forget(struct bk_loops *loops)
{
    if (!loops)
        return;
    loops->guard_until_ms = loops->slow_until_ms = 0;
    loops->acquittals = 0;
}
