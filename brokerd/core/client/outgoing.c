#include "brokerd/core/client/outgoing.h"

#include "brokerd/core/api/path.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/route/pump.h"
#include "brokerd/core/session/dispatch.h"
#include "common/mqtt/decode.h"

static struct bk_client *client_of(const struct bk_receiver *receiver)
{
    return CONTAINER_OF(receiver, struct bk_client, receiver);
}

/* Another of our brokers is not sent what has been there already, unless it asks what we retain. */
static bool is_new_to_broker(struct bk_receiver *receiver, const struct bk_content *content,
                             struct bk_delivery_options *options)
{
    (void)options;
    return content->replayed ||
           !bk_path_visits(content->path, bk_client_broker_id(client_of(receiver)));
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    struct bk_client *client = client_of(receiver);
    if (qos && bk_queue_window_count(&receiver->session->queue) >= client->window)
        return false;
    if (bk_writer_high(client))
        bk_writer_write(bk_clients_of(client), client);
    return client->conn && !client->blocked && !bk_writer_high(client);
}

static enum reason send_publish(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_client *client = client_of(receiver);
    struct bk_clients *clients = bk_clients_of(client);
    struct bk_outgoing out;
    bk_outbox_compose(clients->accounts, handover->content, handover->options, client->version,
                      bk_client_broker_id(client), &clients->outgoing_properties, &out);
    if (out.size > client->max_packet_size) /* MQTT-3.1.2-25 */
        return REASON_TOO_LARGE_FOR_CLIENT;
    if (out.packet.qos) {
        struct bk_ticket ticket =
            bk_dispatch_keep(clients->sessions, receiver->session, handover, out.packet.qos);
        out.packet.packet_id = ticket.packet_id;
        out.packet.dup = handover->again;
        if (ticket.await_store)
            bk_writer_gate(clients, client);
    }
    bk_outbox_publish(clients->accounts, &bk_client_touch(clients, client)->out,
                      bk_session_account(receiver->session), handover->content, &out);
    receiver->session->messages_sent++;
    /* This much is worth a system call of its own, while it is still in the cache. */
    if (bk_writer_high(client))
        bk_writer_write(clients, client);
    return REASON_NONE;
}

bool bk_outgoing_fits(struct bk_clients *clients, const struct bk_client *client,
                      const struct bk_content *content, const struct bk_delivery_options *options)
{
    struct bk_outgoing out;
    bk_outbox_compose(clients->accounts, content, options, client->version,
                      bk_client_broker_id(client), &clients->outgoing_properties, &out);
    return out.size <= client->max_packet_size;
}

static void send_pubrel(struct bk_receiver *receiver, uint16_t packet_id)
{
    struct bk_client *client = client_of(receiver);
    /* Once the client has let go of the id, the PUBLISH must never go again. */
    if (bk_session_durable(receiver->session))
        bk_writer_gate(bk_clients_of(client), client);
    bk_writer_ack(bk_clients_of(client), client, MQTT_PUBREL, packet_id, MQTT_SUCCESS);
}

static const struct address *peer_of(const struct bk_receiver *receiver)
{
    return &client_of(receiver)->peer;
}

static void wake(struct bk_receiver *receiver)
{
    bk_client_touch(bk_clients_of(client_of(receiver)), client_of(receiver));
}

static void dismiss(struct bk_receiver *receiver, enum reason why)
{
    bk_close_dismiss(bk_clients_of(client_of(receiver)), client_of(receiver), why);
}

void bk_outgoing_init(struct bk_clients *clients)
{
    static const struct bk_receiver_type type = { .kind = BK_KIND_CLIENT,
                                                  .has_room = has_room,
                                                  .send = send_publish,
                                                  .release = send_pubrel,
                                                  .peer = peer_of,
                                                  .wake = wake,
                                                  .dismiss = dismiss };
    clients->types[false] = clients->types[true] = (struct bk_client_type){ type, clients };
    clients->types[true].receiver.accept = is_new_to_broker;
}

bool bk_outgoing_pump(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_session *session = bk_client_session(client);
    if (!session->queue.lists && !session->blocked && !bk_session_replaying(session))
        return false;
    /* Each SUBSCRIBE can ask for a search of its own, so those of one turn share their steps. */
    struct bk_pending *pending =
        bk_session_replaying(session) ? bk_client_touch(clients, client) : NULL;
    size_t budget = BK_PUMP_STEPS - (pending ? pending->replay_steps : 0);
    bk_pump(clients->router, session, &budget);
    if (pending)
        pending->replay_steps = (uint32_t)(BK_PUMP_STEPS - budget);
    return budget == 0;
}

/* PUBACK or PUBREC. */
static void received(struct bk_clients *clients, struct bk_client *client, enum mqtt_type type,
                     const struct mqtt_ack *ack)
{
    struct bk_sessions *sessions = clients->sessions;
    struct bk_session *session = bk_client_session(client);
    struct bk_delivery *d = bk_dispatch_take(sessions, session, ack->packet_id);
    bool rejected = ack->code >= MQTT_UNSPECIFIED_ERROR;
    if (!d) {
        if (type != MQTT_PUBREC || rejected)
            return;
        if (bk_dispatch_released(sessions, session, ack->packet_id))
            send_pubrel(&client->receiver, ack->packet_id);
        else
            bk_writer_ack(clients, client, MQTT_PUBREL, ack->packet_id, MQTT_PACKET_ID_NOT_FOUND);
    } else if (bk_delivery_qos(d) != (type == MQTT_PUBACK ? 1 : 2)) {
        bk_queue_append(&sessions->queues, &session->queue, BK_STAGE_SENT, d);
        bk_close_reject(clients, client, MQTT_PROTOCOL_ERROR,
                        "the acknowledgement does not fit the message's QoS");
    } else if (rejected) {
        bk_settle(&sessions->queues, &session->queue, d, REASON_REJECTED_BY_CLIENT,
                  BK_FREE_PACKET_ID);
    } else {
        bk_dispatch_settle(sessions, session, d, REASON_NONE);
    }
}

void bk_outgoing_acknowledged(struct bk_clients *clients, struct bk_client *client,
                              const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    if (!bk_close_unless(clients, client, mqtt_decode_ack(frame, client->version, &ack)))
        return;
    if (frame->type == MQTT_PUBCOMP)
        bk_dispatch_complete(clients->sessions, bk_client_session(client), ack.packet_id);
    else
        received(clients, client, frame->type, &ack);
}
