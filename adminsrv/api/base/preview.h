/* Ties an import to its dry run, so that it does what the dry run reported or nothing. */
#pragma once

#include "adminsrv/http/route.h"
#include "adminsrv/state/change.h"

/* Takes input, an array of all in the request that decides what the import does. A dry run gets
 * a tag of that and of users.json, in its header and its report; If-Match is held against it. */
bool adm_preview_check(const struct adm_request *request, struct adm_reply *reply,
                       const struct adm_change *change, struct json_object *input,
                       struct fault *fault);
