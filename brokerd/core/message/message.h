/* The one counted copy of a message, which is made only if something must keep it. */
#pragma once

#include "brokerd/core/base/base.h"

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
struct bk_message *bk_message_keep(struct bk_base *base, struct bk_content *content);
/* A copy of its own, with one reference. */
struct bk_message *bk_message_new(struct bk_base *base, const struct bk_content *content);
void bk_message_unref(struct bk_base *base, struct bk_message *message);
/* Ends the routing of content that did not come from bk_message_content(). */
void bk_message_release(struct bk_base *base, struct bk_content *content);

/* What the limits on bytes count: the memory that the copy takes, or would. */
size_t bk_message_size_of(const struct bk_content *content);

static inline size_t bk_message_size(const struct bk_message *message)
{
    return sizeof *message + message->topic_len + message->properties_len + message->payload_len +
           message->sender_len + message->sender_name_len + message->path_len;
}

static inline struct bytes bk_message_topic(const struct bk_message *message)
{
    return bytes_of(message->data, message->topic_len);
}
