#include "brokerd/bridge/dialler.h"

#include <openssl/rand.h>

#include "brokerd/bridge/audit.h"
#include "brokerd/bridge/changes.h"
#include "brokerd/bridge/echo_trial.h"
#include "brokerd/bridge/filters.h"
#include "brokerd/bridge/flow.h"
#include "brokerd/bridge/handshake.h"
#include "brokerd/bridge/inbound.h"
#include "brokerd/bridge/outbound.h"
#include "brokerd/bridge/watchdog.h"
#include "brokerd/core/node.h"
#include "brokerd/net/dial.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/bridge_tls.h"

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 10000,
    SETTLED_MS = 5000, /* a connection that lasted this long ends the back-off */
    HANG_UPS_PER_CONCESSION = 16,
};

static void on_attempt_due(uv_timer_t *timer);

/* A peer that has hung up over a part of CONNECT may as well have been down, so after every
 * back-off all is asked for anew. */
static void reset_attempt(struct bk_link *link)
{
    link->attempt = (struct bk_attempt){ .version = link->facts & BK_PEER_INVITED
                                                        ? MQTT_V5
                                                        : (uint8_t)link->config->protocol_version };
}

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
    reset_attempt(link);
    uv_timer_start(&link->timer, on_attempt_due, wait_ms - wait_ms / 2 * jitter / UINT16_MAX, 0);
}

static void forget_stream(struct bk_link *link, bool by_peer)
{
    bk_receiver_set_online(link->broker->core, &link->receiver, false);
    bk_filters_closed(link, by_peer);
    bk_changes_closed(link);
    bk_audit_closed(link);
    free(link->rates);
    link->rates = NULL;
    link->stream = NULL;
    link->peer = (struct bk_peer){ 0 };
    if (link->accepted_ms)
        link->left_ms = bk_link_now_ms(link);
    link->accepted_ms = 0;
}

/* True if another attempt is worth making at once. */
static bool concede(struct bk_link *link, enum reason why)
{
    /* One of our brokers that hangs up is in trouble, and without our properties would know no
     * path. Only a refusal can mean that another has taken its place. */
    if (link->facts & BK_PEER_IS_OURS && link->attempt.version == MQTT_V5 && !link->attempt.refusal)
        return false;
    /* So is, most likely, any peer that has taken all of CONNECT before. Were it back just in time
     * for the plain attempt, that connection would do without the bridge level for no reason. */
    if (link->facts & bk_link_takes_all(link) && !link->attempt.plain && !link->attempt.refusal &&
        ++link->hang_ups % HANG_UPS_PER_CONCESSION)
        return false;
    if (link->attempt.refusal && link->attempt.version != link->config->protocol_version)
        bk_link_learn(link, 0, BK_PEER_INVITED);
    return bk_connect_concede(&link->attempt, why);
}

static void on_closed(void *context, enum reason why, const char *detail)
{
    struct bk_link *link = context;
    if (!link->stream)
        return; /* hang_up() is at work */
    int64_t accepted_ms = link->accepted_ms;
    bool invited = accepted_ms && link->facts & BK_PEER_INVITED && link->attempt.version != MQTT_V5;
    bool by_peer = bk_connect_ended_by_peer(why);
    bool tested = accepted_ms && bk_flow_closed(link, by_peer);
    forget_stream(link, by_peer || why == REASON_BRIDGE_DOWN);
    bk_link_set_state(link, BK_BRIDGE_CONNECTING);
    if (invited)
        reset_attempt(link);
    if (invited || (!accepted_ms && concede(link, why))) {
        uv_timer_start(&link->timer, on_attempt_due, 0, 0);
        return;
    }
    char cause[BK_CONNECT_TEXT_MAX];
    bk_connect_explain(link->config, accepted_ms ? NULL : &link->attempt, why, detail, cause);
    bk_link_report(link, REASON_BRIDGE_DOWN, "%s", cause);
    if (tested || (accepted_ms && bk_link_now_ms(link) - accepted_ms >= SETTLED_MS))
        link->failures = 0;
    if (tested && link->flow.stuck.probe_due)
        uv_timer_start(&link->timer, on_attempt_due, 0, 0);
    else
        back_off(link);
}

