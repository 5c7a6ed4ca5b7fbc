#include "brokerd/core/queue/sanity.h"

#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/queue/queue.h"
#include "common/mqtt/topic.h"

/* Far beyond what is ever reached, with room left to count on and to do sums. A session's id is
 * shifted into those of its receipts. */
#define MAX_NUMBER (INT64_C(1) << 61)
#define MAX_SESSION_ID (MAX_NUMBER >> 16)

#define PROPERTY(name) MQTT_PROP_BIT(MQTT_PROP_##name)

static bool within(int64_t value, int64_t max)
{
    return value >= 0 && value <= max;
}

static bool is_time(int64_t utc_ms)
{
    return utc_ms >= -MAX_NUMBER && utc_ms <= MAX_NUMBER;
}

static bool is_name(struct bytes text)
{
    return text.len <= UINT16_MAX && bytes_is_text(text);
}

static bool is_filter(struct bytes text)
{
    struct bytes group;
    struct bytes filter;
    return is_name(text) && topic_split_share(text, &group, &filter) && topic_filter_valid(filter);
}

/* They go into packets as they are. */
static bool are_properties(struct bytes encoded, uint64_t allowed)
{
    struct mqtt_properties properties = { .encoded = encoded };
    return mqtt_check_properties(&properties, MQTT_PUBLISH).code == MQTT_SUCCESS &&
           !(properties.present & ~allowed);
}

static bool is_message(const struct bk_message_record *r)
{
    uint64_t added = PROPERTY(MESSAGE_EXPIRY) | PROPERTY(TOPIC_ALIAS) | PROPERTY(SUBSCRIPTION_ID);
    return is_name(r->topic) && topic_name_valid(r->topic) && within(r->qos, 2) &&
           are_properties(r->properties, ~added) && bk_path_fits(r->path) &&
           bytes_is_text(r->path) && is_time(r->created_ms) && is_time(r->expires_ms) &&
           within(r->published_id, MAX_NUMBER) && within(r->sequence, MAX_NUMBER);
}

static bool is_session(uint64_t id, const struct bk_session_record *r)
{
    if (r->kind == BK_STORED_BROKER_KIND || id == BK_STORED_BROKER_ID)
        return r->kind == BK_STORED_BROKER_KIND && id == BK_STORED_BROKER_ID && r->user_id;
    if (r->kind == BK_KIND_GROUP &&
        !(bytes_starts_with(r->name, BYTES("$share/")) && is_filter(r->name)))
        return false;
    return id <= MAX_SESSION_ID && within(r->kind, BK_KIND_COUNT - 1) && is_name(r->name) &&
           is_name(r->username) && within(r->source, BK_SOURCE_BROKER) && is_time(r->left_ms) &&
           (r->kind == BK_KIND_CLIENT || r->kind == BK_KIND_WILL
                ? within(r->expiry_s, r->kind == BK_KIND_CLIENT ? UINT32_MAX : 0) &&
                      r->source != BK_SOURCE_BROKER
                : r->expiry_s == UINT32_MAX && r->source == BK_SOURCE_BROKER);
}

static bool is_subscription(const struct bk_subscription_record *r)
{
    return is_filter(r->filter) && within(r->options, UINT8_MAX) &&
           (r->options & MQTT_OPTION_QOS) <= 2 && within(r->identifier, MQTT_MAX_REMAINING) &&
           within(r->replay_before, MAX_NUMBER);
}

static bool is_delivery(const struct bk_delivery_record *r)
{
    int64_t qos = r->flags & BK_DELIVERY_QOS;
    return within(r->flags, UINT8_MAX) && r->flags >> BK_DELIVERY_GRANTED_SHIFT <= 2 &&
           (qos == 1 || qos == 2) && within(r->packet_id, UINT16_MAX) &&
           (r->message || r->packet_id) && within(r->group, MAX_SESSION_ID) &&
           (!r->topic.len || (is_name(r->topic) && topic_name_valid(r->topic))) &&
           are_properties(r->identifiers, PROPERTY(SUBSCRIPTION_ID));
}

static bool is_clock(const struct bk_clock_record *r)
{
    const int64_t max_ms = MAX_NUMBER >> 2;
    return r->broker_ms && within(r->broker_ms, max_ms) && within(r->utc_ms, max_ms) &&
           within(r->latest_utc_ms, max_ms) && within(r->uptime_ms, max_ms);
}

static bool is_backlog(uint64_t id, const struct bk_backlog_record *r)
{
    const int64_t positions = (INT64_C(1) << BK_POSITION_BITS) - 1;
    return id <= BK_MAX_BACKLOG_ID && within(r->session, MAX_SESSION_ID) &&
           within(r->first, positions) && r->count && within(r->count, positions - r->first) &&
           within(r->bytes, INT64_C(1) << 50) && within(r->pinned_bytes, r->bytes) &&
           within(r->returnable, r->count) && within(r->last_id, MAX_NUMBER) &&
           within(r->last_group, MAX_SESSION_ID) && is_time(r->created_ms) &&
           is_time(r->expires_ms);
}

bool bk_record_is_sane(const struct bk_record *record)
{
    if (record->kind <= BK_RECORD_DELIVERY && record->id > MAX_NUMBER)
        return false;
    switch (record->kind) {
    case BK_RECORD_MESSAGE:
        return is_message(&record->message);
    case BK_RECORD_SESSION:
        return is_session(record->id, &record->session);
    case BK_RECORD_SUBSCRIPTION:
        return is_subscription(&record->subscription);
    case BK_RECORD_DELIVERY:
        return is_delivery(&record->delivery);
    case BK_RECORD_RECEIPT:
        return (uint16_t)record->id != 0;
    case BK_RECORD_RETAINED:
        return within(record->retained.source, BK_SOURCE_BROKER);
    case BK_RECORD_DELAYED:
        return is_time(record->delayed.due_ms) && within(record->delayed.source, BK_SOURCE_BROKER);
    case BK_RECORD_BACKLOG:
        return is_backlog(record->id, &record->backlog);
    case BK_RECORD_PIN:
        return record->pin.count > 0;
    case BK_RECORD_LOSS:
        return is_name(record->loss.name) && is_name(record->loss.username) &&
               within(record->loss.kind, BK_KIND_COUNT - 1) && record->loss.count > 0 &&
               is_time(record->loss.last_ms);
    case BK_RECORD_CLOCK:
        return record->id == BK_CLOCK_ID && is_clock(&record->clock);
    case BK_RECORD_NOTE:
        return record->id <= MAX_NUMBER && record->note.key.len && record->note.value.len;
    case BK_RECORD_WILL:
        return within(record->will.delay_s, UINT32_MAX) &&
               (record->will.expiry_s == -1 || within(record->will.expiry_s, UINT32_MAX));
    default:
        return true;
    }
}
