#include "proto-ipc/model/settings.h"

#include <stdlib.h>

#include "common/base/mem.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
/* The largest whole number that every JSON reader keeps exactly. */
#define ANY ((UINT64_C(1) << 53) - 1)
#define MAX_RATE UINT64_C(1000000000000)
#define MAX_PACKET 268435460
#define HOUR_S 3600
#define DAY_S 86400

#define SETTING(key, type, member) FIELD(key, type, broker_settings, member)
/* Compiles only if the member is a uint64_t, as a narrower one would be overrun. */
#define IF_UINT64(member, value) _Generic((struct broker_settings){ 0 }.member, uint64_t : (value))
#define NUMBER(key, member, standard, most) \
    SETTING(key, NUMBER, member), .initial = (standard), .max = IF_UINT64(member, most)

static bool check_range(const char *text, struct fault *fault)
{
    struct cidr range;
    return cidr_parse(&range, text) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "must be an IP address or a range such as 10.0.0.0/8");
}

static void parse_ranges(struct broker_settings *s)
{
    size_t count = s->anonymous_from.count;
    s->anonymous_ranges = count ? mem_alloc(count * sizeof *s->anonymous_ranges) : NULL;
    for (size_t i = 0; i < count; i++)
        cidr_parse(&s->anonymous_ranges[i], s->anonymous_from.items[i]);
}

static bool finish(void *value, struct fault *fault)
{
    (void)fault;
    parse_ranges(value);
    return true;
}

static void release(void *value)
{
    struct broker_settings *s = value;
    free(s->anonymous_ranges);
    s->anonymous_ranges = NULL;
}

static const char *const unknown_users[] = { "refuse", "anonymous", NULL };
static const char *const overflows[] = { "dropOldest", "dropNewest", NULL };
static const char *const takeovers[] = { "sameUser", "anyUser", NULL };
static const char *const flood_scopes[] = { "connection", "user", NULL };
static const char *const durabilities[] = { "crash", "power", NULL };

