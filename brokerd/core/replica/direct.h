/* What goes from node to node without the log: QoS 0 that is not retained, and how far a node has
 * applied the log, which acknowledgements wait for.
 *
 * The two ways must not overtake each other. An entry of the log says how many messages its node
 * had sent each of the others, which wait for those before they apply it. And a client's QoS 0 goes
 * through the log too, for as long as something earlier of that client's is on its way there. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* A larger message goes through the log. */
enum { BK_DIRECT_MAX_BYTES = 256 << 10 };

/* Adds a message for to; bk_direct_end() follows its fields. */
struct buf *bk_direct_begin(struct bk_node *node, struct bk_member *to, enum bk_log_record kind);
void bk_direct_end(struct bk_node *node, struct bk_member *to);

/* Sends the messages, and the answers that are awaited. */
void bk_direct_flush(struct bk_node *node);

/* Notes how far its sender is. Returns the records to deliver, which may be none. */
struct bytes bk_direct_open(struct bk_node *node, struct bytes batch);

/* Appends the records that keep an entry behind the messages sent so far. */
void bk_direct_put_order(struct bk_node *node, struct buf *out);
bool bk_direct_apply_order(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* For a new incarnation of either side. */
void bk_direct_reset(struct bk_member *member);
