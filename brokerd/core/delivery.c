#include "brokerd/core/delivery.h"

#include "brokerd/core/bridging.h"
#include "brokerd/core/group.h"
#include "brokerd/core/output.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/replay.h"

enum { PUMP_STEPS = 2048 };

static uint16_t id_after(uint16_t id)
{
    return id == UINT16_MAX ? 1 : id + 1;
}

/* Moves on to the next run of unused packet ids. There is one: the window has room. */
static void find_free_ids(struct bk_session *session)
{
    session->free_packet_ids = UINT16_MAX;
    if (!bk_queue_flight_count(session))
        return;
    uint8_t used[(UINT16_MAX + 1) / 8] = { 0 };
    for (enum bk_stage stage = BK_STAGE_RESEND; stage < BK_STAGE_COUNT; stage++) {
        for (const struct bk_delivery *d = bk_queue_first(session, stage); d; d = d->next)
            used[d->packet_id / 8] |= 1U << d->packet_id % 8;
    }
    uint16_t id = id_after(session->last_packet_id);
    for (; used[id / 8] >> id % 8 & 1; id = id_after(id))
        session->last_packet_id = id;
    for (session->free_packet_ids = 0; !(used[id / 8] >> id % 8 & 1); id = id_after(id))
        session->free_packet_ids++;
}

static uint16_t take_packet_id(struct bk_session *session)
{
    if (!session->free_packet_ids)
        find_free_ids(session);
    session->free_packet_ids--;
    return session->last_packet_id = id_after(session->last_packet_id);
}

static bool window_open(const struct bk_core *core, const struct bk_session *session)
{
    size_t count =
        bk_queue_count(session, BK_STAGE_SENT) + bk_queue_count(session, BK_STAGE_RELEASED);
    return count < session->client->window && !bk_exceeds(count + 1, core->settings.max_inflight);
}

bool bk_delivery_has_room(struct bk_core *core, struct bk_session *session, uint8_t qos)
{
    if (!session->client)
        return false;
    size_t bytes = qos ? bk_queue_flight_bytes(session) : 0;
    /* What is in flight cannot be evicted, so near the byte limits it is let in sparingly. */
    if (bytes && (bk_exceeds(bytes * 2 + 1, core->settings.max_queued_bytes) ||
                  bk_exceeds(core->stats.queued_bytes, core->settings.max_total_queued_bytes)))
        return false;
    return (!qos || window_open(core, session)) && bk_output_has_room(core, session->client);
}

bool bk_delivery_ready(struct bk_core *core, struct bk_session *session, uint8_t qos)
{
    return !bk_queue_first(session, BK_STAGE_WAITING) &&
           !bk_queue_first(session, BK_STAGE_RESEND) && !bk_replay_first(session) &&
           bk_delivery_has_room(core, session, qos);
}

struct outgoing {
    struct mqtt_publish packet;
    struct bytes extra; /* this receiver's own properties */
    size_t size;
};

static struct bytes extra_properties(struct bk_core *core, const struct bk_client *client,
                                     const struct bk_content *content, struct bytes identifiers)
{
    if (client->version != MQTT_V5)
        return BYTES("");
    if (content->expires_ms == BK_NEVER && !bk_client_peer_id(client))
        return identifiers;
    struct buf *extra = &core->extra_properties;
    extra->len = 0;
    if (bk_client_peer_id(client))
        bk_path_send(core, content, extra);
    buf_append(extra, identifiers);
    if (content->expires_ms != BK_NEVER) { /* MQTT-3.3.2-6 */
        int64_t left_ms = content->expires_ms - core->now_ms;
        mqtt_add_number(extra, MQTT_PROP_MESSAGE_EXPIRY,
                        left_ms > 0 ? (uint32_t)((left_ms + 999) / 1000) : 0);
    }
    return buf_bytes(extra);
}

/* False if the message is not for this connection after all. */
static bool compose(struct bk_core *core, struct bk_client *client,
                    const struct bk_content *content, const struct bk_terms *terms, bool dup,
                    struct outgoing *out)
{
    uint8_t qos = terms->flags & BK_DELIVERY_QOS;
    out->packet = (struct mqtt_publish){
        .topic = terms->topic.len ? terms->topic : content->topic,
        .payload = content->payload,
        .properties.encoded = content->properties,
        .qos = qos < client->max_qos ? qos : client->max_qos,
        .retain = terms->flags & BK_DELIVERY_RETAIN && !client->no_retain,
    };
    out->packet.dup = dup && out->packet.qos;
    out->extra = extra_properties(core, client, content, terms->identifiers);
    out->size = mqtt_publish_size(client->version, &out->packet, out->extra);
    if (out->size > client->max_packet_size) { /* MQTT-3.1.2-25 */
        bk_session_drop(core, client->session, REASON_TOO_LARGE_FOR_CLIENT, content->topic);
        return false;
    }
    const struct bk_bridging *bridging = bk_client_bridging(client);
    if (bridging)
        bridging->hooks->sending(bridging->bridge, &out->packet);
    return true;
}

