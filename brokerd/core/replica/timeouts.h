/* What falls due by the clock: wills, the end of sessions, and delayed messages. Every node has the
 * timers, but clocks differ, so the leader alone says when, and all act when the log has that. It
 * also chooses the sessions that give way to maxOfflineSessions. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* For the leader. */
void bk_timeouts_run(struct bk_node *node);

bool bk_timeouts_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_timeouts_apply_release(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
/* See struct bk_replication_calls. */
void bk_timeouts_refuse_will(struct bk_replication *replication, struct bk_session *session,
                             enum reason why);
