#include "brokerd/core/bridging.h"

#include "brokerd/core/delivery.h"
#include "brokerd/core/output.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/receipts.h"
#include "brokerd/core/replay.h"
#include "brokerd/core/retained.h"
#include "common/mqtt/wire.h"

void bk_bridging_claim(struct bk_core *core, struct bk_bridging *bridging, struct bytes name)
{
    static const struct bk_identity broker = { .source = BK_SOURCE_BROKER };
    struct bk_session *session = bk_session_find(core, BK_SESSION_BRIDGE, name);
    if (!session)
        session = bk_session_new(core, BK_SESSION_BRIDGE, name, &broker, 0);
    bk_persist_set_durable(core, session, true);
    bk_session_extra(session)->bridging = bridging;
    bridging->session = session;
}

void bk_bridging_release(struct bk_bridging *bridging)
{
    if (bridging->session)
        bridging->session->extra->bridging = NULL;
    bridging->session = NULL;
}

static void end_if_unclaimed(struct bk_core *core, struct bk_session *session)
{
    if (!session->extra || !session->extra->bridging)
        bk_session_end(core, session, REASON_SESSION_ENDED);
}

void bk_bridging_prune(struct bk_core *core)
{
    bk_session_each_of(core, BK_SESSION_BRIDGE, end_if_unclaimed);
}

/* The highest QoS at which text is among the filters, or -1. */
static int qos_among(struct bytes text, const struct bk_bridging_filter *filters, size_t count)
{
    int qos = -1;
    for (size_t i = 0; i < count; i++) {
        if (filters[i].qos > qos && bytes_equal(filters[i].filter, text))
            qos = filters[i].qos;
    }
    return qos;
}

void bk_bridging_subscribe(struct bk_core *core, struct bk_bridging *bridging,
                           const struct bk_bridging_filter *filters, size_t count,
                           bool with_retained)
{
    LIST_EACH (node, &bridging->session->subscriptions) {
        struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_session);
        core->filter.len = 0;
        bk_subscription_text(sub, &core->filter);
        if (qos_among(buf_bytes(&core->filter), filters, count) < 0)
            bk_subscription_remove(core, sub);
    }
    int options = MQTT_OPTION_NO_LOCAL | MQTT_OPTION_RETAIN_AS_PUBLISHED |
                  (with_retained ? MQTT_OPTION_RETAINED_IF_NEW : MQTT_OPTION_NO_RETAINED);
    for (size_t i = 0; i < count; i++) {
        struct bytes filter = filters[i].filter;
        struct bk_subscription *old =
            filters[i].anew ? bk_subscription_find(core, bridging->session, filter) : NULL;
        if (old)
            bk_subscription_remove(core, old);
        bk_subscription_set(core, bridging->session, filter,
                            (uint8_t)(options | qos_among(filter, filters, count)), 0);
    }
}

static bool lacks_topic(const struct bk_session *session, enum bk_stage stage)
{
    const struct bk_delivery *d = bk_queue_first(session, stage);
    while (d && d->has_topic)
        d = d->next;
    return d;
}

/* Every delivery is made anew, since their ids give the stored order. */
static void map_stage(struct bk_core *core, struct bk_bridging *bridging, enum bk_stage stage,
                      bk_bridging_map_fn *map)
{
    struct bk_session *session = bridging->session;
    for (size_t left = bk_queue_count(session, stage); left; left--) {
        struct bk_delivery *old = bk_queue_take(core, session, stage, NULL);
        struct bk_content content = bk_message_content(old->message);
        struct bk_terms terms = bk_delivery_terms(old);
        if (!old->has_topic && !map(bridging->bridge, &content, &terms)) {
            bk_delivery_give_up(core, session, old);
            continue;
        }
        if (old->packet_id) /* its exchange has begun */
            terms.flags = (terms.flags & ~BK_DELIVERY_QOS) | (old->flags & BK_DELIVERY_QOS);
        struct bk_delivery *d = bk_delivery_new(core, session, &content, &terms);
        d->packet_id = old->packet_id;
        bk_queue_append(core, session, stage, d);
        bk_persist_delivery(core, session, d);
        bk_delivery_free(core, session, old);
    }
}

void bk_bridging_map_queued(struct bk_core *core, struct bk_bridging *bridging,
                            bk_bridging_map_fn *map)
{
    if (lacks_topic(bridging->session, BK_STAGE_RESEND))
        map_stage(core, bridging, BK_STAGE_RESEND, map);
    if (lacks_topic(bridging->session, BK_STAGE_WAITING))
        map_stage(core, bridging, BK_STAGE_WAITING, map);
    bk_queue_tidy(core, bridging->session);
}

static const struct bk_delivery *oldest_at(const struct bk_session *session, enum bk_stage first,
                                           enum bk_stage second)
{
    const struct bk_delivery *d = bk_queue_first(session, first);
    return d ? d : bk_queue_first(session, second);
}

void bk_bridging_replay(struct bk_core *core, struct bk_bridging *bridging)
{
    const struct bk_delivery *queued =
        oldest_at(bridging->session, BK_STAGE_RESEND, BK_STAGE_WAITING);
    LIST_EACH (node, &bridging->session->subscriptions) {
        struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_session);
        bk_replay_begin(core, sub);
        struct bk_replay *replay = bk_replay_find(core, sub);
        if (replay && queued) {
            /* What is older than the subscription was not queued by it. */
            replay->queued_from = queued->message->id > sub->id ? queued->message->id : sub->id;
            replay->queued_before = replay->before;
        }
        bk_persist_subscription(core, sub, false);
    }
}

