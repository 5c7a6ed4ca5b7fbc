/* The secrets of mqttAuth: masked in replies, and restored where a request sends a mask back. */
#pragma once

#include "common/base/fault.h"

struct json_object;

/* A copy of a valid object for showing, which the caller owns. Masked are the passwords inside
 * sql.dsn and http.url, jwt.secret, jwt.secretBase64 and the values of http.headers. */
struct json_object *auth_config_mask(struct json_object *object);
/* For a reader who cannot send it back: masks, in such a copy, what else of http.url may be a key,
 * which is its user name and its query. */
void auth_config_mask_url(struct json_object *masked);
/* Whether an unescaped /, ? or # in the password makes the password's start read as a port. */
bool auth_url_has_unescaped_password(const char *url);
/* Puts stored's secrets where incoming, not yet validated, holds masks. Fails where there is no
 * such secret, or where it would be sent to another address than before. stored may be NULL. */
bool auth_config_unmask(struct json_object *incoming, struct json_object *stored,
                        struct fault *fault);
