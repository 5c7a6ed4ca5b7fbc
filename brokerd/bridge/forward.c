#include "brokerd/bridge/forward.h"

#include "brokerd/bridge/link.h"

/* A 3.1.1 peer cannot state its Receive Maximum. While this many QoS 2 messages await their PUBREL,
 * Mosquitto by default discards whatever else comes with a QoS, and acknowledges it all the same.
 */
enum { QOS2_WINDOW_311 = 20 };

static bool drop(struct bk_link *link, struct bytes topic)
{
    bk_session_drop(link->broker->core, link->bridging.session, REASON_NO_BRIDGE_RULE, topic);
    return false;
}

static void set_terms(const struct bk_link *link, struct bk_terms *terms, struct bytes topic,
                      uint8_t max_qos)
{
    terms->topic = topic;
    terms->flags =
        bk_delivery_flags(terms->flags & BK_DELIVERY_QOS, max_qos,
                          terms->flags & BK_DELIVERY_RETAIN && link->config->forward_retain);
}

bool bk_forward_outgoing(void *context, const struct bk_content *content, struct bk_terms *terms)
{
    struct bk_link *link = context;
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_LOCAL, &topic);
    if (!rule)
        return drop(link, content->topic);
    set_terms(link, terms, topic, rule->qos);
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

bool bk_forward_stored(void *context, const struct bk_content *content, struct bk_terms *terms)
{
    struct bk_link *link = context;
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_LOCAL, &topic);
    /* Its rule has gone, and with prefixes in use there is no telling what the peer calls it. */
    if (!rule && renames(&link->mapping))
        return drop(link, content->topic);
    /* At QoS 0 it would no longer be stored. */
    set_terms(link, terms, topic, rule && rule->qos < 2 ? 1 : 2);
    return true;
}

void bk_forward_sending(void *context, const struct mqtt_publish *packet)
{
    struct bk_link *link = context;
    if (packet->qos == 2 && link->client->version != MQTT_V5) {
        link->full_window = QOS2_WINDOW_311;
        bk_link_set_window(link);
    }
    if (packet->dup)
        return;
    link->status.sent++;
    if (link->plain_level && bk_mapping_hears(&link->mapping, BK_END_REMOTE, packet->topic))
        bk_echoes_expect(&link->echoes, packet->topic, packet->payload, link->broker->core->now_ms);
}

bool bk_forward_incoming(void *context, struct bk_content *content)
{
    struct bk_link *link = context;
    if (link->plain_level) {
        /* Such a peer sets the retain flag only on what it replays. */
        if (content->retain && !link->config->forward_retain)
            return false;
        if (bk_echoes_cancel(&link->echoes, content->topic, content->payload,
                             link->broker->core->now_ms))
            return false;
    }
    struct bytes topic = content->topic;
    const struct bk_mapping_rule *rule = bk_mapping_cross(&link->mapping, BK_END_REMOTE, &topic);
    if (!rule)
        return drop(link, content->topic);
    content->topic = topic;
    content->retain &= link->config->forward_retain;
    if (content->qos > rule->qos)
        content->qos = rule->qos;
    link->status.received++;
    return true;
}
