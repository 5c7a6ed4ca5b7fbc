#include "brokerd/core/client/turn.h"

#include <stdio.h>

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/connect.h"
#include "brokerd/core/client/outgoing.h"
#include "brokerd/core/client/reader.h"
#include "brokerd/core/client/writer.h"

void bk_turn_init(struct bk_clients *clients, struct bk_router *router)
{
    *clients = (struct bk_clients){ .base = router->base,
                                    .accounts = router->accounts,
                                    .sessions = router->sessions,
                                    .router = router };
    bk_outgoing_init(clients);
}

void bk_turn_deinit(struct bk_clients *clients)
{
    for (struct heap_node *node; (node = heap_first(&clients->timers));)
        bk_client_free(clients, CONTAINER_OF(node, struct bk_client, timer));
    heap_deinit(&clients->timers);
    buf_deinit(&clients->incoming_properties);
    buf_deinit(&clients->outgoing_properties);
}

/* Whether its input can go on without anything having to happen first. */
static bool can_go_on(const struct bk_client *client)
{
    return (client->stalls & (BK_STALL_TURN | BK_STALL_STORE)) == BK_STALL_TURN ||
           (client->stalls & BK_STALL_OUTPUT && !bk_writer_overflows(client));
}

static bool is_idle(const struct bk_pending *pending)
{
    return bk_outbox_empty(&pending->out) && !pending->stash.len && !pending->copied_bytes &&
           !list_linked(&pending->in_awaiting_store);
}

static bool has_written_all(const struct bk_clients *clients, const struct bk_client *client)
{
    const struct bk_io *io = &clients->base->io;
    return bk_outbox_empty(&client->pending->out) &&
           !(client->conn && io->has_loans && io->has_loans(client->conn));
}

/* Takes it out of the dirty list, and may free it. */
static void attend(struct bk_clients *clients, struct bk_client *client)
{
    if (client->stalls & BK_STALL_OUTPUT) {
        bk_writer_write(clients, client);
        if (!bk_writer_overflows(client))
            bk_client_unstall(clients, client, BK_STALL_OUTPUT);
    }
    if (client->stalls & BK_STALL_TURN)
        bk_reader_take_turn(clients, client);
    bk_reader_resume(clients, client);
    bool more = bk_client_session(client) && bk_outgoing_pump(clients, client);
    bk_writer_write(clients, client);

    struct bk_pending *pending = client->pending;
    list_remove(&clients->dirty, &pending->in_dirty);
    pending->replay_steps = 0;
    if (client->state == BK_CLIENT_CLOSING && has_written_all(clients, client)) {
        bk_client_free(clients, client);
        return;
    }
    if (more || can_go_on(client)) {
        bk_client_touch(clients, client);
    } else if (is_idle(pending)) {
        bk_client_free_pending(clients, client);
        return;
    }
    bk_client_charge_buffers(clients, client);
}

/* Nobody pays for payloads that an I/O thread is about to write. */
static struct bk_account *find_payer(const struct bk_clients *clients, enum bk_resource resource)
{
    const struct bk_io *io = &clients->base->io;
    struct bk_account *payer = bk_limits_payer(clients->accounts, resource);
    if (!payer || !io->settle)
        return payer;
    io->settle(io->context);
    return bk_limits_payer(clients->accounts, resource);
}

static void enforce_buffers(struct bk_clients *clients, enum bk_resource resource)
{
    for (struct bk_account *payer;
         (payer = find_payer(clients, resource)) && payer->holders[resource].count;) {
        const struct heap *holders = &payer->holders[resource];
        const struct bk_pending *pending =
            CONTAINER_OF(heap_first(holders), struct bk_pending, by_size);
        struct bk_client *client = pending->client;
        char detail[48];
        (void)snprintf(
            detail, sizeof detail, "it held %zu bytes",
            (size_t)bk_most(pending->charged_bytes, bk_outbox_unsent_bytes(&pending->out)));
        bk_close(clients, client, REASON_BUFFERS_FULL, MQTT_QUOTA_EXCEEDED, detail);
        bk_writer_write(clients, client);
        bk_client_free(clients, client);
    }
}

void bk_turn_end(struct bk_clients *clients)
{
    const struct list_node *last = clients->dirty.first ? clients->dirty.first->prev : NULL;
    for (bool done = !last; !done;) {
        done = clients->dirty.first == last;
        attend(clients, CONTAINER_OF(clients->dirty.first, struct bk_pending, in_dirty)->client);
    }
    enforce_buffers(clients, BK_LOGIN_BYTES);
    enforce_buffers(clients, BK_BUFFER_BYTES);
}

bool bk_turn_run_timer(struct bk_clients *clients)
{
    int64_t now_ms = clients->base->clock.now_ms;
    struct heap_node *node = heap_take(&clients->timers, now_ms);
    if (!node)
        return false;
    struct bk_client *client = CONTAINER_OF(node, struct bk_client, timer);
    if (bk_client_deadline_ms(clients, client) > now_ms)
        bk_client_schedule(clients, client);
    else if (client->state == BK_CLIENT_CLOSING)
        bk_client_free(clients, client);
    else if (client->state == BK_CLIENT_NEW)
        bk_close(clients, client, REASON_CONNECT_TIMEOUT, 0, NULL);
    else if (bk_client_silence_deadline_ms(clients, client) <= now_ms)
        bk_close(clients, client, REASON_KEEPALIVE_TIMEOUT, MQTT_KEEP_ALIVE_TIMEOUT, NULL);
    else if (bk_client_token_deadline_ms(clients, client) <= now_ms)
        bk_close(clients, client, REASON_TOKEN_EXPIRED, MQTT_NOT_AUTHORIZED, NULL);
    else
        bk_client_unstall(clients, client, BK_STALL_FLOOD);
    return true;
}

/* The store has failed, so what waits for it is refused: by a code, or by closing. */
static void take_back_promises(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    bool unanswered = !bk_storage_committed(clients->base, pending->connack_change);
    bool unwelcome = unanswered && bk_storage_refuses(clients->base, pending->connect_request);
    pending->connack_change = 0;
    if (!unwelcome && bk_outbox_refuse(clients->accounts, &pending->out))
        return;
    bk_outbox_cut(clients->accounts, &pending->out);
    if (unanswered)
        bk_connect_take_back(clients, client);
    else
        bk_close(clients, client, REASON_STORE_FAILING, MQTT_UNSPECIFIED_ERROR, NULL);
}

void bk_turn_store_progressed(struct bk_clients *clients)
{
    LIST_EACH (node, &clients->awaiting_store) {
        struct bk_client *client = CONTAINER_OF(node, struct bk_pending, in_awaiting_store)->client;
        struct bk_outbox *out = &bk_client_touch(clients, client)->out;
        if (bk_storage_failing(clients->base))
            take_back_promises(clients, client);
        if (bk_storage_verdict(clients->base, BK_REQUEST_READ_ON) == BK_SERVE &&
            (bk_storage_committed(clients->base, client->pending->resume_mark) ||
             bk_storage_failing(clients->base)))
            bk_client_unstall(clients, client, BK_STALL_STORE);
        if (client->stalls & BK_STALL_STORE)
            bk_storage_await(clients->base, bk_storage_mark(clients->base));
        else if (!bk_outbox_release(clients->accounts, out))
            list_remove(&clients->awaiting_store, node);
    }
}
