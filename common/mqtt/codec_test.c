/* Seeded properties of the codec, against a model that lays packets out as the standards do.
 *
 * - What the model writes decodes to the values that it was given, and encodes to the same bytes.
 * - No proper prefix of a packet is whole, and no shortened body passes for the original.
 * - Whatever a damaged packet decodes to encodes to a packet that says the same.
 *
 * Every packet is decoded from an allocation of its exact size, so a read past it is caught. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/packet.h"
#include "common/testing/test_random.h"

enum { ROUNDS = 4000, MUTATIONS = 24 };

/* The model. It writes a packet's body, and in words what decoding should find there. */

struct model {
    enum mqtt_type type;
    uint8_t version;
    uint8_t flags;
    struct buf body;
    struct buf words;
};

static void put_byte(struct buf *out, uint32_t value)
{
    uint8_t byte = (uint8_t)value;
    buf_append(out, bytes_of(&byte, 1));
}

static uint32_t put_number(struct buf *out, uint32_t value, int width)
{
    for (int shift = 8 * (width - 1); shift >= 0; shift -= 8)
        put_byte(out, value >> shift);
    return value;
}

static uint32_t put_varint(struct buf *out, uint32_t value)
{
    uint32_t rest = value;
    do {
        put_byte(out, rest % 128 + (rest > 127 ? 128 : 0));
        rest /= 128;
    } while (rest);
    return value;
}

static void say_bytes(struct buf *words, struct bytes value)
{
    buf_printf(words, "<%zu:", value.len);
    buf_append(words, value);
    buf_printf(words, ">");
}

/* Now and then long enough for a length of two or three bytes. */
static void put_random(struct buf *out, struct buf *words, bool text, bool prefixed)
{
    static const char *const characters[] = { "a", "/", " ", "é", "語", "\xEF\xBB\xBF", "😀" };
    struct buf value = { 0 };
    for (uint32_t n = 1 + test_random_below(
                              test_random_below(200) ? (test_random_below(10) ? 6 : 150) : 12000);
         n; n--) {
        if (text)
            buf_append(&value, bytes_str(characters[test_random_below(ARRAY_LEN(characters))]));
        else
            put_byte(&value, test_random_below(256));
    }
    if (prefixed)
        put_number(out, (uint32_t)value.len, 2);
    buf_append(out, buf_bytes(&value));
    say_bytes(words, buf_bytes(&value));
    buf_deinit(&value);
}

/* Forms: 1, 2 and 4 bytes, variable, text, binary, pair. Packets are by type, in hex; 0 is a will.
 */
static const struct {
    uint8_t id;
    char form;
    const char *packets;
} property_kinds[] = {
    { 0x01, '1', "03" },
    { 0x02, '4', "03" },
    { 0x03, 't', "03" },
    { 0x08, 't', "03" },
    { 0x09, 'b', "03" },
    { 0x0B, 'v', "38" },
    { 0x11, '4', "12e" },
    { 0x12, 't', "2" },
    { 0x13, '2', "2" },
    { 0x15, 't', "12" },
    { 0x16, 'b', "2" },
    { 0x17, '1', "1" },
    { 0x18, '4', "0" },
    { 0x19, '1', "1" },
    { 0x1A, 't', "2" },
    { 0x1C, 't', "2e" },
    { 0x1F, 't', "245679be" },
    { 0x21, '2', "12" },
    { 0x22, '2', "12" },
    { 0x23, '2', "3" },
    { 0x24, '1', "2" },
    { 0x25, '1', "2" },
    { 0x26, 'p', "0123456789abe" },
    { 0x27, '4', "12" },
    { 0x28, '1', "2" },
    { 0x29, '1', "2" },
    { 0x2A, '1', "2" },
};

static bool belongs(size_t kind, unsigned type)
{
    return strchr(property_kinds[kind].packets, "0123456789abcdef"[type]);
}

static void put_property(struct buf *out, struct buf *words, size_t kind)
{
    char form = property_kinds[kind].form;
    buf_printf(words, "[%u]", put_number(out, property_kinds[kind].id, 1));
    if (form == '1')
        buf_printf(words, "%u", put_number(out, test_random_below(2), 1));
    else if (form == '2')
        buf_printf(words, "%u", put_number(out, 1 + test_random_below(UINT16_MAX), 2));
    else if (form == '4')
        buf_printf(words, "%u", put_number(out, 1 + test_random_below(UINT32_MAX), 4));
    else if (form == 'v')
        buf_printf(
            words, "%u",
            put_varint(out, 1 + test_random_below((1U << 7 * (1 + test_random_below(4))) - 1)));
    else
        put_random(out, words, form != 'b', true);
    if (form == 'p')
        put_random(out, words, true, true);
}