struct bk_client *bk_bridging_connect(struct bk_core *core, struct bk_bridging *bridging,
                                      void *conn, const struct address *peer,
                                      const struct mqtt_connect *connect)
{
    struct bk_client *client = bk_client_open(core, conn, peer);
    bk_client_extra(client)->bridging = bridging;
    client->version = connect->version;
    client->keep_alive_s = connect->keep_alive_s;

    core->properties.len = 0;
    buf_append(&core->properties, connect->properties.encoded);
    bk_path_announce(core, &core->properties);
    struct mqtt_connect announced = *connect;
    announced.properties.encoded = buf_bytes(&core->properties);
    mqtt_encode_connect(&core->packet, &announced);
    bk_output_packet(core, client);
    return client;
}

/* The peer has no session, so it will release nothing, and may use any packet id afresh. */
static void forget_receipts(struct bk_core *core, struct bk_session *session)
{
    for (size_t count; (count = bk_receipts_count(session));) {
        uint16_t packet_id = bk_receipts_at(session, count - 1);
        bk_persist_receipt(core, session, packet_id, false);
        bk_receipts_remove(core, session, packet_id);
    }
}

void bk_bridging_accepted(struct bk_core *core, struct bk_client *client,
                          const struct mqtt_connack *connack)
{
    const struct mqtt_properties *p = &connack->properties;
    client->window = (uint16_t)mqtt_number(p, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX);
    client->max_packet_size = mqtt_number(p, MQTT_PROP_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    client->max_qos = mqtt_number(p, MQTT_PROP_MAXIMUM_QOS, 2);
    client->no_retain = !mqtt_number(p, MQTT_PROP_RETAIN_AVAILABLE, 1);
    client->keep_alive_s =
        (uint16_t)mqtt_number(p, MQTT_PROP_SERVER_KEEP_ALIVE, client->keep_alive_s);
    client->extra->peer_id = bk_path_peer(p);

    struct bk_session *session = bk_client_bridging(client)->session;
    if (!connack->session_present)
        forget_receipts(core, session);
    bk_session_attach(core, session, client);
    bk_client_schedule(core, client);
    bk_delivery_resume(core, session);
    bk_output_touch(core, client);
}

void bk_bridging_send(struct bk_core *core, struct bk_client *client, struct bytes packet)
{
    buf_append(&core->packet, packet);
    bk_output_packet(core, client);
}

uint64_t bk_bridging_oldest_unacknowledged(const struct bk_bridging *bridging)
{
    const struct bk_delivery *d = oldest_at(bridging->session, BK_STAGE_SENT, BK_STAGE_RESEND);
    return d ? d->message->id : 0;
}

void bk_bridging_drop_oldest(struct bk_core *core, struct bk_bridging *bridging, enum reason why)
{
    if (bk_queue_first(bridging->session, BK_STAGE_RESEND))
        bk_queue_drop_first(core, bridging->session, BK_STAGE_RESEND, why);
}

static void queue_again(struct bk_core *core, struct bk_session *session,
                        const struct bk_delivery *d)
{
    struct bk_content content = bk_message_content(d->message);
    struct bk_terms terms = bk_delivery_terms(d);
    /* It may now come after a newer value, which it must not replace. */
    const struct tree_node *node = tree_find(&core->retained, &content.topic);
    if (node ? CONTAINER_OF(node, struct bk_retained, by_topic)->message->id != content.id
             : content.payload.len > 0)
        terms.flags &= (uint8_t)~BK_DELIVERY_RETAIN;
    bk_queue_push(core, session, &content, &terms);
}

void bk_bridging_put_off_oldest(struct bk_core *core, struct bk_bridging *bridging)
{
    struct bk_session *session = bridging->session;
    if (!bk_queue_first(session, BK_STAGE_RESEND))
        return;
    struct bk_delivery *d = bk_queue_take(core, session, BK_STAGE_RESEND, NULL);
    queue_again(core, session, d);
    bk_delivery_free(core, session, d);
}

bool bk_bridging_answered(struct bk_core *core, struct bk_client *client,
                          const struct bk_delivery *d, uint8_t code)
{
    const struct bk_bridging *bridging = bk_client_bridging(client);
    if (!bridging || !bridging->hooks->answered ||
        !bridging->hooks->answered(bridging->bridge, d->message->id, code))
        return false;
    queue_again(core, client->session, d);
    return true;
}

size_t bk_bridging_pass_over(struct bk_core *core, struct bk_client *client,
                             struct mqtt_frame frame, size_t arrived)
{
    size_t used = arrived < frame.size ? arrived : frame.size;
    struct mqtt_reader in = { .rest =
                                  bytes_of(frame.body.ptr, frame.body.len - (frame.size - used)) };
    uint8_t qos = frame.flags >> 1 & 3;
    struct bytes topic = mqtt_read_binary(&in);
    uint16_t packet_id = qos ? (uint16_t)mqtt_read_number(&in, 2) : 0;
    if (in.status.code != MQTT_SUCCESS) {
        if (used == frame.size)
            bk_client_decoded(core, client, in.status);
        return 0;
    }
    bk_session_drop(core, client->session, REASON_PACKET_TOO_LARGE,
                    bytes_is_text(topic) ? topic : BYTES(""));
    if (qos)
        bk_output_ack(core, client, qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, packet_id,
                      MQTT_QUOTA_EXCEEDED);
    client->extra->skipping = frame.size - used;
    client->heard_ms = core->now_ms;
    return used;
}
