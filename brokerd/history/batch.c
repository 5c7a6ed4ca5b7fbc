#include "brokerd/history/batch.h"

enum { TEXT_COUNT = 5 };

struct item {
    size_t start; /* in data */
    uint64_t id;
    int64_t created_utc_ms;
    uint32_t lengths[TEXT_COUNT];
    uint8_t qos;
    bool retain;
};

#define TEXTS_OF(c)                                                                   \
    {                                                                                 \
        &(c)->topic, &(c)->properties, &(c)->payload, &(c)->sender, &(c)->sender_name \
    }

void bk_history_batch_deinit(struct bk_history_batch *batch)
{
    buf_deinit(&batch->items);
    buf_deinit(&batch->data);
}

void bk_history_batch_add(struct bk_history_batch *batch, const struct bk_content *content)
{
    const struct bytes *texts[TEXT_COUNT] = TEXTS_OF(content);
    struct item *item = BUF_PUSH(&batch->items, struct item);
    *item = (struct item){ .start = batch->data.len,
                           .id = bk_content_number(content),
                           .created_utc_ms = content->created_utc_ms,
                           .qos = content->qos,
                           .retain = content->retain };
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        item->lengths[i] = (uint32_t)texts[i]->len;
        buf_append(&batch->data, *texts[i]);
    }
}

size_t bk_history_batch_count(const struct bk_history_batch *batch)
{
    return BUF_COUNT(&batch->items, struct item);
}

struct bk_content bk_history_batch_at(const struct bk_history_batch *batch, size_t index)
{
    const struct item *item = &BUF_ITEMS(&batch->items, struct item)[index];
    struct bk_content content = { .id = item->id,
                                  .created_utc_ms = item->created_utc_ms,
                                  .expires_ms = BK_NEVER,
                                  .qos = item->qos,
                                  .retain = item->retain };
    struct bytes *texts[TEXT_COUNT] = TEXTS_OF(&content);
    const uint8_t *at = batch->data.ptr + item->start;
    for (size_t i = 0; i < TEXT_COUNT; at += item->lengths[i++])
        *texts[i] = bytes_of(at, item->lengths[i]);
    return content;
}
