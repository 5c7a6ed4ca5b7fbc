/* Making messages wait, within the limits of their queue. evict.h holds the totals. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* Whatever that costs is counted as lost, be it content or older messages. */
void bk_waiting_push(struct bk_queues *queues, struct bk_queue *queue, struct bk_content *content,
                     const struct bk_delivery_options *options);
/* The same with no regard to the queue's own limits, for a copy of one that another node serves. */
void bk_waiting_append(struct bk_queues *queues, struct bk_queue *queue, struct bk_content *content,
                       const struct bk_delivery_options *options);

/* Why bk_waiting_push() would lose content itself, or REASON_NONE. It changes no queue. */
enum reason bk_waiting_refusal(struct bk_queues *queues, const struct bk_queue *queue,
                               const struct bk_content *content,
                               const struct bk_delivery_options *options);
/* The receiver has gone offline: what was sent is to be sent again, and QoS 0 waits no longer. */
void bk_waiting_suspend(struct bk_queues *queues, struct bk_queue *queue);
