#include "brokerd/bridge/handshake.h"

#include <stdio.h>

#include "brokerd/bridge/audit.h"
#include "brokerd/bridge/changes.h"
#include "brokerd/bridge/echo_trial.h"
#include "brokerd/bridge/filters.h"
#include "brokerd/bridge/flow.h"
#include "brokerd/bridge/watchdog.h"
#include "brokerd/core/api/path.h"
#include "common/mqtt/encode.h"

void bk_link_send_connect(struct bk_link *link)
{
    char *client_id = bk_connect_client_id(link->broker, link->config);
    bk_connect_send(link->stream, link->config, &link->attempt, client_id,
                    link->config->state_topic);
    free(client_id);
}

static void publish_state(struct bk_link *link, struct bytes state)
{
    struct mqtt_publish publish = { .topic = bytes_str(link->config->state_topic),
                                    .payload = state,
                                    .qos = link->peer.max_qos > 0,
                                    .retain = link->peer.retains };
    struct buf packet = { 0 };
    if (!publish.topic.len)
        return;
    publish.packet_id = publish.qos ? bk_link_request_id(link) : 0;
    mqtt_encode_publish(&packet, link->stream->version, &publish);
    bk_link_send(link, &packet);
    bk_pace_sent(&link->flow.pace, bk_link_now_ms(link));
}

static struct bk_peer peer_of(const struct bk_link *link, const struct mqtt_properties *p)
{
    struct bk_peer peer = {
        .broker_id = bk_path_peer(p),
        .max_packet_size = mqtt_number(p, MQTT_PROP_MAXIMUM_PACKET_SIZE, UINT32_MAX),
        .window = (uint16_t)mqtt_number(p, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX),
        .max_qos = (uint8_t)mqtt_number(p, MQTT_PROP_MAXIMUM_QOS, 2),
        .retains = mqtt_number(p, MQTT_PROP_RETAIN_AVAILABLE, 1),
    };
    /* Ours sends one copy however many subscriptions match. */
    peer.tells_subscriptions = link->stream->version == MQTT_V5 && !peer.broker_id &&
                               mqtt_number(p, MQTT_PROP_SUBSCRIPTION_IDS_AVAILABLE, 1);
    if (bk_exceeds(peer.window, link->config->max_inflight))
        peer.window = (uint16_t)link->config->max_inflight;
    if (peer.max_qos == 2 && link->filters.qos_lowered)
        peer.max_qos = 1;
    return peer;
}

/* Whether a session that is gone has merely run its course, which says nothing of the rest. */
static bool was_due_to_end(const struct bk_link *link)
{
    return link->facts & BK_PEER_MET &&
           (!(link->facts & BK_PEER_HAS_SESSION) || link->config->clean_session ||
            (link->left_ms &&
             bk_link_now_ms(link) - link->left_ms >= (int64_t)link->session_expiry_s * 1000));
}

/* Returns whether the peer may have lost its retained messages. */
static bool review_session(struct bk_link *link, const struct mqtt_connack *connack)
{
    bool keeps = !link->config->clean_session;
    bool lost_all = !connack->session_present && !was_due_to_end(link);
    if (keeps && !connack->session_present && link->facts & BK_PEER_HAS_SESSION)
        bk_link_event(link, REASON_BRIDGE_SESSION_LOST, link->config->address);
    uint32_t expiry_s =
        mqtt_number(&connack->properties, MQTT_PROP_SESSION_EXPIRY, BK_CONNECT_SESSION_EXPIRY_S);
    bool is_news = expiry_s != link->session_expiry_s || !(link->facts & BK_PEER_MET);
    if (keeps && expiry_s < BK_CONNECT_SESSION_EXPIRY_S && is_news) {
        char detail[96];
        (void)snprintf(detail, sizeof detail,
                       "peer keeps the session for %u seconds, not for 30 days", expiry_s);
        bk_link_event(link, REASON_BRIDGE_SESSION_SHORTENED, detail);
    }
    link->session_expiry_s = expiry_s;

    unsigned facts = BK_PEER_MET | (keeps && expiry_s ? BK_PEER_HAS_SESSION : 0) |
                     (link->peer.broker_id ? BK_PEER_IS_OURS : 0) |
                     (link->attempt.plain ? 0 : bk_link_takes_all(link)) |
                     (bk_path_peer_repairs(&connack->properties) ? BK_PEER_SHOWS_OURS : 0) |
                     (lost_all && link->has_history ? BK_PEER_LOST_OURS : 0);
    bk_link_learn(link, facts,
                  BK_PEER_HAS_SESSION | BK_PEER_IS_OURS | bk_link_takes_all(link) |
                      (lost_all ? BK_PEER_NEVER_ECHOES : 0) |
                      (link->peer.broker_id ? 0 : BK_PEER_INVITED));
    return lost_all && link->has_history;
}

