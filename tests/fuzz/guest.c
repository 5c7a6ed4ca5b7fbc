#include "common/mqtt/decode.h"
#include "common/mqtt/topic.h"
#include "tests/fuzz/world.h"

enum { MAX_PIECES = 40 };

static bool is_bridge_peer(const struct guest *guest)
{
    return guest == &world.guests[BRIDGE_GUEST];
}

static void owe(struct guest *guest, enum mqtt_type type, uint16_t packet_id)
{
    *BUF_PUSH(&guest->owed, struct owed) = (struct owed){ type, packet_id };
}

static uint16_t *find_in_flight(const struct guest *guest, uint16_t packet_id)
{
    for (size_t i = 0; i < BUF_COUNT(&guest->in_flight, uint16_t); i++) {
        if (BUF_ITEMS(&guest->in_flight, uint16_t)[i] == packet_id)
            return &BUF_ITEMS(&guest->in_flight, uint16_t)[i];
    }
    return NULL;
}

static void finish_with(struct guest *guest, uint16_t packet_id)
{
    uint16_t *found = find_in_flight(guest, packet_id);
    if (!found)
        return;
    guest->in_flight.len -= sizeof *found;
    *found = BUF_ITEMS(&guest->in_flight, uint16_t)[BUF_COUNT(&guest->in_flight, uint16_t)];
}

static void read_publish(struct guest *guest, const struct mqtt_frame *frame)
{
    struct mqtt_publish publish;
    REQUIRE(mqtt_decode_publish(frame, guest->version, &publish).code == MQTT_SUCCESS);
    REQUIRE(topic_name_valid(publish.topic));
    REQUIRE(!mqtt_has(&publish.properties, MQTT_PROP_TOPIC_ALIAS));
    if (!world.unruly && bytes_equal(publish.topic, BYTES(SECRET_TOPIC)))
        REQUIRE(!guest->restricted && !bytes_has(publish.payload, RESTRICTED_MARK));
    if (!publish.qos)
        return;

    owe(guest, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish.packet_id);
    if (guest->unruly || world.unruly)
        return;
    REQUIRE(!find_in_flight(guest, publish.packet_id));
    *BUF_PUSH(&guest->in_flight, uint16_t) = publish.packet_id;
    REQUIRE(BUF_COUNT(&guest->in_flight, uint16_t) <= guest->window);
}

static void read_ack(struct guest *guest, const struct mqtt_frame *frame)
{
    struct mqtt_ack ack;
    REQUIRE(mqtt_decode_ack(frame, guest->version, &ack).code == MQTT_SUCCESS);
    if (frame->type == MQTT_PUBREL || (frame->type == MQTT_PUBREC && !ack.code))
        owe(guest, frame->type + 1, ack.packet_id);
    if (frame->type != MQTT_DISCONNECT)
        return;
    REQUIRE(guest->version == MQTT_V5 || is_bridge_peer(guest));
    guest->dismissed = true;
}

static void read_as_client(struct guest *guest, const struct mqtt_frame *frame)
{
    struct mqtt_connack connack;
    struct mqtt_list list;
    if (frame->type == MQTT_CONNACK) {
        REQUIRE(mqtt_decode_connack(frame, guest->version, &connack).code == MQTT_SUCCESS);
        guest->dismissed = connack.code != MQTT_SUCCESS;
        REQUIRE(!(guest->dismissed && connack.session_present));
    } else if (frame->type == MQTT_SUBACK || frame->type == MQTT_UNSUBACK) {
        REQUIRE(mqtt_decode_list(frame, guest->version, &list).code == MQTT_SUCCESS);
    } else {
        REQUIRE(frame->type == MQTT_PINGRESP && frame->size == 2);
    }
}

static void read_as_server(struct guest *guest, const struct mqtt_frame *frame)
{
    struct mqtt_connect connect;
    struct mqtt_list list;
    if (frame->type == MQTT_CONNECT) {
        REQUIRE(mqtt_decode_connect(frame, &connect).code == MQTT_SUCCESS);
    } else if (frame->type == MQTT_SUBSCRIBE || frame->type == MQTT_UNSUBSCRIBE) {
        REQUIRE(mqtt_decode_list(frame, guest->version, &list).code == MQTT_SUCCESS);
        owe(guest, frame->type + 1, list.packet_id);
    } else {
        REQUIRE(frame->type == MQTT_PINGREQ && frame->size == 2);
        owe(guest, MQTT_PINGRESP, 0);
    }
}

