#include "brokerd/bridge/handshake.h"

#include <openssl/sha.h>
#include <stdio.h>

#include "brokerd/bridge/poison.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/store.h"
#include "common/config/config.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"

enum {
    SESSION_EXPIRY_S = 30 * 24 * 3600,
    CLIENT_ID_SIZE = 24, /* every broker takes 23 letters and digits */
    UNACCEPTABLE_VERSION_311 = 1,
};

/* Stable across restarts, and different for each bridge of each broker. */
static const char *make_client_id(const struct bk_link *link, char out[CLIENT_ID_SIZE])
{
    const struct bk_core *core = link->broker->core;
    struct buf identity = { 0 };
    if (bk_core_stores(core)) {
        buf_printf(&identity, "%llx", (unsigned long long)bk_core_broker_id(core));
    } else {
        char host[UV_MAXHOSTNAMESIZE] = "";
        size_t size = sizeof host;
        uv_os_gethostname(host, &size);
        buf_printf(&identity, "%s\n%s", host, link->broker->config->data_dir);
    }
    buf_printf(&identity, "\n%s", link->config->name);

    uint8_t digest[SHA256_DIGEST_LENGTH] = { 0 };
    SHA256(identity.ptr, identity.len, digest);
    buf_deinit(&identity);
    struct mqtt_reader in = { .rest = bytes_of(digest, sizeof digest) };
    uint32_t high = mqtt_read_number(&in, 4);
    (void)snprintf(out, CLIENT_ID_SIZE, "elxbridge%08x%06x", high, mqtt_read_number(&in, 3));
    return out;
}

void bk_link_send_connect(struct bk_link *link)
{
    const struct bridge_config *config = link->config;
    char made_id[CLIENT_ID_SIZE];
    struct buf properties = { 0 };
    mqtt_add_number(&properties, MQTT_PROP_SESSION_EXPIRY, SESSION_EXPIRY_S);
    uint64_t max_packet_size = bk_core_settings(link->broker->core)->max_packet_size;
    if (max_packet_size)
        mqtt_add_number(&properties, MQTT_PROP_MAXIMUM_PACKET_SIZE,
                        max_packet_size < MQTT_MAX_REMAINING ? (uint32_t)max_packet_size
                                                             : MQTT_MAX_REMAINING);
    bk_path_announce(bk_core_broker_id(link->broker->core), &properties);
    struct mqtt_connect connect = {
        .version = (uint8_t)config->protocol_version,
        .bridge = config->protocol_version == MQTT_V311 && !link->plain_level,
        .keep_alive_s = (uint16_t)config->keep_alive_s,
        .properties.encoded = buf_bytes(&properties),
        .client_id =
            bytes_str(*config->client_id ? config->client_id : make_client_id(link, made_id)),
        .has_username = *config->username,
        .username = bytes_str(config->username),
        .has_password = *config->password,
        .password = bytes_str(config->password),
    };
    struct buf packet = { 0 };
    mqtt_encode_connect(&packet, &connect);
    bk_link_send(link, &packet);
    buf_deinit(&properties);
}

static const char *refusal_words(uint8_t code)
{
    static const struct {
        uint8_t code_311;
        uint8_t code_5;
        const char *words;
    } refusals[] = {
        { UNACCEPTABLE_VERSION_311, MQTT_UNSUPPORTED_VERSION, "protocol version not supported" },
        { 2, MQTT_INVALID_CLIENT_ID, "client id rejected" },
        { 3, MQTT_SERVER_UNAVAILABLE, "server unavailable" },
        { 4, MQTT_BAD_CREDENTIALS, "wrong user name or password" },
        { 5, MQTT_NOT_AUTHORIZED, "not authorized" },
        { 0, MQTT_SERVER_BUSY, "server busy" },
        { 0, MQTT_BANNED, "banned" },
        { 0, MQTT_QUOTA_EXCEEDED, "quota exceeded" },
    };
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        if (code == refusals[i].code_311 || code == refusals[i].code_5)
            return refusals[i].words;
    return "no reason given";
}

static void refused(struct bk_link *link, uint8_t code)
{
    char detail[BK_LINK_ERROR_MAX];
    (void)snprintf(detail, sizeof detail, "login refused: %s (code 0x%02X)", refusal_words(code),
                   code);
    bool over_version = code == UNACCEPTABLE_VERSION_311 || code == MQTT_UNSUPPORTED_VERSION;
    bk_stream_close(link->stream, over_version ? REASON_UNSUPPORTED_VERSION : REASON_BRIDGE_DOWN, 0,
                    detail);
}

