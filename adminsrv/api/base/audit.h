/* The record of who changed what. */
#pragma once

#include "adminsrv/http/route.h"
#include "proto-ipc/reasons/reason.h"

/* Records a change as an `admin` event that names the caller. The detail says what changed, and
 * holds no secret. The event can be listed as soon as this returns. */
void adm_audit(const struct adm_request *request, enum reason reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