/* d has waited, and has just been given its packet id. Ids give the order of sending again after a
 * restart, and the retained messages that it waited behind have later ones. */
static void store_as_sent(struct bk_core *core, struct bk_session *session, struct bk_delivery *d)
{
    const struct bk_delivery *ahead = session->queue->stages[BK_STAGE_SENT].last;
    if (session->durable && ahead && ahead->id > d->id)
        bk_persist_delivery_renumber(core, session, d);
    else
        bk_persist_delivery_moved(core, session, d, NULL);
}

/* Otherwise a crash would have it go again, under another id or to another member of its group. */
static void hold_until_stored(struct bk_core *core, struct bk_session *session,
                              const struct bk_delivery *d)
{
    if (!session->durable) {
        struct bk_session *group = d->group ? d->group->session : NULL;
        if (!group || !group->durable)
            return;
        /* It leaves the backlog later in this turn, and any change of the turn stands for all. */
        bk_persist_session(core, group);
    }
    bk_output_hold(core, session->client);
}

static void send_pubrel(struct bk_core *core, struct bk_session *session, uint16_t packet_id)
{
    /* Once the receiver has let go of the id, the PUBLISH must never go again. */
    if (session->durable)
        bk_output_hold(core, session->client);
    bk_output_ack(core, session->client, MQTT_PUBREL, packet_id, MQTT_SUCCESS);
}

/* Lets go of the message of a QoS 2 delivery, which is in no list, and sends PUBREL if there is
 * a client. */
static void release_message(struct bk_core *core, struct bk_session *session, struct bk_delivery *d)
{
    struct bk_message *message = d->message;
    d->message = NULL;
    bk_queue_append(core, session, BK_STAGE_RELEASED, d);
    bk_persist_delivery_moved(core, session, d, message);
    bk_message_dequeue(core, message);
    if (session->client)
        send_pubrel(core, session, d->packet_id);
}

void bk_delivery_give_up(struct bk_core *core, struct bk_session *session, struct bk_delivery *d)
{
    if (d->packet_id && (d->flags & BK_DELIVERY_QOS) == 2)
        release_message(core, session, d);
    else
        bk_delivery_free(core, session, d);
}

/* d is the delivery that content has waited in, now in no list, or NULL. */
static void launch(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                   const struct bk_terms *terms, struct bk_delivery *d)
{
    struct outgoing out;
    bool composed = compose(core, session->client, content, terms, d && d->packet_id, &out);
    if (composed && out.packet.qos) {
        bool fresh = !d;
        uint16_t resent_id = fresh ? 0 : d->packet_id;
        if (fresh)
            d = bk_delivery_new(core, session, content, terms);
        d->packet_id = out.packet.packet_id = resent_id ? resent_id : take_packet_id(session);
        d->flags = (uint8_t)((d->flags & ~BK_DELIVERY_QOS) | out.packet.qos);
        if (fresh)
            bk_persist_delivery(core, session, d);
        else if (!resent_id)
            store_as_sent(core, session, d);
        bk_queue_append(core, session, BK_STAGE_SENT, d);
        if (out.packet.qos == 2)
            hold_until_stored(core, session, d);
        d = NULL;
    }
    if (composed)
        bk_output_publish(core, session->client, content, &out.packet, out.extra, out.size);
    if (d)
        bk_delivery_give_up(core, session, d);
}

void bk_delivery_start(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                       const struct bk_terms *terms)
{
    launch(core, session, content, terms, NULL);
}

void bk_deliver(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                const struct bk_terms *terms)
{
    uint8_t qos = terms->flags & BK_DELIVERY_QOS;
    if (bk_delivery_ready(core, session, qos))
        launch(core, session, content, terms, NULL);
    else if (!session->client && !qos)
        bk_session_drop(core, session, REASON_OFFLINE_QOS0, content->topic);
    else
        bk_queue_push(core, session, content, terms);
}

void bk_delivery_withhold(struct bk_core *core, const struct bk_session *session,
                          struct bytes topic)
{
    bk_session_report(
        core, session,
        (struct bk_event){ .type = EVENT_DENIED, .reason = REASON_READ_DENIED, .topic = topic });
}

