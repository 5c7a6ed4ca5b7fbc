/* Messages, their 5.0 properties and their topics as the REST API shows and takes them. */
#pragma once

#include "brokerd/core/core.h"
#include "common/text/jsonx.h"

/* The "maxPayload" argument, or its default. */
bool bk_read_max_payload(struct json_object *args, size_t *out, struct fault *fault);
/* A valid topic filter, or a valid topic name, borrowed from args. An absent one leaves *out. */
bool bk_read_filter(struct json_object *args, const char *key, struct bytes *out,
                    struct fault *fault);
bool bk_read_topic(struct json_object *args, const char *key, struct bytes *out,
                   struct fault *fault);

/* topic, payload, encoding, size, truncated, qos, clientId and username. */
struct json_object *bk_message_to_json(const struct bk_content *content, size_t max_payload);
/* Adds "properties" to that, if content has any. */
void bk_message_add_properties(struct json_object *object, const struct bk_core *core,
                               const struct bk_content *content);

/* Appends the "properties" of args in encoded form, but for the expiry, which sets *expiry_s. */
bool bk_read_properties(struct json_object *args, struct buf *out, uint64_t *expiry_s,
                        struct fault *fault);

/* Whole seconds until a deadline, rounded up. */
static inline int64_t bk_seconds_until(const struct bk_core *core, int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - bk_core_now_ms(core);
    return left_ms > 0 ? (left_ms + 999) / 1000 : 0;
}

/* RFC 3339 for one of the core's times; null for BK_NEVER. */
static inline void bk_set_time(struct json_object *object, const char *key,
                               const struct bk_core *core, int64_t time_ms)
{
    jsonx_set_time(object, key,
                   time_ms == BK_NEVER ? 0 : time_ms - bk_core_now_ms(core) + bk_core_utc_ms(core));
}
