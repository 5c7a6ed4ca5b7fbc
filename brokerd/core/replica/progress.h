/* Keeping the copies of a queue in step with the one that is served.
 *
 * Every node adds to a queue for itself, as it applies the log. Only the holder takes from it, and
 * logs where it has got to: a floor, up to which nothing waits any longer, and what is in flight.
 * Say that 8, 16 and 24 were queued, 8 is acknowledged and 16 is sent with the packet id 2. The
 * holder logs the floor 16, and 16 as packet 2. The others drop 8, put 16 in flight, and keep 24.
 *
 * That is a state, not a step, so it holds however far a copy has fallen behind or run ahead. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* Whether from may write records for the session of this name. */
bool bk_progress_is_held_by(struct bk_node *node, const struct bk_named *named,
                            const struct bk_member *from);

void bk_progress_note(struct bk_replication *replication, struct bk_queue *queue, uint64_t sent);

/* Log what has been noted: of one session, and of all. */
void bk_progress_log(struct bk_node *node, struct bk_session *session);
void bk_progress_log_all(struct bk_node *node);

bool bk_progress_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* Drops a group's messages up to floor, sent or not. False if more must first be read. */
bool bk_progress_drop_through(struct bk_node *node, struct bk_session *group, uint64_t floor);