static void put_properties(struct model *m, unsigned type)
{
    if (m->version != MQTT_V5)
        return;
    struct buf block = { 0 };
    uint64_t used = 0;
    for (uint32_t tries = test_random_below(40); tries; tries--) {
        size_t kind = test_random_below(ARRAY_LEN(property_kinds));
        if (belongs(kind, type) && (property_kinds[kind].form == 'p' || !(used >> kind & 1)))
            put_property(&block, &m->words, kind);
        used |= (uint64_t)1 << kind;
    }
    put_varint(&m->body, (uint32_t)block.len);
    buf_append(&m->body, buf_bytes(&block));
    buf_deinit(&block);
}

static void put_packet_id(struct model *m)
{
    buf_printf(&m->words, "id%u", put_number(&m->body, 1 + test_random_below(UINT16_MAX), 2));
}

static void model_connect(struct model *m)
{
    uint32_t clean = test_random_below(2);
    uint32_t will = test_random_below(2);
    uint32_t qos = will * test_random_below(3);
    uint32_t retain = will * test_random_below(2);
    uint32_t username = test_random_below(2);
    uint32_t password = username || m->version == MQTT_V5 ? test_random_below(2) : 0;
    uint32_t bridge = m->version == MQTT_V5 ? 0 : test_random_below(2);
    buf_append(&m->body, m->version == MQTT_V31 ? BYTES("\0\6MQIsdp") : BYTES("\0\4MQTT"));
    put_byte(&m->body, m->version + 128 * bridge);
    put_byte(&m->body,
             2 * clean + 4 * will + 8 * qos + 32 * retain + 64 * password + 128 * username);
    buf_printf(&m->words, "v%u b%u c%u k%u", m->version, bridge, clean,
               put_number(&m->body, test_random_below(65536), 2));
    put_properties(m, MQTT_CONNECT);
    put_random(&m->body, &m->words, true, true);
    if (will) {
        buf_printf(&m->words, "q%u r%u", qos, retain);
        put_properties(m, MQTT_WILL);
        put_random(&m->body, &m->words, true, true);
        put_random(&m->body, &m->words, false, true);
    }
    buf_printf(&m->words, "u%u p%u", username, password);
    if (username)
        put_random(&m->body, &m->words, true, true);
    if (password)
        put_random(&m->body, &m->words, false, true);
}

static void model_connack(struct model *m)
{
    buf_printf(&m->words, "s%u ",
               put_number(&m->body, m->version == MQTT_V31 ? 0 : test_random_below(2), 1));
    buf_printf(&m->words, "c%u", put_number(&m->body, 0, 1));
    put_properties(m, MQTT_CONNACK);
}

static void model_publish(struct model *m)
{
    uint32_t qos = test_random_below(3);
    uint32_t dup = qos ? test_random_below(2) : 0;
    uint32_t retain = test_random_below(2);
    m->flags = (uint8_t)(8 * dup + 2 * qos + retain);
    buf_printf(&m->words, "d%u q%u r%u", dup, qos, retain);
    put_random(&m->body, &m->words, true, true);
    if (qos)
        put_packet_id(m);
    put_properties(m, MQTT_PUBLISH);
    put_random(&m->body, &m->words, false, false);
}

static void model_ack(struct model *m)
{
    bool releasing = m->type == MQTT_PUBREL || m->type == MQTT_PUBCOMP;
    uint32_t form = m->version == MQTT_V5 ? test_random_below(3) : 0;
    if (m->type != MQTT_DISCONNECT)
        put_packet_id(m);
    buf_printf(&m->words, "c%u", form ? put_number(&m->body, releasing ? 0x92 : 0x87, 1) : 0);
    if (form == 2)
        put_properties(m, m->type);
}

static void model_list(struct model *m)
{
    put_packet_id(m);
    put_properties(m, m->type);
    if (m->type == MQTT_UNSUBACK && m->version != MQTT_V5)
        return;
    for (uint32_t n = 1 + test_random_below(4); n; n--) {
        uint32_t options =
            m->version == MQTT_V5 ? 16 * test_random_below(3) + 4 * test_random_below(4) : 0;
        if (m->type == MQTT_SUBSCRIBE || m->type == MQTT_UNSUBSCRIBE)
            put_random(&m->body, &m->words, true, true);
        if (m->type != MQTT_UNSUBSCRIBE)
            buf_printf(&m->words, "o%u", put_number(&m->body, options + test_random_below(3), 1));
    }
}

