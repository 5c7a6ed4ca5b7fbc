#include "brokerd/bridge/outbound.h"

#include "brokerd/bridge/changes.h"
#include "brokerd/bridge/echo_trial.h"
#include "brokerd/bridge/flow.h"
#include "brokerd/bridge/watchdog.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/messages.h"
#include "common/mqtt/decode.h"

enum {
    /* A 3.1.1 peer cannot state its Receive Maximum. While this many QoS 2 messages await their
     * PUBREL, Mosquitto by default discards whatever else comes with a QoS, and acknowledges it all
     * the same. */
    QOS2_WINDOW_311 = 20,
    PACKET_ID_IN_USE = 0x91,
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
    /* Only the leader of a cluster knows the peer, and all nodes must queue the same. */
    if (!link->broker->cluster && bk_path_visits(content->path, link->peer.broker_id))
        return false;
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_LOCAL, &topic);
    if (!rule)
        return drop_unmapped(link, content->topic);
    set_options(link, options, topic, rule->qos);
    /* A replay keeps its own place, and puts each message straight into flight. */
    if (options->retain && link->leads && !(content->replayed && options->qos))
        bk_changes_note(link, content);
    else if (options->retain && !options->qos)
        bk_changes_remember(link, content->topic);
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

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    struct bk_link *link = bk_link_of(receiver);
    bool held = link->audit.holding && link->flow.phase != BK_FLOW_PROBING;
    return !held && bk_flow_has_room(link, qos) && bk_stream_has_room(link->stream);
}

static bool has_id(const struct bk_packet_ids *ids, uint16_t id)
{
    return ids->bits[id / 8] >> id % 8 & 1;
}

static void set_id(struct bk_packet_ids *ids, uint16_t id, bool present)
{
    uint8_t bit = (uint8_t)(1U << id % 8);
    ids->bits[id / 8] = (uint8_t)((ids->bits[id / 8] & ~bit) | (present ? bit : 0));
}

/* A later message has crossed, and may have been a newer value, which this one must not replace. */
static bool is_outdated(const struct bk_link *link, const struct bk_content *content)
{
    if (content->id >= link->flow.latest_passed)
        return false;
    const struct tree_node *value = bk_core_find_retained(link->broker->core, content->topic);
    return value ? bk_core_retained_content(value).id != content->id : content->payload.len > 0;
}

static void note_sent(struct bk_link *link, const struct bk_handover *handover,
                      const struct mqtt_publish *packet)
{
    if (packet->qos == 2 && link->stream->version != MQTT_V5 && link->peer.window > QOS2_WINDOW_311)
        link->peer.window = QOS2_WINDOW_311;
    link->status.sent += !handover->again;
    link->flow.left_queue += handover->queued && !packet->qos;
    bk_flow_sent(link, handover->content->id, packet->packet_id);
    if (bk_echo_trial_matters(link))
        bk_echo_trial_sent(link, packet);
    if (handover->options->retain)
        bk_changes_sent(link, handover->content, packet->qos);
}

static void park(struct bk_link *link, struct bk_handover *handover)
{
    struct bk_ticket ticket =
        bk_receiver_keep(link->broker->core, &link->receiver, handover, handover->options->qos);
    if (handover->again)
        return;
    set_id(&link->refused, ticket.packet_id, true);
    link->status.sent++;
}

static enum reason pass_over(struct bk_link *link, const struct bk_handover *handover,
                             enum reason why)
{
    if (handover->options->retain)
        bk_changes_sent(link, handover->content, true);
    bk_flow_forget(link, handover->content->id);
    return why;
}

