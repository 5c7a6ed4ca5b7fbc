#include "brokerd/bridge/outbound.h"

#include "brokerd/bridge/refusal.h"
#include "brokerd/core/api/path.h"
#include "common/mqtt/decode.h"

enum {
    /* A 3.1.1 peer cannot state its Receive Maximum. While this many QoS 2 messages await their
     * PUBREL, Mosquitto by default discards whatever else comes with a QoS, and acknowledges it all
     * the same. */
    QOS2_WINDOW_311 = 20,
};

static bool drop_unmapped(struct bk_link *link, struct bytes topic)
{
    bk_receiver_drop(link->broker->core, &link->receiver, REASON_NO_BRIDGE_RULE, topic);
    return false;
}

static void set_options(const struct bk_link *link, struct bk_delivery_options *options,
                        struct bytes topic, uint8_t max_qos)
{
    options->topic = topic;
    options->qos = options->qos < max_qos ? options->qos : max_qos;
    options->granted = max_qos;
    options->retain &= link->config->forward_retain;
}

static bool accept_new(struct bk_receiver *receiver, const struct bk_content *content,
                       struct bk_delivery_options *options)
{
    struct bk_link *link = bk_link_of(receiver);
    if (bk_path_visits(content->path, link->peer.broker_id))
        return false;
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_LOCAL, &topic);
    if (!rule)
        return drop_unmapped(link, content->topic);
    set_options(link, options, topic, rule->qos);
    return true;
}

static bool renames(const struct bk_mapping *mapping)
{
    for (size_t i = 0; i < mapping->rule_count; i++) {
        const size_t *prefix_len = mapping->rules[i].prefix_len;
        if (prefix_len[BK_END_LOCAL] || prefix_len[BK_END_REMOTE])
            return true;
    }
    return false;
}

static bool accept_queued(struct bk_receiver *receiver, const struct bk_content *content,
                          struct bk_delivery_options *options)
{
    struct bk_link *link = bk_link_of(receiver);
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_LOCAL, &topic);
    /* Its rule has gone, and with prefixes in use there is no telling what the peer calls it. */
    if (!rule && renames(&link->mapping))
        return drop_unmapped(link, content->topic);
    /* At QoS 0 it would no longer be stored. */
    set_options(link, options, topic, rule && rule->qos < 2 ? 1 : 2);
    return true;
}

void bk_outbound_revise(struct bk_link *link)
{
    bk_receiver_revise(link->broker->core, &link->receiver, accept_queued);
}

/* The peer's, narrowed as far as a trial or a pause asks for. */
static size_t window_of(const struct bk_link *link)
{
    if (link->refusals.paused || link->poison.trial == BK_TRIAL_PROBING)
        return 0;
    return link->poison.trial == BK_TRIAL_NONE ? link->peer.window : 1;
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    struct bk_link *link = bk_link_of(receiver);
    return (!qos || bk_receiver_in_flight(receiver) < window_of(link)) &&
           bk_stream_has_room(link->stream);
}

static void note_sent(struct bk_link *link, const struct mqtt_publish *packet)
{
    if (packet->qos == 2 && link->stream->version != MQTT_V5)
        link->peer.window = QOS2_WINDOW_311;
    if (packet->dup)
        return;
    link->status.sent++;
    if (link->plain_level && bk_mapping_hears(&link->mapping, BK_END_REMOTE, packet->topic))
        bk_echoes_expect(&link->echoes, packet->topic, packet->payload,
                         bk_core_now_ms(link->broker->core));
}

static enum reason send_publish(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_link *link = bk_link_of(receiver);
    struct bk_stream *stream = link->stream;
    struct bk_delivery_options options = *handover->options;
    options.qos = options.qos < link->peer.max_qos ? options.qos : link->peer.max_qos;
    options.retain &= link->peer.retains;
    struct bk_outgoing out;
    bk_outbox_compose(stream->accounts, handover->content, &options, stream->version,
                      link->peer.broker_id, &link->outgoing_properties, &out);
    if (out.size > link->peer.max_packet_size)
        return REASON_TOO_LARGE_FOR_CLIENT;
    if (options.qos) {
        struct bk_ticket ticket = bk_receiver_keep(stream->core, receiver, handover, options.qos);
        out.packet.packet_id = ticket.packet_id;
        out.packet.dup = handover->again;
        if (ticket.await_store)
            bk_stream_gate(stream);
    }
    note_sent(link, &out.packet);
    bk_stream_publish(stream, handover->content, &out);
    return REASON_NONE;
}

/* Once the peer has let go of the id, the PUBLISH must never go again. */
static void send_pubrel(struct bk_receiver *receiver, uint16_t packet_id)
{
    bk_stream_gate(bk_link_of(receiver)->stream);
    bk_stream_ack(bk_link_of(receiver)->stream, MQTT_PUBREL, packet_id, MQTT_SUCCESS);
}

static const struct address *peer_of(const struct bk_receiver *receiver)
{
    return &bk_link_of(receiver)->stream->peer;
}

const struct bk_receiver_type bk_outbound_type = {
    .kind = BK_KIND_BRIDGE,
    .label = "bridge",
    .stored = true,
    .accept = accept_new,
    .has_room = has_room,
    .send = send_publish,
    .release = send_pubrel,
    .peer = peer_of,
};

/* PUBACK or PUBREC. */
static void received(struct bk_link *link, enum mqtt_type type, const struct mqtt_ack *ack)
{
    struct bk_core *core = link->broker->core;
    struct bk_in_flight flight = bk_receiver_find(&link->receiver, ack->packet_id);
    bool rejected = ack->code >= MQTT_UNSPECIFIED_ERROR;
    if (!flight.message_id) {
        if (type != MQTT_PUBREC || rejected)
            return;
        if (flight.released)
            send_pubrel(&link->receiver, ack->packet_id);
        else
            bk_stream_ack(link->stream, MQTT_PUBREL, ack->packet_id, MQTT_PACKET_ID_NOT_FOUND);
    } else if (flight.qos != (type == MQTT_PUBACK ? 1 : 2)) {
        bk_stream_check(link->stream, (struct mqtt_status){
                                          MQTT_PROTOCOL_ERROR,
                                          "the acknowledgement does not fit the message's QoS" });
    } else if (bk_refusal_answered(link, flight.message_id, ack->code)) {
        bk_receiver_retry(core, &link->receiver, ack->packet_id);
    } else {
        bk_receiver_settle(core, &link->receiver, ack->packet_id,
                           rejected ? REASON_REJECTED_BY_CLIENT : REASON_NONE);
    }
}

void bk_outbound_acknowledged(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    if (!bk_stream_check(link->stream, mqtt_decode_ack(frame, link->stream->version, &ack)))
        return;
    if (frame->type == MQTT_PUBCOMP)
        bk_receiver_complete(link->broker->core, &link->receiver, ack.packet_id);
    else
        received(link, frame->type, &ack);
}
