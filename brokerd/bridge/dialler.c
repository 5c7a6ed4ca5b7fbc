#include "brokerd/bridge/dialler.h"

#include <openssl/rand.h>

#include "brokerd/bridge/handshake.h"
#include "brokerd/bridge/inbound.h"
#include "brokerd/bridge/outbound.h"
#include "brokerd/bridge/poison.h"
#include "brokerd/net/dial.h"
#include "common/mqtt/encode.h"

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 10000,
    SETTLED_MS = 5000, /* a connection that lasted this long ends the back-off */
};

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

static void forget_stream(struct bk_link *link)
{
    bk_receiver_set_online(link->broker->core, &link->receiver, false);
    free(link->rates);
    link->rates = NULL;
    link->stream = NULL;
    link->peer = (struct bk_peer){ 0 };
    link->accepted_ms = 0;
    link->refusals = (struct bk_refusals){ 0 };
}

static void on_closed(void *context, enum reason why, const char *detail)
{
    struct bk_link *link = context;
    if (!link->stream)
        return; /* hang_up() is at work */
    int64_t accepted_ms = link->accepted_ms;
    /* One of our own brokers hangs up when its store fails, and never over a message. */
    bool suspicious = ended_by_peer(why) && !link->peer.broker_id;
    forget_stream(link);
    bk_link_set_state(link, BK_BRIDGE_CONNECTING);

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
        bk_poison_closed(link, suspicious);
    if (accepted_ms && bk_core_now_ms(link->broker->core) - accepted_ms >= SETTLED_MS)
        link->failures = 0;
    back_off(link);
}

static void on_packet(void *context, const struct mqtt_frame *frame)
{
    struct bk_link *link = context;
    switch (frame->type) {
    case MQTT_CONNACK:
        bk_link_receive_connack(link, frame);
        break;
    case MQTT_PUBLISH:
        bk_link_receive_publish(link, frame);
        break;
    case MQTT_PUBREL:
        bk_link_receive_pubrel(link, frame);
        break;
    case MQTT_SUBACK:
        bk_link_receive_suback(link, frame);
        break;
    case MQTT_UNSUBACK:
        bk_link_receive_unsuback(link);
        break;
    case MQTT_PINGRESP:
        bk_poison_ponged(link);
        break;
    case MQTT_DISCONNECT:
        bk_link_receive_disconnect(link, frame);
        break;
    default:
        bk_outbound_acknowledged(link, frame);
        break;
    }
}

static void on_oversized(void *context, struct bytes topic, uint8_t qos, uint16_t packet_id)
{
    bk_link_receive_oversized(context, topic, qos, packet_id);
}

static void on_writable(void *context)
{
    struct bk_link *link = context;
    bk_receiver_wake(link->broker->core, &link->receiver);
}

static void on_slowed(void *context)
{
    const struct bk_link *link = context;
    bk_receiver_report(link->broker->core, &link->receiver, EVENT_THROTTLED, REASON_STORE_BEHIND);
}

static void *on_connected(void *context, struct bk_conn *conn)
{
    static const struct bk_stream_handler handler = { on_packet, on_oversized, on_writable,
                                                      on_slowed, on_closed };
    struct bk_link *link = context;
    link->dialling = NULL;
    link->stream = bk_stream_open(link->broker->core, conn, (uint8_t)link->config->protocol_version,
                                  &handler, link);
    bk_link_send_connect(link);
    return link->stream;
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
    static const struct bk_dial_handler handler = { on_connected, on_dial_failed,
                                                    &bk_stream_conn_handler };
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    bk_poison_before_dialling(link);
    struct bk_dial_target target = { link->config->host, link->config->port, link->tls };
    link->dialling = bk_net_dial(link->broker->net, &target, &handler, link);
}

struct bk_link *bk_link_new(struct bk_broker *broker, const char *name)
{
    struct bk_link *link = mem_zalloc(sizeof *link);
    link->broker = broker;
    link->status.since_utc_ms = bk_core_utc_ms(broker->core);
    uv_timer_init(broker->loop, &link->timer);
    uv_timer_init(broker->loop, &link->pause_timer);
    link->timer.data = link->pause_timer.data = link;
    bk_receiver_attach(broker->core, &link->receiver, &bk_outbound_type, bytes_str(name));
    return link;
}

static void hang_up(struct bk_link *link, bool for_good)
{
    uv_timer_stop(&link->timer);
    if (link->dialling)
        bk_conn_close(link->dialling);
    if (link->accepted_ms)
        bk_link_send_disconnect(link, for_good);
    struct bk_stream *stream = link->stream;
    link->dialling = NULL;
    forget_stream(link);
    if (stream)
        bk_stream_close(stream, REASON_SHUTDOWN, 0, NULL);
}

static void subscribe_locally(struct bk_link *link)
{
    size_t count = link->config->enabled ? link->mapping.filter_count[BK_END_LOCAL] : 0;
    struct bk_receiver_filter *filters = mem_alloc(count * sizeof *filters);
    for (size_t i = 0; i < count; i++) {
        struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_LOCAL][i];
        filters[i] = (struct bk_receiver_filter){ filter->text, filter->qos, filter->renamed };
        filter->renamed = false;
    }
    /* Without earlier filters, all that is retained is owed from here on anyway. */
    link->has_history = bk_receiver_counts(&link->receiver).subscriptions > 0;
    bk_receiver_subscribe(link->broker->core, &link->receiver, filters, count,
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
    bk_outbound_revise(link);
    subscribe_locally(link);

    link->poison = (struct bk_poison){ 0 };
    link->failures = 0;
    link->plain_level = false;
    link->subscribed = false;
    link->error[0] = 0;
    bk_link_set_state(link, config->enabled ? BK_BRIDGE_CONNECTING : BK_BRIDGE_DISABLED);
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
    buf_deinit(&link->incoming_properties);
    buf_deinit(&link->outgoing_properties);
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
    bk_receiver_detach(link->broker->core, &link->receiver);
    uv_close((uv_handle_t *)&link->pause_timer, on_pause_timer_closed);
}
