#include "brokerd/core/queue/reads.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/refill.h"
#include "brokerd/core/queue/sanity.h"
#include "brokerd/store/change.h"

enum {
    READS_PER_KIND = 512,
    /* Taking it in holds the loop for a millisecond or two. */
    ROUND_BYTES = 512 << 10,
};

static void ask_for_bodies(struct bk_base *base)
{
    struct buf *wanted = &base->bodies.wanted;
    size_t count = bk_least(BUF_COUNT(wanted, struct bk_message *), READS_PER_KIND);
    for (size_t i = 0; i < count; i++) {
        struct bk_message *message = BUF_ITEMS(wanted, struct bk_message *)[i];
        *BUF_PUSH(&base->journal->reads.list, struct bk_read) = (struct bk_read){
            .kind = BK_RECORD_MESSAGE, .id = bk_message_record_id(message), .asker = message
        };
    }
    if (count)
        buf_consume(wanted, count * sizeof(struct bk_message *));
}

/* Returns how much more the round must read so that evicting keeps up with the publishers. */
static uint64_t ask_for_chunks(struct bk_queues *queues, uint64_t round_bytes)
{
    struct bk_journal *journal = queues->base->journal;
    size_t count = 0;
    for (const struct list_node *n = queues->wanted.first; n && count < READS_PER_KIND; n = n->next)
        count++;
    uint64_t owed = 0;
    for (size_t i = 0; i < count; i++) {
        struct bk_backlog *backlog =
            CONTAINER_OF(list_shift(&queues->wanted), struct bk_backlog, in_wanted);
        /* A failing store may still show the chunks that were at those positions before. */
        if (journal->failing && backlog->front_mark > journal->applied) {
            bk_backlog_want(queues, backlog);
            continue;
        }
        uint64_t excess = backlog->queue ? bk_evict_excess(queues, backlog->queue) : 0;
        /* What is only deleted takes no memory. */
        uint64_t bytes = backlog->queue ? round_bytes : 4 * (uint64_t)ROUND_BYTES;
        backlog->reading = true;
        owed += backlog->queue ? excess : bytes / count;
        *BUF_PUSH(&journal->reads.list, struct bk_read) = (struct bk_read){
            .kind = BK_RECORD_CHUNK,
            .id = bk_backlog_chunk_id(backlog, backlog->first),
            .end = bk_backlog_chunk_id(backlog, backlog->first + backlog->sum.count),
            .max_bytes = excess ? excess : bytes / count,
            .asker = backlog,
        };
    }
    return owed;
}

void bk_reads_ask(struct bk_queues *queues)
{
    struct bk_base *base = queues->base;
    struct bk_journal *journal = base->journal;
    if (!journal || journal->reads.list.len || (journal->busy && !journal->failing) ||
        bk_storage_verdict(base, BK_REQUEST_READ_BACK) != BK_SERVE)
        return;
    uint64_t round_bytes = bk_least(base->budget.window / 4, ROUND_BYTES);
    /* Bodies and chunks take turns at going first, since a round ends when it has read enough. */
    queues->bodies_first = !queues->bodies_first;
    if (queues->bodies_first)
        ask_for_bodies(base);
    uint64_t owed = ask_for_chunks(queues, round_bytes);
    if (!queues->bodies_first)
        ask_for_bodies(base);
    journal->reads.max_bytes = round_bytes + bk_least(owed, 2 * base->budget.behind);
}

static void take_body(struct bk_base *base, struct bk_message *message, struct bytes found,
                      bk_unreadable_fn *unreadable, void *context)
{
    struct bk_change change;
    struct bk_record record;
    bool sane = bk_change_read(&found, &change) && bk_change_decode(&change, &record) &&
                bk_record_is_sane(&record);
    bk_paging_found(base, message, sane ? &record : NULL);
    if (message->unreadable)
        unreadable(context, message);
    bk_message_unref(base, message);
}

/* It goes to the front of the line. */
static void ask_again(struct bk_queues *queues, const struct bk_read *read)
{
    if (read->kind == BK_RECORD_MESSAGE) {
        struct buf *wanted = &queues->base->bodies.wanted;
        size_t len = wanted->len;
        BUF_PUSH(wanted, struct bk_message *);
        memmove(wanted->ptr + sizeof(struct bk_message *), wanted->ptr, len);
        BUF_ITEMS(wanted, struct bk_message *)[0] = read->asker;
        return;
    }
    struct bk_backlog *backlog = read->asker;
    backlog->reading = false;
    list_prepend(&queues->wanted, &backlog->in_wanted);
}

bool bk_reads_take(struct bk_queues *queues, bk_unreadable_fn *unreadable, void *context)
{
    struct bk_reads *reads = &queues->base->journal->reads;
    const struct bk_read *list = BUF_ITEMS(&reads->list, struct bk_read);
    size_t count = BUF_COUNT(&reads->list, struct bk_read);
    bool any = false;
    queues->just_read = true;
    for (size_t i = count; i-- > 0;) {
        if (!list[i].done)
            ask_again(queues, &list[i]);
    }
    for (const struct bk_read *read = list; read < list + count; read++) {
        if (!read->done)
            continue;
        any = true;
        struct bytes found =
            read->len ? bytes_of(reads->found.ptr + read->offset, read->len) : BYTES("");
        if (read->kind == BK_RECORD_MESSAGE) {
            take_body(queues->base, read->asker, found, unreadable, context);
        } else {
            ((struct bk_backlog *)read->asker)->reading = false;
            bk_refill(queues, read->asker, found);
        }
    }
    bk_reads_clear(reads);
    return any;
}

void bk_reads_cancel(struct bk_queues *queues)
{
    struct bk_base *base = queues->base;
    if (!base->journal)
        return;
    struct bk_reads *reads = &base->journal->reads;
    for (size_t i = 0; i < BUF_COUNT(&reads->list, struct bk_read); i++)
        ask_again(queues, &BUF_ITEMS(&reads->list, struct bk_read)[i]);
    bk_reads_clear(reads);
    for (size_t i = 0; i < BUF_COUNT(&base->bodies.wanted, struct bk_message *); i++)
        bk_message_unref(base, BUF_ITEMS(&base->bodies.wanted, struct bk_message *)[i]);
    base->bodies.wanted.len = 0;
}