/* The codec. It says in the same words what it decoded, and encodes that again. */

struct reading {
    enum mqtt_code code;
    struct buf words;
    struct buf again;
    bool abridged; /* the encoders write no properties in acknowledgements */
};

static void say_properties(struct buf *words, const struct mqtt_properties *properties)
{
    uint64_t present = 0;
    struct mqtt_property property;
    struct bytes rest = properties->encoded;
    struct buf rebuilt = { 0 };
    while (mqtt_property_next(&rest, &property)) {
        buf_printf(words, "[%u]", property.id);
        if (property.id == MQTT_PROP_USER) {
            say_bytes(words, property.name);
            say_bytes(words, property.value);
            mqtt_add_user_property(&rebuilt, property.name, property.value);
        } else if (property.value.ptr) {
            say_bytes(words, property.value);
            mqtt_add_value(&rebuilt, property.id, property.value);
            assert_ptr_equal(mqtt_value(properties, property.id).ptr, property.value.ptr);
        } else {
            buf_printf(words, "%u", property.number);
            mqtt_add_number(&rebuilt, property.id, property.number);
            assert_true(mqtt_number(properties, property.id, ~property.number) == property.number ||
                        present & MQTT_PROP_BIT(property.id));
        }
        present |= MQTT_PROP_BIT(property.id);
    }
    assert_int_equal(properties->present, present);
    assert_true(bytes_equal(buf_bytes(&rebuilt), properties->encoded));
    buf_deinit(&rebuilt);
}

static void read_connect(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    struct mqtt_connect c;
    (void)version;
    r->code = mqtt_decode_connect(frame, &c).code;
    if (r->code)
        return;
    buf_printf(&r->words, "v%u b%d c%d k%u", c.version, c.bridge, c.clean_start, c.keep_alive_s);
    say_properties(&r->words, &c.properties);
    say_bytes(&r->words, c.client_id);
    if (c.has_will) {
        buf_printf(&r->words, "q%u r%d", c.will.qos, c.will.retain);
        say_properties(&r->words, &c.will.properties);
        say_bytes(&r->words, c.will.topic);
        say_bytes(&r->words, c.will.payload);
    }
    buf_printf(&r->words, "u%d p%d", c.has_username, c.has_password);
    if (c.has_username)
        say_bytes(&r->words, c.username);
    if (c.has_password)
        say_bytes(&r->words, c.password);
    mqtt_encode_connect(&r->again, &c);
}

static void read_connack(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    struct mqtt_connack c;
    r->code = mqtt_decode_connack(frame, version, &c).code;
    if (r->code)
        return;
    buf_printf(&r->words, "s%d c%u", c.session_present && version != MQTT_V31, c.code);
    say_properties(&r->words, &c.properties);
    mqtt_encode_connack(&r->again, version, &c);
}

static void read_publish(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    struct mqtt_publish p;
    r->code = mqtt_decode_publish(frame, version, &p).code;
    if (r->code)
        return;
    assert_true(bytes_is_text(p.topic));
    buf_printf(&r->words, "d%d q%u r%d", p.dup, p.qos, p.retain);
    say_bytes(&r->words, p.topic);
    if (p.qos)
        buf_printf(&r->words, "id%u", p.packet_id);
    say_properties(&r->words, &p.properties);
    say_bytes(&r->words, p.payload);
    mqtt_encode_publish(&r->again, version, &p);
    assert_int_equal(mqtt_publish_size(version, &p, BYTES("")), r->again.len);
}

static void read_ack(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    struct mqtt_ack a;
    r->code = mqtt_decode_ack(frame, version, &a).code;
    if (r->code)
        return;
    if (frame->type == MQTT_DISCONNECT) {
        mqtt_encode_bare(&r->again, frame->type, a.code);
    } else {
        uint8_t *start = buf_reserve(&r->again, MQTT_MAX_ACK);
        r->again.len =
            (size_t)(mqtt_write_ack(start, frame->type, a.packet_id, a.code, a.code) - start);
        buf_printf(&r->words, "id%u", a.packet_id);
    }
    buf_printf(&r->words, "c%u", a.code);
    say_properties(&r->words, &a.properties);
    r->abridged = r->again.len < frame->size;
}

