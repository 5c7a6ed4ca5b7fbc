/* Which nodes are live. The log alone says so, and all nodes read it alike.
 *
 * A node joins as a new incarnation, and logs a heartbeat every second. One that sees ten of its
 * own come back, and nothing from another, logs that one as dead. Counting instead of timing keeps
 * an election in the log from condemning everybody. What a dead incarnation still logs has no
 * effect. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* Probes, joins, beats or quits, as is due. */
void bk_membership_run(struct bk_node *node);

/* False if there is no such member, or it is live. */
bool bk_membership_forget(struct bk_node *node, const char *name);

/* These two take a batch. */
bool bk_membership_apply_probe(struct bk_node *node, struct bk_decoder *in);
bool bk_membership_apply_join(struct bk_node *node, struct bk_decoder *in);

bool bk_membership_apply_heartbeat(struct bk_node *node, struct bk_member *from,
                                   struct bk_decoder *in);
bool bk_membership_apply_dead(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_membership_apply_quit(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_membership_apply_draining(struct bk_node *node, struct bk_member *from,
                                  struct bk_decoder *in);
bool bk_membership_apply_forget(struct bk_node *node, struct bk_member *from,
                                struct bk_decoder *in);

/* See bk_node_attend(). */
bool bk_membership_administers(struct bk_node *node);
