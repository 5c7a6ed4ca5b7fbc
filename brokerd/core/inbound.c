#include "brokerd/core/inbound.h"

#include <stdlib.h>

#include "brokerd/core/bridging.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/output.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/publish.h"
#include "brokerd/core/quota.h"
#include "brokerd/core/receipts.h"
#include "common/mqtt/topic.h"

/* Sets the alias, or replaces the empty topic by what it stands for. False if that closed the
 * client. */
static bool resolve_alias(struct bk_core *core, struct bk_client *client,
                          struct mqtt_publish *publish)
{
    uint32_t alias = mqtt_number(&publish->properties, MQTT_PROP_TOPIC_ALIAS, 0);
    struct buf *aliases = &bk_client_extra(client)->aliases;
    while (BUF_COUNT(aliases, char *) < alias)
        *BUF_PUSH(aliases, char *) = NULL;
    char **topic = &BUF_ITEMS(aliases, char *)[alias - 1];
    struct bytes old = bytes_str(*topic);
    if (!publish->topic.len) {
        publish->topic = old;
        core->effort += old.len / BK_BYTES_PER_EFFORT;
        if (!old.len)
            bk_client_close(core, client, REASON_INVALID_TOPIC_ALIAS, MQTT_PROTOCOL_ERROR,
                            "the alias has not been set");
        return old.len > 0;
    }
    if (bytes_equal(publish->topic, old))
        return true;
    if (!bk_quota_admits(core, (struct bk_claim){ .bytes = publish->topic.len })) {
        bk_client_close(core, client, REASON_SESSIONS_FULL, MQTT_QUOTA_EXCEEDED,
                        "there is no room for a topic alias");
        return false;
    }
    core->kept_bytes += publish->topic.len;
    core->kept_bytes -= old.len;
    free(*topic);
    *topic = bytes_dup(publish->topic);
    return true;
}

void bk_inbound_forget_aliases(struct bk_core *core, struct bk_client *client)
{
    struct buf *aliases = &client->extra->aliases;
    for (size_t i = 0; i < BUF_COUNT(aliases, char *); i++) {
        char *topic = BUF_ITEMS(aliases, char *)[i];
        core->kept_bytes -= bytes_str(topic).len;
        free(topic);
    }
    buf_deinit(aliases);
}

/* Closes the client if the packet breaks a rule that depends on the connection. */
static void check(struct bk_core *core, struct bk_client *client, struct mqtt_publish *publish)
{
    bool aliased = mqtt_has(&publish->properties, MQTT_PROP_TOPIC_ALIAS);
    uint32_t alias = aliased ? mqtt_number(&publish->properties, MQTT_PROP_TOPIC_ALIAS, 0) : 0;
    if (mqtt_has(&publish->properties, MQTT_PROP_SUBSCRIPTION_ID) && !bk_client_bridging(client))
        bk_client_reject(core, client, MQTT_PROTOCOL_ERROR,
                         "a client's PUBLISH carries a subscription identifier");
    else if (aliased && (!alias || alias > client->alias_maximum))
        bk_client_close(core, client, REASON_INVALID_TOPIC_ALIAS, MQTT_INVALID_TOPIC_ALIAS, NULL);
    else if (aliased && !resolve_alias(core, client, publish))
        return;
    else if (!publish->topic.len)
        bk_client_close(core, client, REASON_INVALID_TOPIC, MQTT_PROTOCOL_ERROR, "it is empty");
    else if (!topic_name_valid(publish->topic))
        bk_client_close(core, client, REASON_INVALID_TOPIC, MQTT_INVALID_TOPIC,
                        "it holds a wildcard");
    else if (publish->qos && bk_exceeds(client->unreleased + 1U, client->receive_maximum))
        bk_client_close(core, client, REASON_RECEIVE_MAXIMUM_EXCEEDED,
                        MQTT_RECEIVE_MAXIMUM_EXCEEDED, NULL);
}

/* Why the receipt of a QoS 2 message could not be kept, if it could not. */
static enum reason check_receipt(const struct bk_core *core, const struct bk_session *session)
{
    if (session->durable && bk_persist_failing(core))
        return REASON_STORE_FAILING;
    return session->kind != BK_SESSION_CLIENT || bk_receipts_fit(core, session)
               ? REASON_NONE
               : REASON_SESSIONS_FULL;
}