/* After a change, run `tests/run generate`. The dashboard shows each group in this order. */
static const struct field fields[] = {
    { SETTING("allowAnonymous", BOOL, allow_anonymous) },
    { SETTING("anonymousFrom", LINES, anonymous_from), .max = 256, .check = check_range },
    { SETTING("unknownUsers", CHOICE, unknown_users), .choices = unknown_users },
    { SETTING("anonymousAcl", ACL, anonymous_acl) },
    { SETTING("sharedAcl", ACL, shared_acl) },
    { NUMBER("minPasswordLength", min_password_length, DEFAULT_MIN_PASSWORD_LENGTH, 128),
      .min = 1 },
    { NUMBER("maxConnections", max_connections, 0, ANY), .group = "connections" },
    { NUMBER("maxConnectionsPerAddress", max_connections_per_address, 0, ANY),
      .group = "connections" },
    { NUMBER("maxPacketSize", max_packet_size, 16 * MIB, MAX_PACKET), .group = "connections",
      .unit = UNIT_BYTES },
    { NUMBER("maxInflight", max_inflight, 1024, UINT16_MAX), .group = "queues" },
    { NUMBER("maxQueuedMessages", max_queued_messages, 0, ANY), .group = "queues" },
    { NUMBER("maxQueuedBytes", max_queued_bytes, 0, ANY), .group = "queues", .unit = UNIT_BYTES },
    { NUMBER("maxTotalQueuedBytes", max_total_queued_bytes, FIELD_AUTOMATIC, ANY),
      .group = "queues", .unit = UNIT_BYTES },
    { NUMBER("queueWindowBytes", queue_window_bytes, 8 * MIB, ANY), .min = 1024, .group = "queues",
      .unit = UNIT_BYTES },
    { NUMBER("maxMemoryBytes", max_memory_bytes, FIELD_AUTOMATIC, ANY), .group = "storage",
      .unit = UNIT_BYTES },
    { NUMBER("maxRetainedBytes", max_retained_bytes, GIB, ANY), .group = "storage",
      .unit = UNIT_BYTES },
    { NUMBER("maxDelayedMessages", max_delayed_messages, 1000000, ANY), .group = "storage" },
    { NUMBER("maxHistoryBytes", max_history_bytes, GIB, ANY), .group = "storage",
      .unit = UNIT_BYTES },
    { SETTING("queueOverflow", CHOICE, queue_overflow), .choices = overflows, .group = "queues" },
    { NUMBER("maxSessionExpiry", max_session_expiry_s, 0, UINT32_MAX), .group = "sessions",
      .unit = UNIT_SECONDS },
    { NUMBER("maxOfflineSessions", max_offline_sessions, 1000000, ANY), .group = "sessions" },
    { NUMBER("maxSubscriptions", max_subscriptions, 100000, ANY), .group = "sessions" },
    { NUMBER("maxTopicLevels", max_topic_levels, 128, ANY), .group = "sessions" },
    { NUMBER("maxKeepAlive", max_keep_alive_s, 0, UINT16_MAX), .group = "connections",
      .unit = UNIT_SECONDS },
    { NUMBER("receiveMaximum", receive_maximum, UINT16_MAX, UINT16_MAX), .group = "connections" },
    { NUMBER("maxTopicAliases", max_topic_aliases, 64, UINT16_MAX), .group = "connections" },
    { SETTING("allowControlCharacters", BOOL, allow_control_characters), .group = "connections" },
    { SETTING("takeover", CHOICE, takeover), .choices = takeovers, .group = "sessions" },
    { NUMBER("messagesPerSecond", messages_per_second, 0, MAX_RATE), .group = "flood" },
    { NUMBER("messageBurst", message_burst, 0, MAX_RATE), .group = "flood" },
    { NUMBER("bytesPerSecond", bytes_per_second, 0, MAX_RATE), .group = "flood",
      .unit = UNIT_BYTES },
    { NUMBER("byteBurst", byte_burst, 0, MAX_RATE), .group = "flood", .unit = UNIT_BYTES },
    { SETTING("floodScope", CHOICE, flood_scope), .choices = flood_scopes, .group = "flood" },
    { SETTING("durability", CHOICE, durability), .choices = durabilities,
      .initial = DURABILITY_POWER, .group = "storage" },
    { NUMBER("willGraceSeconds", will_grace_s, 30, DAY_S), .group = "sessions",
      .unit = UNIT_SECONDS },
    { NUMBER("connectTimeoutSeconds", connect_timeout_s, 30, HOUR_S), .min = 1,
      .group = "connections", .unit = UNIT_SECONDS },
    { 0 },
};

const struct schema broker_settings_schema = {
    .fields = fields,
    .size = sizeof(struct broker_settings),
    .finish = finish,
    .release = release,
    KEEPS_CHOICES(broker_settings),
};

void broker_settings_init(struct broker_settings *s)
{
    struct fault never;
    *s = (struct broker_settings){ 0 };
    schema_read(&broker_settings_schema, NULL, s, &never);
}

void broker_settings_copy(struct broker_settings *to, const struct broker_settings *from)
{
    *to = *from;
    to->anonymous_from = (struct text_list){ 0 };
    for (size_t i = 0; i < from->anonymous_from.count; i++)
        text_list_add(&to->anonymous_from, mem_strdup(from->anonymous_from.items[i]));
    parse_ranges(to);
    acl_ref(to->anonymous_acl);
    acl_ref(to->shared_acl);
}

void broker_settings_deinit(struct broker_settings *s)
{
    schema_deinit(&broker_settings_schema, s);
}

bool broker_settings_admit_anonymous(const struct broker_settings *s, const struct address *peer)
{
    size_t count = s->anonymous_from.count;
    return s->allow_anonymous && (!count || cidr_contains(s->anonymous_ranges, count, peer));
}