static void on_pong(struct bk_link *link)
{
    link->pongs += link->pongs < link->pings;
    bk_flow_ponged(link);
    bk_echo_trial_ponged(link);
    bk_changes_ponged(link);
    bk_audit_ponged(link);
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
    case MQTT_UNSUBACK:
        bk_filters_answered(link, frame);
        break;
    case MQTT_PINGRESP:
        on_pong(link);
        break;
    case MQTT_DISCONNECT:
        bk_connect_read_disconnect(link->stream, frame);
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
    bk_link_wake(context);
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
    link->stream = bk_stream_open(link->broker->core, conn, link->attempt.version, &handler, link);
    bk_link_send_connect(link);
    return link->stream;
}

static void on_dial_failed(void *context, const char *cause)
{
    struct bk_link *link = context;
    char explained[BK_CONNECT_TEXT_MAX];
    link->dialling = NULL;
    bk_connect_explain(link->config, &link->attempt, REASON_BRIDGE_DOWN, cause, explained);
    bk_link_report(link, REASON_BRIDGE_DOWN, "%s", explained);
    back_off(link);
}

static bool provide_tls(struct bk_link *link)
{
    if (!link->config->tls || link->tls)
        return true;
    struct fault fault;
    X509_STORE *system_store = NULL;
    link->tls = bridge_tls_context(link->config, &system_store, &fault);
    X509_STORE_free(system_store);
    if (!link->tls)
        bk_link_report(link, REASON_BRIDGE_DOWN, "on this node: %s", fault.message);
    return link->tls;
}

static void on_attempt_due(uv_timer_t *timer)
{
    static const struct bk_dial_handler handler = { on_connected, on_dial_failed,
                                                    &bk_stream_conn_handler };
    struct bk_link *link = timer->data;
    bk_broker_wake(link->broker);
    if (!provide_tls(link)) {
        back_off(link);
        return;
    }
    bk_flow_before_dialling(link);
    link->attempt.refusal = 0;
    struct bk_dial_target target = { link->config->host, link->config->port, link->tls };
    link->dialling = bk_net_dial(link->broker->net, &target, &handler, link);
}

struct bk_link *bk_link_new(struct bk_broker *broker, const char *name)
{
    struct bk_link *link = mem_zalloc(sizeof *link);
    link->broker = broker;
    link->leads = bk_node_leads(broker->core);
    link->status.since_utc_ms = bk_core_utc_ms(broker->core);
    uv_timer_init(broker->loop, &link->timer);
    link->timer.data = link;
    bk_receiver_attach(broker->core, &link->receiver, &bk_outbound_type, bytes_str(name));
    bk_echo_trial_init(link);
    bk_changes_init(link);
    bk_audit_init(link);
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
    forget_stream(link, false);
    if (stream)
        bk_stream_close(stream, REASON_SHUTDOWN, 0, NULL);
}

static void subscribe_locally(struct bk_link *link)
{
    size_t count = link->config->enabled ? link->mapping.filter_count[BK_END_LOCAL] : 0;
    struct bk_receiver_filter *filters = mem_alloc(count * sizeof *filters);
    for (size_t i = 0; i < count; i++) {
        const struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_LOCAL][i];
        filters[i] = (struct bk_receiver_filter){ filter->text, filter->qos, filter->renamed };
    }
    /* Without earlier filters, all that is retained is owed from here on anyway. */
    link->has_history = bk_receiver_counts(&link->receiver).subscriptions > 0;
    bk_receiver_subscribe(link->broker->core, &link->receiver, filters, count,
                          link->config->forward_retain);
    free(filters);
}

