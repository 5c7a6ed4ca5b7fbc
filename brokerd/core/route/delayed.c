#include "brokerd/core/route/delayed.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/message/stored.h"
#include "common/mqtt/topic.h"

static int compare_ids(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_id(const void *key, const struct tree_node *node)
{
    return compare_ids(*(const uint64_t *)key,
                       CONTAINER_OF(node, struct bk_delayed, by_id)->message->id);
}

static int compare_due(const void *key, const struct tree_node *node)
{
    const struct bk_delayed_key *a = key;
    const struct bk_delayed *b = CONTAINER_OF(node, struct bk_delayed, by_due);
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return compare_ids(a->id, b->message->id);
}

bool bk_delayed_split(struct bytes text, uint32_t *delay_s, struct bytes *topic)
{
    const struct bytes prefix = BYTES("$delayed/");
    *delay_s = 0;
    *topic = text;
    if (!bytes_starts_with(text, prefix))
        return true;
    struct bytes rest = bytes_skip(text, prefix.len);
    struct bytes digits = { 0 };
    topic_next_level(&rest, &digits);
    uint32_t seconds = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (digits.ptr[i] < '0' || digits.ptr[i] > '9' || seconds > BK_MAX_DELAY_S)
            return false;
        seconds = seconds * 10 + (digits.ptr[i] - '0');
    }
    if (seconds < 1 || seconds > BK_MAX_DELAY_S || !rest.len)
        return false;
    *delay_s = seconds;
    *topic = rest;
    return true;
}

void bk_delayed_init(struct bk_delayed_set *set, struct bk_accounts *accounts)
{
    *set = (struct bk_delayed_set){ .base = accounts->base,
                                    .accounts = accounts,
                                    .by_id.compare = compare_id,
                                    .by_due.compare = compare_due };
}

void bk_delayed_clear(struct bk_delayed_set *set)
{
    while (set->by_id.root)
        bk_delayed_remove(set, CONTAINER_OF(set->by_id.root, struct bk_delayed, by_id));
}

bool bk_delayed_fits(const struct bk_delayed_set *set, const struct bk_account *writer,
                     const struct bk_content *content)
{
    return bk_limits_admit(set->accounts, writer, BK_DELAYED_MESSAGES,
                           (struct bk_claim){ .amount = 1 }) &&
           bk_limits_admit(set->accounts, writer, BK_DELAYED_BYTES,
                           (struct bk_claim){ .amount = bk_message_size_of(content) });
}

struct bk_delayed *bk_delayed_add(struct bk_delayed_set *set, struct bk_message *message,
                                  int64_t due_ms, struct bk_account *writer,
                                  struct bk_credentials *credentials)
{
    struct bk_delayed *delayed = mem_alloc(sizeof *delayed);
    *delayed = (struct bk_delayed){ .message = message,
                                    .due_ms = due_ms,
                                    .writer = bk_account_ref(writer),
                                    .credentials = credentials };
    list_append(&writer->delayed, &delayed->in_account);
    tree_insert(&set->by_id, &message->id, &delayed->by_id);
    tree_insert(&set->by_due, &(struct bk_delayed_key){ due_ms, message->id }, &delayed->by_due);
    bk_account_charge(set->accounts, writer, BK_DELAYED_MESSAGES, 1);
    bk_account_charge(set->accounts, writer, BK_DELAYED_BYTES, bk_message_size(message));
    return delayed;
}

void bk_delayed_store(struct bk_delayed_set *set, const struct bk_delayed *delayed, bool created)
{
    if (!set->base->journal)
        return;
    struct bk_record record = { .kind = BK_RECORD_DELAYED, .id = delayed->message->id };
    record.delayed = (struct bk_delayed_record){
        .due_ms = delayed->due_ms,
        .source = delayed->writer->source,
        .user_id = (int64_t)delayed->writer->user_id,
        .address = bk_credentials_ip(delayed->credentials),
        .certificate = bk_credentials_certificate(delayed->credentials),
    };
    if (created)
        bk_stored_create(set->base, &record, delayed->message);
    else
        bk_journal_update(set->base->journal, &record);
}

void bk_delayed_remove(struct bk_delayed_set *set, struct bk_delayed *delayed)
{
    struct bk_message *message = delayed->message;
    if (set->base->journal)
        bk_stored_delete(set->base, BK_RECORD_DELAYED, message->id, message);
    tree_remove(&set->by_id, &message->id);
    tree_remove(&set->by_due, &(struct bk_delayed_key){ delayed->due_ms, message->id });
    list_remove(&delayed->writer->delayed, &delayed->in_account);
    bk_account_refund(set->accounts, delayed->writer, BK_DELAYED_MESSAGES, 1);
    bk_account_refund(set->accounts, delayed->writer, BK_DELAYED_BYTES, bk_message_size(message));
    bk_account_unref(set->accounts, delayed->writer);
    bk_message_unref(set->base, message);
    free(delayed->credentials);
    free(delayed);
}

void bk_delayed_drop(struct bk_delayed_set *set, struct bk_delayed *delayed, enum reason why)
{
    struct bk_content content = bk_message_content(delayed->message);
    bk_base_count_drop(set->base, why);
    bk_base_report(set->base, &(struct bk_event){ .type = EVENT_DROPPED,
                                                  .reason = why,
                                                  .client_id = content.sender,
                                                  .username = content.sender_name,
                                                  .topic = content.topic,
                                                  .detail = "a delayed message" });
    bk_delayed_remove(set, delayed);
}
