/* A script is a row of steps. Each is a letter of the table at the end, then the guest if it has
 * one, then one byte for each choice that it makes: "S1 2 1 0" has guest 1 subscribe to the third
 * filter at QoS 1. Blanks mean nothing. The loop's turn ends after a step, unless its letter is in
 * lower case. Any bytes at all are a script. */
#include <ctype.h>

#include "brokerd/core/configure.h"
#include "brokerd/core/messages.h"
#include "tests/fuzz/world.h"

static const char *const client_ids[] = { "a", "b", "c", "d", "" };
static const char *const topics[] = {
    "a",     "a/b",    "a/c", "b/b", SECRET_TOPIC, ("old/" SECRET_TOPIC),        "$delayed/2/a",
    "far/a", "$SYS/a", "",    "/",   "a/b/c/d",    ("$delayed/2/" SECRET_TOPIC), "$delayed/x/a",
    "old/",  "$x",
};
static const char *const filters[] = {
    "a",
    "a/+",
    "#",
    "+/b",
    "$share/g/a/#",
    "$share/h/#",
    SECRET_TOPIC,
    "old/#",
    "$SYS/#",
    "+",
    "$share/g/old/+",
    "b/#",
    "a/b/+/#",
    "old/$share/g/a",
    "+/+",
    "a/#/b",
};
static const uint32_t spans_s[] = { 0, 1, 3, 1000, UINT32_MAX };
static const uint8_t codes[] = { MQTT_SUCCESS, MQTT_UNSPECIFIED_ERROR, MQTT_NOT_AUTHORIZED,
                                 MQTT_QUOTA_EXCEEDED };

/* The core's own id is 7. */
static const char *const brokers[] = { "0000000000000009", "0000000000000007" };
static const char *const paths[] = { "0000000000000001,0000000000000009",
                                     "0000000000000002,0000000000000008",
                                     "0000000000000003,0000000000000007" };

static struct bytes *unblanked(struct bytes *in)
{
    while (in->len && isspace(in->ptr[0]))
        fuzz_take(in, 1);
    return in;
}

#define PICK(in, count) fuzz_pick(unblanked(in), count)
#define ANY(in, array) FUZZ_ANY(unblanked(in), array)

/* Topic, size, QoS plus 3 if retained, and a property. */
static struct mqtt_publish any_message(struct bytes *in, const struct guest *guest,
                                       struct buf *properties)
{
    static const size_t sizes[] = { 0, 1, 100, 3000, 40000 };
    static uint8_t fillers[2][40000];
    if (!fillers[true][0])
        memset(fillers[true], RESTRICTED_MARK, sizeof fillers[true]);

    struct mqtt_publish message = { .topic = bytes_str(ANY(in, topics)) };
    message.payload = bytes_of(fillers[guest->restricted], ANY(in, sizes));
    size_t flags = PICK(in, 6);
    message.qos = flags % 3;
    message.retain = flags >= 3;

    size_t extra = PICK(in, 12);
    if (extra >= 1 && extra <= 5)
        mqtt_add_number(properties, MQTT_PROP_MESSAGE_EXPIRY, spans_s[extra - 1]);
    else if (extra >= 6 && extra <= 8)
        mqtt_add_user_property(properties, BYTES("elx-path"), bytes_str(paths[extra - 6]));
    else if (extra == 9)
        mqtt_add_value(properties, MQTT_PROP_RESPONSE_TOPIC, BYTES("a"));
    else if (extra)
        mqtt_add_number(properties, MQTT_PROP_TOPIC_ALIAS, (uint32_t)extra - 9);
    message.properties.encoded = buf_bytes(properties);
    return message;
}

/* What either end may say of itself in the handshake: a bit each for a window, a size limit and
 * being one of our brokers, and above those their values. */