static void read_list(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    struct mqtt_list list;
    r->code = mqtt_decode_list(frame, version, &list).code;
    if (r->code)
        return;
    buf_printf(&r->words, "id%u", list.packet_id);
    say_properties(&r->words, &list.properties);

    struct buf items = { 0 };
    if (frame->type == MQTT_SUBSCRIBE || frame->type == MQTT_UNSUBSCRIBE) {
        uint8_t byte = 0;
        uint8_t *options = frame->type == MQTT_SUBSCRIBE ? &byte : NULL;
        for (struct bytes filter; mqtt_filter_next(&list.items, &filter, options);) {
            say_bytes(&r->words, filter);
            if (options)
                buf_printf(&r->words, "o%u", byte);
            mqtt_filter_add(&items, filter, options);
        }
        list.items = buf_bytes(&items);
    } else if (frame->type == MQTT_SUBACK || version == MQTT_V5) {
        for (size_t i = 0; i < list.items.len; i++)
            buf_printf(&r->words, "o%u", list.items.ptr[i]);
    }
    mqtt_encode_list(&r->again, frame->type, version, &list);
    buf_deinit(&items);
}

static void read_ping(const struct mqtt_frame *frame, uint8_t version, struct reading *r)
{
    r->code = mqtt_decode_ping(frame, version).code;
    mqtt_encode_bare(&r->again, frame->type, 0);
}

static const struct {
    void (*model)(struct model *m);
    void (*read)(const struct mqtt_frame *frame, uint8_t version, struct reading *r);
    uint8_t flags;
} types[MQTT_AUTH + 1] = {
    [MQTT_CONNECT] = { model_connect, read_connect, 0 },
    [MQTT_CONNACK] = { model_connack, read_connack, 0 },
    [MQTT_PUBLISH] = { model_publish, read_publish, 0 },
    [MQTT_PUBACK] = { model_ack, read_ack, 0 },
    [MQTT_PUBREC] = { model_ack, read_ack, 0 },
    [MQTT_PUBREL] = { model_ack, read_ack, 2 },
    [MQTT_PUBCOMP] = { model_ack, read_ack, 0 },
    [MQTT_SUBSCRIBE] = { model_list, read_list, 2 },
    [MQTT_SUBACK] = { model_list, read_list, 0 },
    [MQTT_UNSUBSCRIBE] = { model_list, read_list, 2 },
    [MQTT_UNSUBACK] = { model_list, read_list, 0 },
    [MQTT_PINGREQ] = { NULL, read_ping, 0 },
    [MQTT_PINGRESP] = { NULL, read_ping, 0 },
    [MQTT_DISCONNECT] = { model_ack, read_ack, 0 },
};

/* The properties. */

static struct buf framed(const struct model *m, struct bytes body)
{
    struct buf packet = { 0 };
    put_byte(&packet, 16 * m->type + m->flags);
    put_varint(&packet, (uint32_t)body.len);
    buf_append(&packet, body);
    return packet;
}

static struct reading read_packet(struct bytes packet, uint8_t version)
{
    uint8_t *exact = mem_alloc(packet.len);
    bytes_put(exact, packet);
    struct reading r = { .code = MQTT_MALFORMED_PACKET };
    struct mqtt_frame frame;
    if (mqtt_frame(bytes_of(exact, packet.len), &frame) == MQTT_FRAME_WHOLE &&
        types[frame.type].read)
        types[frame.type].read(&frame, version, &r);
    free(exact);
    return r;
}

static void reading_deinit(struct reading *r)
{
    buf_deinit(&r->words);
    buf_deinit(&r->again);
}

static bool same(const struct buf *a, const struct buf *b)
{
    return bytes_equal(buf_bytes(a), buf_bytes(b));
}

static void for_random_packets(void (*check)(const struct model *m, const struct buf *packet))
{
    test_random_seed(1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct model m = { .type = MQTT_CONNECT + round % MQTT_DISCONNECT };
        m.version = test_random_below(2) ? MQTT_V5 : (uint8_t)(MQTT_V31 + test_random_below(2));
        m.flags = types[m.type].flags;
        if (types[m.type].model)
            types[m.type].model(&m);
        struct buf packet = framed(&m, buf_bytes(&m.body));
        check(&m, &packet);
        buf_deinit(&packet);
        buf_deinit(&m.body);
        buf_deinit(&m.words);
    }
}

static void check_round_trip(const struct model *m, const struct buf *packet)
{
    struct reading r = read_packet(buf_bytes(packet), m->version);
    assert_int_equal(r.code, MQTT_SUCCESS);
    assert_true(same(&r.words, &m->words));
    assert_true(r.abridged || same(&r.again, packet));
    reading_deinit(&r);
}