static enum reason send_publish(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_link *link = bk_link_of(receiver);
    struct bk_stream *stream = link->stream;
    if (link->broker->cluster && !handover->again &&
        bk_path_visits(handover->content->path, link->peer.broker_id)) {
        link->flow.left_queue += handover->queued;
        return pass_over(link, handover, REASON_NONE);
    }
    struct bk_delivery_options options = *handover->options;
    options.qos = options.qos < link->peer.max_qos ? options.qos : link->peer.max_qos;
    if (link->flow.phase != BK_FLOW_OPEN && handover->options->qos &&
        bk_flow_parks(link, handover)) {
        park(link, handover);
        return REASON_NONE;
    }
    options.retain = options.retain && link->peer.retains &&
                     !(handover->again && is_outdated(link, handover->content));
    if (bk_echo_trial_matters(link))
        options.identifiers = bk_echo_trial_mark(link, options.topic);
    struct bk_outgoing out;
    bk_outbox_compose(stream->accounts, handover->content, &options, stream->version,
                      link->peer.broker_id, &link->outgoing_properties, &out);
    if (out.size > link->peer.max_packet_size)
        return pass_over(link, handover, REASON_TOO_LARGE_FOR_CLIENT);
    if (options.qos) {
        struct bk_ticket ticket = bk_receiver_keep(stream->core, receiver, handover, options.qos);
        out.packet.packet_id = ticket.packet_id;
        out.packet.dup = handover->again && !has_id(&link->refused, ticket.packet_id);
        set_id(&link->resent, ticket.packet_id, out.packet.dup);
        set_id(&link->refused, ticket.packet_id, false);
        if (ticket.await_store)
            bk_stream_gate(stream);
        bk_watchdog_arm(link);
    }
    bk_stream_publish(stream, handover->content, &out);
    note_sent(link, handover, &out.packet);
    return REASON_NONE;
}

/* Once the peer has let go of the id, the PUBLISH must never go again. */
static void send_pubrel(struct bk_receiver *receiver, uint16_t packet_id)
{
    bk_stream_gate(bk_link_of(receiver)->stream);
    bk_stream_ack(bk_link_of(receiver)->stream, MQTT_PUBREL, packet_id, MQTT_SUCCESS);
    bk_watchdog_arm(bk_link_of(receiver));
}

static const struct address *peer_of(const struct bk_receiver *receiver)
{
    return &bk_link_of(receiver)->stream->peer;
}

const struct bk_receiver_type bk_outbound_type = {
    .kind = BK_KIND_BRIDGE,
    .label = "bridge",
    .stored = true,
    .relays = true,
    .accept = accept_new,
    .has_room = has_room,
    .send = send_publish,
    .release = send_pubrel,
    .peer = peer_of,
};

static void answered(struct bk_link *link, struct bk_in_flight message, const struct mqtt_ack *ack)
{
    link->watchdog.answered = true;
    if (message.qos == 2 && !(link->facts & BK_PEER_TAKES_QOS2))
        bk_link_learn(link, BK_PEER_TAKES_QOS2, 0);
    /* For one that is sent again, that is how some peers say that they have it. */
    bool in_use = ack->code == PACKET_ID_IN_USE && message.qos == 2;
    bool taken =
        ack->code < MQTT_UNSPECIFIED_ERROR || (in_use && has_id(&link->resent, message.packet_id));
    if (bk_echo_trial_matters(link))
        bk_echo_trial_answered(link, message.packet_id, taken);
    if (taken) {
        bk_flow_taken(link, message);
        return;
    }
    if (in_use) /* by a message that we have forgotten */
        bk_stream_ack(link->stream, MQTT_PUBREL, message.packet_id, MQTT_SUCCESS);
    set_id(&link->refused, message.packet_id, true);
    bk_flow_refused(link, message, ack);
}

/* PUBACK or PUBREC. */
static void received(struct bk_link *link, enum mqtt_type type, const struct mqtt_ack *ack)
{
    struct bk_in_flight flight = bk_receiver_find(&link->receiver, ack->packet_id);
    if (!flight.message_id) {
        if (type != MQTT_PUBREC || ack->code >= MQTT_UNSPECIFIED_ERROR)
            return;
        if (flight.released)
            send_pubrel(&link->receiver, ack->packet_id);
        else
            bk_stream_ack(link->stream, MQTT_PUBREL, ack->packet_id, MQTT_PACKET_ID_NOT_FOUND);
    } else if (flight.qos != (type == MQTT_PUBACK ? 1 : 2)) {
        bk_stream_check(link->stream, (struct mqtt_status){
                                          MQTT_PROTOCOL_ERROR,
                                          "the acknowledgement does not fit the message's QoS" });
    } else {
        answered(link, flight, ack);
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
