#include "brokerd/core/replica/append.h"

#include "brokerd/core/replica/direct.h"
#include "common/base/mem.h"

enum {
    PART_BYTES = 512 << 10,
    MOST_UNAPPLIED = 2,
    RETRY_MS = 500,
    RETRY_BYTES_PER_MS = 4 << 10, /* a large entry is given longer */
    ANSWER_MS = 2000,
    STALLED_MS = 1000,
    KEPT_BYTES = 64 << 10,
};

struct entry {
    struct list_node in_order;
    struct buf records; /* freed once it is applied */
    uint64_t counter;   /* of its first batch */
    uint64_t mark;
    uint64_t position; /* 0 until it is applied */
    int64_t since_ms;  /* when it was sealed, and then when it was applied */
    int64_t retry_ms;
    int64_t utc_ms;
    bool awaited;
    bool has_qos0;
};

static struct entry *entry_of(struct list_node *node)
{
    return node ? CONTAINER_OF(node, struct entry, in_order) : NULL;
}

static struct entry *first_unapplied(const struct bk_node *node)
{
    /* From the end, since many may wait for the answer of a node that has died. */
    struct entry *found = NULL;
    struct list_node *first = node->entries.first;
    for (struct list_node *at = first ? first->prev : NULL; at && !entry_of(at)->position;
         at = at == first ? NULL : at->prev)
        found = entry_of(at);
    return found;
}

struct buf *bk_append_begin(struct bk_node *node, enum bk_log_record kind)
{
    node->record_start = bk_codec_begin_record(&node->replication.log.pending, kind);
    return &node->replication.log.pending;
}

uint64_t bk_append_end(struct bk_node *node)
{
    struct bk_journal *log = &node->replication.log;
    bool is_progress = log->pending.ptr[node->record_start] == BK_LOG_PROGRESS;
    bk_codec_end_record(&log->pending, node->record_start);
    if (!node->self)
        log->pending.len = 0;
    /* Progress has its marks already, and only a gate makes anybody wait for them. */
    if (!is_progress)
        log->awaited = ++log->written;
    return log->written;
}

bool bk_append_has_room(const struct bk_node *node)
{
    size_t unapplied = 0;
    for (const struct entry *entry = first_unapplied(node); entry;
         entry = entry_of(entry->in_order.next))
        unapplied++;
    return node->self && unapplied < MOST_UNAPPLIED;
}

static uint64_t count_parts(const struct entry *entry)
{
    return entry->records.len ? (entry->records.len + PART_BYTES - 1) / PART_BYTES : 1;
}

static void offer(struct bk_node *node, struct entry *entry)
{
    struct bytes rest = buf_bytes(&entry->records);
    struct buf *out = &node->batch;
    for (uint64_t i = 0; i < count_parts(entry); i++) {
        size_t len = bk_least(rest.len, PART_BYTES);
        bk_codec_begin_batch(out, BK_BATCH_ENTRY);
        bk_put_number(out, node->self->incarnation);
        bk_put_number(out, entry->counter + i);
        bk_put_number(out, (len < rest.len ? BK_ENTRY_GOES_ON : 0) |
                               (entry->awaited ? BK_ENTRY_AWAITED : 0));
        bk_put_number(out, (uint64_t)(entry->utc_ms > 0 ? entry->utc_ms : 0));
        bk_put_number(out, node->position);
        bk_put_number(out, (uint32_t)node->hash);
        buf_append(out, bytes_of(rest.ptr, len));
        bk_codec_end_batch(out);
        node->io.append(node->io.context, buf_bytes(out));
        rest = bytes_skip(rest, len);
    }
    /* The longer it waits, the more likely the log has it and only the reading is slow. */
    int64_t now_ms = bk_node_now_ms(node);
    entry->retry_ms = now_ms + RETRY_MS + (now_ms - entry->since_ms) / 8 +
                      (int64_t)(node->replication.log.writing_bytes / RETRY_BYTES_PER_MS);
    if (out->cap > KEPT_BYTES)
        buf_deinit(out);
}

void bk_append_seal(struct bk_node *node)
{
    struct bk_journal *log = &node->replication.log;

    struct entry *entry = mem_alloc(sizeof *entry);
    *entry = (struct entry){ .counter = node->counter + 1,
                             .mark = log->written,
                             .since_ms = bk_node_now_ms(node),
                             .utc_ms = node->base->clock.utc_ms,
                             .awaited = log->awaited > node->sealed_mark,
                             .has_qos0 = node->has_qos0 };
    if (entry->awaited)
        bk_direct_put_order(node, &entry->records);
    buf_append(&entry->records, buf_bytes(&log->pending));
    log->pending.len = 0;
    if (log->pending.cap > PART_BYTES)
        buf_deinit(&log->pending);
    log->writing_bytes += entry->records.len;
    node->counter += count_parts(entry);
    node->sealed_mark = log->written;
    node->has_qos0 = false;
    list_append(&node->entries, &entry->in_order);
    offer(node, entry);
    bk_node_due(node, entry->retry_ms);
}

void bk_append_applied(struct bk_node *node)
{
    struct entry *entry = first_unapplied(node);
    if (!entry) /* only a damaged log has more of ours than we wrote */
        return;
    node->replication.log.writing_bytes -= entry->records.len;
    buf_deinit(&entry->records);
    entry->position = node->position;
    node->lease_ends_ms = entry->since_ms + BK_LEASE_MS;
    entry->since_ms = bk_node_now_ms(node);
    node->wake = true;
}

/* A node that keeps all others waiting is no longer waited for. */
static bool is_known(struct bk_node *node, const struct entry *entry)
{
    int64_t deadline_ms = bk_clock_silence_ends_ms(&node->base->clock, entry->since_ms, ANSWER_MS);
    bool known = true;
    BK_MEMBER_EACH(member, node)
    {
        if (!member->live || member == node->self || !member->in_step ||
            member->applied >= entry->position)
            continue;
        member->in_step = bk_node_now_ms(node) < deadline_ms;
        member->catch_up_to = node->position;
        known &= !member->in_step;
    }
    if (!known)
        bk_node_due(node, deadline_ms);
    return known;
}

void bk_append_confirm(struct bk_node *node)
{
    for (struct entry *entry; (entry = entry_of(node->entries.first)) && entry->position &&
                              (!entry->awaited || is_known(node, entry));) {
        node->replication.log.committed = entry->mark;
        /* Only now may its clients go directly again, and the others have applied it. */
        if (entry->has_qos0)
            node->qos0_position = entry->position;
        node->wake = true;
        list_shift(&node->entries);
        free(entry);
    }

    struct entry *oldest = first_unapplied(node);
    node->replication.stalled = bk_append_waiting_ms(node) >= STALLED_MS;
    if (!oldest)
        return;
    if (oldest->retry_ms <= bk_node_now_ms(node)) {
        for (struct entry *entry = oldest; entry; entry = entry_of(entry->in_order.next))
            offer(node, entry);
    }
    bk_node_due(node, oldest->retry_ms);
}

int64_t bk_append_waiting_ms(const struct bk_node *node)
{
    const struct entry *oldest = first_unapplied(node);
    return oldest ? bk_node_now_ms(node) - oldest->since_ms : 0;
}

void bk_append_discard(struct bk_node *node)
{
    for (struct entry *entry; (entry = entry_of(list_shift(&node->entries)));) {
        buf_deinit(&entry->records);
        free(entry);
    }
    buf_deinit(&node->replication.log.pending);
    node->replication.log.writing_bytes = 0;
    node->replication.stalled = node->has_qos0 = false;
    node->counter = node->qos0_position = 0;
}
