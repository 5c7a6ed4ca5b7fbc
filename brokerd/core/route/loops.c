#include "brokerd/core/route/loops.h"

#include <stdio.h>

#include "common/mqtt/properties.h"

#define MARK_PROPERTY BYTES("elx-loop")

enum {
    SLOTS = 2048,
    MAX_GAP_MS = 900, /* so that a heartbeat of one a second is never a suspect */
    SUSPECT_REPEATS = 50,
    TOLERATED_REPEATS = 8,
    ROUNDS = 3,
    MIN_QUIET_MS = 100,
    MAX_BACK_OFFS = 6,
    GUARD_MS = 600000,
    MAX_NAMED_BYTES = 100,
};

/* A message that has been passing with no gap above MAX_GAP_MS. */
struct run {
    uint64_t digest;
    int64_t first_ms;
    int64_t last_ms;
    uint32_t count;
    uint32_t max_gap_ms;
};

enum phase { IDLE, HOLDING, AWAITING_RETURN };

struct bk_loops {
    struct bk_sessions *sessions;

    /* The test by holding, of one suspect at a time. */
    enum phase phase;
    uint64_t suspect;
    unsigned round;
    int64_t quiet_ms; /* longer than a lap */
    int64_t held_since_ms;
    int64_t due_ms;
    struct buf held; /* struct held */
    int64_t acquitted_ms;
    unsigned acquittals;

    /* The test by marking. */
    struct buf properties;

    int64_t guard_until_ms;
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
    loops->due_ms = now_of(loops) + (loops->quiet_ms << (loops->round + 1));
}

static void let_go(struct bk_loops *loops)
{
    for (size_t i = 0; i < BUF_COUNT(&loops->held, struct held); i++) {
        struct held held = BUF_ITEMS(&loops->held, struct held)[i];
        struct bk_session *session =
            bk_session_find(loops->sessions, held.kind, bytes_str(held.name));
        if (session) {
            session->held = false;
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
    loops->runs[loops->suspect % SLOTS] = (struct run){ 0 };
}

static void name_session(struct buf *text, const struct bk_session *session)
{
    char name[MAX_NAMED_BYTES];
    bytes_copy_text(name, sizeof name, bk_session_name(session));
    const char *kind = session->kind == BK_KIND_CLIENT ? "client"
                       : session->relay                ? "bridge"
                                                       : session->receiver->type->label;
    buf_printf(text, "%s \"%s\"", kind, name);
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

    let_go(loops);
    loops->phase = IDLE;
    loops->acquittals = 0;
    loops->guard_until_ms = now_of(loops) + GUARD_MS;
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
    if (!run->count || gap_ms > MAX_GAP_MS)
        *run = (struct run){ .digest = digest, .first_ms = now_ms };
    else if (run->digest != digest)
        return NULL;
    else if (gap_ms > run->max_gap_ms)
        run->max_gap_ms = (uint32_t)gap_ms;
    run->last_ms = now_ms;
    run->count += run->count < UINT32_MAX;
    return run;
}

/* Tests of real senders take a small share of the time. The digest is secret, so its part keeps two
 * brokers on one loop from holding it at the same moment. */
static bool may_test(const struct bk_loops *loops, const struct run *run, int64_t quiet_ms)
{
    int64_t now_ms = now_of(loops);
    int64_t rest_ms = loops->acquittals ? quiet_ms * 10 << loops->acquittals : 0;
    return loops->phase == IDLE && run->count >= SUSPECT_REPEATS &&
           now_ms - run->first_ms >= (int64_t)(run->digest >> 54) &&
           now_ms - loops->acquitted_ms >= rest_ms;
}

static void begin_round(struct bk_loops *loops, const struct bk_plan *plan, unsigned round)
{
    loops->phase = HOLDING;
    loops->round = round;
    loops->held_since_ms = now_of(loops);
    hold(loops, plan);
}

/* The suspect has come again. True if that proves the loop. */
static bool test_by_holding(struct bk_loops *loops, const struct bk_plan *plan)
{
    if (loops->phase == AWAITING_RETURN && loops->round + 1 == ROUNDS)
        return true;
    if (loops->phase == AWAITING_RETURN)
        begin_round(loops, plan, loops->round + 1);
    else if (now_of(loops) - loops->held_since_ms > loops->quiet_ms)
        acquit(loops);
    else
        hold(loops, plan); /* copies that were on their way */
    return false;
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

bool bk_loops_admit(struct bk_loops **made, struct bk_sessions *sessions,
                    const struct bk_plan *plan, struct bk_session *sender,
                    struct bk_content *content)
{
    if (sender->relay != BK_RELAY_YES && plan->relay != BK_RELAY_YES)
        return true;
    if (!*made) {
        *made = mem_zalloc(sizeof **made);
        (*made)->sessions = sessions;
    }
    struct bk_loops *loops = *made;
    struct bk_receiver *maker = sender->receiver;
    bool transforms = maker && maker->type->lineage;
    uint64_t digest = transforms ? bytes_hash(content->topic, maker->type->lineage(maker))
                                 : bytes_hash(content->payload, bytes_hash(content->topic, 0));
    const struct run *run = count_repeat(loops, digest);
    bool proved = false;
    if (!sender->relay && !transforms) {
        proved = run && test_by_marking(loops, run, content);
        sender->relay = proved ? BK_RELAY_YES : BK_RELAY_NO;
    } else if (now_of(loops) < loops->guard_until_ms) {
        return !run || run->count < TOLERATED_REPEATS;
    } else if (loops->phase != IDLE && digest == loops->suspect) {
        proved = test_by_holding(loops, plan);
    } else if (run && may_test(loops, run, MIN_QUIET_MS + run->max_gap_ms * 3 / 2)) {
        loops->suspect = digest;
        loops->quiet_ms = MIN_QUIET_MS + run->max_gap_ms * 3 / 2;
        begin_round(loops, plan, 0);
    }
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
    if (loops->phase == AWAITING_RETURN) {
        acquit(loops);
        return;
    }
    let_go(loops);
    loops->phase = AWAITING_RETURN;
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
    loops->guard_until_ms = 0;
    loops->acquittals = 0;
}
