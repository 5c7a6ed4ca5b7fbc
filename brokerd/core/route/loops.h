/* Loops that no path can reveal (see api/path.h), because they pass through 3.1.1 or a broker of
 * another make. Their sign is the same message again and again, on its way to another broker. But a
 * client may really send that, and must lose nothing. So after 50 quick repeats, or a few slow ones
 * that laps.h finds suspicious, proof is sought:
 *
 * - If it comes from a bridge, the sessions that lead on are held for a moment. A real sender goes
 *   on regardless. A loop falls silent, and comes back as soon as they are let go; three times.
 * - If it comes from what looks like any client, one copy gets the user property elx-loop. If that
 *   comes back, the client is a bridge. Where 3.1.1 would strip it, or the lap is slow, the
 *   sessions are held after all. A client that repeats a request at each answer would then fall
 *   silent too, so it must have no subscription, and nothing may come in from those sessions.
 *
 * A sink changes the payload at each lap, so its messages count as the same if their lineage is. It
 * is then tested like a bridge.
 *
 * For ten minutes after the proof, a message that bridges bring 8 times in a row is dropped. */
#pragma once

#include "brokerd/core/route/plan.h"

struct bk_loops;

void bk_loops_free(struct bk_loops *loops); /* accepts NULL */

/* For a message without a path whose plan has a relay. False if it is to be dropped. May add to its
 * properties, which then last until the next call. Makes *loops if it is NULL. */
bool bk_loops_admit(struct bk_loops **loops, struct bk_sessions *sessions,
                    const struct bk_plan *plan, struct bk_session *sender,
                    struct bk_content *content);

/* The rest accept NULL. */

/* When bk_loops_run_timer() has something to do, or BK_NEVER. */
int64_t bk_loops_due_ms(const struct bk_loops *loops);
void bk_loops_run_timer(struct bk_loops *loops);
/* Names the loop that is being stopped, or is NULL. */
const char *bk_loops_describe(const struct bk_loops *loops);
/* The layout has changed, so a loop must be proved anew. */
void bk_loops_forget(struct bk_loops *loops);
