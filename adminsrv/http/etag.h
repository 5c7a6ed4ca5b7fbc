/* ETag and If-Match, for what callers read, edit and send back whole. */
#pragma once

#include "adminsrv/http/route.h"
#include "common/password.h"

struct adm_etag {
    char text[PASSWORD_TOKEN_HASH_SIZE + 2]; /* with its quotes */
};

struct adm_etag adm_etag_of(struct json_object *shown);
/* Takes shown, which is what a GET would answer now. Call it within the change, so that no other
 * comes between. True without If-Match. */
bool adm_etag_check(const struct adm_request *request, struct json_object *shown,
                    struct fault *fault);