static void add_terms(struct bytes *in, struct guest *guest, struct buf *properties)
{
    static const uint32_t sizes[] = { 200, 20, 4 };
    size_t terms = PICK(in, 48);
    if (terms & 1 && guest->version == MQTT_V5) {
        guest->window = terms & 8 ? 1 : 2;
        mqtt_add_number(properties, MQTT_PROP_RECEIVE_MAXIMUM, guest->window);
    }
    if (terms & 2)
        mqtt_add_number(properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, sizes[terms / 16]);
    if (terms & 4)
        mqtt_add_user_property(properties, BYTES("elx-broker"), bytes_str(brokers[terms >= 40]));
}

static void open_socket(struct bytes *in, struct guest *guest)
{
    (void)in;
    guest_leave(guest);
    if (guest != &world.guests[BRIDGE_GUEST]) {
        struct address from = { .ip[0] = (guest - world.guests) % 2 };
        guest->peer.client = bk_connection_open(world.rig.core, guest, &from, 0);
        guest->version = MQTT_V5;
        return;
    }
    if (!world.dial)
        world_fire_timers();
    const struct bk_dial_handler *dial = world.dial;
    world.dial = NULL;
    if (dial) {
        guest->stream = dial->connected(world.dial_context, (struct bk_conn *)guest);
        guest->version = guest->stream->version;
    }
}

/* Session present, code, limits on QoS and retain, terms. */
static void accept_bridge(struct bytes *in, struct guest *guest, struct buf *packet)
{
    static const uint8_t verdicts[] = { 0, 0, 0, 1, 5, MQTT_UNSUPPORTED_VERSION, 0x9F };
    struct buf properties = { 0 };
    struct mqtt_connack connack = { .session_present = PICK(in, 2) };
    connack.code = ANY(in, verdicts);
    size_t limits = PICK(in, 4);
    if (limits)
        mqtt_add_number(&properties,
                        limits == 3 ? MQTT_PROP_RETAIN_AVAILABLE : MQTT_PROP_MAXIMUM_QOS,
                        limits == 2);
    add_terms(in, guest, &properties);
    connack.properties.encoded = buf_bytes(&properties);
    mqtt_encode_connack(packet, guest->version, &connack);
    buf_deinit(&properties);
}

/* Client id, user, version, flags, session expiry, terms; with a will, its delay and message. */
static void log_in(struct bytes *in, struct guest *guest, struct buf *packet)
{
    enum { CLEAN = 1, WILL = 2, SLOW = 4, KEEP_ALIVE = 8 };
    static const uint8_t levels[] = { MQTT_V5, MQTT_V311, MQTT_V31, MQTT_V5, 0x80 | MQTT_V311 };
    struct buf properties = { 0 };
    struct buf will_properties = { 0 };
    struct mqtt_connect connect = { .client_id = bytes_str(ANY(in, client_ids)) };
    size_t user = PICK(in, LOGIN_USERS);
    uint8_t level = ANY(in, levels);
    size_t flags = PICK(in, 16);
    guest->restricted = logins_restricted(user);
    guest->version = connect.version = level & 0x7F;
    connect.bridge = level & 0x80;
    connect.has_username = true;
    connect.username = bytes_str(logins_name(user));
    connect.has_password = flags & SLOW;
    connect.password = BYTES("password");
    connect.clean_start = flags & CLEAN;
    connect.keep_alive_s = flags & KEEP_ALIVE ? 2 : 0;
    mqtt_add_number(&properties, MQTT_PROP_SESSION_EXPIRY, ANY(in, spans_s));
    add_terms(in, guest, &properties);
    connect.properties.encoded = buf_bytes(&properties);
    connect.has_will = flags & WILL;
    if (connect.has_will) {
        mqtt_add_number(&will_properties, MQTT_PROP_WILL_DELAY, ANY(in, spans_s));
        connect.will = any_message(in, guest, &will_properties);
    }
    mqtt_encode_connect(packet, &connect);
    buf_deinit(&properties);
    buf_deinit(&will_properties);
}

static void shake_hands(struct bytes *in, struct guest *guest)
{
    struct buf packet = { 0 };
    open_socket(in, guest);
    (guest == &world.guests[BRIDGE_GUEST] ? accept_bridge : log_in)(in, guest, &packet);
    guest_send(guest, &packet);
}

