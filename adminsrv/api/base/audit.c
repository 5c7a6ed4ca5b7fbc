#include "adminsrv/api/base/audit.h"

#include "adminsrv/base/app.h"
#include "adminsrv/db/raise.h"

void adm_audit(const struct adm_request *request, enum reason reason, const char *format, ...)
{
    const struct adm_caller *caller = &request->caller;
    char address[ADDRESS_TEXT_MAX];
    /* Anybody can fail to log in, and must not push the record of changes out by doing so. */
    bool refused = reason == REASON_ADMIN_LOGIN_FAILED;
    struct adm_event event = {
        .type = event_type_name(refused ? EVENT_REFUSED : EVENT_ADMIN),
        .reason = reason_name(reason),
        .username = caller->name,
        .address = caller->has_address ? address_format_ip(&caller->address, address) : NULL,
        .folds = refused || reason == REASON_PUBLISHED,
    };
    va_list arguments;
    va_start(arguments, format);
    adm_events_record(request->app->events, event,
                      reason == REASON_PUBLISHED ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, format,
                      arguments);
    va_end(arguments);
}
