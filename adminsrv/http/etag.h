/* ETag and If-Match. A tag stands for a resource as it is stored, secrets included. It is made
 * with a key, so that whoever may only read cannot test guesses of a secret against it. */
#pragma once

#include "adminsrv/http/route.h"

struct adm_etag {
    char text[36]; /* with its quotes */
};

/* Takes stored. */
struct adm_etag adm_etag_of(const struct adm_request *request, struct json_object *stored);
/* tag is the resource's present one. Call it within the change, so that no other comes between.
 * True without If-Match. */
bool adm_etag_check(const struct adm_request *request, struct adm_etag tag, struct fault *fault);
void adm_etag_reply(struct adm_reply *reply, struct adm_etag tag);
