#include "brokerd/core/client/client.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/api/presence.h"

enum { CLOSE_TIMEOUT_MS = 2000 };

struct bk_client *bk_client_new(struct bk_clients *clients, void *conn, const struct address *peer)
{
    struct bk_client *client = slab_take(&clients->base->slab, sizeof *client);
    *client = (struct bk_client){ .receiver.type = &clients->types[false].receiver,
                                  .conn = conn,
                                  .peer = *peer,
                                  .heard_ms = clients->base->clock.now_ms,
                                  .max_packet_size = UINT32_MAX,
                                  .window = UINT16_MAX };
    clients->base->stats.sockets++;
    bk_client_schedule(clients, client);
    return client;
}

void bk_client_free(struct bk_clients *clients, struct bk_client *client)
{
    if (client->conn)
        clients->base->io.close(client->conn);
    heap_remove(&clients->timers, &client->timer);
    bk_client_free_pending(clients, client);
    if (client->extra)
        free(client->extra->rates);
    free(client->extra);
    slab_give(&clients->base->slab, client, sizeof *client);
}

struct buf bk_client_all(const struct bk_clients *clients)
{
    struct buf all = { 0 };
    for (size_t i = 0; i < clients->timers.count; i++)
        *BUF_PUSH(&all, struct bk_client *) =
            CONTAINER_OF(clients->timers.slots[i].node, struct bk_client, timer);
    return all;
}

struct bk_client_extra *bk_client_extra(struct bk_client *client)
{
    if (!client->extra)
        client->extra = mem_zalloc(sizeof *client->extra);
    return client->extra;
}

void bk_client_shed_extra(struct bk_client *client)
{
    const struct bk_client_extra *extra = client->extra;
    if (extra->broker_id || extra->hang_up || extra->rates || extra->expires_utc_ms)
        return;
    free(client->extra);
    client->extra = NULL;
}

struct bk_pending *bk_client_new_pending(struct bk_clients *clients, struct bk_client *client)
{
    client->pending = bk_freelist_take(&clients->base->freelist, sizeof *client->pending);
    *client->pending = (struct bk_pending){ .client = client };
    return client->pending;
}

void bk_client_drop_request(struct bk_pending *pending)
{
    buf_deinit(&pending->request->codes);
    free(pending->request);
    pending->request = NULL;
    pending->copied_bytes = 0;
}

static enum bk_resource buffer_resource(const struct bk_accounts *accounts,
                                        const struct bk_account *account)
{
    return account == accounts->broker ? BK_LOGIN_BYTES : BK_BUFFER_BYTES;
}

static void refund_buffers(struct bk_accounts *accounts, struct bk_pending *pending)
{
    if (!pending->charged)
        return;
    enum bk_resource resource = buffer_resource(accounts, pending->charged);
    heap_remove(&pending->charged->holders[resource], &pending->by_size);
    bk_account_refund(accounts, pending->charged, resource, pending->charged_bytes);
    bk_account_unref(accounts, pending->charged);
    pending->charged = NULL;
}

void bk_client_charge_buffers(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_accounts *accounts = clients->accounts;
    struct bk_pending *pending = client->pending;
    refund_buffers(accounts, pending);
    size_t size =
        pending->stash.cap + bk_outbox_memory_bytes(&pending->out) + pending->copied_bytes;
    /* The bodies that its outbox refers to have been charged by that, but weigh on it here,
     * and so much that one who does not read goes before one who is sending as much. */
    size_t unsent = bk_outbox_unsent_bytes(&pending->out);
    size_t weight = size + 4 * unsent;
    if (size <= BK_UNCHARGED_BYTES && unsent <= BK_UNCHARGED_BYTES)
        return;
    const struct bk_session *session = bk_client_session(client);
    pending->charged = bk_account_ref(session ? bk_session_account(session) : accounts->broker);
    pending->charged_bytes = (uint32_t)size;
    enum bk_resource resource = buffer_resource(accounts, pending->charged);
    bk_account_charge(accounts, pending->charged, resource, pending->charged_bytes);
    heap_set(&pending->charged->holders[resource], &pending->by_size, -(int64_t)weight);
}

