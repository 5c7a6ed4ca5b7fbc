#include "brokerd/core/client/incoming.h"

#include "brokerd/core/api/inbound.h"
#include "brokerd/core/base/effort.h"
#include "brokerd/core/client/aliases.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/incoming_bridge.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/session/receipts.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/topic.h"

/* Sets the alias, or replaces the empty topic by what it stands for. False if that closed the
 * client. */
static bool resolve_alias(struct bk_clients *clients, struct bk_client *client,
                          struct mqtt_publish *publish)
{
    uint32_t alias = mqtt_number(&publish->properties, MQTT_PROP_TOPIC_ALIAS, 0);
    if (!alias || alias > client->alias_maximum) {
        bk_close(clients, client, REASON_INVALID_TOPIC_ALIAS, MQTT_INVALID_TOPIC_ALIAS, NULL);
    } else if (!publish->topic.len) {
        publish->topic = bk_aliases_get(client, alias);
        clients->base->effort += publish->topic.len / BK_BYTES_PER_EFFORT;
        if (!publish->topic.len)
            bk_close(clients, client, REASON_INVALID_TOPIC_ALIAS, MQTT_PROTOCOL_ERROR,
                     "the alias has not been set");
    } else if (!bk_aliases_set(clients, client, alias, publish->topic)) {
        bk_close(clients, client, REASON_SESSIONS_FULL, MQTT_QUOTA_EXCEEDED,
                 "there is no room for a topic alias");
    }
    return client->state == BK_CLIENT_OPEN;
}

/* Closes the client if the packet breaks a rule that depends on the connection. */
static void check(struct bk_clients *clients, struct bk_client *client,
                  struct mqtt_publish *publish)
{
    if (mqtt_has(&publish->properties, MQTT_PROP_SUBSCRIPTION_ID))
        bk_close_reject(clients, client, MQTT_PROTOCOL_ERROR,
                        "a client's PUBLISH carries a subscription identifier");
    else if (mqtt_has(&publish->properties, MQTT_PROP_TOPIC_ALIAS) &&
             !resolve_alias(clients, client, publish))
        return;
    else if (!publish->topic.len)
        bk_close(clients, client, REASON_INVALID_TOPIC, MQTT_PROTOCOL_ERROR, "it is empty");
    else if (!publish->plain_topic && !topic_name_valid(publish->topic))
        bk_close(clients, client, REASON_INVALID_TOPIC, MQTT_INVALID_TOPIC, "it holds a wildcard");
    else if (publish->qos && bk_exceeds(client->unreleased + 1U, client->receive_maximum))
        bk_close(clients, client, REASON_RECEIVE_MAXIMUM_EXCEEDED, MQTT_RECEIVE_MAXIMUM_EXCEEDED,
                 NULL);
}

static struct bk_publish_result forward(struct bk_clients *clients, struct bk_client *client,
                                        const struct mqtt_publish *publish)
{
    struct bk_session *session = bk_client_session(client);
    enum reason refusal =
        publish->qos == 2 ? bk_receipts_refusal(clients->sessions, session) : REASON_NONE;
    if (refusal != REASON_NONE) {
        bk_session_drop(clients->sessions, session, refusal, publish->topic);
        return (struct bk_publish_result){ .refusal = refusal };
    }
    struct bk_content content;
    bk_inbound_content(publish, clients->base->clock.now_ms, bk_client_broker_id(client),
                       &clients->incoming_properties, &content);
    content.plain_topic = publish->plain_topic;
    /* Most clients never meet a limit, and so are given no place for rates until one applies. */
    struct bk_rates *rates = client->extra ? client->extra->rates : NULL;
    struct bk_publish_result result = bk_publish(
        clients->router,
        &(struct bk_publisher){ .session = session, .rates = &rates, .in_burst = true }, &content);
    if (rates)
        bk_client_extra(client)->rates = rates;
    return result;
}

static struct bk_publish_result forward_in_order(struct bk_clients *clients,
                                                 struct bk_client *client,
                                                 const struct mqtt_publish *publish)
{
    if (!publish->qos || bk_client_session(client)->relay < BK_RELAY_YES)
        return forward(clients, client, publish);
    enum reason refusal = bk_incoming_bridge_refusal(clients, client, publish->packet_id);
    if (refusal != REASON_NONE)
        return (struct bk_publish_result){ .refusal = refusal };
    struct bk_publish_result result = forward(clients, client, publish);
    if (result.refusal != REASON_NONE)
        bk_incoming_bridge_refused(client, result.refusal);
    return result;
}

/* 3.x cannot say no, and an acknowledgement would be a lie: closing makes the client keep the
 * message. One of our brokers could be told, but would then let go of it. */
static bool must_close(const struct bk_client *client, enum reason refusal)
{
    if (refusal == REASON_STORE_FAILING)
        return client->version != MQTT_V5 || bk_client_broker_id(client);
    return client->version != MQTT_V5 &&
           (refusal == REASON_RETAINED_FULL || refusal == REASON_DELAYED_FULL ||
            refusal == REASON_SESSIONS_FULL || refusal == REASON_MEMORY_FULL);
}

void bk_incoming_publish(struct bk_clients *clients, struct bk_client *client,
                         const struct mqtt_frame *frame)
{
    struct mqtt_publish publish;
    if (!bk_close_unless(clients, client, mqtt_decode_publish(frame, client->version, &publish)))
        return;
    check(clients, client, &publish);
    if (client->state != BK_CLIENT_OPEN)
        return;
    bk_client_session(client)->messages_received++;
    clients->base->stats.received.messages++;
    clients->base->stats.received.payload_bytes += publish.payload.len;

    struct bk_session *session = bk_client_session(client);
    bool repeated = publish.qos == 2 && bk_receipts_have(session, publish.packet_id);
    struct bk_publish_result result =
        repeated ? (struct bk_publish_result){ 0 } : forward_in_order(clients, client, &publish);
    enum mqtt_code code = bk_inbound_code(result.refusal);
    if (result.refusal && must_close(client, result.refusal)) {
        bk_close(clients, client, result.refusal, code, NULL);
        return;
    }
    if (!publish.qos)
        return;
    bool receipted = publish.qos == 2 && code == MQTT_SUCCESS;
    if (receipted && !repeated) {
        bk_receipts_add(clients->sessions, session, publish.packet_id);
        client->unreleased++;
    }
    if (result.stored || (receipted && bk_session_durable(session)))
        bk_writer_gate(clients, client);
    bk_writer_ack(clients, client, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id,
                  code);
}

void bk_incoming_release(struct bk_clients *clients, struct bk_client *client,
                         const struct mqtt_frame *frame)
{
    struct mqtt_ack release;
    if (!bk_close_unless(clients, client, mqtt_decode_ack(frame, client->version, &release)))
        return;
    struct bk_session *session = bk_client_session(client);
    bool known = bk_receipts_remove(clients->sessions, session, release.packet_id);
    if (known)
        client->unreleased -= client->unreleased > 0;
    /* After PUBCOMP the id may come again on a new message, which a stale receipt would swallow. */
    if (bk_session_durable(session))
        bk_writer_gate(clients, client);
    bk_writer_ack(clients, client, MQTT_PUBCOMP, release.packet_id,
                  known ? MQTT_SUCCESS : MQTT_PACKET_ID_NOT_FOUND);
}