/* The rules are noted, since an edit may be made while brokerd is down. */
static void replace_mapping(struct bk_link *link)
{
    struct fault ignored;
    struct bridge_rules old_rules = { 0 };
    struct json_object *json = jsonx_parse(bk_link_note(link, BK_NOTE_RULES, BYTES("")), &ignored);
    bk_mapping_deinit(&link->mapping);
    bk_mapping_init(&link->mapping, &link->config->rules);
    if (json && schema_read_list(&bridge_rule_schema, json, SIZE_MAX, &old_rules, &ignored)) {
        struct bk_mapping old;
        bk_mapping_init(&old, &old_rules);
        bk_mapping_mark_renamed(&link->mapping, &old);
        bk_mapping_deinit(&old);
    }
    schema_deinit_list(&bridge_rule_schema, &old_rules);
    json_object_put(json);

    json = schema_write_list(&bridge_rule_schema, &link->config->rules);
    bk_link_set_note(link, BK_NOTE_RULES, BYTES(""), jsonx_print(json));
    json_object_put(json);
}

static void start_afresh(struct bk_link *link)
{
    bk_flow_reset(link);
    bk_watchdog_reset(link);
    reset_attempt(link);
    link->failures = 0;
    link->error[0] = 0;
    enum bk_bridge_state state = link->leads ? BK_BRIDGE_CONNECTING : BK_BRIDGE_STANDBY;
    bk_link_set_state(link, link->config->enabled ? state : BK_BRIDGE_DISABLED);
    if (link->config->enabled && link->leads)
        uv_timer_start(&link->timer, on_attempt_due, 0, 0);
}

void bk_link_configure(struct bk_link *link, const struct bridge_config *config, SSL_CTX *tls)
{
    bool is_edit = link->config;
    hang_up(link, false);
    SSL_CTX_free(link->tls);
    link->config = config;
    link->tls = tls;
    bk_link_recall_peer(link);
    bk_link_learn(link, 0, is_edit ? BK_PEER_NEVER_ECHOES | BK_PEER_IS_OURS | BK_PEER_INVITED : 0);
    replace_mapping(link);
    bk_filters_configured(link);
    bk_outbound_revise(link);
    subscribe_locally(link);
    start_afresh(link);
}

/* The rules are noted again, since they may have been edited while no node led. */
static void take_over(struct bk_link *link)
{
    bk_link_recall_peer(link);
    link->has_history |= (link->facts & BK_PEER_MET) != 0;
    link->left_ms = 0;
    replace_mapping(link);
    bk_filters_configured(link);
    bk_echoes_clear(&link->echoes, false);
    link->echoes.changed = NULL;
    bk_echo_trial_init(link);
    bk_changes_take_over(link);
}

void bk_link_follow_lead(struct bk_link *link)
{
    if (link->leads == bk_node_leads(link->broker->core))
        return;
    link->leads = !link->leads;
    if (link->leads)
        take_over(link);
    else
        hang_up(link, false);
    start_afresh(link);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct bk_link *link = timer->data;
    SSL_CTX_free(link->tls);
    bk_mapping_deinit(&link->mapping);
    bk_echoes_clear(&link->echoes, false);
    bk_denials_deinit(&link->flow.denials);
    buf_deinit(&link->incoming_properties);
    buf_deinit(&link->outgoing_properties);
    buf_deinit(&link->marked_properties);
    buf_deinit(&link->changes.recent[0]);
    buf_deinit(&link->changes.recent[1]);
    buf_deinit(&link->note_key);
    free(link);
}

void bk_link_close(struct bk_link *link, bool for_good)
{
    hang_up(link, for_good);
    bk_core_cancel(link->broker->core, &link->flow.task);
    bk_core_cancel(link->broker->core, &link->watchdog.task);
    bk_receiver_detach(link->broker->core, &link->receiver);
    uv_close((uv_handle_t *)&link->timer, on_timer_closed);
}
