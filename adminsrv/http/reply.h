/* Turns what a handler left in its reply into HTTP. */
#pragma once

#include <microhttpd.h>

#include "adminsrv/http/route.h"

/* Replaces whatever body the reply has with the error. */
void adm_reply_fault(struct adm_reply *reply, const struct fault *fault);
/* Takes all that reply holds. allow is the Allow header; NULL or "" for none. */
enum MHD_Result adm_reply_send(struct MHD_Connection *connection, struct adm_reply *reply,
                               const char *allow);
/* Adds the headers that every response has, and queues it. Takes response. */
enum MHD_Result adm_response_queue(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response);