static void hang_up(struct bytes *in, struct guest *guest)
{
    (void)in;
    const struct bk_dial_handler *dial = guest == &world.guests[BRIDGE_GUEST] ? world.dial : NULL;
    guest_leave(guest);
    if (dial) {
        world.dial = NULL;
        dial->failed(world.dial_context, "no route");
    }
}

/* The message, and how many times; each has the next packet id. */
static void publish(struct bytes *in, struct guest *guest)
{
    static const uint16_t counts[] = { 1, 2, 5, 1, 20 };
    struct buf properties = { 0 };
    struct buf packets = { 0 };
    struct mqtt_publish message = any_message(in, guest, &properties);
    for (uint16_t count = ANY(in, counts); message.packet_id++ < count;)
        mqtt_encode_publish(&packets, guest->version, &message);
    guest_send(guest, &packets);
    buf_deinit(&properties);
}

static void send_filter(struct guest *guest, const char *filter, const uint8_t *options,
                        uint32_t identifier)
{
    struct buf properties = { 0 };
    struct buf items = { 0 };
    struct buf packet = { 0 };
    if (identifier)
        mqtt_add_number(&properties, MQTT_PROP_SUBSCRIPTION_ID, identifier);
    mqtt_filter_add(&items, bytes_str(filter), options);
    struct mqtt_list list = { 1, { .encoded = buf_bytes(&properties) }, buf_bytes(&items) };
    mqtt_encode_list(&packet, options ? MQTT_SUBSCRIBE : MQTT_UNSUBSCRIBE, guest->version, &list);
    guest_send(guest, &packet);
    buf_deinit(&properties);
    buf_deinit(&items);
}

/* Filter, options, identifier. */
static void subscribe(struct bytes *in, struct guest *guest)
{
    const char *filter = ANY(in, filters);
    size_t choice = PICK(in, 36);
    uint8_t options = (uint8_t)(choice % 3 | (guest->version == MQTT_V5 ? choice / 3 << 2 : 0));
    send_filter(guest, filter, &options, (uint32_t)PICK(in, 3) * 100);
}

static void unsubscribe(struct bytes *in, struct guest *guest)
{
    send_filter(guest, ANY(in, filters), NULL, 0);
}

/* How many (0 for all), and the code. */
static void answer(struct bytes *in, struct guest *guest)
{
    size_t count = PICK(in, 4);
    guest_answer(guest, count ? count : SIZE_MAX, ANY(in, codes));
}

/* An acknowledgement that nothing asked for: its type and packet id. */
static void acknowledge(struct bytes *in, struct guest *guest)
{
    struct buf packet = { 0 };
    enum mqtt_type type = MQTT_PUBACK + PICK(in, 4);
    mqtt_write_ack(buf_extend(&packet, 4), type, (uint16_t)(1 + PICK(in, 8)), false, 0);
    guest->unruly = true;
    guest_send(guest, &packet);
}

/* Plain, with the will, or with one of the spans as the session's expiry. */
static void disconnect(struct bytes *in, struct guest *guest)
{
    struct buf packet = { 0 };
    size_t way = PICK(in, 2 + ARRAY_LEN(spans_s));
    if (way < 2 || guest->version != MQTT_V5) {
        mqtt_encode_bare(&packet, MQTT_DISCONNECT, way == 1 ? MQTT_DISCONNECT_WITH_WILL : 0);
    } else {
        buf_append(&packet, BYTES("\xe0\x07\x00\x05"));
        mqtt_add_number(&packet, MQTT_PROP_SESSION_EXPIRY, spans_s[way - 2]);
    }
    guest_send(guest, &packet);
}

/* A length as a plain byte, and so many bytes. */
static void send_raw(struct bytes *in, struct guest *guest)
{
    struct buf packet = { 0 };
    struct bytes length = fuzz_take(in, 1);
    buf_append(&packet, fuzz_take(in, length.len ? length.ptr[0] : 0));
    world.unruly = true;
    guest_send(guest, &packet);
}

