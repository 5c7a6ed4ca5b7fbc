#include "brokerd/core/message/paging.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"

/* A will is part of a CONNECT. */
enum { LARGEST_WILL = 256 << 10 };

static void leave_to_store(struct bk_base *base, struct bk_message *message)
{
    message->paged = true;
    bk_message_extra(message)->payload_hash = bytes_hash(bk_message_content(message).payload, 0);
    bk_message_drop_body(base, message);
}

/* False if the store cannot take it now. */
static bool page_out(struct bk_base *base, struct bk_message *message)
{
    enum bk_verdict verdict = bk_storage_verdict(base, BK_REQUEST_SPILL);
    if (!base->journal || base->journal->failing || (!message->stored && verdict != BK_SERVE))
        return false;
    if (!message->paged)
        bk_stored_ref(base, message);
    leave_to_store(base, message);
    return true;
}

void bk_paging_trim(struct bk_base *base)
{
    struct bk_bodies *bodies = &base->bodies;
    while (bodies->cold.first && page_out(base, bk_message_of_body(bodies->cold.first)))
        continue;
    while (base->journal && bodies->listed_bytes > base->budget.bodies && bodies->resident.first &&
           page_out(base, bk_message_of_body(bodies->resident.first)))
        continue;
}

void bk_paging_cool(struct bk_base *base, struct bk_message *message)
{
    struct list_node *node = message->large ? &bk_message_extra(message)->in_bodies : NULL;
    if (!node || !list_linked(node) || message->cold)
        return;
    list_remove(&base->bodies.resident, node);
    list_append(&base->bodies.cold, node);
    message->cold = true;
}

/* A will must stay in memory. Version 1 does not mark the others, but a will has no sender. */
void bk_paging_loaded(struct bk_base *base, struct bk_message *message,
                      const struct bk_record *record)
{
    bool pageable = record->message.pageable || message->sender_len ||
                    bk_message_body_len(message) > LARGEST_WILL;
    if (!message->large || !pageable || base->bodies.bytes <= base->budget.bodies)
        return;
    message->stored++;
    leave_to_store(base, message);
}

bool bk_paging_need(struct bk_base *base, struct bk_message *message)
{
    if (!bk_message_is_paged_out(message))
        return true;
    if (!message->reading && !message->unreadable) {
        message->reading = true;
        message->refs++;
        *BUF_PUSH(&base->bodies.wanted, struct bk_message *) = message;
    }
    return false;
}

void bk_paging_found(struct bk_base *base, struct bk_message *message,
                     const struct bk_record *record)
{
    message->reading = false;
    message->unreadable = !record || record->message.properties.len != message->properties_len ||
                          record->message.payload.len != message->payload_len;
    if (!message->unreadable)
        bk_message_set_body(base, message, record->message.properties, record->message.payload);
}
