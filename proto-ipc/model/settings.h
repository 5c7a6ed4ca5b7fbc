/* settings.broker. A limit of 0 means none, except max_topic_aliases. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/access/acl.h"
#include "common/base/address.h"
#include "common/schema/schema.h"

enum queue_overflow { OVERFLOW_DROP_OLDEST, OVERFLOW_DROP_NEWEST };
enum takeover { TAKEOVER_SAME_USER, TAKEOVER_ANY_USER };
enum unknown_users { UNKNOWN_USERS_REFUSE, UNKNOWN_USERS_ANONYMOUS };
enum flood_scope { FLOOD_SCOPE_CONNECTION, FLOOD_SCOPE_USER };
enum durability { DURABILITY_CRASH, DURABILITY_POWER };

struct broker_settings {
    bool allow_anonymous;
    bool allow_control_characters;
    struct text_list anonymous_from; /* empty: from anywhere */
    struct cidr *anonymous_ranges;   /* one for each of those */
    enum unknown_users unknown_users;
    uint64_t min_password_length;
    struct acl *anonymous_acl;
    struct acl *shared_acl;
    uint64_t max_connections;
    uint64_t max_connections_per_address;
    uint64_t max_packet_size; /* at most 268,435,460 */
    uint64_t max_inflight;    /* at most 65,535 */
    uint64_t receive_maximum; /* at most 65,535 */
    uint64_t max_queued_messages;
    uint64_t max_queued_bytes;
    uint64_t max_total_queued_bytes; /* these two may be FIELD_AUTOMATIC */
    uint64_t max_memory_bytes;
    uint64_t queue_window_bytes;
    uint64_t max_retained_bytes;
    uint64_t max_delayed_messages;
    uint64_t max_history_bytes;
    enum queue_overflow queue_overflow;
    uint64_t max_offline_sessions;
    uint64_t max_subscriptions;
    uint64_t max_topic_levels;
    uint64_t max_session_expiry_s; /* at most UINT32_MAX */
    uint64_t max_keep_alive_s;     /* at most 65,535 */
    uint64_t max_topic_aliases;    /* at most 65,535 */
    enum takeover takeover;
    uint64_t messages_per_second;
    uint64_t message_burst; /* 0: one second's worth, as for byte_burst */
    uint64_t bytes_per_second;
    uint64_t byte_burst;
    enum flood_scope flood_scope;
    enum durability durability;
    uint64_t will_grace_s;      /* at most a day; 0: wills do not wait after a start */
    uint64_t connect_timeout_s; /* from 1 to 3,600 */
    uint64_t chosen;            /* see KEEPS_CHOICES */
};

extern const struct schema broker_settings_schema;

enum { DEFAULT_MIN_PASSWORD_LENGTH = 8 };

/* Sets the defaults. */
void broker_settings_init(struct broker_settings *s);
/* to is uninitialised; it takes its own references to the ACLs. */
void broker_settings_copy(struct broker_settings *to, const struct broker_settings *from);
void broker_settings_deinit(struct broker_settings *s);

/* By allowAnonymous and anonymousFrom. */
bool broker_settings_admit_anonymous(const struct broker_settings *s, const struct address *peer);
