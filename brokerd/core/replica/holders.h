/* Which node a client is connected to, and what happens when it goes.
 *
 * On all other nodes its session is online too, with a stand-in for a receiver that never has room.
 * So it is on its own node, from when the connection closes until the log says that it has. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* The receiver for a session that has no connection here. */
struct bk_receiver *bk_holders_stand_in(struct bk_node *node, struct bk_session *session);

/* session has gone online, and its replica is filled in. */
void bk_holders_hold(struct bk_node *node, struct bk_session *session, struct bk_member *holder);

void bk_holders_closed(struct bk_replication *replication, struct bk_session *session,
                       enum reason why, const char *detail);

/* Has its holder close the connection: it is kicked, or taken over by one from this address. */
void bk_holders_evict(struct bk_node *node, const struct bk_session *session, enum reason why,
                      const struct address *by);

/* Takes it offline without its holder, as if that had crashed. May free it. */
void bk_holders_lose(struct bk_node *node, struct bk_session *session, enum reason why);

/* Does that to the sessions of members that are not live. False if some are left for the next turn.
 */
bool bk_holders_lose_orphans(struct bk_node *node);

/* At a start: gives a session the holder and the version that were stored with it. Without
 * trusting those, or without any, one that was connected is lost. */
void bk_holders_restore(struct bk_node *node, struct bk_session *session, bool trusts);

bool bk_holders_apply_evict(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* *name gets the client id, if that is now free. */
bool bk_holders_apply_leave(struct bk_node *node, struct bk_member *from, struct bk_decoder *in,
                            struct bytes *name);
