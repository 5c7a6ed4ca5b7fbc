#include "brokerd/core/subscribe.h"

#include <stdlib.h>

#include "brokerd/core/delivery.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/output.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/subscription.h"
#include "brokerd/rules/rules.h"
#include "brokerd/rules/template.h"
#include "common/mqtt/topic.h"

struct bk_filter_request {
    enum mqtt_type type;
    uint16_t packet_id;
    uint32_t identifier;
    struct bytes items; /* that are still to do; once it is put off, they follow it in memory */
    struct buf codes;   /* of those done, once it is put off */
};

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
        if (group.len && client->version == MQTT_V5 &&
            options & MQTT_OPTION_NO_LOCAL) { /* MQTT-3.8.3-4 */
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
    case REASON_SESSIONS_FULL:
        return MQTT_QUOTA_EXCEEDED;
    case REASON_STORE_FAILING:
        return MQTT_UNSPECIFIED_ERROR;
    default:
        return MQTT_INVALID_FILTER;
    }
}

/* Those that a 3.x bridge has no way to ask for. */
static uint8_t implied_options(const struct bk_client *client)
{
    return client->bridge_level ? MQTT_OPTION_NO_LOCAL | MQTT_OPTION_RETAIN_AS_PUBLISHED : 0;
}

static uint8_t subscribe(struct bk_core *core, struct bk_client *client, struct bytes text,
                         uint8_t options, uint32_t identifier)
{
    struct bk_session *session = client->session;
    struct acl_subject subject = bk_session_subject(core, session);
    uint8_t qos = options & MQTT_OPTION_QOS;
    struct bk_subscribe_check check = bk_subscription_check(core, core->rules, &subject, text, qos);
    options = (client->version == MQTT_V5 ? options : qos) | implied_options(client);
    if (check.refusal == REASON_NONE)
        check.refusal = bk_subscription_set(core, session, check.text, options, identifier);
    if (check.refusal == REASON_NONE) {
        core->stats.rewritten += check.rewrite_rule != SIZE_MAX;
        return qos;
    }
    deny(core, session, check.refusal, check.text);
    return client->version == MQTT_V5 ? code_for(check.refusal) : MQTT_UNSPECIFIED_ERROR;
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

/* Acts on filters, and appends their codes, for as long as the turn allows. */
static void work(struct bk_core *core, struct bk_client *client, struct bk_filter_request *request,
                 struct buf *codes)
{
    uint64_t start = core->effort;
    uint8_t options = 0;
    uint8_t *wanted = request->type == MQTT_SUBSCRIBE ? &options : NULL;
    for (struct bytes text;
         !bk_effort_spent(core, start) && mqtt_filter_next(&request->items, &text, wanted);) {
        uint8_t code = wanted ? subscribe(core, client, text, options, request->identifier)
                              : unsubscribe(core, client->session, text);
        *BUF_PUSH(codes, uint8_t) = code;
        core->effort += BK_EFFORT_PER_FILTER + text.len / BK_BYTES_PER_EFFORT;
    }
}

/* Even a request that changed nothing waits for the disk: the change that it repeats may not be
 * there yet. */
static void answer(struct bk_core *core, struct bk_client *client,
                   const struct bk_filter_request *request, struct bytes codes)
{
    bool subscribes = request->type == MQTT_SUBSCRIBE;
    if (!subscribes && client->version != MQTT_V5 && bytes_has(codes, MQTT_UNSPECIFIED_ERROR)) {
        bk_client_close(core, client, REASON_STORE_FAILING, 0, NULL);
        return;
    }
    if (client->session->durable && !bk_persist_failing(core))
        bk_output_hold(core, client);
    struct mqtt_list reply = { .packet_id = request->packet_id, .items = codes };
    mqtt_encode_list(&core->packet, subscribes ? MQTT_SUBACK : MQTT_UNSUBACK, client->version,
                     &reply);
    bk_output_packet(core, client);
    if (subscribes)
        bk_delivery_pump(core, client->session);
}

static void put_off(struct bk_core *core, struct bk_client *client,
                    const struct bk_filter_request *request, struct bytes codes)
{
    struct bk_pending *pending = bk_output_touch(core, client);
    struct bk_filter_request *copy = mem_alloc(sizeof *copy + request->items.len);
    *copy = *request;
    copy->items.ptr = (uint8_t *)(copy + 1);
    bytes_put((uint8_t *)(copy + 1), request->items);
    buf_append(&copy->codes, codes);
    pending->request = copy;
    pending->copied_bytes = (uint32_t)request->items.len;
    client->stalls |= BK_STALL_TURN;
}

void bk_subscribe_handle(struct bk_core *core, struct bk_client *client,
                         const struct mqtt_frame *frame)
{
    struct mqtt_list list;
    if (!decode(core, client, frame, &list))
        return;
    struct bk_filter_request request = {
        .type = frame->type,
        .packet_id = list.packet_id,
        .identifier = mqtt_number(&list.properties, MQTT_PROP_SUBSCRIPTION_ID, 0),
        .items = list.items,
    };
    core->properties.len = 0;
    work(core, client, &request, &core->properties);
    if (request.items.len)
        put_off(core, client, &request, buf_bytes(&core->properties));
    else
        answer(core, client, &request, buf_bytes(&core->properties));
}

void bk_subscribe_continue(struct bk_core *core, struct bk_client *client)
{
    struct bk_filter_request *request = client->pending->request;
    work(core, client, request, &request->codes);
    if (request->items.len)
        return;
    answer(core, client, request, buf_bytes(&request->codes));
    bk_subscribe_abandon(client->pending);
}

void bk_subscribe_abandon(struct bk_pending *pending)
{
    buf_deinit(&pending->request->codes);
    free(pending->request);
    pending->request = NULL;
    pending->copied_bytes = 0;
}

static uint8_t options_of(const struct autosubscribe_rule *rule)
{
    return (uint8_t)(rule->qos | (rule->no_local ? MQTT_OPTION_NO_LOCAL : 0U) |
                     (rule->retain_as_published ? MQTT_OPTION_RETAIN_AS_PUBLISHED : 0U) |
                     rule->retain_handling << 4);
}

/* A resumed session keeps the QoS and the identifier that its client has asked for. */
static enum reason apply_rule(struct bk_core *core, struct bk_session *session, struct bytes text,
                              const struct autosubscribe_rule *rule)
{
    const struct bk_subscription *own = bk_subscription_find(core, session, text);
    if (own && (own->options & MQTT_OPTION_QOS) > rule->qos)
        return REASON_NONE;
    return bk_subscription_set(core, session, text,
                               options_of(rule) | implied_options(session->client),
                               own ? own->identifier : 0);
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
            refusal = apply_rule(core, session, text, &rules->items[i]);
        if (refusal == REASON_NONE)
            core->stats.auto_subscribed++;
        else
            deny(core, session, refusal, pattern);
    }
}