void bk_client_free_pending(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    if (!pending)
        return;
    if (list_linked(&pending->in_dirty))
        list_remove(&clients->dirty, &pending->in_dirty);
    if (list_linked(&pending->in_awaiting_store))
        list_remove(&clients->awaiting_store, &pending->in_awaiting_store);
    refund_buffers(clients->accounts, pending);
    if (pending->request)
        bk_client_drop_request(pending);
    if (!bk_outbox_empty(&pending->out))
        bk_outbox_clear(clients->accounts, &pending->out);
    if (pending->stash.cap)
        buf_deinit(&pending->stash);
    bk_freelist_give(&clients->base->freelist, pending, sizeof *pending);
    client->pending = NULL;
}

/* While we are the ones who keep a client waiting, its silence is not held against it. */
int64_t bk_client_silence_deadline_ms(const struct bk_clients *clients,
                                      const struct bk_client *client)
{
    if (!client->keep_alive_s || client->stalls & (BK_STALL_FLOOD | BK_STALL_STORE | BK_STALL_TURN))
        return BK_NEVER;
    return bk_clock_silence_ends_ms(&clients->base->clock, client->heard_ms,
                                    (int64_t)client->keep_alive_s * 1500);
}

int64_t bk_client_token_deadline_ms(const struct bk_clients *clients,
                                    const struct bk_client *client)
{
    const struct bk_clock *clock = &clients->base->clock;
    return client->extra && client->extra->expires_utc_ms
               ? client->extra->expires_utc_ms - clock->utc_ms + clock->now_ms
               : BK_NEVER;
}

int64_t bk_client_deadline_ms(const struct bk_clients *clients, const struct bk_client *client)
{
    const struct bk_base *base = clients->base;
    if (client->state == BK_CLIENT_NEW)
        return bk_clock_silence_ends_ms(&base->clock, client->heard_ms,
                                        (int64_t)base->settings.connect_timeout_s * 1000);
    if (client->state == BK_CLIENT_CLOSING)
        return bk_clock_silence_ends_ms(&base->clock, client->heard_ms, CLOSE_TIMEOUT_MS);
    if (client->state == BK_CLIENT_LOGGING_IN)
        return BK_NEVER; /* authentication has time-outs of its own */
    int64_t due_ms = bk_client_silence_deadline_ms(clients, client);
    if (bk_client_token_deadline_ms(clients, client) < due_ms)
        due_ms = bk_client_token_deadline_ms(clients, client);
    if (client->extra && client->stalls & BK_STALL_FLOOD && client->extra->resume_ms < due_ms)
        due_ms = client->extra->resume_ms;
    return due_ms;
}

/* Packets do not move the timer: it fires on time for an old one, and is then set again. */
void bk_client_schedule(struct bk_clients *clients, struct bk_client *client)
{
    heap_set(&clients->timers, &client->timer, bk_client_deadline_ms(clients, client));
}

void bk_client_unstall(struct bk_clients *clients, struct bk_client *client, enum bk_stall stall)
{
    if (!(client->stalls & stall))
        return;
    client->stalls &= (uint8_t)~stall;
    client->heard_ms = clients->base->clock.now_ms;
    bk_client_schedule(clients, client);
    bk_client_touch(clients, client);
}

void bk_client_announce(const struct bk_clients *clients, const struct bk_client *client,
                        enum reason left, bool clean_start)
{
    const struct bk_io *io = &clients->base->io;
    const struct bk_session *session = bk_client_session(client);
    if (io->presence_changed)
        io->presence_changed(io->context,
                             &(struct bk_presence_change){
                                 .left = left,
                                 .client_id = bk_session_name(session),
                                 .username = bk_account_name(bk_session_account(session)),
                                 .peer = &client->peer,
                                 .connected_ms = session->since_ms,
                                 .expiry_s = session->expiry_s,
                                 .entrance = client->entrance,
                                 .keep_alive_s = client->keep_alive_s,
                                 .version = client->version,
                                 .clean_start = clean_start,
                             });
}
