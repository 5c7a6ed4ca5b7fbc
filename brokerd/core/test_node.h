/* Three nodes and three clients, for tests of particular situations in a cluster. */
#pragma once

#include "brokerd/core/test_cluster.h"
#include "common/mqtt/decode.h"
#include "common/testing/test_cmocka.h"

static struct sim_node *const a = &sim.nodes[0];
static struct sim_node *const b = &sim.nodes[1];
static struct sim_node *const c = &sim.nodes[2];
static struct peer peers[3];
static struct peer *const device = &peers[0];
static struct peer *const reader = &peers[1];
static struct peer *const other = &peers[2];

static inline int set_up(void **state)
{
    (void)state;
    sim_begin();
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        peer_forget(&peers[i]);
    sim_end();
    return 0;
}

static inline void settle(void)
{
    for (int i = 0; i < 12; i++)
        sim_round(5);
}

static inline void pass_seconds(int seconds)
{
    for (int i = 0; i < seconds * 10; i++)
        sim_round(100);
}

static inline struct mqtt_frame expect(struct peer *peer, enum mqtt_type type)
{
    struct mqtt_frame frame;
    assert_true(peer_next(peer, &frame));
    assert_int_equal(frame.type, type);
    return frame;
}

static inline void expect_nothing(struct peer *peer)
{
    assert_false(peer_next(peer, &(struct mqtt_frame){ 0 }));
}

static inline struct mqtt_publish expect_message(struct peer *peer, const char *payload)
{
    struct mqtt_frame frame = expect(peer, MQTT_PUBLISH);
    struct mqtt_publish message;
    assert_int_equal(mqtt_decode_publish(&frame, MQTT_V5, &message).code, MQTT_SUCCESS);
    assert_bytes_equal(message.payload, bytes_str(payload));
    return message;
}

static inline struct mqtt_connack expect_connack(struct peer *peer)
{
    struct mqtt_frame frame = expect(peer, MQTT_CONNACK);
    struct mqtt_connack connack;
    assert_int_equal(mqtt_decode_connack(&frame, MQTT_V5, &connack).code, MQTT_SUCCESS);
    return connack;
}

static inline void begin_connect(struct rig *rig, struct peer *peer, const char *id,
                                 uint32_t expiry_s, bool has_will)
{
    struct mqtt_connect connect = { .client_id = bytes_str(id), .has_will = has_will };
    connect.will = (struct mqtt_publish){ .topic = BYTES("t"), .payload = BYTES("gone"), .qos = 1 };
    peer_connect(rig, peer, connect, expiry_s);
}

/* Returns whether its session was present. */
static inline bool connect_to(struct sim_node *node, struct peer *peer, const char *id,
                              uint32_t expiry_s, bool has_will)
{
    begin_connect(&node->rig, peer, id, expiry_s, has_will);
    settle();
    struct mqtt_connack connack = expect_connack(peer);
    assert_int_equal(connack.code, MQTT_SUCCESS);
    return connack.session_present;
}

static inline void add_reader(struct sim_node *node, uint8_t qos)
{
    connect_to(node, reader, "reader", 1000, false);
    peer_subscribe(reader, "t", &qos);
    settle();
    expect(reader, MQTT_SUBACK);
}

static inline void publish(struct peer *peer, const char *topic, const char *payload, uint8_t qos,
                           bool retain)
{
    peer_publish(peer, (struct mqtt_publish){ .topic = bytes_str(topic),
                                              .payload = bytes_str(payload),
                                              .qos = qos,
                                              .retain = retain,
                                              .packet_id = qos });
}

static inline struct bk_node_view view_of(const struct sim_node *node)
{
    struct bk_node_view view;
    bk_node_view(node->rig.core, &view);
    return view;
}
