/* The one way in which a message leaves a queue, so that no loss goes uncounted. */
#pragma once

#include "brokerd/core/queue/queue.h"

enum bk_packet_id_fate {
    BK_FREE_PACKET_ID,
    BK_HOLD_PACKET_ID, /* the delivery goes to BK_STAGE_RELEASED, without its message */
};

/* d has been taken out of queue. why is REASON_NONE if the message was delivered or lives on in
 * another delivery; any other reason is counted and reported as a loss. */
void bk_settle(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d,
               enum reason why, enum bk_packet_id_fate fate);

/* Settles the first delivery at a stage. */
void bk_settle_first(struct bk_queues *queues, struct bk_queue *queue, enum bk_stage stage,
                     enum reason why);

/* Empties the queue for good. What can go back to its origin is given to give_back; the rest is
 * lost for the given reason. */
typedef void bk_give_back_fn(struct bk_origin *origin, struct bk_content *content);
void bk_settle_all(struct bk_queues *queues, struct bk_queue *queue, enum reason why,
                   bk_give_back_fn *give_back);
