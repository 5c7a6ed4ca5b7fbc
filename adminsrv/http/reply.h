/* Fills in a handler's reply, and turns it into HTTP. */
#pragma once

#include <microhttpd.h>

#include "adminsrv/http/route.h"

/* Takes json. Returns true, for `return adm_reply_json(...)`. */
bool adm_reply_json(struct adm_reply *reply, unsigned status, struct json_object *json);
/* Answers {items, total, next}. Takes items; next is copied, and NULL on the last page. total
 * counts what matches q on all pages. Returns true. */
bool adm_reply_page(struct adm_reply *reply, struct json_object *items, size_t total,
                    const char *next);

/* Replaces whatever body the reply has with the error. */
void adm_reply_fault(struct adm_reply *reply, const struct fault *fault);
/* Takes all that reply holds. allow is the Allow header; NULL or "" for none. */
enum MHD_Result adm_reply_send(struct MHD_Connection *connection, struct adm_reply *reply,
                               const char *allow);
/* Adds the headers that every response has, and queues it. Takes response. */
enum MHD_Result adm_response_queue(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response);
