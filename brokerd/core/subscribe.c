#include "brokerd/core/subscribe.h"

#include "brokerd/core/delivery.h"
#include "brokerd/core/output.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/subscription.h"
#include "brokerd/rules/rules.h"
#include "brokerd/rules/template.h"
#include "common/topic.h"

static bool is_valid(struct bytes text, struct bytes *group)
{
    struct bytes filter;
    return topic_split_share(text, group, &filter) && topic_filter_valid(filter);
}

/* Checks every filter before any is acted on. False if that closed the client. */
static bool decode(struct bk_core *core, struct bk_client *client, const struct mqtt_frame *frame,
                   struct mqtt_list *list)
{
    if (!bk_client_decoded(core, client, mqtt_decode_list(frame, client->version, list)))
        return false;
    uint8_t options = 0;
    struct bytes text;
    struct bytes group;
    for (struct bytes items = list->items;
         mqtt_filter_next(&items, &text, frame->type == MQTT_SUBSCRIBE ? &options : NULL);) {
        if (!is_valid(text, &group)) {
            char shown[256];
            bytes_copy_text(shown, sizeof shown, text);
            bk_client_close(core, client, REASON_INVALID_FILTER, MQTT_INVALID_FILTER, shown);
            return false;
        }
        if (group.len && options & MQTT_OPTION_NO_LOCAL) { /* MQTT-3.8.3-4 */
            bk_client_reject(core, client, MQTT_PROTOCOL_ERROR,
                             "No Local is set on a shared subscription");
            return false;
        }
    }
    return true;
}

static void deny(struct bk_core *core, const struct bk_session *session, enum reason why,
                 struct bytes text)
{
    bk_session_report(core, session,
                      (struct bk_event){ .type = EVENT_DENIED, .reason = why, .topic = text });
}

static uint8_t code_for(enum reason refusal)
{
    switch (refusal) {
    case REASON_SUBSCRIBE_DENIED:
        return MQTT_NOT_AUTHORIZED;
    case REASON_TOO_MANY_SUBSCRIPTIONS:
        return MQTT_QUOTA_EXCEEDED;
    case REASON_STORE_FAILING:
        return MQTT_UNSPECIFIED_ERROR;
    default:
        return MQTT_INVALID_FILTER;
    }
}

/* The codes are in core->properties. Even a request that changed nothing waits for the disk: the
 * change that it repeats may not be there yet. */
static void answer(struct bk_core *core, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id)
{
    if (client->session->durable && !bk_persist_failing(core))
        bk_output_hold(core, client);
    struct mqtt_list reply = { .packet_id = packet_id, .items = buf_bytes(&core->properties) };
    mqtt_encode_list(&core->packet, type, client->version, &reply);
    bk_output_packet(core, client);
}

static uint8_t subscribe(struct bk_core *core, struct bk_client *client, struct bytes text,
                         uint8_t options, uint32_t identifier)
{
    struct bk_session *session = client->session;
    struct acl_subject subject = bk_session_subject(core, session);
    uint8_t qos = options & MQTT_OPTION_QOS;
    struct bk_subscribe_check check = bk_subscription_check(core, core->rules, &subject, text, qos);
    if (client->bridge_level)
        options |= MQTT_OPTION_NO_LOCAL | MQTT_OPTION_RETAIN_AS_PUBLISHED;
    if (check.refusal == REASON_NONE)
        check.refusal = bk_subscription_set(core, session, check.text, options, identifier);
    if (check.refusal == REASON_NONE) {
        core->stats.rewritten += check.rewrite_rule != SIZE_MAX;
        return qos;
    }
    deny(core, session, check.refusal, check.text);
    return client->version == MQTT_V5 ? code_for(check.refusal) : MQTT_UNSPECIFIED_ERROR;
}

void bk_subscribe_handle(struct bk_core *core, struct bk_client *client,
                         const struct mqtt_frame *frame)
{
    struct mqtt_list list;
    if (!decode(core, client, frame, &list))
        return;
    uint32_t identifier = mqtt_number(&list.properties, MQTT_PROP_SUBSCRIPTION_ID, 0);
    core->properties.len = 0;
    uint8_t options;
    for (struct bytes text; mqtt_filter_next(&list.items, &text, &options);) {
        uint8_t code = subscribe(core, client, text, options, identifier);
        *BUF_PUSH(&core->properties, uint8_t) = code;
    }
    answer(core, client, MQTT_SUBACK, list.packet_id);
    bk_delivery_pump(core, client->session);
}

static uint8_t unsubscribe(struct bk_core *core, struct bk_session *session, struct bytes text)
{
    struct acl_subject subject = bk_session_subject(core, session);
    struct bk_subscribe_check check = bk_subscription_resolve(core, core->rules, &subject, text);
    struct bk_subscription *sub = bk_subscription_find(core, session, check.text);
    /* One that was made before the rule, or by auto-subscribe, still has its own name. */
    if (!sub && check.rewrite_rule != SIZE_MAX)
        sub = bk_subscription_find(core, session, text);
    if (!sub)
        return MQTT_NO_SUBSCRIPTION_EXISTED;
    if (session->durable && bk_persist_failing(core))
        return MQTT_UNSPECIFIED_ERROR;
    bk_subscription_remove(core, sub);
    return MQTT_SUCCESS;
}

void bk_unsubscribe_handle(struct bk_core *core, struct bk_client *client,
                           const struct mqtt_frame *frame)
{
    struct mqtt_list list;
    if (!decode(core, client, frame, &list))
        return;
    core->properties.len = 0;
    for (struct bytes text; mqtt_filter_next(&list.items, &text, NULL);) {
        uint8_t code = unsubscribe(core, client->session, text);
        *BUF_PUSH(&core->properties, uint8_t) = code;
    }
    if (client->version != MQTT_V5 &&
        bytes_has(buf_bytes(&core->properties), MQTT_UNSPECIFIED_ERROR))
        bk_client_close(core, client, REASON_STORE_FAILING, 0, NULL);
    else
        answer(core, client, MQTT_UNSUBACK, list.packet_id);
}

static uint8_t options_of(const struct autosubscribe_rule *rule)
{
    return (uint8_t)(rule->qos | (rule->no_local ? MQTT_OPTION_NO_LOCAL : 0U) |
                     (rule->retain_as_published ? MQTT_OPTION_RETAIN_AS_PUBLISHED : 0U) |
                     rule->retain_handling << 4);
}

void bk_subscribe_automatically(struct bk_core *core, struct bk_session *session)
{
    const struct autosubscribe_rules *rules = bk_rules_autosubscribes(core->rules);
    struct acl_subject subject = bk_session_subject(core, session);
    for (size_t i = 0; rules && i < rules->count; i++) {
        struct bytes pattern = bytes_str(rules->items[i].filter);
        core->rewritten.len = 0;
        enum bk_expansion result = bk_template_expand(pattern, &subject, NULL, &core->rewritten);
        if (result == BK_EXPANSION_NAMELESS)
            continue;
        struct bytes text = buf_bytes(&core->rewritten);
        struct bytes group;
        enum reason refusal = REASON_INVALID_FILTER;
        if (result == BK_EXPANSION_DONE && text.len <= TOPIC_MAX_LEN && is_valid(text, &group))
            refusal = bk_subscription_set(core, session, text, options_of(&rules->items[i]), 0);
        if (refusal == REASON_NONE)
            core->stats.auto_subscribed++;
        else
            deny(core, session, refusal, pattern);
    }
}
