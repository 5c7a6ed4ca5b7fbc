/* The parts of a message as the REST API shows them. */
#pragma once

#include "common/text/jsonx.h"

/* Sets payload, encoding, size and truncated, with at most max bytes of the payload. */
void message_show_payload(struct json_object *object, struct bytes payload, size_t max);
/* Sets a member for each of the 5.0 properties, which have been checked. */
void message_show_properties(struct json_object *shown, struct bytes properties);
