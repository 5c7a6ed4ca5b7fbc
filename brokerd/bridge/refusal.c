#include "brokerd/bridge/refusal.h"

enum { PAUSE_MS = 1000 };

/* One of our own brokers hangs up when it is in trouble; its refusals are limits that it states. */
static bool may_pass(const struct bk_link *link, uint8_t code)
{
    return (code == MQTT_UNSPECIFIED_ERROR || code == MQTT_QUOTA_EXCEEDED) && !link->peer.broker_id;
}

static void set_paused(struct bk_link *link, bool paused)
{
    link->refusals.paused = paused;
    bk_receiver_wake(link->broker->core, &link->receiver);
}

static void on_pause_over(uv_timer_t *timer)
{
    struct bk_link *link = timer->data;
    if (!link->refusals.paused)
        return;
    bk_broker_wake(link->broker);
    set_paused(link, false);
}

static void taken(struct bk_link *link, uint64_t message_id)
{
    struct bk_refusals *refusals = &link->refusals;
    if (message_id > refusals->latest_taken)
        refusals->latest_taken = message_id;
    if (message_id > link->latest_taken)
        link->latest_taken = message_id;
    link->dropped_since_taken = false;
    if (!refusals->reported)
        return;
    refusals->reported = false;
    link->error[0] = 0;
    set_paused(link, false);
}

bool bk_refusal_answered(struct bk_link *link, uint64_t message_id, uint8_t code)
{
    struct bk_refusals *refusals = &link->refusals;
    if (code < MQTT_UNSPECIFIED_ERROR) {
        taken(link, message_id);
        return false;
    }
    if (!may_pass(link, code))
        return false;
    if (message_id > refusals->latest_refused) {
        refusals->latest_refused = message_id;
        return true;
    }
    if (message_id < refusals->latest_taken)
        return false;

    /* The queue has gone round, and nothing was taken. */
    if (!refusals->paused) {
        refusals->reported = true;
        bk_link_report(link, REASON_REJECTED_BY_CLIENT,
                       "peer refuses messages (code 0x%02X); they are kept", code);
        set_paused(link, true);
        uv_timer_start(&link->pause_timer, on_pause_over, PAUSE_MS, 0);
    }
    return true;
}
