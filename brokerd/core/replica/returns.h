/* What a member of a shared group leaves unfinished, on its way back to the group.
 *
 * Nodes may differ in what they still have of a member's queue, and in when they have read it from
 * disk. So the leader logs what it finds, and that alone joins the group again. Until then each
 * node keeps its own findings, in case the leader dies: in a stored session of BK_KIND_RETURNS that
 * is named after the group, as messages in flight. Those that are logged count as sent. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

void bk_returns_add(struct bk_replication *replication, struct bk_session *group,
                    struct bk_content *content);

/* For the leader. */
void bk_returns_log(struct bk_node *node);
void bk_returns_take_lead(struct bk_node *node);

bool bk_returns_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* The sequence up to which the leader has given everything back; 0 if it has not, or is another. */
uint64_t bk_returns_done_through(const struct bk_node *node);

/* The leader has said that, so what is left here was delivered or has gone back already. */
void bk_returns_forget_through(struct bk_node *node, uint64_t sequence);
