#include "brokerd/core/message/stored.h"

/* In place, since copying a record that has just been filled in stalls on those stores. */
static inline void fill(struct bk_record *record, const struct bk_content *c, uint64_t id,
                        bool pageable)
{
    record->kind = BK_RECORD_MESSAGE;
    record->id = id;
    record->message = (struct bk_message_record){
        .published_id = id == c->id ? 0 : (int64_t)c->id,
        .sequence = (int64_t)c->sequence,
        .topic = c->topic,
        .payload = c->payload,
        .properties = c->properties,
        .sender = c->sender,
        .sender_name = c->sender_name,
        .path = c->path,
        .created_ms = c->created_utc_ms,
        .expires_ms = c->expires_ms == BK_NEVER ? 0 : c->expires_ms,
        .qos = c->qos,
        .retain = c->retain,
        .pageable = pageable,
    };
}

void bk_stored_record_of(const struct bk_content *content, uint64_t id, struct bk_record *out)
{
    fill(out, content, id, false);
}

__attribute__((flatten)) void bk_stored_record(struct bk_message *message, struct bk_record *out)
{
    struct bk_content content = bk_message_content(message);
    fill(out, &content, bk_message_record_id(message), message->large && !message->will);
}

void bk_stored_ref(struct bk_base *base, struct bk_message *message)
{
    if (message->stored++)
        return;
    struct bk_record record;
    bk_stored_record(message, &record);
    bk_journal_create(base->journal, &record);
}

void bk_stored_forget(struct bk_message *message)
{
    message->paged = bk_message_is_paged_out(message);
    message->stored = message->paged;
}

void bk_stored_unref(struct bk_base *base, struct bk_message *message)
{
    if (--message->stored == 0)
        bk_journal_delete(base->journal, BK_RECORD_MESSAGE, bk_message_record_id(message));
}

void bk_stored_create(struct bk_base *base, const struct bk_record *record,
                      struct bk_message *message)
{
    bk_stored_ref(base, message);
    bk_journal_create(base->journal, record);
}

void bk_stored_delete(struct bk_base *base, enum bk_record_kind kind, uint64_t id,
                      struct bk_message *message)
{
    bk_journal_delete(base->journal, kind, id);
    bk_stored_unref(base, message);
}

struct bk_content bk_stored_content(const struct bk_record *record)
{
    const struct bk_message_record *r = &record->message;
    return (struct bk_content){
        .topic = r->topic,
        .properties = r->properties,
        .payload = r->payload,
        .sender = r->sender,
        .sender_name = r->sender_name,
        .path = r->path,
        .id = r->published_id ? (uint64_t)r->published_id : record->id,
        .sequence = (uint64_t)r->sequence,
        .created_utc_ms = r->created_ms,
        .expires_ms = r->expires_ms ? r->expires_ms : BK_NEVER,
        .qos = (uint8_t)r->qos,
        .retain = r->retain,
    };
}
