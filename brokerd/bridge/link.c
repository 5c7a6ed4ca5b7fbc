#include "brokerd/bridge/link.h"

#include <openssl/rand.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/bridge/forward.h"
#include "brokerd/core/queue.h"

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 10000,
    SETTLED_MS = 5000, /* a connection that lasted this long ends the back-off */
};

static void set_state(struct bk_link *link, enum bk_bridge_state state)
{
    if (state != link->status.state)
        link->status.since_utc_ms = link->broker->core->utc_ms;
    link->status.state = state;
}

static void raise_event(struct bk_link *link, enum reason why, const char *detail)
{
    struct bk_event event = { .type = EVENT_BRIDGE,
                              .reason = why,
                              .client_id = bytes_str(link->config->name),
                              .detail = detail };
    bk_core_report(link->broker->core, &event);
}

void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
{
    char text[2 * BK_LINK_ERROR_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char error[BK_LINK_ERROR_MAX];
    bytes_copy_text(error, sizeof error, bytes_str(text));
    if (strcmp(error, link->error) != 0)
        raise_event(link, why, error);
    memcpy(link->error, error, sizeof error);
}

void bk_link_send(struct bk_link *link, struct buf *packet)
{
    bk_bridging_send(link->broker->core, link->client, buf_bytes(packet));
    buf_deinit(packet);
}

void bk_link_ping(struct bk_link *link)
{
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGREQ, 0);
    bk_link_send(link, &packet);
}

void bk_link_set_window(struct bk_link *link)
{
    if (link->refusals.paused || link->suspect.trial == BK_TRIAL_PROBING)
        link->client->window = 0;
    else
        link->client->window = link->suspect.trial == BK_TRIAL_NONE ? link->full_window : 1;
}

static void on_ping_due(uv_timer_t *timer)
{
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    bk_link_ping(link);
}

void bk_link_accepted(struct bk_link *link)
{
    link->accepted_ms = link->broker->core->now_ms;
    link->has_history = true;
    link->full_window = link->client->window;
    link->status.connects++;
    link->error[0] = 0;
    bk_echoes_resume(&link->echoes, link->accepted_ms);
    bk_suspect_accepted(link);

    uint64_t interval_ms = (uint64_t)link->client->keep_alive_s * 1000;
    if (interval_ms)
        uv_timer_start(&link->timer, on_ping_due, interval_ms, interval_ms);
}

void bk_link_ready(struct bk_link *link)
{
    set_state(link, BK_BRIDGE_CONNECTED);
    raise_event(link, REASON_BRIDGE_UP, link->config->address);
}

static void on_attempt_due(uv_timer_t *timer);

/* The wait doubles, and is drawn from its upper half, so that many bridges do not return at once.
 */
static void back_off(struct bk_link *link)
{
    uint64_t wait_ms = (uint64_t)FIRST_RETRY_MS << link->failures;
    if (wait_ms < LONGEST_RETRY_MS)
        link->failures++;
    else
        wait_ms = LONGEST_RETRY_MS;
    uint16_t jitter = 0;
    RAND_bytes((uint8_t *)&jitter, sizeof jitter);
    link->plain_level = false;
    uv_timer_start(&link->timer, on_attempt_due, wait_ms - wait_ms / 2 * jitter / UINT16_MAX, 0);
}

static void *on_connected(void *context, struct bk_conn *conn)
{
    struct bk_link *link = context;
    link->dialling = NULL;
    link->client = bk_greeting_connect(link, conn);
    return link->client;
}

static void on_dial_failed(void *context, const char *cause)
{
    struct bk_link *link = context;
    link->dialling = NULL;
    bk_link_report(link, REASON_BRIDGE_DOWN, "%s", cause);
    back_off(link);
}

static void on_attempt_due(uv_timer_t *timer)
{
    static const struct bk_dial_handler handler = { on_connected, on_dial_failed };
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    bk_suspect_before_dialling(link);
    struct bk_dial_target target = { link->config->host, link->config->port, link->tls };
    link->dialling = bk_net_dial(link->broker->net, &target, &handler, link);
}

