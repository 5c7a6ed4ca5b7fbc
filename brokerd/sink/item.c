#include "brokerd/sink/item.h"

#include <stdlib.h>

struct bk_item *bk_item_new(const struct query_message *message)
{
    struct query_message copy = *message;
    struct bytes *fields[] = { &copy.topic,    &copy.payload,    &copy.client_id,
                               &copy.username, &copy.properties, &copy.attributes };
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        size += fields[i]->len;
    struct bk_item *item = mem_alloc(sizeof *item + size);
    *item = (struct bk_item){ .size = size };
    uint8_t *at = item->data;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        at = bytes_put(at, *fields[i]);
        fields[i]->ptr = at - fields[i]->len;
    }
    item->message = copy;
    return item;
}

void bk_items_free(struct list *items)
{
    LIST_EACH (node, items) {
        struct bk_item *item = bk_item_of(node);
        bk_output_deinit(&item->output);
        free(item->reason);
        free(item);
    }
    *items = (struct list){ 0 };
}

void bk_items_move(struct list *to, struct list *from)
{
    for (struct list_node *node; (node = list_shift(from));)
        list_append(to, node);
}
