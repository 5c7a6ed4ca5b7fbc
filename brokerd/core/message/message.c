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
    const uint8_t *at = message->data + message->extra_len;
    struct bytes topic = next_field(&at, message->topic_len);
    struct bytes sender = next_field(&at, message->sender_len);
    struct bytes sender_name = next_field(&at, message->sender_name_len);
    struct bytes path = next_field(&at, message->path_len);
    if (message->large)
        at = bk_message_extra(message)->body;
    return (struct bk_content){
        .topic = topic,
        .properties = { at, message->properties_len },
        .payload = { at ? at + message->properties_len : at, message->payload_len },
        .sender = sender,
        .sender_name = sender_name,
        .path = path,
        .id = message->id,
        .sequence = message->extra_len ? bk_message_extra(message)->sequence : 0,
        .created_utc_ms = message->created_utc_ms,
        .expires_ms = message->expires_ms,
        .qos = message->qos,
        .retain = message->retain,
        .deferred_will = message->deferred_will,
        .message = message,
    };
}

static void list_body(struct bk_base *base, struct bk_message *message, bool listed)
{
    struct bk_message_extra *extra = bk_message_extra(message);
    if (!extra->body || extra->locks)
        return;
    /* Once only backlogs hold it, it will not be needed soon. */
    if (listed)
        message->cold = message->pinned && !message->paged;
    (listed ? list_append : list_remove)(
        message->cold ? &base->bodies.cold : &base->bodies.resident, &extra->in_bodies);
    base->bodies.listed_bytes +=
        listed ? bk_message_body_len(message) : -bk_message_body_len(message);
}

void bk_message_set_body(struct bk_base *base, struct bk_message *message, struct bytes properties,
                         struct bytes payload)
{
    uint8_t *body = bk_freelist_take(&base->freelist, bk_message_body_len(message));
    bytes_put(bytes_put(body, properties), payload);
    bk_message_extra(message)->body = body;
    base->bodies.bytes += bk_message_body_len(message);
    base->stats.held_bytes += bk_message_body_len(message);
    list_body(base, message, true);
}

void bk_message_drop_body(struct bk_base *base, struct bk_message *message)
{
    list_body(base, message, false);
    bk_freelist_give(&base->freelist, bk_message_extra(message)->body,
                     bk_message_body_len(message));
    bk_message_extra(message)->body = NULL;
    base->bodies.bytes -= bk_message_body_len(message);
    base->stats.held_bytes -= bk_message_body_len(message);
}

void bk_message_lock(struct bk_base *base, struct bk_message *message)
{
    if (!message->large)
        return;
    list_body(base, message, false);
    bk_message_extra(message)->locks++;
}

void bk_message_unlock(struct bk_base *base, struct bk_message *message)
{
    if (!message->large)
        return;
    bk_message_extra(message)->locks--;
    list_body(base, message, true);
}

struct bk_message *bk_message_new(struct bk_base *base, const struct bk_content *content)
{
    return bk_message_new_as(base, content, content->id);
}

struct bk_message *bk_message_new_as(struct bk_base *base, const struct bk_content *content,
                                     uint64_t record_id)
{
    size_t body_len = content->properties.len + content->payload.len;
    bool large = body_len >= BK_LARGE_BODY_BYTES;
    uint8_t extra_len = large || record_id != content->id || content->sequence
                            ? sizeof(struct bk_message_extra)
                            : 0;
    size_t size = bk_message_size_of(content) + extra_len - (large ? body_len : 0);
    struct bk_message *message = bk_freelist_take(&base->freelist, size);
    *message = (struct bk_message){
        .large = large,
        .extra_len = extra_len,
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
    uint8_t *at = bytes_put(message->data + extra_len, content->topic);
    at = bytes_put(bytes_put(at, shortened(content->sender)), shortened(content->sender_name));
    at = bytes_put(at, content->path);
    if (extra_len)
        *bk_message_extra(message) =
            (struct bk_message_extra){ .record_id = record_id, .sequence = content->sequence };
    if (large)
        bk_message_set_body(base, message, content->properties, content->payload);
    else
        bytes_put(bytes_put(at, content->properties), content->payload);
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
    size_t size = bk_message_size(message) + message->extra_len;
    if (message->large) {
        size -= bk_message_body_len(message);
        if (!bk_message_is_paged_out(message))
            bk_message_drop_body(base, message);
        if (message->paged && base->journal)
            bk_journal_delete(base->journal, BK_RECORD_MESSAGE, bk_message_record_id(message));
    }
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
