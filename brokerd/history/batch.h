/* Copies of messages, on their way from the loop to the history's files. */
#pragma once

#include "brokerd/core/api/content.h"
#include "common/base/buf.h"

/* A zeroed one is empty. */
struct bk_history_batch {
    struct buf items;
    struct buf data;
};

void bk_history_batch_deinit(struct bk_history_batch *batch);
void bk_history_batch_add(struct bk_history_batch *batch, const struct bk_content *content);
size_t bk_history_batch_count(const struct bk_history_batch *batch);
/* Borrows from batch. It has no path and no expiry. */
struct bk_content bk_history_batch_at(const struct bk_history_batch *batch, size_t index);

static inline size_t bk_history_batch_bytes(const struct bk_history_batch *batch)
{
    return batch->items.len + batch->data.len;
}
