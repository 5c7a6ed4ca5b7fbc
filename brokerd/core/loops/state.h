/* What the tests for a loop share (see loops.h). */
#pragma once

#include "brokerd/core/loops/hold.h"
#include "brokerd/core/loops/laps.h"
#include "brokerd/core/loops/naming.h"
#include "brokerd/core/loops/origins.h"
#include "brokerd/core/loops/repeats.h"
#include "brokerd/core/loops/timing.h"
#include "brokerd/core/loops/tracer.h"

enum {
    BK_SUSPECT_REPEATS = 50,
    BK_MIN_QUIET_MS = 100,
    BK_LOOP_OUTCOME_SIZE = 100,
};

/* A message that passes. */
struct bk_pass {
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
struct bk_suspect {
    uint64_t digest;
    uint64_t key;
    uint64_t payload;      /* its hash, if a sink sent it */
    struct bk_sign source; /* what that sink made it from; zeroed until that has been seen */
    uint64_t overflows;    /* of all queues, before the test */
    const void *sender;
    bool between_bridges;
    bool of_sink;
    bool any_client; /* may be its way on */
    bool has_rival;  /* another sender has published the same during the test */
};

struct bk_loops {
    struct bk_hold hold;
    struct bk_suspect suspect; /* of the test by silence, or the finalist of that by timing */

    /* The test by silence, of one suspect at a time. */
    enum { BK_SILENCE_IDLE, BK_SILENCE_HOLDING, BK_SILENCE_AWAITING } phase;
    unsigned round;
    int64_t quiet_ms;   /* longer than a lap */
    struct bk_lap slow; /* zeroed unless the suspect is one of `laps` */
    int64_t since_ms;   /* when its ways were last held, or let go */
    uint64_t since_pass;
    uint64_t checked_pass;
    size_t released_backlog;
    int64_t due_ms;
    int64_t acquitted_ms;
    unsigned acquittals;

    /* The test by timing, while that by silence is idle. */
    enum { BK_HOLDS_NOTHING, BK_HOLDS_WAYS, BK_HOLDS_ANSWERS } timed;
    int64_t timed_until_ms;

    /* The test by marking. */
    struct buf properties;

    int64_t checks_ms;
    unsigned checks; /* in that millisecond, of what comes from or goes to clients alone */
    int64_t named_until_ms;
    int64_t drops_until_ms;
    char description[BK_NAMING_SIZE + BK_LOOP_OUTCOME_SIZE];
    struct bk_laps laps;
    struct bk_repeats repeats;
    struct bk_timing timing;
    struct bk_tracers tracers;
    struct bk_origins origins;
};

static inline int64_t bk_loops_now(const struct bk_loops *loops)
{
    return loops->hold.sessions->base->clock.now_ms;
}

static inline void bk_loops_let_go(struct bk_loops *loops)
{
    loops->timed = BK_HOLDS_NOTHING;
    loops->hold.sessions->holds_are_firm = false;
    bk_hold_release(&loops->hold);
}

static inline bool bk_pass_is_between_bridges(const struct bk_pass *pass)
{
    return !pass->of_client && pass->plan->relay;
}

static inline uint64_t bk_pass_payload(const struct bk_pass *pass)
{
    return bytes_hash(pass->content->payload, 0);
}

static inline uint64_t bk_loops_overflows(const struct bk_loops *loops)
{
    return loops->hold.sessions->base->stats.drops[REASON_QUEUE_FULL];
}

static inline void bk_loops_suspect(struct bk_loops *loops, const struct bk_pass *pass,
                                    bool any_client)
{
    loops->suspect = (struct bk_suspect){ .overflows = bk_loops_overflows(loops),
                                          .digest = pass->digest,
                                          .key = pass->key,
                                          .payload = pass->of_sink ? bk_pass_payload(pass) : 0,
                                          .sender = pass->sender,
                                          .between_bridges = bk_pass_is_between_bridges(pass),
                                          .of_sink = pass->of_sink,
                                          .any_client = any_client };
}

static inline bool bk_loops_is_sink(const struct bk_session *session)
{
    return session && session->receiver && session->receiver->type->lineage;
}
