#include "brokerd/bridge/connect.h"

#include <openssl/sha.h>
#include <stdio.h>

#include "brokerd/core/api/path.h"
#include "brokerd/core/core.h"
#include "brokerd/core/store.h"
#include "common/config/config.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"

enum {
    UNACCEPTABLE_VERSION_311 = 1,
    RETAIN_NOT_SUPPORTED = 0x9A,
    QOS_NOT_SUPPORTED = 0x9B,
    HTTPS_PORT = 443,
    MAX_REASON_BYTES = 160,
};

char *bk_connect_client_id(const struct bk_broker *broker, const struct bridge_config *config)
{
    if (*config->client_id)
        return mem_strdup(config->client_id);
    struct buf identity = { 0 };
    if (bk_core_stores(broker->core)) {
        buf_printf(&identity, "%llx", (unsigned long long)bk_core_broker_id(broker->core));
    } else {
        char host[UV_MAXHOSTNAMESIZE] = "";
        size_t size = sizeof host;
        uv_os_gethostname(host, &size);
        buf_printf(&identity, "%s\n%s", host, broker->config->data_dir);
    }
    buf_printf(&identity, "\n%s", config->name);

    uint8_t digest[SHA256_DIGEST_LENGTH] = { 0 };
    SHA256(identity.ptr, identity.len, digest);
    buf_deinit(&identity);
    struct mqtt_reader in = { .rest = bytes_of(digest, sizeof digest) };
    uint32_t high = mqtt_read_number(&in, 4);
    /* Every broker takes 23 letters and digits. */
    return mem_printf(BK_PATH_CLIENT_ID_PREFIX "%08x%06x", high, mqtt_read_number(&in, 3));
}

void bk_connect_send(struct bk_stream *stream, const struct bridge_config *config,
                     const struct bk_attempt *attempt, const char *client_id,
                     const char *will_topic)
{
    struct buf properties = { 0 };
    if (!config->clean_session)
        mqtt_add_number(&properties, MQTT_PROP_SESSION_EXPIRY, BK_CONNECT_SESSION_EXPIRY_S);
    uint64_t max_packet_size = bk_core_settings(stream->core)->max_packet_size;
    if (max_packet_size)
        mqtt_add_number(&properties, MQTT_PROP_MAXIMUM_PACKET_SIZE,
                        max_packet_size < MQTT_MAX_REMAINING ? (uint32_t)max_packet_size
                                                             : MQTT_MAX_REMAINING);
    if (!attempt->plain)
        bk_path_announce(bk_core_broker_id(stream->core), &properties);
    struct mqtt_connect connect = {
        .version = attempt->version,
        .bridge = attempt->version == MQTT_V311 && !attempt->plain,
        .clean_start = config->clean_session,
        .keep_alive_s = (uint16_t)config->keep_alive_s,
        .properties.encoded = buf_bytes(&properties),
        .client_id = bytes_str(client_id),
        .has_will = *will_topic,
        .will = { .topic = bytes_str(will_topic),
                  .payload = BYTES("0"),
                  .qos = !attempt->will_at_qos0,
                  .retain = !attempt->will_unretained },
        .has_username = *config->username,
        .username = bytes_str(config->username),
        .has_password = *config->password,
        .password = bytes_str(config->password),
    };
    struct buf packet = { 0 };
    mqtt_encode_connect(&packet, &connect);
    bk_stream_send(stream, &packet);
    buf_deinit(&properties);
}

const char *bk_connect_cite(uint8_t code, const struct mqtt_properties *properties,
                            char out[BK_CONNECT_TEXT_MAX])
{
    char said[MAX_REASON_BYTES];
    bytes_copy_text(said, sizeof said, mqtt_value(properties, MQTT_PROP_REASON_STRING));
    for (char *c = said; *c; c++) {
        if ((uint8_t)*c < ' ' || *c == 0x7F)
            *c = ' ';
    }
    (void)snprintf(out, BK_CONNECT_TEXT_MAX, "code 0x%02X%s%s", code, *said ? ": " : "", said);
    return out;
}

static const struct refusal {
    uint8_t code_311;
    uint8_t code_5;
    bool plain_cause; /* nothing that we could leave out of CONNECT would help */
    bool may_mean_session;
    const char *words;
} refusals[] = {
    { UNACCEPTABLE_VERSION_311, MQTT_UNSUPPORTED_VERSION, true, false,
      "protocol version not supported" },
    { 2, MQTT_INVALID_CLIENT_ID, false, true, "client id rejected" },
    { 3, MQTT_SERVER_UNAVAILABLE, true, false, "server unavailable" },
    { 4, MQTT_BAD_CREDENTIALS, true, false, "wrong user name or password" },
    { 5, MQTT_NOT_AUTHORIZED, false, true, "not authorized" },
    { 0, MQTT_SERVER_BUSY, true, false, "server busy" },
    { 0, MQTT_BANNED, true, false, "banned" },
    { 0, MQTT_QUOTA_EXCEEDED, true, false, "quota exceeded" },
    { 0, MQTT_INVALID_TOPIC, true, false, "stateTopic rejected" },
};

