/* The events that adminsrv raises itself. Each is logged as well. Any thread. */
#pragma once

#include <stdarg.h>

#include "adminsrv/db/events.h"
#include "common/text/log.h"
#include "proto-ipc/reasons/reason.h"

/* Records an event that no request caused. */
void adm_events_raise(struct adm_events *events, enum event_type type, enum reason reason,
                      const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Sets the event's time, count and detail, then logs and stores it. */
void adm_events_record(struct adm_events *events, struct adm_event event, enum log_level level,
                       const char *format, va_list arguments) __attribute__((format(printf, 4, 0)));
