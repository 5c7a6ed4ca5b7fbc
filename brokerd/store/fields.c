/* The order of fields is part of the file format. A new field goes last, where a journal written
 * before it existed reads it as empty, and gets its column from a new step in schema.c. */
#include "brokerd/store/fields.h"

#include "common/base/mem.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes no parentheses */
#define FIELD(kind, name)                           \
    { #name, offsetof(struct bk_record, kind.name), \
      _Generic(((struct bk_record *)0)->kind.name, struct bytes: true, int64_t: false) }
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

static const struct bk_field message[] = {
    FIELD(message, topic),      FIELD(message, payload),      FIELD(message, properties),
    FIELD(message, sender),     FIELD(message, sender_name),  FIELD(message, path),
    FIELD(message, created_ms), FIELD(message, expires_ms),   FIELD(message, qos),
    FIELD(message, retain),     FIELD(message, published_id), FIELD(message, pageable),
    FIELD(message, sequence),
};

static const struct bk_field session[] = {
    FIELD(session, name),        FIELD(session, username), FIELD(session, acl),
    FIELD(session, kind),        FIELD(session, source),   FIELD(session, user_id),
    FIELD(session, expiry_s),    FIELD(session, left_ms),  FIELD(session, binding),
    FIELD(session, certificate), FIELD(session, address),
};

static const struct bk_field subscription[] = {
    FIELD(subscription, filter),     FIELD(subscription, replay_after),
    FIELD(subscription, session),    FIELD(subscription, options),
    FIELD(subscription, identifier), FIELD(subscription, replay_before),
};

static const struct bk_field delivery[] = {
    FIELD(delivery, identifiers), FIELD(delivery, session),   FIELD(delivery, message),
    FIELD(delivery, group),       FIELD(delivery, packet_id), FIELD(delivery, flags),
    FIELD(delivery, topic),
};

static const struct bk_field retained[] = {
    FIELD(retained, source),
    FIELD(retained, user_id),
};

static const struct bk_field delayed[] = {
    FIELD(delayed, due_ms),  FIELD(delayed, source),      FIELD(delayed, user_id),
    FIELD(delayed, address), FIELD(delayed, certificate),
};

static const struct bk_field will[] = {
    FIELD(will, message),
    FIELD(will, delay_s),
    FIELD(will, expiry_s),
};

static const struct bk_field clock_fields[] = {
    FIELD(clock, broker_ms), FIELD(clock, utc_ms),       FIELD(clock, latest_utc_ms),
    FIELD(clock, uptime_ms), FIELD(clock, synchronized), FIELD(clock, boot_id),
};

static const struct bk_field note[] = {
    FIELD(note, session),
    FIELD(note, key),
    FIELD(note, value),
};

static const struct bk_field backlog[] = {
    FIELD(backlog, session),    FIELD(backlog, durable),    FIELD(backlog, first),
    FIELD(backlog, count),      FIELD(backlog, bytes),      FIELD(backlog, pinned_bytes),
    FIELD(backlog, returnable), FIELD(backlog, last_id),    FIELD(backlog, last_group),
    FIELD(backlog, message),    FIELD(backlog, created_ms), FIELD(backlog, expires_ms),
};

static const struct bk_field chunk[] = {
    FIELD(chunk, count),
    FIELD(chunk, checksums),
    FIELD(chunk, entries),
};

static const struct bk_field pin[] = {
    FIELD(pin, count),
};

static const struct bk_field loss[] = {
    FIELD(loss, kind),   FIELD(loss, name),  FIELD(loss, username),
    FIELD(loss, reason), FIELD(loss, count), FIELD(loss, last_ms),
};

const struct bk_layout bk_layouts[BK_RECORD_KIND_COUNT] = {
    [BK_RECORD_MESSAGE] = { "messages", message, ARRAY_LEN(message) },
    [BK_RECORD_SESSION] = { "sessions", session, ARRAY_LEN(session) },
    [BK_RECORD_SUBSCRIPTION] = { "subscriptions", subscription, ARRAY_LEN(subscription) },
    [BK_RECORD_DELIVERY] = { "deliveries", delivery, ARRAY_LEN(delivery) },
    [BK_RECORD_RECEIPT] = { "receipts", NULL, 0 },
    [BK_RECORD_RETAINED] = { "retained", retained, ARRAY_LEN(retained) },
    [BK_RECORD_DELAYED] = { "delayed", delayed, ARRAY_LEN(delayed) },
    [BK_RECORD_WILL] = { "wills", will, ARRAY_LEN(will) },
    [BK_RECORD_CLOCK] = { "clock", clock_fields, ARRAY_LEN(clock_fields) },
    [BK_RECORD_NOTE] = { "notes", note, ARRAY_LEN(note) },
    [BK_RECORD_BACKLOG] = { "backlogs", backlog, ARRAY_LEN(backlog) },
    [BK_RECORD_CHUNK] = { "chunks", chunk, ARRAY_LEN(chunk) },
    [BK_RECORD_PIN] = { "pins", pin, ARRAY_LEN(pin) },
    [BK_RECORD_LOSS] = { "losses", loss, ARRAY_LEN(loss) },
};
