#include "proto-ipc/reasons/reason.h"

static const struct {
    const char *name;
    const char *meaning;
} reasons[REASON_COUNT] = {
    { "", "" },
#define REASON(constant, name, meaning) { name, meaning },
#include "proto-ipc/reasons/all.def"
#undef REASON
};

const char *event_type_name(enum event_type type)
{
    static const char *const names[EVENT_TYPE_COUNT] = {
        "connected", "disconnected", "refused", "denied", "dropped",
        "throttled", "bridge",       "admin",   "system", "sink",
    };
    return names[type];
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_meaning(enum reason reason)
{
    return reasons[reason].meaning;
}