static bool ended_by_peer(enum reason why)
{
    return why == REASON_CONNECTION_CLOSED || why == REASON_CONNECTION_ERROR ||
           why == REASON_CLIENT_DISCONNECTED;
}

/* The reasons are worded for clients that come to us. */
static const char *ending_words(enum reason why, bool accepted)
{
    switch (why) {
    case REASON_CONNECTION_CLOSED:
    case REASON_CONNECTION_ERROR:
        return accepted ? "peer closed the connection"
                        : "peer hung up without answering CONNECT; check tls and protocolVersion";
    case REASON_CLIENT_DISCONNECTED:
        return "peer sent DISCONNECT";
    case REASON_CONNECT_TIMEOUT:
        return "peer did not answer CONNECT in time";
    case REASON_KEEPALIVE_TIMEOUT:
        return "peer stopped answering";
    case REASON_NOT_MQTT:
    case REASON_MALFORMED_PACKET:
    case REASON_PROTOCOL_ERROR:
    case REASON_INVALID_TOPIC:
    case REASON_INVALID_TOPIC_ALIAS:
        return "peer sent something that is not valid MQTT";
    case REASON_BRIDGE_DOWN:
    case REASON_UNSUPPORTED_VERSION:
    case REASON_TLS_ERROR:
        return ""; /* the detail says it all */
    default:
        return reason_meaning(why);
    }
}

static void forget_client(struct bk_link *link)
{
    link->client = NULL;
    link->accepted_ms = 0;
    link->refusals = (struct bk_refusals){ 0 };
}

static void on_closed(void *context, enum reason why, const char *detail)
{
    struct bk_link *link = context;
    if (!link->client)
        return; /* hang_up() is at work */
    int64_t accepted_ms = link->accepted_ms;
    /* One of our own brokers hangs up when its store fails, and never over a message. */
    bool suspicious = ended_by_peer(why) && !bk_client_peer_id(link->client);
    forget_client(link);
    set_state(link, BK_BRIDGE_CONNECTING);

    /* Brokers refuse the bridge level with a CONNACK, or by hanging up. The second may as well be
     * an outage, so the level is asked for anew after every back-off. */
    if (!accepted_ms && link->config->protocol_version == MQTT_V311 && !link->plain_level &&
        (why == REASON_UNSUPPORTED_VERSION || ended_by_peer(why))) {
        link->plain_level = true;
        uv_timer_start(&link->timer, on_attempt_due, 0, 0);
        return;
    }
    const char *words = ending_words(why, accepted_ms);
    bk_link_report(link, REASON_BRIDGE_DOWN, "%s%s%s", words, *words && detail ? ": " : "",
                   detail ? detail : "");
    if (accepted_ms)
        bk_suspect_closed(link, suspicious);
    if (accepted_ms && link->broker->core->now_ms - accepted_ms >= SETTLED_MS)
        link->failures = 0;
    back_off(link);
}

static void on_packet(void *context, const struct mqtt_frame *frame)
{
    struct bk_link *link = context;
    if (frame->type == MQTT_CONNACK)
        bk_greeting_connack(link, frame);
    else if (frame->type == MQTT_SUBACK)
        bk_greeting_suback(link, frame);
    else if (frame->type == MQTT_UNSUBACK)
        bk_greeting_unsuback(link);
    else if (frame->type == MQTT_PINGRESP)
        bk_suspect_ponged(link);
}

struct bk_link *bk_link_new(struct bk_broker *broker, const char *name)
{
    static const struct bk_bridging_hooks hooks = {
        .packet = on_packet,
        .outgoing = bk_forward_outgoing,
        .sending = bk_forward_sending,
        .incoming = bk_forward_incoming,
        .answered = bk_refusal_answered,
        .closed = on_closed,
    };
    struct bk_link *link = mem_zalloc(sizeof *link);
    link->broker = broker;
    link->bridging = (struct bk_bridging){ .hooks = &hooks, .bridge = link };
    link->status.since_utc_ms = broker->core->utc_ms;
    uv_timer_init(broker->loop, &link->timer);
    uv_timer_init(broker->loop, &link->pause_timer);
    link->timer.data = link->pause_timer.data = link;
    bk_bridging_claim(broker->core, &link->bridging, bytes_str(name));
    return link;
}

