/* The one way in which a delivery leaves a queue, so that no loss goes uncounted. Messages that are
 * lost from a backlog without becoming deliveries again are told to the same handler. */
#pragma once

#include "brokerd/core/queue/queue.h"

enum bk_packet_id_fate {
    BK_FREE_PACKET_ID,
    BK_HOLD_PACKET_ID, /* the delivery goes to BK_STAGE_RELEASED, without its message */
};

/* d has been taken out of queue. why is REASON_NONE if the message was delivered or lives on in
 * another delivery or in the backlog; any other reason is counted and reported as a loss. */
void bk_settle(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d,
               enum reason why, enum bk_packet_id_fate fate);

/* Empties the queue for good. What can go back to its origin does; the rest is lost for the given
 * reason. */
void bk_settle_all(struct bk_queues *queues, struct bk_queue *queue, enum reason why);
