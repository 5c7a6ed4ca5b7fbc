#include "brokerd/cluster/log/inbox.h"

#include <stdlib.h>

enum {
    LOG_LIMIT_BYTES = 8 << 20,
    DIRECT_LIMIT_BYTES = 32 << 20,
    MESSAGE_OVERHEAD_BYTES = 256,
};

struct entry {
    uint64_t position;
    natsMsg *message;
};

static size_t cost_of(const natsMsg *message)
{
    return bk_nats_data(message).len + MESSAGE_OVERHEAD_BYTES;
}

void bk_inbox_init(struct bk_inbox *inbox, struct bk_uplink *uplink)
{
    *inbox = (struct bk_inbox){ .uplink = uplink };
    if (uv_mutex_init(&inbox->lock) != 0)
        abort();
}

static void release(struct buf *entries, size_t from)
{
    for (size_t i = from; i < BUF_COUNT(entries, struct entry); i++)
        bk_nats.natsMsg_Destroy(BUF_ITEMS(entries, struct entry)[i].message);
    buf_deinit(entries);
}

void bk_inbox_deinit(struct bk_inbox *inbox)
{
    release(&inbox->log, 0);
    release(&inbox->direct, 0);
    release(&inbox->taken, inbox->popped);
    buf_deinit(&inbox->spare);
    uv_mutex_destroy(&inbox->lock);
}

void bk_inbox_add_logged(struct bk_inbox *inbox, uint64_t position, natsMsg *message)
{
    inbox->log_bytes += cost_of(message);
    uv_mutex_lock(&inbox->lock);
    *BUF_PUSH(&inbox->log, struct entry) = (struct entry){ position, message };
    uv_mutex_unlock(&inbox->lock);
    uv_async_send(inbox->uplink->wake);
}

void bk_inbox_add_direct(struct bk_inbox *inbox, natsMsg *message)
{
    uv_mutex_lock(&inbox->lock);
    bool fits = inbox->direct_bytes < DIRECT_LIMIT_BYTES;
    if (fits) {
        inbox->direct_bytes += cost_of(message);
        *BUF_PUSH(&inbox->direct, struct entry) = (struct entry){ 0, message };
    }
    uv_mutex_unlock(&inbox->lock);
    if (fits) {
        uv_async_send(inbox->uplink->wake);
        return;
    }
    bk_nats.natsMsg_Destroy(message);
    struct fault fault;
    fault_format(
        &fault, FAULT_UNAVAILABLE,
        "QoS 0 messages of other nodes are dropped: they come faster than this one routes");
    bk_uplink_mishap(inbox->uplink, &fault);
}

bool bk_inbox_is_full(const struct bk_inbox *inbox)
{
    return inbox->log_bytes > LOG_LIMIT_BYTES;
}

void bk_inbox_collect(struct bk_inbox *inbox, void (*receive)(void *context, struct bytes batch),
                      void *context)
{
    if (inbox->popped > BUF_COUNT(&inbox->taken, struct entry) / 2) {
        buf_consume(&inbox->taken, inbox->popped * sizeof(struct entry));
        inbox->popped = 0;
    }
    uv_mutex_lock(&inbox->lock);
    buf_append(&inbox->taken, buf_bytes(&inbox->log));
    inbox->log.len = 0;
    struct buf direct = inbox->direct;
    inbox->direct = inbox->spare;
    inbox->direct_bytes = 0;
    uv_mutex_unlock(&inbox->lock);

    for (size_t i = 0; i < BUF_COUNT(&direct, struct entry); i++) {
        natsMsg *message = BUF_ITEMS(&direct, struct entry)[i].message;
        receive(context, bk_nats_data(message));
        bk_nats.natsMsg_Destroy(message);
    }
    direct.len = 0;
    inbox->spare = direct;
}

bool bk_inbox_peek(const struct bk_inbox *inbox, uint64_t *position, struct bytes *batch)
{
    if (inbox->popped == BUF_COUNT(&inbox->taken, struct entry))
        return false;
    const struct entry *entry = &BUF_ITEMS(&inbox->taken, struct entry)[inbox->popped];
    *position = entry->position;
    *batch = bk_nats_data(entry->message);
    return true;
}

bool bk_inbox_pop(struct bk_inbox *inbox)
{
    natsMsg *message = BUF_ITEMS(&inbox->taken, struct entry)[inbox->popped++].message;
    size_t cost = cost_of(message);
    size_t before = atomic_fetch_sub(&inbox->log_bytes, cost);
    bk_nats.natsMsg_Destroy(message);
    return before > LOG_LIMIT_BYTES && before - cost <= LOG_LIMIT_BYTES;
}
