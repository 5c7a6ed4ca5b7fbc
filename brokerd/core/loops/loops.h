/* Loops that no path can reveal (see api/path.h), because they pass through 3.1.1 or a broker of
 * another make. Their sign is the same message again and again, from another broker or on its way
 * to one. But a client may really send that, and must lose nothing. So proof is sought:
 *
 * - By marking, if it comes from what looks like any client. One copy gets the user property
 *   elx-loop. If that comes back, the client is a bridge.
 * - By silence, after many quick repeats, or a few slow ones that laps.h finds suspicious. Its ways
 *   on are held (hold.h). A real sender goes on regardless. A loop falls silent, and comes back as
 *   soon as they are let go; three times.
 * - By timing, if it has a slow rhythm, as a heartbeat has too. See timing.h.
 *
 * A bridge may look like any client, so what comes from a bridge may go on by any subscriber.
 *
 * A program that repeats a request at each answer follows a hold as a loop does. But it needs the
 * answer, so for the proof the suspect must come back while all else that crosses a bridge is held.
 *
 * A sink changes the payload at each lap, so its messages count as the same if their lineage is. It
 * is then tested like a bridge.
 *
 * A probe that sends a message again whenever it arrives passes these last tests too. So unless a
 * mark has come back, only QoS 0 is dropped until the sender is seen to pass on what it is given: a
 * tracer (tracer.h), other senders' messages (origins.h), or what a sink made anew.
 *
 * For ten minutes after the proof, the eighth repeat in a row is dropped (repeats.h). */
#pragma once

#include "brokerd/core/session/plan.h"

struct bk_loops;

void bk_loops_free(struct bk_loops *loops); /* accepts NULL */

enum bk_loop_verdict {
    BK_LOOP_PASS,
    BK_LOOP_DROP,
    BK_LOOP_COPY,  /* it passes, after a tracer: a copy at QoS 0 */
    BK_LOOP_LOWER, /* it passes as a tracer, at QoS 1 and not 2 */
};

/* For a message whose sender, which may be NULL, or plan has a relay. May add to its properties,
 * which then last until the next call. Makes *loops if it is NULL. */
enum bk_loop_verdict bk_loops_admit(struct bk_loops **loops, struct bk_sessions *sessions,
                                    const struct bk_plan *plan, struct bk_session *sender,
                                    struct bk_content *content);

/* The rest accept NULL. */

/* When bk_loops_run_timer() has something to do, or BK_NEVER. */
int64_t bk_loops_due_ms(const struct bk_loops *loops);
void bk_loops_run_timer(struct bk_loops *loops);
/* Names the latest loop and says what becomes of it, or is NULL. */
const char *bk_loops_describe(const struct bk_loops *loops);
/* The layout has changed, so a loop must be proved anew. */
void bk_loops_forget(struct bk_loops *loops);
