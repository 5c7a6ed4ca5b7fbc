#include "brokerd/core/client/flood.h"

/* Waking at most this often costs a fast client none of its rate, and the loop little. */
enum { SHORTEST_WAIT_MS = 5, SLACK_MS = 25 };

bool bk_flood_charge(struct bk_clients *clients, struct bk_client *client,
                     const struct mqtt_frame *frame)
{
    if (client->state != BK_CLIENT_OPEN)
        return true;
    const struct broker_settings *s = &clients->base->settings;
    struct bk_rates *rates = bk_rates_get(
        s->flood_scope == FLOOD_SCOPE_USER ? &bk_session_account(bk_client_session(client))->rates
                                           : &bk_client_extra(client)->rates);
    uint64_t per_second = frame->type == MQTT_PUBLISH ? s->messages_per_second : 0;
    struct bk_rate messages = bk_rate_of((double)per_second, s->message_burst);
    struct bk_rate bytes = bk_rate_of((double)s->bytes_per_second, s->byte_burst);
    double size = (double)frame->size;

    int64_t message_wait_ms =
        bk_rate_wait_ms(messages, rates->messages, 1, clients->base->clock.now_ms, SLACK_MS);
    int64_t byte_wait_ms =
        bk_rate_wait_ms(bytes, rates->bytes, size, clients->base->clock.now_ms, SLACK_MS);
    int64_t wait_ms = message_wait_ms > byte_wait_ms ? message_wait_ms : byte_wait_ms;
    if (!wait_ms) {
        bk_rate_spend(messages, &rates->messages, 1, clients->base->clock.now_ms);
        bk_rate_spend(bytes, &rates->bytes, size, clients->base->clock.now_ms);
        return true;
    }
    client->stalls |= BK_STALL_FLOOD;
    bk_client_extra(client)->resume_ms =
        clients->base->clock.now_ms + (wait_ms > SHORTEST_WAIT_MS ? wait_ms : SHORTEST_WAIT_MS);
    bk_client_schedule(clients, client);
    clients->base->stats.throttled++;
    bk_session_report(clients->sessions, bk_client_session(client),
                      (struct bk_event){ .type = EVENT_THROTTLED, .reason = REASON_FLOOD_CONTROL });
    return false;
}

static void refill(struct bk_rates *rates)
{
    if (rates)
        rates->messages = rates->bytes = 0;
}

void bk_flood_reset(struct bk_clients *clients)
{
    bk_saved_rates_clear(&clients->accounts->saved_rates);
    for (struct table_node *n = NULL; (n = table_walk(&clients->accounts->by_owner, n));) {
        struct bk_account *account = CONTAINER_OF(n, struct bk_account, by_owner);
        refill(account->rates);
        LIST_EACH (node, &account->online) {
            struct bk_client *client =
                bk_client_of(CONTAINER_OF(node, struct bk_session, in_account));
            if (!client)
                continue;
            refill(client->extra ? client->extra->rates : NULL);
            bk_client_unstall(clients, client, BK_STALL_FLOOD);
        }
    }
}
