/* One owner for each client id. A CONNECT that has passed all checks waits while its node claims
 * the id in the log.
 *
 * The claim says how far its node had applied the log. If the session or the users have changed
 * since, it has no effect on any node, and the checks are made again. A session that is online is
 * first asked for, so that its holder logs all its progress; a holder that does not answer loses it
 * all the same, and its later records have no effect. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

void bk_claims_make(struct bk_replication *replication, struct bk_client *client,
                    const struct bk_admission *admission, struct buf *connack);
void bk_claims_drop(struct bk_replication *replication, struct bk_claim_in_log *claim);

bool bk_claims_apply_connect(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_claims_apply_leave(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* Goes on with those that need wait no longer. */
void bk_claims_run(struct bk_node *node);

/* Their clients have been closed, and their records discarded. */
void bk_claims_discard(struct bk_node *node);
