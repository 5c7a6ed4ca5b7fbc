/* The kinds of event, and the exact reasons that they give. The names are public. */
#pragma once

/* An event's client id and user name are cut to this, with their NUL. */
enum { EVENT_MAX_NAME_SIZE = 256 };

enum event_type {
    EVENT_CONNECTED,
    EVENT_DISCONNECTED,
    EVENT_REFUSED,
    EVENT_DENIED,
    EVENT_DROPPED,
    EVENT_THROTTLED,
    EVENT_BRIDGE,
    EVENT_ADMIN,
    EVENT_SYSTEM,
    EVENT_SINK,
    EVENT_TYPE_COUNT,
};

/* Each row of a table in reasons/ is REASON(constant, "name", "meaning"). */
enum reason {
    REASON_NONE,
#define REASON(constant, name, meaning) REASON_##constant,
#include "proto-ipc/reasons/all.def"
#undef REASON
    REASON_COUNT,
};

const char *event_type_name(enum event_type type);
/* Both are "" for REASON_NONE. */
const char *reason_name(enum reason reason);
const char *reason_meaning(enum reason reason);
