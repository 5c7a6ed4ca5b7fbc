#include "brokerd/core/message/message.h"

/* Names are kept to be shown, so one that is absurdly long is cut. */
enum { MAX_NAME = 1024 };

static struct bytes shortened(struct bytes name)
{
    return bytes_of(name.ptr, name.len < MAX_NAME ? name.len : MAX_NAME);
}

size_t bk_message_size_of(const struct bk_content *content)
{
    return sizeof(struct bk_message) + content->topic.len + content->properties.len +
           content->payload.len + shortened(content->sender).len +
           shortened(content->sender_name).len + content->path.len;
}

static struct bytes next_field(const uint8_t **at, size_t len)
{
    *at += len;
    return bytes_of(*at - len, len);
}

struct bk_content bk_message_content(struct bk_message *message)
{
    struct bk_content content;
    const uint8_t *at = message->data;
    content.topic = next_field(&at, message->topic_len);
    content.properties = next_field(&at, message->properties_len);
    content.payload = next_field(&at, message->payload_len);
    content.sender = next_field(&at, message->sender_len);
    content.sender_name = next_field(&at, message->sender_name_len);
    content.path = next_field(&at, message->path_len);
    content.id = message->id;
    content.created_utc_ms = message->created_utc_ms;
    content.expires_ms = message->expires_ms;
    content.qos = message->qos;
    content.retain = message->retain;
    content.deferred_will = message->deferred_will;
    content.message = message;
    return content;
}

struct bk_message *bk_message_new(struct bk_base *base, const struct bk_content *content)
{
    size_t size = bk_message_size_of(content);
    struct bk_message *message = bk_freelist_take(&base->freelist, size);
    *message = (struct bk_message){
        .refs = 1,
        .properties_len = (uint32_t)content->properties.len,
        .payload_len = (uint32_t)content->payload.len,
        .topic_len = (uint16_t)content->topic.len,
        .sender_len = (uint16_t)shortened(content->sender).len,
        .sender_name_len = (uint16_t)shortened(content->sender_name).len,
        .path_len = (uint16_t)content->path.len,
        .qos = content->qos,
        .retain = content->retain,
        .deferred_will = content->deferred_will,
        .id = content->id,
        .created_utc_ms = content->created_utc_ms,
        .expires_ms = content->expires_ms,
    };
    uint8_t *at = bytes_put(message->data, content->topic);
    at = bytes_put(bytes_put(at, content->properties), content->payload);
    at = bytes_put(bytes_put(at, shortened(content->sender)), shortened(content->sender_name));
    bytes_put(at, content->path);
    base->stats.held_messages++;
    base->stats.held_bytes += size;
    return message;
}

struct bk_message *bk_message_keep(struct bk_base *base, struct bk_content *content)
{
    if (!content->message)
        content->message = bk_message_new(base, content);
    content->message->refs++;
    return content->message;
}

void bk_message_unref(struct bk_base *base, struct bk_message *message)
{
    if (--message->refs)
        return;
    size_t size = bk_message_size(message);
    base->stats.held_messages--;
    base->stats.held_bytes -= size;
    bk_freelist_give(&base->freelist, message, size);
}

void bk_message_release(struct bk_base *base, struct bk_content *content)
{
    if (content->message)
        bk_message_unref(base, content->message);
    content->message = NULL;
}
