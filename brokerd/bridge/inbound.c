#include "brokerd/bridge/inbound.h"

#include "brokerd/bridge/audit.h"
#include "brokerd/bridge/echo_trial.h"
#include "brokerd/bridge/filters.h"
#include "brokerd/core/api/inbound.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/store.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/topic.h"

/* False if that closed the stream. We allow the peer no topic aliases. */
static bool check(struct bk_stream *stream, const struct mqtt_publish *publish)
{
    if (mqtt_has(&publish->properties, MQTT_PROP_TOPIC_ALIAS))
        bk_stream_close(stream, REASON_INVALID_TOPIC_ALIAS, MQTT_INVALID_TOPIC_ALIAS, NULL);
    else if (!publish->topic.len)
        bk_stream_close(stream, REASON_INVALID_TOPIC, MQTT_PROTOCOL_ERROR, "it is empty");
    else if (!topic_name_valid(publish->topic))
        bk_stream_close(stream, REASON_INVALID_TOPIC, MQTT_INVALID_TOPIC, "it holds a wildcard");
    else
        return true;
    return false;
}

/* Gives content its local topic and QoS. False acknowledges it and lets it go. */
static bool map(struct bk_link *link, const struct mqtt_publish *publish,
                struct bk_content *content)
{
    struct bk_core *core = link->broker->core;
    if (bk_filters_is_spare_copy(publish))
        return false;
    if (bk_echo_trial_matters(link) && bk_echo_trial_is_echo(link, publish))
        return false;
    /* Such a peer sets the retain flag only on what it replays. */
    if (link->attempt.plain && link->attempt.version == MQTT_V311 && content->retain &&
        !link->config->forward_retain)
        return false;
    /* Our will would arrive, and never the 1 that follows it. */
    if (bytes_equal(content->topic, bytes_str(link->config->state_topic)))
        return false;
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_REMOTE, &topic);
    if (!rule) {
        bk_receiver_drop(core, &link->receiver, REASON_NO_BRIDGE_RULE, content->topic);
        return false;
    }
    content->topic = topic;
    content->retain &= link->config->forward_retain;
    if (bk_audit_runs(link) && !bk_audit_admits(link, content, publish->topic))
        return false;
    if (content->qos > rule->qos)
        content->qos = rule->qos;
    link->status.received++;
    return true;
}

static struct bk_publish_result forward(struct bk_link *link, const struct mqtt_publish *publish)
{
    struct bk_core *core = link->broker->core;
    if (publish->qos == 2 && bk_core_store_verdict(core, BK_REQUEST_RECEIPT) == BK_REFUSE) {
        bk_receiver_drop(core, &link->receiver, REASON_STORE_FAILING, publish->topic);
        return (struct bk_publish_result){ .refusal = REASON_STORE_FAILING };
    }
    struct bk_content content;
    bk_inbound_content(publish, bk_core_now_ms(core), link->peer.broker_id,
                       &link->incoming_properties, &content);
    return map(link, publish, &content)
               ? bk_receiver_publish(core, &link->receiver, &content, &link->rates)
               : (struct bk_publish_result){ 0 };
}

/* Nothing that has been queued on this connection need go: the next one repeats it. */
static void accept_invitation(struct bk_link *link)
{
    bk_link_learn(link, BK_PEER_INVITED, 0);
    bk_outbox_clear(link->stream->accounts, &link->stream->out);
    bk_connect_send_disconnect(link->stream, false);
    bk_stream_close(link->stream, REASON_SHUTDOWN, 0, NULL);
}

void bk_link_receive_publish(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct bk_core *core = link->broker->core;
    struct bk_stream *stream = link->stream;
    struct mqtt_publish publish;
    if (!bk_stream_check(stream, mqtt_decode_publish(frame, stream->version, &publish)) ||
        !check(stream, &publish))
        return;
    if (stream->version != MQTT_V5 && !publish.qos &&
        bytes_equal(publish.topic, BK_PATH_INVITATION_TOPIC)) {
        if (!*link->config->client_id)
            accept_invitation(link);
        return;
    }
    bk_receiver_count_traffic(
        core, 0, (struct bk_traffic){ .messages = 1, .payload_bytes = publish.payload.len });
    link->audit.arrivals += publish.qos > 0;
    bool repeated = publish.qos == 2 && bk_receiver_has_receipt(&link->receiver, publish.packet_id);
    struct bk_publish_result result =
        repeated ? (struct bk_publish_result){ 0 } : forward(link, &publish);
    enum mqtt_code code = bk_inbound_code(result.refusal);
    /* Told no, the peer would let go of the message. Closing makes it keep it. */
    if (result.refusal == REASON_STORE_FAILING) {
        bk_stream_close(stream, result.refusal, code, NULL);
        return;
    }
    if (!publish.qos)
        return;
    bool receipted = publish.qos == 2 && code == MQTT_SUCCESS;
    if (receipted && !repeated)
        bk_receiver_add_receipt(core, &link->receiver, publish.packet_id);
    if (result.stored || receipted)
        bk_stream_gate(stream);
    bk_stream_ack(stream, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id, code);
}

void bk_link_receive_pubrel(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct bk_stream *stream = link->stream;
    struct mqtt_ack release;
    if (!bk_stream_check(stream, mqtt_decode_ack(frame, stream->version, &release)))
        return;
    link->audit.arrivals++; /* a backlog at QoS 2 sends only these in every other round trip */
    bool known = bk_receiver_remove_receipt(link->broker->core, &link->receiver, release.packet_id);
    /* After PUBCOMP the id may come again on a new message, which a stale receipt would swallow. */
    bk_stream_gate(stream);
    bk_stream_ack(stream, MQTT_PUBCOMP, release.packet_id,
                  known ? MQTT_SUCCESS : MQTT_PACKET_ID_NOT_FOUND);
}

void bk_link_receive_oversized(struct bk_link *link, struct bytes topic, uint8_t qos,
                               uint16_t packet_id)
{
    bk_receiver_drop(link->broker->core, &link->receiver, REASON_PACKET_TOO_LARGE, topic);
    if (qos)
        bk_stream_ack(link->stream, qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, packet_id,
                      MQTT_QUOTA_EXCEEDED);
}