static void read_packet(struct guest *guest, const struct mqtt_frame *frame)
{
    bool bridged = is_bridge_peer(guest);
    REQUIRE(!guest->dismissed);
    REQUIRE(guest->greeted == (frame->type != (bridged ? MQTT_CONNECT : MQTT_CONNACK)));
    REQUIRE(bridged || frame->size <= guest->peer.client->max_packet_size);
    guest->greeted = true;

    if (frame->type == MQTT_PUBLISH)
        read_publish(guest, frame);
    else if ((frame->type >= MQTT_PUBACK && frame->type <= MQTT_PUBCOMP) ||
             frame->type == MQTT_DISCONNECT)
        read_ack(guest, frame);
    else if (bridged)
        read_as_server(guest, frame);
    else
        read_as_client(guest, frame);
}

size_t guest_write(void *conn, const struct bytes *parts, size_t count)
{
    struct guest *guest = conn;
    struct peer *peer = &guest->peer;
    size_t taken = rig_write(peer, parts, count);
    guest->version = guest->stream ? guest->stream->version : peer->client->version;

    struct mqtt_frame frame;
    while (peer_next(peer, &frame))
        read_packet(guest, &frame);
    buf_consume(&peer->inbox, peer->read);
    peer->read = 0;
    REQUIRE(mqtt_frame(buf_bytes(&peer->inbox), &frame) == MQTT_FRAME_PARTIAL);
    return taken;
}

void guest_send(struct guest *guest, struct buf *packet)
{
    struct bytes rest = guest->peer.paused ? BYTES("") : buf_bytes(packet);
    for (size_t i = 0; rest.len && (guest->peer.client || guest->stream); i++) {
        struct bytes piece =
            fuzz_take(&rest, guest->piece && i < MAX_PIECES ? guest->piece : rest.len);
        uint8_t *copy = fuzz_copy(piece);
        if (guest->stream)
            bk_stream_conn_handler.received(guest->stream, bytes_of(copy, piece.len));
        else
            bk_connection_received(guest->peer.client, bytes_of(copy, piece.len));
        free(copy);
    }
    buf_deinit(packet);
}

static void encode_answer(struct guest *guest, struct owed owed, uint8_t code, struct buf *out)
{
    if (owed.type == MQTT_PINGRESP) {
        mqtt_encode_bare(out, owed.type, 0);
    } else if (owed.type == MQTT_SUBACK || owed.type == MQTT_UNSUBACK) {
        struct mqtt_list list = { .packet_id = owed.packet_id, .items = bytes_of(&code, 1) };
        mqtt_encode_list(out, owed.type, guest->version, &list);
    } else {
        bool refuses = code && guest->version == MQTT_V5 && owed.type <= MQTT_PUBREC;
        mqtt_write_ack(buf_extend(out, 4 + refuses), owed.type, owed.packet_id, refuses, code);
        if (owed.type == MQTT_PUBACK || owed.type == MQTT_PUBCOMP || refuses)
            finish_with(guest, owed.packet_id);
    }
}

void guest_answer(struct guest *guest, size_t count, uint8_t code)
{
    struct buf packets = { 0 };
    size_t done = 0;
    for (; done < count && done < BUF_COUNT(&guest->owed, struct owed); done++)
        encode_answer(guest, BUF_ITEMS(&guest->owed, struct owed)[done], code, &packets);
    if (done)
        buf_consume(&guest->owed, done * sizeof(struct owed));
    guest_send(guest, &packets);
}

void guest_leave(struct guest *guest)
{
    if (guest->stream)
        bk_stream_conn_handler.closed(guest->stream, REASON_CONNECTION_CLOSED, NULL);
    peer_forget(&guest->peer);
    buf_deinit(&guest->owed);
    buf_deinit(&guest->in_flight);
    *guest = (struct guest){ .peer.room = SIZE_MAX, .piece = guest->piece, .window = UINT16_MAX };
}
