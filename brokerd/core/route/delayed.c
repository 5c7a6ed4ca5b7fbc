#include "brokerd/core/route/delayed.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/message/stored.h"
#include "common/mqtt/topic.h"

static int compare_ids(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_id(const void *key, const struct tree_node *node)
{
    return compare_ids(*(const uint64_t *)key,
                       bk_delayed_id(CONTAINER_OF(node, struct bk_delayed, by_id)));
}

static int compare_due(const void *key, const struct tree_node *node)
{
    const struct bk_delayed_key *a = key;
    const struct bk_delayed *b = CONTAINER_OF(node, struct bk_delayed, by_due);
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return compare_ids(a->id, bk_delayed_id(b));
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

/* With the credentials that most have. */
static size_t memory_of(const struct bk_base *base, size_t size, size_t body_len)
{
    return sizeof(struct bk_delayed) + 2 * sizeof(struct bk_credentials) +
           bk_message_resident_size(base, size, body_len);
}

static void charge(struct bk_delayed_set *set, const struct bk_delayed *delayed, bool adds)
{
    size_t size = bk_message_size(delayed->message);
    void (*change)(struct bk_accounts *, struct bk_account *, enum bk_resource, uint64_t) =
        adds ? bk_account_charge : bk_account_refund;
    change(set->accounts, delayed->writer, BK_DELAYED_MESSAGES, 1);
    change(set->accounts, delayed->writer, BK_DELAYED_BYTES, size);
    change(set->accounts, delayed->writer, BK_DELAYED_MEMORY,
           memory_of(set->base, size, bk_message_body_len(delayed->message)));
}

bool bk_delayed_load(struct bk_delayed_set *set)
{
    enum { READ_AHEAD = 64 };
    if (!bk_message_is_paged_out(bk_delayed_first(set)->message))
        return true;
    size_t bytes = 0;
    for (size_t i = 0; i < bk_least(tree_count(&set->by_due), READ_AHEAD); i++) {
        const struct bk_delayed *next =
            CONTAINER_OF(tree_at(&set->by_due, i), struct bk_delayed, by_due);
        if (next->due_ms > set->base->clock.now_ms || bytes > set->base->budget.bodies / 4)
            break;
        bk_paging_need(set->base, next->message);
        bytes += bk_message_body_len(next->message);
    }
    return false;
}

struct bk_delayed *bk_delayed_find(const struct bk_delayed_set *set, uint64_t id)
{
    struct tree_node *node = tree_find(&set->by_id, &id);
    return node ? CONTAINER_OF(node, struct bk_delayed, by_id) : NULL;
}

bool bk_delayed_fits(const struct bk_delayed_set *set, const struct bk_account *writer,
                     const struct bk_content *content)
{
    size_t memory = memory_of(set->base, bk_message_size_of(content),
                              content->properties.len + content->payload.len);
    return bk_limits_admit(set->accounts, writer, BK_DELAYED_MEMORY,
                           (struct bk_claim){ .amount = memory }) &&
           bk_limits_admit(set->accounts, writer, BK_DELAYED_MESSAGES,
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
    uint64_t id = bk_delayed_id(delayed);
    tree_insert(&set->by_id, &id, &delayed->by_id);
    tree_insert(&set->by_due, &(struct bk_delayed_key){ due_ms, id }, &delayed->by_due);
    charge(set, delayed, true);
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
    uint64_t id = bk_delayed_id(delayed);
    tree_remove(&set->by_id, &id);
    tree_remove(&set->by_due, &(struct bk_delayed_key){ delayed->due_ms, id });
    list_remove(&delayed->writer->delayed, &delayed->in_account);
    charge(set, delayed, false);
    bk_account_unref(set->accounts, delayed->writer);
    bk_message_unref(set->base, message);
    free(delayed->credentials);
    free(delayed);
}

void bk_delayed_drop(struct bk_delayed_set *set, struct bk_delayed *delayed, enum reason why)
{
    struct bk_content content = bk_message_content(delayed->message);
    bk_base_count_drops(set->base, why, 1);
    bk_base_report(set->base, &(struct bk_event){ .type = EVENT_DROPPED,
                                                  .reason = why,
                                                  .client_id = content.sender,
                                                  .username = content.sender_name,
                                                  .topic = content.topic,
                                                  .detail = "a delayed message" });
    bk_delayed_remove(set, delayed);
}