/* Sends, or drops, the first delivery at a stage. Rights may have changed while it waited. */
static void send_first(struct bk_core *core, struct bk_session *session, enum bk_stage stage)
{
    struct bk_delivery *d = bk_queue_take(core, session, stage, NULL);
    struct bk_content content = bk_message_content(d->message);
    if (!bk_session_may_read(core, session, content.topic, d->flags >> BK_DELIVERY_GRANTED_SHIFT)) {
        bk_session_deny(core, session, REASON_READ_DENIED, content.topic);
        bk_delivery_give_up(core, session, d);
    } else if (!d->packet_id && content.expires_ms < core->now_ms) {
        bk_session_drop(core, session, REASON_MESSAGE_EXPIRED, content.topic);
        bk_delivery_free(core, session, d);
    } else {
        struct bk_terms terms = bk_delivery_terms(d);
        launch(core, session, &content, &terms, d);
    }
}

/* False when nothing more can go now. */
static bool pump_once(struct bk_core *core, struct bk_session *session, size_t *budget)
{
    if (bk_queue_first(session, BK_STAGE_RESEND)) {
        if (!window_open(core, session) || !bk_output_has_room(core, session->client))
            return false;
        send_first(core, session, BK_STAGE_RESEND);
        return true;
    }
    const struct bk_delivery *waiting = bk_queue_first(session, BK_STAGE_WAITING);
    struct bk_replay *replay = bk_replay_first(session);
    if (replay && !(waiting && waiting->message->id <= replay->before))
        return bk_replay_run(core, replay, budget);
    if (!waiting || !bk_delivery_has_room(core, session, waiting->flags & BK_DELIVERY_QOS))
        return false;
    if (replay)
        bk_replay_sent_live(core, session, waiting->message->id);
    send_first(core, session, BK_STAGE_WAITING);
    return true;
}

bool bk_delivery_pump(struct bk_core *core, struct bk_session *session)
{
    /* Each SUBSCRIBE can ask for a search of its own, so those of one turn share their steps. */
    struct bk_pending *pending =
        bk_replay_first(session) ? bk_output_touch(core, session->client) : NULL;
    size_t budget = PUMP_STEPS - (pending ? pending->replay_steps : 0);
    while (budget && pump_once(core, session, &budget))
        budget -= budget > 0;
    if (pending)
        pending->replay_steps = (uint32_t)(PUMP_STEPS - budget);
    if (session->resting && bk_delivery_ready(core, session, 1))
        bk_group_wake(core, session);
    bk_queue_tidy(core, session);
    return budget == 0;
}

void bk_delivery_resume(struct bk_core *core, struct bk_session *session)
{
    for (struct bk_delivery *d = bk_queue_first(session, BK_STAGE_RELEASED); d; d = d->next)
        send_pubrel(core, session, d->packet_id);
}

/* The delivery that a PUBACK or a PUBREC answers, which leaves its list. */
static void published(struct bk_core *core, struct bk_client *client, enum mqtt_type type,
                      const struct mqtt_ack *ack)
{
    struct bk_session *session = client->session;
    struct bk_delivery *d = bk_queue_take_id(core, session, BK_STAGE_SENT, ack->packet_id);
    if (!d)
        d = bk_queue_take_id(core, session, BK_STAGE_RESEND, ack->packet_id);
    bool rejected = ack->code >= MQTT_UNSPECIFIED_ERROR;
    if (!d) {
        if (type != MQTT_PUBREC || rejected)
            return;
        if ((d = bk_queue_take_id(core, session, BK_STAGE_RELEASED, ack->packet_id))) {
            bk_queue_append(core, session, BK_STAGE_RELEASED, d);
            send_pubrel(core, session, d->packet_id);
        } else {
            bk_output_ack(core, client, MQTT_PUBREL, ack->packet_id, MQTT_PACKET_ID_NOT_FOUND);
        }
    } else if ((d->flags & BK_DELIVERY_QOS) != (type == MQTT_PUBACK ? 1 : 2)) {
        bk_queue_append(core, session, BK_STAGE_SENT, d);
        bk_client_reject(core, client, MQTT_PROTOCOL_ERROR,
                         "the acknowledgement does not fit the message's QoS");
    } else if (type == MQTT_PUBREC && !rejected) {
        bk_bridging_answered(core, client, d, ack->code);
        release_message(core, session, d);
    } else {
        if (!bk_bridging_answered(core, client, d, ack->code) && rejected)
            bk_session_drop(core, session, REASON_REJECTED_BY_CLIENT, bk_message_topic(d->message));
        bk_delivery_free(core, session, d);
    }
}

void bk_delivery_acknowledged(struct bk_core *core, struct bk_client *client,
                              const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    if (!bk_client_decoded(core, client, mqtt_decode_ack(frame, client->version, &ack)))
        return;
    if (frame->type != MQTT_PUBCOMP) {
        published(core, client, frame->type, &ack);
        return;
    }
    struct bk_session *session = client->session;
    struct bk_delivery *d = bk_queue_take_id(core, session, BK_STAGE_RELEASED, ack.packet_id);
    if (d)
        bk_delivery_free(core, session, d);
}