static void set_room(struct bytes *in, struct guest *guest)
{
    static const size_t rooms[] = { SIZE_MAX, 0, 3, 150, 5000 };
    guest->peer.room = ANY(in, rooms);
    if (guest->stream)
        bk_stream_conn_handler.writable(guest->stream);
    if (guest->peer.client)
        bk_connection_writable(guest->peer.client);
}

static void set_piece(struct bytes *in, struct guest *guest)
{
    static const size_t pieces[] = { 0, 3, 70, 2000 };
    guest->piece = ANY(in, pieces);
}

static void pass_time(struct bytes *in)
{
    static const int64_t spans_ms[] = { 1, 999, 1000, 2001, 3000, 10000, 1000000, 5000000000000 };
    int64_t span_ms = ANY(in, spans_ms);
    if (world.rig.now_ms + span_ms > 2 * spans_ms[ARRAY_LEN(spans_ms) - 1])
        return;
    world.rig.now_ms += span_ms;
    bk_core_set_time(world.rig.core, world.rig.now_ms, bk_core_utc_ms(world.rig.core) + span_ms);
}

static void store(struct bytes *in)
{
    enum { COMMIT, ADVANCE, FAIL, BEHIND, SWAMPED, VERIFY, REPLACE, COUNT };
    struct bk_journal *journal = &world.rig.journal;
    size_t event = PICK(in, COUNT);
    if (event == COMMIT || event == VERIFY)
        world_commit();
    if (event == VERIFY)
        assert_disk_is_whole(&world.rig);
    if (event == ADVANCE)
        world_advance_store();
    if (event == BEHIND || event == SWAMPED)
        journal->writing_bytes = event == BEHIND ? 100 << 20 : 1 << 30;
    if (event == REPLACE)
        world_replace_store();
    if (event == FAIL) {
        journal->failing = true;
        bk_core_store_progressed(world.rig.core, NULL);
    }
}

static void restart(struct bytes *in)
{
    bool cleanly = PICK(in, 2);
    if (!world.stays_up)
        world_restart(cleanly);
}

/* A limit, and a multiple of its unit. */
static void set_limit(struct bytes *in)
{
    struct broker_settings *s = &world.settings;
    const struct {
        uint64_t *value;
        uint64_t unit;
    } limits[] = {
        { &s->max_inflight, 1 },
        { &s->max_queued_messages, 1 },
        { &s->max_queued_bytes, 2000 },
        { &s->max_total_queued_bytes, 2000 },
        { &s->queue_window_bytes, 1024 },
        { &s->max_retained_bytes, 1000 },
        { &s->max_delayed_messages, 1 },
        { &s->max_offline_sessions, 1 },
        { &s->max_packet_size, 60 },
        { &s->messages_per_second, 1 },
        { &s->bytes_per_second, 1000 },
        { &s->max_connections, 1 },
        { &s->max_connections_per_address, 1 },
        { &s->receive_maximum, 1 },
        { &s->max_subscriptions, 1 },
        { &s->max_topic_levels, 1 },
        { &s->max_session_expiry_s, 1 },
        { &s->max_keep_alive_s, 1 },
        { &s->max_topic_aliases, 1 },
    };
    size_t which = PICK(in, ARRAY_LEN(limits));
    *limits[which].value = PICK(in, 5) * limits[which].unit;
    s->queue_window_bytes = bk_most(s->queue_window_bytes, 1024); /* the setting allows no less */
    bk_core_configure(world.rig.core, s);
}

/* The other settings, and whether there are rules: one bit each. */
static void set_switches(struct bytes *in)
{
    struct broker_settings *s = &world.settings;
    size_t bits = PICK(in, 32);
    s->queue_overflow = bits & 2 ? OVERFLOW_DROP_NEWEST : OVERFLOW_DROP_OLDEST;
    s->takeover = bits & 4 ? TAKEOVER_ANY_USER : TAKEOVER_SAME_USER;
    s->flood_scope = bits & 8 ? FLOOD_SCOPE_USER : FLOOD_SCOPE_CONNECTION;
    s->allow_anonymous = !(bits & 16);
    bk_core_configure(world.rig.core, s);
    world_set_rules(bits & 1);
}

