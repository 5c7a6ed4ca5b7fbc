#include "brokerd/core/client/filters.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/outgoing.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/route/subscribe.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/topic.h"

static bool is_valid(struct bytes text, struct bytes *group)
{
    struct bytes filter;
    return topic_split_share(text, group, &filter) && topic_filter_valid(filter);
}

/* Checks every filter before any is acted on. False if that closed the client. */
static bool decode(struct bk_clients *clients, struct bk_client *client,
                   const struct mqtt_frame *frame, struct mqtt_list *list)
{
    if (!bk_close_unless(clients, client, mqtt_decode_list(frame, client->version, list)))
        return false;
    uint8_t options = 0;
    struct bytes text;
    struct bytes group;
    for (struct bytes items = list->items;
         mqtt_filter_next(&items, &text, frame->type == MQTT_SUBSCRIBE ? &options : NULL);) {
        if (!is_valid(text, &group)) {
            char shown[256];
            bytes_copy_text(shown, sizeof shown, text);
            bk_close(clients, client, REASON_INVALID_FILTER, MQTT_INVALID_FILTER, shown);
            return false;
        }
        if (group.len && client->version == MQTT_V5 &&
            options & MQTT_OPTION_NO_LOCAL) { /* MQTT-3.8.3-4 */
            bk_close_reject(clients, client, MQTT_PROTOCOL_ERROR,
                            "No Local is set on a shared subscription");
            return false;
        }
    }
    return true;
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

static uint8_t subscribe(struct bk_clients *clients, struct bk_client *client, struct bytes text,
                         uint8_t options, uint32_t identifier, struct buf *scratch)
{
    struct bk_router *router = clients->router;
    struct bk_session *session = bk_client_session(client);
    struct acl_subject subject = bk_session_subject(clients->base, session);
    uint8_t qos = options & MQTT_OPTION_QOS;
    struct bk_subscribe_check check =
        bk_subscribe_check(clients->base, router->rules, &subject, text, qos, scratch);
    options = (client->version == MQTT_V5 ? options : qos) | bk_filters_implied_options(client);
    if (check.refusal == REASON_NONE)
        check.refusal = bk_subscribe(router, session, check.text, options, identifier);
    if (check.refusal == REASON_NONE) {
        clients->base->stats.rewritten += check.rewrite_rule != SIZE_MAX;
        return qos;
    }
    bk_subscribe_deny(router, session, check.refusal, check.text);
    return client->version == MQTT_V5 ? code_for(check.refusal) : MQTT_UNSPECIFIED_ERROR;
}

static bool is_subscribed(struct bk_router *router, struct bk_session *session, struct bytes text)
{
    const struct bk_replication *replication = router->base->replication;
    bool now = bk_subscribe_find(router, session, text);
    return replication ? replication->calls->will_have(session, text, now) : now;
}

static uint8_t unsubscribe(struct bk_router *router, struct bk_session *session, struct bytes text,
                           struct buf *scratch)
{
    struct acl_subject subject = bk_session_subject(router->base, session);
    struct bk_subscribe_check check = bk_subscribe_resolve(router->rules, &subject, text, scratch);
    /* One that was made before the rule, or by auto-subscribe, still has its own name. */
    if (check.rewrite_rule != SIZE_MAX && is_subscribed(router, session, check.text))
        text = check.text;
    struct bk_replication *replication = router->base->replication;
    if (!is_subscribed(router, session, text))
        return MQTT_NO_SUBSCRIPTION_EXISTED;
    if (bk_session_durable(session) && bk_storage_refuses(router->base, BK_REQUEST_UNSUBSCRIBE))
        return MQTT_UNSPECIFIED_ERROR;
    if (replication)
        replication->calls->unsubscribe(replication, session, text);
    else
        bk_subscribe_remove(router, bk_subscribe_find(router, session, text));
    return MQTT_SUCCESS;
}

/* Acts on filters, and appends their codes, for as long as the turn allows. */
static void work(struct bk_clients *clients, struct bk_client *client,
                 struct bk_filter_request *request)
{
    struct bk_base *base = clients->base;
    uint64_t start = base->effort;
    uint8_t options = 0;
    uint8_t *wanted = request->type == MQTT_SUBSCRIBE ? &options : NULL;
    struct buf scratch = { 0 };
    for (struct bytes text;
         !bk_effort_spent(base, start) && mqtt_filter_next(&request->items, &text, wanted);) {
        uint8_t code =
            wanted ? subscribe(clients, client, text, options, request->identifier, &scratch)
                   : unsubscribe(clients->router, bk_client_session(client), text, &scratch);
        *BUF_PUSH(&request->codes, uint8_t) = code;
        base->effort += BK_EFFORT_PER_FILTER + text.len / BK_BYTES_PER_EFFORT;
    }
    buf_deinit(&scratch);
}

/* Even a request that changed nothing waits for the disk: the change that it repeats may not be
 * there yet. */
static void answer(struct bk_clients *clients, struct bk_client *client,
                   const struct bk_filter_request *request)
{
    struct mqtt_list reply = { .packet_id = request->packet_id,
                               .items = buf_bytes(&request->codes) };
    bool subscribes = request->type == MQTT_SUBSCRIBE;
    if (!subscribes && client->version != MQTT_V5 &&
        bytes_has(reply.items, MQTT_UNSPECIFIED_ERROR)) {
        bk_close(clients, client, REASON_STORE_FAILING, 0, NULL);
        return;
    }
    if (bk_session_durable(bk_client_session(client)) && !bk_storage_failing(clients->base))
        bk_writer_gate(clients, client);
    struct buf packet = { 0 };
    mqtt_encode_list(&packet, subscribes ? MQTT_SUBACK : MQTT_UNSUBACK, client->version, &reply);
    bk_writer_packet(clients, client, &packet);
    if (subscribes)
        bk_outgoing_pump(clients, client);
}

/* Takes the request's codes. */
static void put_off(struct bk_clients *clients, struct bk_client *client,
                    const struct bk_filter_request *request)
{
    struct bk_pending *pending = bk_client_touch(clients, client);
    struct bk_filter_request *copy = mem_alloc(sizeof *copy + request->items.len);
    *copy = *request;
    copy->items.ptr = (uint8_t *)(copy + 1);
    bytes_put((uint8_t *)(copy + 1), request->items);
    pending->request = copy;
    pending->copied_bytes = (uint32_t)request->items.len;
    client->stalls |= BK_STALL_TURN;
}

void bk_filters_handle(struct bk_clients *clients, struct bk_client *client,
                       const struct mqtt_frame *frame)
{
    struct mqtt_list list;
    if (!decode(clients, client, frame, &list))
        return;
    struct bk_filter_request request = {
        .type = frame->type,
        .packet_id = list.packet_id,
        .identifier = mqtt_number(&list.properties, MQTT_PROP_SUBSCRIPTION_ID, 0),
        .items = list.items,
    };
    work(clients, client, &request);
    if (request.items.len) {
        put_off(clients, client, &request);
        return;
    }
    answer(clients, client, &request);
    buf_deinit(&request.codes);
}

void bk_filters_continue(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_filter_request *request = client->pending->request;
    work(clients, client, request);
    if (request->items.len)
        return;
    answer(clients, client, request);
    bk_client_drop_request(client->pending);
}
