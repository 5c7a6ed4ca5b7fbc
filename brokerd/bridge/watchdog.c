#include "brokerd/bridge/watchdog.h"

#include <stdio.h>

enum {
    LEAST_PATIENCE_MS = 2000,
    MOST_PATIENCE_MS = 30000,
    PING_PATIENCE_MS = 120000, /* without a keep-alive, nothing else waits for the ping's answer */
};

enum { MESSAGE, RELEASE, REQUEST };

static int64_t patience_ms(const struct bk_watchdog *watchdog)
{
    return watchdog->patience_ms > LEAST_PATIENCE_MS ? watchdog->patience_ms : LEAST_PATIENCE_MS;
}

static void allow_twice(struct bk_watchdog *watchdog, int64_t waited_ms)
{
    int64_t wanted_ms = 2 * waited_ms < MOST_PATIENCE_MS ? 2 * waited_ms : MOST_PATIENCE_MS;
    if (wanted_ms > watchdog->patience_ms)
        watchdog->patience_ms = wanted_ms;
}

static uint64_t message_key(const struct bk_link *link)
{
    size_t unanswered = bk_receiver_counts(&link->receiver).unanswered;
    if (unanswered <= link->flow.parked)
        return 0;
    /* If the oldest is parked, any answer is progress. */
    uint64_t facts[] = { bk_receiver_oldest(&link->receiver).message_id, link->flow.rounds,
                         link->flow.parked ? unanswered - link->flow.parked : 0 };
    return bytes_hash(bytes_of(facts, sizeof facts), 0) | 1;
}

static const struct bk_request_sent *oldest_request(const struct bk_link *link)
{
    const struct buf *requests = &link->filters.requests;
    return requests->len ? BUF_ITEMS(requests, struct bk_request_sent) : NULL;
}

static bool is_overdue(struct bk_link *link, struct bk_awaited *awaited, uint64_t key)
{
    int64_t now_ms = bk_link_now_ms(link);
    if (key != awaited->key && awaited->read_ms)
        allow_twice(&link->watchdog, now_ms - awaited->read_ms);
    if (key != awaited->key || link->stream->paused) {
        *awaited = (struct bk_awaited){ .key = key, .since_ms = now_ms };
        return false;
    }
    if (!key)
        return false;
    if (!awaited->fence)
        awaited->fence = bk_link_ping(link);
    if (!bk_link_passed(link, awaited->fence))
        return !link->stream->keep_alive_s && now_ms - awaited->since_ms >= PING_PATIENCE_MS;
    if (!awaited->read_ms)
        awaited->read_ms = now_ms;
    return now_ms - awaited->read_ms >= patience_ms(&link->watchdog);
}

/* Some peers have no QoS 2, and in 3.1.1 no way to say so. True if that is the likely cause. */
static bool lower_qos(struct bk_link *link, uint8_t qos)
{
    bool lowers = qos == 2 && !(link->facts & BK_PEER_TAKES_QOS2) && !link->peer.broker_id;
    if (lowers)
        bk_link_event(link, REASON_BRIDGE_QOS_LOWERED, link->config->address);
    if (lowers || !link->watchdog.answered)
        link->filters.qos_lowered = lowers;
    return lowers;
}

static void fire(struct bk_link *link, int which)
{
    const struct bk_request_sent *request = oldest_request(link);
    char detail[BK_LINK_ERROR_MAX];
    uint8_t qos = which == REQUEST   ? request->qos
                  : which == MESSAGE ? bk_receiver_oldest(&link->receiver).qos
                                     : 0;
    bool lowered = lower_qos(link, qos);
    if (which == REQUEST)
        (void)snprintf(detail, sizeof detail, "peer did not answer %s %.200s%s",
                       request->purpose == BK_REQUEST_TO_REMOVE ? "UNSUBSCRIBE from"
                                                                : "SUBSCRIBE to",
                       request->filter, lowered ? " at QoS 2" : "");
    else if (which == RELEASE)
        (void)snprintf(detail, sizeof detail, "peer did not answer PUBREL");
    else
        (void)snprintf(detail, sizeof detail, "peer did not acknowledge a message%s",
                       lowered
                           ? " at QoS 2"
                           : "; it is kept. If the peer limits the rate, set messagesPerSecond");
    link->watchdog.fired = which == MESSAGE && !lowered;
    if (!lowered && (which != MESSAGE || !link->watchdog.answered)) /* it may only be slow */
        allow_twice(&link->watchdog, patience_ms(&link->watchdog));
    bk_stream_close(link->stream, REASON_BRIDGE_DOWN, MQTT_UNSPECIFIED_ERROR, detail);
}

static void tick(struct bk_task *task)
{
    struct bk_link *link = CONTAINER_OF(task, struct bk_link, watchdog.task);
    if (!link->accepted_ms)
        return;
    const struct bk_request_sent *request = oldest_request(link);
    const uint64_t keys[] = { [MESSAGE] = message_key(link),
                              [RELEASE] = bk_receiver_oldest_released(&link->receiver),
                              [REQUEST] = request ? request->packet_id : 0 };
    for (int which = MESSAGE; which <= REQUEST; which++) {
        if (is_overdue(link, &link->watchdog.awaited[which], keys[which])) {
            fire(link, which);
            return;
        }
    }
    if (keys[MESSAGE] || keys[RELEASE] || keys[REQUEST])
        bk_watchdog_arm(link);
}

void bk_watchdog_reset(struct bk_link *link)
{
    bk_core_cancel(link->broker->core, &link->watchdog.task);
    link->watchdog = (struct bk_watchdog){ .task.run = tick };
}

void bk_watchdog_connected(struct bk_link *link)
{
    int64_t learned_ms = link->watchdog.patience_ms;
    bk_watchdog_reset(link);
    link->watchdog.patience_ms = learned_ms;
}