static uint16_t packet_id_after(uint16_t id, size_t steps)
{
    return (uint16_t)((id + steps + UINT16_MAX - 1) % UINT16_MAX + 1);
}

/* One filter to a packet: peers limit both the size of a packet and the filters in it. */
static void send_filter(struct bk_link *link, uint16_t packet_id, struct bytes filter,
                        const uint8_t *options)
{
    struct buf items = { 0 };
    struct buf packet = { 0 };
    mqtt_filter_add(&items, filter, options);
    mqtt_encode_list(&packet, options ? MQTT_SUBSCRIBE : MQTT_UNSUBSCRIBE, link->stream->version,
                     &(struct mqtt_list){ .packet_id = packet_id, .items = buf_bytes(&items) });
    buf_deinit(&items);
    bk_link_send(link, &packet);
}

static uint8_t subscription_options(const struct bk_link *link, struct bk_mapping_filter filter)
{
    if (link->stream->version != MQTT_V5)
        return filter.qos;
    /* No Local on a shared subscription is a protocol error (MQTT-3.8.3-4). */
    bool shared = bytes_starts_with(filter.text, BYTES("$share/"));
    uint8_t options = filter.qos | (shared ? 0 : MQTT_OPTION_NO_LOCAL);
    if (!link->config->forward_retain)
        return options | MQTT_OPTION_NO_RETAINED;
    return options | MQTT_OPTION_RETAIN_AS_PUBLISHED |
           (filter.renamed ? 0 : MQTT_OPTION_RETAINED_IF_NEW);
}

static void subscribe(struct bk_link *link)
{
    /* Half the range away from the ids of the messages in flight. */
    link->first_packet_id =
        packet_id_after(bk_receiver_counts(&link->receiver).last_packet_id, UINT16_MAX / 2);
    link->unanswered = link->mapping.filter_count[BK_END_REMOTE];
    link->subscribed = true;
    link->subscribed_plain = link->plain_level;
    size_t sent = 0;
    for (; sent < link->unanswered; sent++) {
        struct bk_mapping_filter filter = link->mapping.filters[BK_END_REMOTE][sent];
        uint8_t options = subscription_options(link, filter);
        send_filter(link, packet_id_after(link->first_packet_id, sent), filter.text, &options);
    }
    struct bytes obsolete = buf_bytes(&link->obsolete);
    for (struct bytes filter; mqtt_filter_next(&obsolete, &filter, NULL);)
        if (!bk_mapping_subscribes(&link->mapping, BK_END_REMOTE, filter))
            send_filter(link, packet_id_after(link->first_packet_id, sent++), filter, NULL);
    link->unsubscribing = sent - link->unanswered;
    if (!link->unsubscribing)
        buf_deinit(&link->obsolete);
}

void bk_link_receive_unsuback(struct bk_link *link)
{
    if (link->unsubscribing && --link->unsubscribing == 0)
        buf_deinit(&link->obsolete);
}

/* In 3.1.1 every SUBSCRIBE brings the retained messages again, so one that stands is left alone. */
static bool subscriptions_stand(const struct bk_link *link, bool session_present)
{
    return link->stream->version == MQTT_V311 && session_present && link->subscribed &&
           !link->unanswered && !link->unsubscribing && link->subscribed_plain == link->plain_level;
}

static struct bk_peer peer_of(const struct mqtt_properties *p)
{
    return (struct bk_peer){
        .broker_id = bk_path_peer(p),
        .max_packet_size = mqtt_number(p, MQTT_PROP_MAXIMUM_PACKET_SIZE, UINT32_MAX),
        .window = (uint16_t)mqtt_number(p, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX),
        .max_qos = (uint8_t)mqtt_number(p, MQTT_PROP_MAXIMUM_QOS, 2),
        .retains = mqtt_number(p, MQTT_PROP_RETAIN_AVAILABLE, 1),
    };
}

static void on_ping_due(uv_timer_t *timer)
{
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    bk_link_ping(link);
}

