/* The second half of the publish path, in a cluster. A message at QoS 1 or 2, or a retained or
 * delayed one, goes into the log, and every node routes it when it comes back. Any other is routed
 * at once where it is published, and sent to the nodes that have a subscriber for it. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

struct bk_publish_result bk_delivery_publish(struct bk_replication *replication,
                                             struct bk_session *sender, struct bk_account *writer,
                                             struct bk_content *content, uint32_t delay_s);
bool bk_delivery_apply_publish(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* A batch that another node has sent. */
void bk_delivery_receive(struct bk_node *node, struct bytes batch);