/* With `audited`, those that cross both ways are left to the audit, which sends only the missing.
 */
static void send_retained_again(struct bk_link *link, bool audited)
{
    for (size_t i = 0; i < link->mapping.filter_count[BK_END_LOCAL]; i++) {
        struct bytes filter = link->mapping.filters[BK_END_LOCAL][i].text;
        if (!audited || !bk_mapping_mirrors(&link->mapping, filter))
            bk_receiver_replay(link->broker->core, &link->receiver, filter);
    }
    bk_link_set_note(link, BK_NOTE_OVERFLOW, BYTES(""), BYTES(""));
}

static void on_ping_due(uv_timer_t *timer)
{
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    bk_link_ping(link);
}

void bk_link_receive_connack(struct bk_link *link, const struct mqtt_frame *frame)
{
    struct bk_core *core = link->broker->core;
    struct mqtt_connack connack;
    if (!bk_connect_read_connack(link->stream, frame, &link->attempt, &connack))
        return;
    uint16_t keep_alive_s = (uint16_t)mqtt_number(&connack.properties, MQTT_PROP_SERVER_KEEP_ALIVE,
                                                  (uint32_t)link->config->keep_alive_s);
    uint64_t interval_ms = (uint64_t)keep_alive_s * 1000;
    if (interval_ms)
        uv_timer_start(&link->timer, on_ping_due, interval_ms, interval_ms);
    bk_stream_accepted(link->stream, keep_alive_s);
    link->peer = peer_of(link, &connack.properties);
    link->accepted_ms = bk_core_now_ms(core);
    link->pings = link->pongs = link->hang_ups = 0;
    link->status.connects++;
    if (!link->flow.stuck.message_id)
        link->error[0] = 0;

    bool lost_ours = review_session(link, &connack);
    bool overflowed = bk_link_note(link, BK_NOTE_OVERFLOW, BYTES("")).len;
    link->has_history = true;
    /* Without a session the peer will release nothing, and may use any packet id afresh. */
    if (!connack.session_present)
        bk_receiver_clear_receipts(core, &link->receiver);
    bk_watchdog_connected(link);
    /* Before any message, or the peer would hand our retained ones back as its own. */
    bool stand = bk_filters_connected(link, connack.session_present);
    bk_audit_connected(link, stand, connack.session_present);
    publish_state(link, BYTES("1"));
    if ((lost_ours || overflowed) && link->config->forward_retain)
        send_retained_again(link, !overflowed && bk_audit_runs(link));
    bk_receiver_set_online(core, &link->receiver, true);
    bk_echo_trial_connected(link, connack.session_present);
    bk_flow_connected(link);
    bk_changes_connected(link);
    if (!link->filters.unanswered)
        bk_link_ready(link);
}

void bk_link_send_disconnect(struct bk_link *link, bool for_good)
{
    publish_state(link, BYTES("0"));
    bk_connect_send_disconnect(link->stream, for_good);
}
