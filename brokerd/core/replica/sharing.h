/* Shared groups in a cluster. Every node has a group's backlog, and the leader chooses the member
 * for each message. It logs that choice, and each node then moves its own copy of the message.
 *
 * What a member leaves unfinished goes back through the log too, since the nodes may differ in what
 * they still have of it. Until then every node keeps it, in case the leader dies. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

void bk_sharing_give(struct bk_replication *replication, struct bk_subscription *member,
                     struct bk_handover *handover, bool ready);
void bk_sharing_give_back(struct bk_replication *replication, struct bk_session *group,
                          struct bk_content *content);

/* Hands a message at QoS 0 to one member, on whichever node. */
void bk_sharing_send(struct bk_node *node, struct bk_session *group, struct bk_content *content);
void bk_sharing_receive(struct bk_node *node, struct bk_decoder *in);

/* Queues content for a group, or for a client's session, as far as this node keeps that queue. */
void bk_sharing_enqueue(struct bk_node *node, struct bk_session *session,
                        struct bk_content *content, const struct bk_delivery_options *options);

bool bk_sharing_apply_give(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_sharing_apply_return(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* For the leader: logs what has been given back. */
void bk_sharing_log_returns(struct bk_node *node);

/* This node has come to lead. */
void bk_sharing_take_lead(struct bk_node *node);

/* The leader has been heard. What it has not given back by now, it never had. */
void bk_sharing_age_returns(struct bk_node *node);
void bk_sharing_discard_returns(struct bk_node *node);
