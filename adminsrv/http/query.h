/* Decodes what libmicrohttpd was told to leave encoded. Handlers read the result through route.h.
 */
#pragma once

#include "adminsrv/http/route.h"

/* NULL unless the result is text as bytes_is_text() has it. Released with free(). */
char *adm_percent_decode(struct bytes encoded);
/* The query as an object of strings, which the caller owns. */
struct json_object *adm_query_parse(struct MHD_Connection *connection, struct fault *fault);
