#include "brokerd/core/route/retained.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/route/retained_log.h"
#include "common/mqtt/topic.h"

static int compare_topics(const void *key, const struct tree_node *node)
{
    struct bytes a = *(const struct bytes *)key;
    struct bytes b = bk_message_topic(bk_retained_of(node)->message);
    size_t shared = a.len < b.len ? a.len : b.len;
    size_t i = 0;
    while (i + 8 <= shared && memcmp(a.ptr + i, b.ptr + i, 8) == 0)
        i += 8;
    while (i < shared && a.ptr[i] == b.ptr[i])
        i++;
    if (i == shared)
        return (a.len > b.len) - (a.len < b.len);
    return (a.ptr[i] == '/' ? 0 : a.ptr[i]) - (b.ptr[i] == '/' ? 0 : b.ptr[i]);
}

void bk_retained_init(struct bk_retained_set *set, struct bk_accounts *accounts)
{
    *set = (struct bk_retained_set){ .base = accounts->base,
                                     .accounts = accounts,
                                     .topics.compare = compare_topics,
                                     .sys_topics.compare = compare_topics };
}

void bk_retained_clear(struct bk_retained_set *set)
{
    while (set->topics.root)
        bk_retained_remove(set, bk_retained_of(set->topics.root));
    while (set->sys_topics.root)
        bk_retained_remove(set, bk_retained_of(set->sys_topics.root));
    heap_deinit(&set->timers);
    set->timers = (struct heap){ 0 };
}

static bool is_sys(struct bytes topic)
{
    return bytes_starts_with(topic, BYTES("$SYS/"));
}

/* The broker's own figures are free. What a client or a bridge leaves under $SYS is not. */
static bool is_charged(const struct bk_content *content)
{
    return !is_sys(content->topic) || content->sender.len;
}

static struct tree *tree_for(struct bk_retained_set *set, struct bytes topic)
{
    return is_sys(topic) ? &set->sys_topics : &set->topics;
}

struct bk_retained *bk_retained_find(struct bk_retained_set *set, struct bytes topic)
{
    return bk_retained_of(tree_find(tree_for(set, topic), &topic));
}

static size_t memory_of(const struct bk_base *base, size_t size, size_t body_len)
{
    return sizeof(struct bk_retained) + bk_message_resident_size(base, size, body_len);
}

static size_t memory_held(const struct bk_base *base, const struct bk_message *message)
{
    return memory_of(base, bk_message_size(message), bk_message_body_len(message));
}

static bool admits(const struct bk_retained_set *set, const struct bk_account *writer,
                   const struct bk_content *content, const struct bk_message *old)
{
    size_t size = bk_message_size_of(content);
    size_t memory = memory_of(set->base, size, content->properties.len + content->payload.len);
    return bk_limits_admit(set->accounts, writer, BK_RETAINED_BYTES,
                           (struct bk_claim){ size, old ? bk_message_size(old) : 0, 0 }) &&
           bk_limits_admit(set->accounts, writer, BK_RETAINED_MEMORY,
                           (struct bk_claim){ memory, old ? memory_held(set->base, old) : 0, 0 });
}

bool bk_retained_fits(struct bk_retained_set *set, const struct bk_account *writer,
                      const struct bk_content *content)
{
    if (!content->payload.len || !is_charged(content) || admits(set, writer, content, NULL))
        return true;
    const struct bk_retained *old = bk_retained_find(set, content->topic);
    return old && admits(set, writer, content, old->message);
}

static void charge(struct bk_retained_set *set, const struct bk_retained *retained, bool adds)
{
    /* The broker reads its own values back, so they stay in memory. */
    struct bk_content content = bk_message_content(retained->message);
    if (!is_charged(&content)) {
        (adds ? bk_message_lock : bk_message_unlock)(set->base, retained->message);
        return;
    }
    void (*change)(struct bk_accounts *, struct bk_account *, enum bk_resource, uint64_t) =
        adds ? bk_account_charge : bk_account_refund;
    change(set->accounts, retained->writer, BK_RETAINED_BYTES, bk_message_size(retained->message));
    change(set->accounts, retained->writer, BK_RETAINED_MEMORY,
           memory_held(set->base, retained->message));
}

void bk_retained_store(struct bk_retained_set *set, const struct bk_retained *retained)
{
    struct bk_record record = { .kind = BK_RECORD_RETAINED, .id = retained->message->id };
    record.retained = (struct bk_retained_record){ .source = retained->writer->source,
                                                   .user_id = (int64_t)retained->writer->user_id };
    bk_stored_create(set->base, &record, retained->message);
}

static void hold(struct bk_retained_set *set, struct bk_retained *retained,
                 struct bk_account *writer, struct bk_message *message)
{
    retained->message = message;
    retained->writer = bk_account_ref(writer);
    if (set->log)
        bk_retained_log_add(set->log, message);
    charge(set, retained, true);
    if (message->expires_ms != BK_NEVER)
        heap_set(&set->timers, &retained->timer, message->expires_ms + 1);
}

