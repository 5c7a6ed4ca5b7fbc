#include "brokerd/core/queue/settle.h"

#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/records.h"

void bk_settle(struct bk_queues *queues, struct bk_queue *queue, struct bk_delivery *d,
               enum reason why, enum bk_packet_id_fate fate)
{
    struct bk_message *message = d->message;
    bk_queue_changed(queues, queue, NULL);
    if (why != REASON_NONE && message)
        queues->handler->lost(queues, queue, why, bk_message_topic(message), bk_delivery_qos(d), 1);
    if (fate == BK_FREE_PACKET_ID) {
        bk_records_delete(queues, queue, d);
        bk_delivery_free(queues, queue, d);
        return;
    }
    d->message = NULL;
    bk_queue_append(queues, queue, BK_STAGE_RELEASED, d);
    bk_records_released(queues, queue, d, message);
    bk_account_let_go(queues->accounts, queue->lists->account, message);
}

void bk_settle_all(struct bk_queues *queues, struct bk_queue *queue, enum reason why)
{
    static const enum bk_stage oldest_first[] = { BK_STAGE_RELEASED, BK_STAGE_SENT, BK_STAGE_RESEND,
                                                  BK_STAGE_HEAD, BK_STAGE_QOS0 };
    if (queue->lists && queue->lists->backlog)
        bk_backlog_discard(queues, queue, why);
    for (size_t i = 0; i < ARRAY_LEN(oldest_first); i++) {
        while (bk_queue_first(queue, oldest_first[i])) {
            struct bk_delivery *d = bk_queue_take(queues, queue, oldest_first[i], NULL);
            bool returns = bk_delivery_can_return(d);
            if (returns) {
                struct bk_content content = bk_message_content(d->message);
                queues->give_back(d->origin, &content);
            }
            bk_settle(queues, queue, d, returns ? REASON_NONE : why, BK_FREE_PACKET_ID);
        }
    }
    bk_queue_tidy(queues, queue);
}