static void check_truncations(const struct model *m, const struct buf *packet)
{
    for (size_t len = 0; len < packet->len; len += 1 + len / 16) {
        struct mqtt_frame frame;
        assert_int_equal(mqtt_frame(bytes_of(packet->ptr, len), &frame), MQTT_FRAME_PARTIAL);
        assert_int_equal(frame.size, len < packet->len - m->body.len ? 0 : packet->len);
    }
    for (size_t len = 0; len < m->body.len; len += 1 + len / 16) {
        struct buf cut = framed(m, bytes_of(m->body.ptr, len));
        struct reading r = read_packet(buf_bytes(&cut), m->version);
        /* An acknowledgement may leave out an empty list of properties. */
        assert_true(r.code || !same(&r.words, &m->words) || same(&r.again, &cut));
        assert_true(r.code || m->type != MQTT_CONNECT || m->version == MQTT_V31);
        reading_deinit(&r);
        buf_deinit(&cut);
    }
}

static size_t accepted_mutations;

static void check_mutations(const struct model *m, const struct buf *packet)
{
    for (int i = 0; i < MUTATIONS && packet->len < 1000; i++) {
        struct buf damaged = { 0 };
        buf_append(&damaged, buf_bytes(packet));
        for (uint32_t n = 1 + test_random_below(3); n; n--)
            damaged.ptr[test_random_below((uint32_t)damaged.len)] ^=
                test_random_below(2) ? 1U << test_random_below(8) : test_random_below(256);
        struct reading first = read_packet(buf_bytes(&damaged), m->version);
        if (first.code == MQTT_SUCCESS) {
            struct reading second = read_packet(buf_bytes(&first.again), m->version);
            assert_int_equal(second.code, MQTT_SUCCESS);
            assert_true(first.abridged || same(&first.words, &second.words));
            reading_deinit(&second);
            accepted_mutations++;
        }
        reading_deinit(&first);
        buf_deinit(&damaged);
    }
}

static void packets_survive_a_round_trip(void **state)
{
    (void)state;
    for_random_packets(check_round_trip);
}

static void short_packets_are_noticed(void **state)
{
    (void)state;
    for_random_packets(check_truncations);
}

static void damaged_packets_are_refused_or_consistent(void **state)
{
    (void)state;
    for_random_packets(check_mutations);
    assert_in_range(accepted_mutations, ROUNDS, ROUNDS * MUTATIONS / 2);
}

static void each_property_is_taken_only_where_it_belongs(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < ARRAY_LEN(property_kinds); kind++) {
        for (unsigned type = MQTT_WILL; type <= MQTT_DISCONNECT; type++) {
            if (type == MQTT_PINGREQ || type == MQTT_PINGRESP)
                continue;
            struct model m = { 0 };
            struct buf block = { 0 };
            put_property(&m.body, &m.words, kind);
            put_varint(&block, (uint32_t)m.body.len);
            buf_append(&block, buf_bytes(&m.body));
            struct mqtt_reader in = { .rest = buf_bytes(&block) };
            mqtt_read_properties(&in, type);
            /* The model's CONNECT leaves Authentication Data out, as it needs a method too. */
            bool allowed = belongs(kind, type) ||
                           (type == MQTT_CONNECT && property_kinds[kind].id == MQTT_PROP_AUTH_DATA);
            assert_int_equal(in.status.code, allowed ? MQTT_SUCCESS : MQTT_MALFORMED_PACKET);
            buf_deinit(&block);
            buf_deinit(&m.body);
            buf_deinit(&m.words);
        }
    }
}

static void a_plain_topic_needs_no_other_check(void **state)
{
    (void)state;
    for (size_t len = 1; len <= 20; len++) {
        for (size_t i = 0; i < len * 256; i++) {
            uint8_t packet[24] = { MQTT_PUBLISH << 4, (uint8_t)(2 + len), 0, (uint8_t)len };
            memset(packet + 4, 'a', len);
            uint8_t byte = packet[4 + i / 256] = (uint8_t)i;
            struct mqtt_frame frame;
            struct mqtt_publish publish;
            mqtt_frame(bytes_of(packet, 4 + len), &frame);
            mqtt_decode_publish(&frame, MQTT_V311, &publish);
            assert_int_equal(publish.plain_topic, byte > '+' && byte <= '~');
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_survive_a_round_trip),
        cmocka_unit_test(a_plain_topic_needs_no_other_check),
        cmocka_unit_test(short_packets_are_noticed),
        cmocka_unit_test(damaged_packets_are_refused_or_consistent),
        cmocka_unit_test(each_property_is_taken_only_where_it_belongs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