static void go_online(struct bk_link *link, const struct mqtt_connack *connack)
{
    struct bk_core *core = link->broker->core;
    uint16_t keep_alive_s = (uint16_t)mqtt_number(&connack->properties, MQTT_PROP_SERVER_KEEP_ALIVE,
                                                  (uint32_t)link->config->keep_alive_s);
    link->peer = peer_of(&connack->properties);
    bk_stream_accepted(link->stream, keep_alive_s);
    /* Without a session the peer will release nothing, and may use any packet id afresh. */
    if (!connack->session_present)
        bk_receiver_clear_receipts(core, &link->receiver);
    bk_receiver_set_online(core, &link->receiver, true);

    link->accepted_ms = bk_core_now_ms(core);
    link->has_history = true;
    link->status.connects++;
    link->error[0] = 0;
    bk_echoes_resume(&link->echoes, link->accepted_ms);
    bk_poison_accepted(link);
    uint64_t interval_ms = (uint64_t)keep_alive_s * 1000;
    if (interval_ms)
        uv_timer_start(&link->timer, on_ping_due, interval_ms, interval_ms);
}

void bk_link_receive_connack(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct bk_core *core = link->broker->core;
    struct mqtt_connack connack;
    /* A peer that does not know 5.0 refuses it in the older form. */
    uint8_t version =
        frame->body.len == 2 && frame->body.ptr[1] ? MQTT_V311 : link->stream->version;
    struct mqtt_status status = mqtt_decode_connack(frame, version, &connack);
    if (!bk_stream_check(link->stream, status))
        return;
    if (connack.code) {
        refused(link, connack.code);
        return;
    }
    /* Each end would take the other's messages for its own, come round, and drop them. */
    if (bk_path_peer(&connack.properties) == bk_core_broker_id(core)) {
        bk_stream_close(link->stream, REASON_BRIDGE_DOWN, 0,
                        "peer is this broker, or runs on a copy of its broker.db");
        return;
    }
    /* Before any message, or the peer would hand our retained ones back as its own. */
    if (!subscriptions_stand(link, connack.session_present))
        subscribe(link);
    if (!connack.session_present && link->has_history && link->config->forward_retain)
        bk_receiver_replay(core, &link->receiver);
    go_online(link, &connack);
    if (!link->unanswered)
        bk_link_ready(link);
}

void bk_link_receive_suback(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct mqtt_list suback;
    struct mqtt_status status = mqtt_decode_list(frame, link->stream->version, &suback);
    size_t index = ((size_t)suback.packet_id + UINT16_MAX - link->first_packet_id) % UINT16_MAX;
    if (!status.code && (!link->unanswered || suback.items.len != 1 ||
                         index >= link->mapping.filter_count[BK_END_REMOTE]))
        status = (struct mqtt_status){ MQTT_PROTOCOL_ERROR, "a SUBACK that was not asked for" };
    if (!bk_stream_check(link->stream, status))
        return;
    link->mapping.filters[BK_END_REMOTE][index].renamed = false;
    if (suback.items.ptr[0] >= MQTT_UNSPECIFIED_ERROR) {
        link->subscribed = false;
        bk_link_report(
            link, REASON_BRIDGE_SUBSCRIPTION_REFUSED, "subscription refused: %.*s (code 0x%02X)",
            BYTES_ARG(link->mapping.filters[BK_END_REMOTE][index].text), suback.items.ptr[0]);
    }
    if (--link->unanswered == 0)
        bk_link_ready(link);
}

void bk_link_send_disconnect(struct bk_link *link, bool for_good)
{
    /* Normal disconnection, with a Session Expiry Interval of 0. */
    static const uint8_t ending_session[] = {
        MQTT_DISCONNECT << 4, 7, MQTT_SUCCESS, 5, MQTT_PROP_SESSION_EXPIRY, 0, 0, 0, 0
    };
    struct buf packet = { 0 };
    if (for_good && link->stream->version == MQTT_V5)
        buf_append(&packet, bytes_of(ending_session, sizeof ending_session));
    else
        mqtt_encode_bare(&packet, MQTT_DISCONNECT, MQTT_SUCCESS);
    bk_link_send(link, &packet);
}

void bk_link_receive_disconnect(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct mqtt_ack disconnect;
    if (!bk_stream_check(link->stream, mqtt_decode_ack(frame, link->stream->version, &disconnect)))
        return;
    char detail[32];
    (void)snprintf(detail, sizeof detail, "with reason code 0x%02X", disconnect.code);
    bk_stream_close(link->stream, REASON_CLIENT_DISCONNECTED, 0, disconnect.code ? detail : NULL);
}
