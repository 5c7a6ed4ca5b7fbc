#include "brokerd/core/flood.h"

#include "brokerd/core/input.h"

/* Waking at most this often costs a fast client none of its rate, and the loop little. */
enum { SHORTEST_WAIT_MS = 5, SLACK_MS = 25 };

bool bk_flood_charge(struct bk_core *core, struct bk_client *client, const struct mqtt_frame *frame)
{
    if (client->state != BK_CLIENT_OPEN || bk_client_bridging(client))
        return true;
    const struct broker_settings *s = &core->settings;
    struct bk_rates *rates =
        bk_rates_get(s->flood_scope == FLOOD_SCOPE_USER ? &client->session->owner->rates
                                                        : &bk_client_extra(client)->rates);
    uint64_t per_second = frame->type == MQTT_PUBLISH ? s->messages_per_second : 0;
    struct bk_rate messages = bk_rate_of((double)per_second, s->message_burst);
    struct bk_rate bytes = bk_rate_of((double)s->bytes_per_second, s->byte_burst);
    double size = (double)frame->size;

    int64_t message_wait_ms = bk_rate_wait_ms(messages, rates->messages, 1, core->now_ms, SLACK_MS);
    int64_t byte_wait_ms = bk_rate_wait_ms(bytes, rates->bytes, size, core->now_ms, SLACK_MS);
    int64_t wait_ms = message_wait_ms > byte_wait_ms ? message_wait_ms : byte_wait_ms;
    if (!wait_ms) {
        bk_rate_spend(messages, &rates->messages, 1, core->now_ms);
        bk_rate_spend(bytes, &rates->bytes, size, core->now_ms);
        return true;
    }
    client->stalls |= BK_STALL_FLOOD;
    bk_client_extra(client)->resume_ms =
        core->now_ms + (wait_ms > SHORTEST_WAIT_MS ? wait_ms : SHORTEST_WAIT_MS);
    bk_client_schedule(core, client);
    core->stats.throttled++;
    bk_session_report(core, client->session,
                      (struct bk_event){ .type = EVENT_THROTTLED, .reason = REASON_FLOOD_CONTROL });
    return false;
}

static void forgive(struct bk_rates *rates)
{
    if (rates)
        rates->messages = rates->bytes = 0;
}

void bk_flood_reset(struct bk_core *core)
{
    bk_debts_clear(&core->debts);
    for (struct table_node *n = NULL; (n = table_walk(&core->owners, n));) {
        struct bk_owner *owner = CONTAINER_OF(n, struct bk_owner, by_identity);
        forgive(owner->rates);
        LIST_EACH (node, &owner->online) {
            struct bk_client *client = CONTAINER_OF(node, struct bk_session, in_owner)->client;
            forgive(client->extra ? client->extra->rates : NULL);
            bk_input_unstall(core, client, BK_STALL_FLOOD);
        }
    }
}