static struct bk_outcome forward(struct bk_core *core, struct bk_client *client,
                                 const struct mqtt_publish *publish)
{
    struct bk_session *session = client->session;
    enum reason refusal = publish->qos == 2 ? check_receipt(core, session) : REASON_NONE;
    if (refusal != REASON_NONE) {
        bk_session_drop(core, session, refusal, publish->topic);
        return (struct bk_outcome){ .refusal = refusal };
    }
    const struct mqtt_properties *p = &publish->properties;
    struct bk_content content = {
        .topic = publish->topic,
        .properties = mqtt_message_properties(p, &core->properties),
        .payload = publish->payload,
        .expires_ms = BK_NEVER,
        .qos = publish->qos,
        .retain = publish->retain,
    };
    if (mqtt_has(p, MQTT_PROP_MESSAGE_EXPIRY))
        content.expires_ms =
            core->now_ms + (int64_t)mqtt_number(p, MQTT_PROP_MESSAGE_EXPIRY, 0) * 1000;
    if (bk_client_peer_id(client))
        bk_path_receive(&content);
    const struct bk_bridging *bridging = bk_client_bridging(client);
    if (bridging && !bridging->hooks->incoming(bridging->bridge, &content))
        return (struct bk_outcome){ 0 };
    return bk_publish(core, session, &content);
}

static enum mqtt_code code_for(enum reason refusal)
{
    switch (refusal) {
    case REASON_NONE:
        return MQTT_SUCCESS;
    case REASON_PUBLISH_DENIED:
    case REASON_RESERVED_TOPIC:
        return MQTT_NOT_AUTHORIZED;
    case REASON_INVALID_DELAY:
    case REASON_REWRITE_FAILED:
    case REASON_TOO_MANY_LEVELS:
        return MQTT_INVALID_TOPIC;
    case REASON_DISALLOWED_CHARACTER:
        return MQTT_IMPLEMENTATION_ERROR;
    case REASON_STORE_FAILING:
        return MQTT_UNSPECIFIED_ERROR;
    default:
        return MQTT_QUOTA_EXCEEDED;
    }
}

/* 3.x cannot say no, and an acknowledgement would be a lie: closing makes the client keep the
 * message. A bridge could be told, but would then let go of it. */
static bool must_close(const struct bk_client *client, enum reason refusal)
{
    if (refusal == REASON_STORE_FAILING)
        return client->version != MQTT_V5 || bk_client_is_bridge(client);
    return client->version != MQTT_V5 && !bk_client_bridging(client) &&
           (refusal == REASON_RETAINED_FULL || refusal == REASON_DELAYED_FULL ||
            refusal == REASON_SESSIONS_FULL || refusal == REASON_TOTAL_QUEUE_FULL);
}

void bk_inbound_publish(struct bk_core *core, struct bk_client *client,
                        const struct mqtt_frame *frame)
{
    struct mqtt_publish publish;
    if (!bk_client_decoded(core, client, mqtt_decode_publish(frame, client->version, &publish)))
        return;
    check(core, client, &publish);
    if (client->state != BK_CLIENT_OPEN)
        return;
    client->messages_received++;
    core->stats.received.messages++;
    core->stats.received.payload_bytes += publish.payload.len;

    struct bk_session *session = client->session;
    bool repeated = publish.qos == 2 && bk_receipts_have(session, publish.packet_id);
    struct bk_outcome outcome =
        repeated ? (struct bk_outcome){ 0 } : forward(core, client, &publish);
    enum mqtt_code code = code_for(outcome.refusal);
    if (must_close(client, outcome.refusal)) {
        bk_client_close(core, client, outcome.refusal, code, NULL);
        return;
    }
    if (!publish.qos)
        return;
    if (publish.qos == 2 && !repeated && code == MQTT_SUCCESS) {
        bk_receipts_add(core, session, publish.packet_id);
        bk_persist_receipt(core, session, publish.packet_id, true);
        client->unreleased++;
    }
    if (outcome.stored || (publish.qos == 2 && session->durable && code == MQTT_SUCCESS))
        bk_output_hold(core, client);
    bk_output_ack(core, client, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id,
                  code);
}

void bk_inbound_release(struct bk_core *core, struct bk_client *client,
                        const struct mqtt_frame *frame)
{
    struct mqtt_ack release;
    if (!bk_client_decoded(core, client, mqtt_decode_ack(frame, client->version, &release)))
        return;
    struct bk_session *session = client->session;
    bool known = bk_receipts_remove(core, session, release.packet_id);
    if (known) {
        bk_persist_receipt(core, session, release.packet_id, false);
        client->unreleased -= client->unreleased > 0;
    }
    /* After PUBCOMP the id may come again on a new message, which a stale receipt would swallow. */
    if (session->durable)
        bk_output_hold(core, client);
    bk_output_ack(core, client, MQTT_PUBCOMP, release.packet_id,
                  known ? MQTT_SUCCESS : MQTT_PACKET_ID_NOT_FOUND);
}