static void let_go(struct bk_retained_set *set, struct bk_retained *retained)
{
    struct bk_message *message = retained->message;
    charge(set, retained, false);
    if (set->base->journal && !is_sys(bk_message_topic(message)))
        bk_stored_delete(set->base, BK_RECORD_RETAINED, message->id, message);
    if (set->log)
        bk_retained_log_remove(set->log, message);
    heap_remove(&set->timers, &retained->timer);
    bk_account_unref(set->accounts, retained->writer);
    bk_message_unref(set->base, message);
}

struct bk_retained *bk_retained_add(struct bk_retained_set *set, struct bk_account *writer,
                                    struct bk_message *message)
{
    struct bytes topic = bk_message_topic(message);
    struct bk_retained *retained = slab_take(&set->base->slab, sizeof *retained);
    *retained = (struct bk_retained){ 0 };
    hold(set, retained, writer, message);
    tree_insert(tree_for(set, topic), &topic, &retained->by_topic);
    return retained;
}

void bk_retained_remove(struct bk_retained_set *set, struct bk_retained *retained)
{
    struct bytes topic = bk_message_topic(retained->message);
    tree_remove(tree_for(set, topic), &topic);
    let_go(set, retained);
    slab_give(&set->base->slab, retained, sizeof *retained);
}

void bk_retained_drop(struct bk_retained_set *set, struct bk_retained *retained, enum reason why)
{
    bk_base_count_drops(set->base, why, 1);
    bk_base_report(set->base, &(struct bk_event){ .type = EVENT_DROPPED,
                                                  .reason = why,
                                                  .topic = bk_message_topic(retained->message) });
    bk_retained_remove(set, retained);
}

bool bk_retained_expire_one(struct bk_retained_set *set)
{
    struct heap_node *node = heap_take(&set->timers, set->base->clock.now_ms);
    if (node)
        bk_retained_drop(set, CONTAINER_OF(node, struct bk_retained, timer),
                         REASON_MESSAGE_EXPIRED);
    return node;
}

void bk_retained_put(struct bk_retained_set *set, struct bk_account *writer,
                     struct bk_content *content)
{
    struct bk_retained *retained = bk_retained_find(set, content->topic);
    if (!content->payload.len) {
        if (retained)
            bk_retained_remove(set, retained);
        return;
    }
    struct bk_message *message = bk_message_keep(set->base, content);
    if (retained) {
        let_go(set, retained);
        hold(set, retained, writer, message);
    } else {
        retained = bk_retained_add(set, writer, message);
    }
    if (set->base->journal && !is_sys(content->topic))
        bk_retained_store(set, retained);
}

static void set_cursor(struct buf *cursor, struct bytes start, struct bytes end)
{
    cursor->len = 0;
    buf_append(cursor, start);
    buf_append(cursor, end);
}

void bk_retained_pass(const struct bk_retained *retained, struct buf *cursor)
{
    set_cursor(cursor, bk_message_topic(retained->message), BYTES("/"));
}

enum step { STEP_MATCH, STEP_SKIP, STEP_END };

/* On STEP_SKIP the cursor has moved to the first key after topic that the filter could match. */
static enum step examine(struct bytes filter, struct bytes topic, struct buf *cursor)
{
    if (topic.ptr[0] == '$' && (filter.ptr[0] == '+' || filter.ptr[0] == '#')) {
        set_cursor(cursor, BYTES("%"), BYTES(""));
        return STEP_SKIP;
    }
    struct bytes rest = topic;
    struct bytes wanted;
    struct bytes level;
    const uint8_t *plus_end = NULL; /* of the last level that a '+' took */
    for (;;) {
        bool more = topic_next_level(&filter, &wanted);
        if (more ? bytes_equal(wanted, BYTES("#")) : !rest.ptr)
            return STEP_MATCH;
        if (!more)
            break;
        if (!topic_next_level(&rest, &level)) {
            set_cursor(cursor, topic, BYTES("/"));
            return STEP_SKIP;
        }
        if (bytes_equal(wanted, BYTES("+"))) {
            plus_end = level.ptr + level.len;
            continue;
        }
        int order = bytes_compare(level, wanted);
        if (order > 0)
            break;
        if (order < 0) {
            set_cursor(cursor, bytes_of(topic.ptr, (size_t)(level.ptr - topic.ptr)), wanted);
            return STEP_SKIP;
        }
    }
    /* Nothing further on this branch can match, so the nearest '+' takes its next value. */
    if (!plus_end)
        return STEP_END;
    set_cursor(cursor, bytes_of(topic.ptr, (size_t)(plus_end - topic.ptr)),
               BYTES(BK_RETAINED_AFTER_BRANCH));
    return STEP_SKIP;
}

struct bk_retained *bk_retained_seek(struct bk_retained_set *set, struct bytes filter,
                                     struct buf *cursor, size_t *budget)
{
    const struct tree *tree = tree_for(set, filter);
    for (; *budget; --*budget) {
        struct bytes from = buf_bytes(cursor);
        struct bk_retained *next = bk_retained_of(tree_from(tree, &from));
        enum step step = next ? examine(filter, bk_message_topic(next->message), cursor) : STEP_END;
        if (step == STEP_END)
            break;
        if (step == STEP_MATCH) {
            --*budget;
            return next;
        }
    }
    return NULL;
}