static void hang_up(struct bk_link *link, bool for_good)
{
    uv_timer_stop(&link->timer);
    if (link->dialling)
        bk_conn_close(link->dialling);
    if (link->accepted_ms)
        bk_greeting_goodbye(link, for_good);
    struct bk_client *client = link->client;
    link->dialling = NULL;
    forget_client(link);
    if (client)
        bk_client_close(link->broker->core, client, REASON_SHUTDOWN, 0, NULL);
}

static void subscribe_locally(struct bk_link *link)
{
    size_t count = link->config->enabled ? link->mapping.filter_count[BK_END_LOCAL] : 0;
    struct bk_bridging_filter *filters = mem_alloc(count * sizeof *filters);
    for (size_t i = 0; i < count; i++) {
        struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_LOCAL][i];
        filters[i] = (struct bk_bridging_filter){ filter->text, filter->qos, filter->renamed };
        filter->renamed = false;
    }
    /* Without earlier filters, all that is retained is owed from here on anyway. */
    link->has_history = link->bridging.session->subscription_count > 0;
    bk_bridging_subscribe(link->broker->core, &link->bridging, filters, count,
                          link->config->forward_retain);
    free(filters);
}

static void replace_mapping(struct bk_link *link)
{
    struct bk_mapping next;
    bk_mapping_init(&next, &link->config->rules);
    bk_mapping_mark_renamed(&next, &link->mapping);
    for (size_t i = 0; i < link->mapping.filter_count[BK_END_REMOTE]; i++) {
        struct bytes filter = link->mapping.filters[BK_END_REMOTE][i].text;
        if (!bk_mapping_subscribes(&next, BK_END_REMOTE, filter))
            mqtt_filter_add(&link->obsolete, filter, NULL);
    }
    bk_mapping_deinit(&link->mapping);
    link->mapping = next;
}

void bk_link_configure(struct bk_link *link, const struct bridge_config *config, SSL_CTX *tls)
{
    hang_up(link, false);
    SSL_CTX_free(link->tls);
    link->config = config;
    link->tls = tls;
    replace_mapping(link);
    bk_bridging_map_queued(link->broker->core, &link->bridging, bk_forward_stored);
    subscribe_locally(link);

    link->suspect = (struct bk_suspect){ 0 };
    link->failures = 0;
    link->plain_level = false;
    link->subscribed = false;
    link->error[0] = 0;
    set_state(link, config->enabled ? BK_BRIDGE_CONNECTING : BK_BRIDGE_DISABLED);
    if (config->enabled)
        uv_timer_start(&link->timer, on_attempt_due, 0, 0);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct bk_link *link = timer->data;
    SSL_CTX_free(link->tls);
    bk_mapping_deinit(&link->mapping);
    bk_echoes_deinit(&link->echoes);
    buf_deinit(&link->obsolete);
    free(link);
}

static void on_pause_timer_closed(uv_handle_t *timer)
{
    struct bk_link *link = timer->data;
    uv_close((uv_handle_t *)&link->timer, on_timer_closed);
}

void bk_link_close(struct bk_link *link, bool for_good)
{
    hang_up(link, for_good);
    bk_bridging_release(&link->bridging);
    uv_close((uv_handle_t *)&link->pause_timer, on_pause_timer_closed);
}

static uint64_t count_drops(const struct bk_session *session)
{
    uint64_t total = 0;
    struct bytes drops = session->extra ? buf_bytes(&session->extra->drops) : BYTES("");
    for (struct bk_drop_count drop; drops.len; drops = bytes_skip(drops, sizeof drop)) {
        memcpy(&drop, drops.ptr, sizeof drop);
        total += drop.count;
    }
    return total;
}

struct bk_bridge_status bk_link_status(const struct bk_link *link)
{
    const struct bk_session *session = link->bridging.session;
    struct bk_bridge_status status = link->status;
    status.name = link->config->name;
    status.last_error = link->error;
    status.queued = bk_queue_count(session, BK_STAGE_WAITING) + bk_queue_flight_count(session);
    status.dropped = count_drops(session);
    return status;
}
