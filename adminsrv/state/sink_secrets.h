/* The secrets in a sink's JSON: the password in its DSN or URL, and its headers' values. As with a
 * login source, a mask stands for the stored secret only while the address stays the same. */
#pragma once

#include "common/text/jsonx.h"

/* These two work in place. The second is for callers who are not admins, and follows the first. */
void adm_sink_mask(struct json_object *sink);
/* A webhook's path is its password. */
void adm_sink_mask_path(struct json_object *sink);
/* Sets a member to a URL, with its password masked. */
void adm_sink_show_url(struct json_object *object, const char *key, const char *url);

/* A copy of stored (NULL for a new sink) with patch merged into it; the caller owns it. A change of
 * kind drops the old kind's section. */
struct json_object *adm_sink_patch(struct json_object *stored, struct json_object *patch,
                                   struct fault *fault);
