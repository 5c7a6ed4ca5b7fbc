/* A sink's own copy of a message, on its way to the worker and back. Whoever has it in a list owns
 * it. */
#pragma once

#include "brokerd/sink/target/output.h"
#include "common/containers/list.h"

enum bk_item_state {
    BK_ITEM_NEW,
    BK_ITEM_READY,    /* it has its output */
    BK_ITEM_REJECTED, /* it has its reason, and is yet to be set aside */
    /* The rest are final. */
    BK_ITEM_SENT,
    BK_ITEM_DUPLICATE,
    BK_ITEM_FILTERED,
    BK_ITEM_LOOPED,
    BK_ITEM_SET_ASIDE,
    BK_ITEM_LOST, /* there was no room to set it aside */
    BK_ITEM_STATE_COUNT,
};

struct bk_item {
    struct list_node node;
    struct query_message message;
    size_t size;        /* of the message's bytes */
    uint16_t packet_id; /* in the sink's queue, or 0 */
    bool is_retry;
    int64_t aside_id; /* of a retry, until its new fate is on record */
    enum bk_item_state state;
    struct bk_output output;
    char *reason;
    uint8_t data[];
};

struct bk_item *bk_item_new(const struct query_message *message);
void bk_items_free(struct list *items);
/* Moves all of from to the end of to. */
void bk_items_move(struct list *to, struct list *from);

static inline struct bk_item *bk_item_of(const struct list_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_item, node) : NULL;
}