#define BRIDGE(members, rules) \
    "[{\"name\":\"up\",\"address\":\"peer.invalid\"," members ",\"rules\":[" rules "]}]"
#define RULE(filter, direction, more) \
    "{\"filter\":\"" filter "\",\"direction\":\"" direction "\"," more "}"

static void set_bridge(struct bytes *in)
{
    static const char *const texts[] = {
        "[]",
        BRIDGE("\"protocolVersion\":5", RULE("#", "both", "\"qos\":2")),
        BRIDGE("\"protocolVersion\":4", RULE("#", "both", "\"qos\":2")),
        BRIDGE("\"protocolVersion\":5,\"forwardRetain\":false",
               RULE("a/#", "out", "\"qos\":1") "," RULE("+", "both",
                                                        "\"qos\":1,\"remotePrefix\":\"far/\"")),
        BRIDGE("\"protocolVersion\":4,\"forwardRetain\":false",
               RULE("#", "both", "\"qos\":1,\"localPrefix\":\"a/\"")),
        BRIDGE("\"enabled\":false", RULE("#", "in", "\"qos\":0")),
    };
    static const struct bridge_configs *configs[ARRAY_LEN(texts)];
    size_t which = PICK(in, ARRAY_LEN(texts));
    if (!configs[which])
        configs[which] = world_section(SECTION_BRIDGES, texts[which]);
    world_set_bridges(configs[which]);
}

/* Logins end, the loop's timers fire, or the broker publishes under $SYS. */
static void let_happen(struct bytes *in)
{
    size_t event = PICK(in, 4);
    if (event == 0)
        logins_finish();
    else if (event == 1)
        world_fire_timers();
    else
        bk_core_publish_sys(world.rig.core, BYTES("$SYS/a"), event == 2 ? BYTES("1") : BYTES(""));
}

static void change_users(struct bytes *in)
{
    logins_change(unblanked(in));
}

static const struct step {
    char letter;
    void (*by_guest)(struct bytes *in, struct guest *guest);
    void (*by_world)(struct bytes *in);
} steps[] = {
    { 'O', open_socket, NULL }, { 'C', shake_hands, NULL },  { 'H', hang_up, NULL },
    { 'P', publish, NULL },     { 'S', subscribe, NULL },    { 'U', unsubscribe, NULL },
    { 'A', answer, NULL },      { 'K', acknowledge, NULL },  { 'D', disconnect, NULL },
    { 'R', send_raw, NULL },    { 'W', set_room, NULL },     { 'I', set_piece, NULL },
    { 'T', NULL, pass_time },   { 'M', NULL, store },        { 'X', NULL, restart },
    { 'L', NULL, set_limit },   { 'G', NULL, set_switches }, { 'B', NULL, set_bridge },
    { 'E', NULL, let_happen },  { 'Y', NULL, change_users },
};

static const struct step *step_of(uint8_t letter)
{
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        if (steps[i].letter == toupper(letter))
            return &steps[i];
    }
    return &steps[letter % ARRAY_LEN(steps)];
}

void script_run(struct bytes script)
{
    /* Enough for any state to build up, and few enough to keep each input quick. */
    const uint64_t most_bytes = 2 << 20;
    while (unblanked(&script)->len &&
           world.rig.disk.log.len + bk_core_stats(world.rig.core).received.bytes < most_bytes) {
        uint8_t letter = fuzz_take(&script, 1).ptr[0];
        const struct step *step = step_of(letter);
        if (step->by_guest)
            step->by_guest(&script, &world.guests[PICK(&script, GUESTS)]);
        else
            step->by_world(&script);
        if (!islower(letter))
            rig_flush(&world.rig);
    }
}
