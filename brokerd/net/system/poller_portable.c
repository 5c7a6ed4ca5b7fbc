/* A libuv handle for each watched socket; every event is a batch of its own. */
#include "brokerd/net/system/poller.h"

#include <stdlib.h>

#include "common/base/bytes.h"
#include "common/base/mem.h"
#include "common/containers/table.h"

struct bk_poller {
    uv_loop_t *loop;
    struct table entries; /* by the address of the watch */
    const struct bk_poller_handler *handler;
    void *context;
};

struct entry {
    uv_poll_t handle;
    struct table_node node;
    struct bk_poller *poller;
    struct bk_watch *watch;
};

static uint64_t hash_of(const struct bk_watch *watch)
{
    uintptr_t key = (uintptr_t)watch;
    return bytes_hash(bytes_of(&key, sizeof key), 0);
}

static struct entry *find_entry(const struct bk_poller *poller, const struct bk_watch *watch)
{
    for (struct table_node *n = table_find(&poller->entries, hash_of(watch)); n;
         n = table_find_next(n)) {
        struct entry *entry = CONTAINER_OF(n, struct entry, node);
        if (entry->watch == watch)
            return entry;
    }
    return NULL;
}

static struct entry *add_entry(struct bk_poller *poller, struct bk_watch *watch)
{
    struct entry *entry = mem_alloc(sizeof *entry);
    if (uv_poll_init_socket(poller->loop, &entry->handle, watch->socket) != 0) {
        free(entry);
        return NULL;
    }
    entry->poller = poller;
    entry->watch = watch;
    table_insert(&poller->entries, &entry->node, hash_of(watch));
    return entry;
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct entry, handle));
}

static void drop_entry(struct entry *entry)
{
    entry->watch->interest = 0;
    table_remove(&entry->poller->entries, &entry->node);
    uv_close((uv_handle_t *)&entry->handle, on_closed);
}

static void on_ready(uv_poll_t *handle, int status, int uv_events)
{
    struct entry *entry = CONTAINER_OF(handle, struct entry, handle);
    const struct bk_poller_handler *handler = entry->poller->handler;
    void *context = entry->poller->context;
    unsigned events =
        (uv_events & UV_READABLE ? BK_READABLE : 0) | (uv_events & UV_WRITABLE ? BK_WRITABLE : 0);
    if (status < 0) {
        events = BK_READABLE | BK_WRITABLE;
        drop_entry(entry); /* libuv has stopped the handle */
    }
    handler->begin(context);
    handler->ready(context, entry->watch, events);
    handler->end(context);
}

struct bk_poller *bk_poller_open(uv_loop_t *loop, const struct bk_poller_handler *handler,
                                 void *context, struct fault *fault)
{
    (void)fault;
    struct bk_poller *poller = mem_alloc(sizeof *poller);
    *poller = (struct bk_poller){ .loop = loop, .handler = handler, .context = context };
    return poller;
}

void bk_poller_close(struct bk_poller *poller)
{
    table_deinit(&poller->entries);
    free(poller);
}

bool bk_poller_watch(struct bk_poller *poller, struct bk_watch *watch, unsigned interest)
{
    if (interest == watch->interest)
        return true;
    struct entry *entry = watch->interest ? find_entry(poller, watch) : add_entry(poller, watch);
    if (!entry)
        return false;
    if (!interest) {
        drop_entry(entry);
        return true;
    }
    watch->interest = (uint8_t)interest;
    int uv_events =
        (interest & BK_READABLE ? UV_READABLE : 0) | (interest & BK_WRITABLE ? UV_WRITABLE : 0);
    return uv_poll_start(&entry->handle, uv_events, on_ready) == 0;
}
