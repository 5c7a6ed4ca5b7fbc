#include "adminsrv/db/raise.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/mem.h"

enum { MAX_DETAIL = 1024 };

void adm_events_record(struct adm_events *events, struct adm_event event, enum log_level level,
                       const char *format, va_list arguments)
{
    char raw[2 * MAX_DETAIL];
    char detail[MAX_DETAIL];
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    bytes_copy_text(detail, sizeof detail, bytes_str(raw));
    event.time_ms = clock_utc_ms();
    event.detail = detail;
    event.count = 1;

    const struct log_field fields[] = {
        LOG_TEXT("reason", bytes_str(event.reason)),
        LOG_TEXT("by", bytes_str(event.username)),
        LOG_TEXT("address", bytes_str(event.address)),
        LOG_TEXT("detail", bytes_str(detail)),
    };
    log_fields(level, event.type, fields, ARRAY_LEN(fields));
    adm_events_add(events, &event);
}

static enum log_level level_of(enum reason reason)
{
    switch (reason) {
    case REASON_STORE_CORRUPT:
    case REASON_PROVISION_FAILED:
        return LOG_LEVEL_ERROR;
    case REASON_BROKER_DOWN:
    case REASON_EVENTS_LOST:
    case REASON_MAIL_FAILED:
        return LOG_LEVEL_WARN;
    default:
        return LOG_LEVEL_INFO;
    }
}

void adm_events_raise(struct adm_events *events, enum event_type type, enum reason reason,
                      const char *format, ...)
{
    struct adm_event event = { .type = event_type_name(type), .reason = reason_name(reason) };
    va_list arguments;
    va_start(arguments, format);
    adm_events_record(events, event, level_of(reason), format, arguments);
    va_end(arguments);
}
