/* Shared groups in a cluster. Every node has a group's backlog, and the leader chooses the member
 * for each message. It logs that choice, and each node then moves its own copy of the message.
 */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

void bk_sharing_give(struct bk_replication *replication, struct bk_subscription *member,
                     struct bk_handover *handover);

/* Queues content for member or, if that is NULL, for the group. It goes on as a new message, since
 * the sequences in a queue must rise. */
void bk_sharing_pass_on(struct bk_node *node, struct bk_session *group,
                        const struct bk_subscription *member, struct bk_content *content);

/* Hands a message at QoS 0 to one member, on whichever node. */
void bk_sharing_send(struct bk_node *node, struct bk_session *group, struct bk_content *content);
void bk_sharing_receive(struct bk_node *node, struct bk_decoder *in);

/* Queues content for a group, or for a client's session, as far as this node keeps that queue. */
void bk_sharing_enqueue(struct bk_node *node, struct bk_session *session,
                        struct bk_content *content, const struct bk_delivery_options *options);

bool bk_sharing_apply_give(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* This node has come to lead. */
void bk_sharing_take_lead(struct bk_node *node);