/* code is not 0. */
static struct refusal refusal_of(uint8_t code)
{
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        if (code == refusals[i].code_311 || code == refusals[i].code_5)
            return refusals[i];
    return (struct refusal){ .words = "no known reason" };
}

static bool is_over_version(uint8_t code)
{
    return code == UNACCEPTABLE_VERSION_311 || code == MQTT_UNSUPPORTED_VERSION;
}

bool bk_connect_read_connack(struct bk_stream *stream, const struct mqtt_frame *frame,
                             struct bk_attempt *attempt, struct mqtt_connack *connack)
{
    /* A peer that does not know 5.0 refuses it in the older form. */
    uint8_t version = frame->body.len == 2 && frame->body.ptr[1] ? MQTT_V311 : stream->version;
    if (!bk_stream_check(stream, mqtt_decode_connack(frame, version, connack)))
        return false;
    if (connack->code) {
        char cited[BK_CONNECT_TEXT_MAX];
        char *detail = mem_printf("login refused: %s (%s)", refusal_of(connack->code).words,
                                  bk_connect_cite(connack->code, &connack->properties, cited));
        attempt->refusal = connack->code;
        bk_stream_close(stream, REASON_BRIDGE_DOWN, 0, detail);
        free(detail);
        return false;
    }
    /* Each end would take the other's messages for its own, come round, and drop them. */
    if (bk_path_peer(&connack->properties) == bk_core_broker_id(stream->core)) {
        bk_stream_close(stream, REASON_BRIDGE_DOWN, 0,
                        "peer is this broker, or runs on a copy of its broker.db");
        return false;
    }
    return true;
}

void bk_connect_read_disconnect(struct bk_stream *stream, const struct mqtt_frame *frame)
{
    struct mqtt_ack disconnect;
    if (!bk_stream_check(stream, mqtt_decode_ack(frame, stream->version, &disconnect)))
        return;
    char cited[BK_CONNECT_TEXT_MAX];
    bool says_why = disconnect.code || mqtt_has(&disconnect.properties, MQTT_PROP_REASON_STRING);
    bk_stream_close(stream, REASON_CLIENT_DISCONNECTED, 0,
                    says_why ? bk_connect_cite(disconnect.code, &disconnect.properties, cited)
                             : NULL);
}

void bk_connect_send_disconnect(struct bk_stream *stream, bool end_session)
{
    /* Normal disconnection, with a Session Expiry Interval of 0. */
    static const uint8_t ending_session[] = {
        MQTT_DISCONNECT << 4, 7, MQTT_SUCCESS, 5, MQTT_PROP_SESSION_EXPIRY, 0, 0, 0, 0
    };
    struct buf packet = { 0 };
    if (end_session && stream->version == MQTT_V5)
        buf_append(&packet, bytes_of(ending_session, sizeof ending_session));
    else
        mqtt_encode_bare(&packet, MQTT_DISCONNECT, MQTT_SUCCESS);
    bk_stream_send(stream, &packet);
}

bool bk_connect_ended_by_peer(enum reason why)
{
    return why == REASON_CONNECTION_CLOSED || why == REASON_CONNECTION_ERROR ||
           why == REASON_CLIENT_DISCONNECTED;
}

static bool turn_on(bool *concession)
{
    bool was_off = !*concession;
    *concession = true;
    return was_off;
}

bool bk_connect_concede(struct bk_attempt *attempt, enum reason why)
{
    uint8_t code = attempt->refusal;
    if (code == QOS_NOT_SUPPORTED)
        return turn_on(&attempt->will_at_qos0);
    if (code == RETAIN_NOT_SUPPORTED)
        return turn_on(&attempt->will_unretained);
    bool may_help = !code                           ? bk_connect_ended_by_peer(why)
                    : attempt->version == MQTT_V311 ? is_over_version(code)
                                                    : !refusal_of(code).plain_cause;
    return may_help && turn_on(&attempt->plain);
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
    case REASON_TLS_ERROR:
        return ""; /* the detail says it all */
    default:
        return reason_meaning(why);
    }
}

static const char *advice(const struct bridge_config *config, const struct bk_attempt *attempt)
{
    if (!attempt->refusal)
        return config->tls && config->port == HTTPS_PORT && !*config->alpn
                   ? "; port 443 may need alpn, which for AWS IoT Core is x-amzn-mqtt-ca"
                   : "";
    if (is_over_version(attempt->refusal) && attempt->version == MQTT_V5)
        return "; try protocolVersion 4";
    return refusal_of(attempt->refusal).may_mean_session && !config->clean_session
               ? "; a peer that keeps no sessions needs cleanSession"
               : "";
}

void bk_connect_explain(const struct bridge_config *config, const struct bk_attempt *attempt,
                        enum reason why, const char *detail, char out[BK_CONNECT_TEXT_MAX])
{
    const char *words = ending_words(why, !attempt);
    char *text = mem_printf("%s%s%s%s", words, *words && detail ? ": " : "", detail ? detail : "",
                            attempt ? advice(config, attempt) : "");
    bytes_copy_text(out, BK_CONNECT_TEXT_MAX, bytes_str(text));
    free(text);
}
