/* A message in two forms: content that borrows from wherever it was parsed, and the one counted
 * copy that is made only if something must keep it. */
#pragma once

#include "brokerd/core/core.h"

struct bk_message;

struct bk_content {
    struct bytes topic;
    struct bytes properties; /* encoded as in MQTT 5.0, without the expiry */
    struct bytes payload;
    struct bytes sender; /* client id; kept only with retained and delayed messages */
    struct bytes sender_name;
    struct bytes path; /* see path.h */
    uint64_t id;       /* given by the core, in the order of publishing */
    int64_t created_utc_ms;
    int64_t expires_ms; /* or BK_NEVER */
    uint8_t qos;
    bool retain;
    bool deferred_will;         /* see will.h; not stored */
    struct bk_message *message; /* the copy, once there is one */
};

struct bk_message {
    uint32_t refs;
    uint32_t queued; /* of the refs, those that count towards maxTotalQueuedBytes */
    uint32_t stored; /* the records that refer to it */
    uint32_t properties_len;
    uint32_t payload_len;
    uint16_t topic_len;
    uint16_t sender_len;
    uint16_t sender_name_len;
    uint16_t path_len;
    uint8_t qos;
    bool retain;
    bool deferred_will;
    uint64_t id;
    int64_t created_utc_ms;
    int64_t expires_ms;
    uint8_t data[]; /* topic, properties, payload, sender, sender_name, path */
};

/* Borrows from message. */
struct bk_content bk_message_content(struct bk_message *message);

/* A new reference to content's copy, which is made on the first call. */
struct bk_message *bk_content_keep(struct bk_core *core, struct bk_content *content);
/* A copy of its own, with one reference. */
struct bk_message *bk_message_new(struct bk_core *core, const struct bk_content *content);
void bk_message_unref(struct bk_core *core, struct bk_message *message);
/* Ends the routing of content that did not come from bk_message_content(). */
void bk_content_release(struct bk_core *core, struct bk_content *content);

/* bk_content_keep() and bk_message_unref() for a queue or a socket's backlog. */
struct bk_message *bk_content_enqueue(struct bk_core *core, struct bk_content *content);
void bk_message_dequeue(struct bk_core *core, struct bk_message *message);

/* What the limits on bytes count: the memory that the copy takes. */
size_t bk_content_size(const struct bk_content *content);
size_t bk_message_size(const struct bk_message *message);

static inline struct bytes bk_message_topic(const struct bk_message *message)
{
    return bytes_of(message->data, message->topic_len);
}
