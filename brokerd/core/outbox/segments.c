#include "brokerd/core/outbox/segments.h"

#include "brokerd/core/account/account.h"

enum { FIRST_SEGMENT = 1 << 10, LARGEST_SEGMENT = 64 << 10, MAX_PARTS = 64 };

struct bk_segment {
    struct bk_segment *next;
    uint8_t *start; /* of what is unsent */
    uint8_t *end;
    size_t size;                  /* of this block */
    struct bk_shared_tail shared; /* where the bytes are, unless they are in room */
    uint8_t room[];
};

/* Each further outbox is charged less, so that a fan-out does not make its owner look large. */
struct bk_shared_tail bk_segments_hold(struct bk_accounts *accounts, struct bk_account *account,
                                       struct bk_content *content, size_t len)
{
    struct bk_message *message = bk_message_keep(accounts->base, content);
    size_t size = bk_message_body_len(message);
    uint32_t sending = ++bk_message_extra(message)->sending;
    bk_message_lock(accounts->base, message);
    bk_account_charge_shared(accounts, account, BK_BUFFER_BYTES, size / sending,
                             sending == 1 ? size : 0);
    return (struct bk_shared_tail){ message, bk_account_ref(account), (uint32_t)len,
                                    (uint32_t)(size / sending) };
}

void bk_segments_let_go(struct bk_accounts *accounts, struct bk_shared_tail tail)
{
    bool last = --bk_message_extra(tail.message)->sending == 0;
    bk_account_refund_shared(accounts, tail.account, BK_BUFFER_BYTES, tail.charged_bytes,
                             last ? bk_message_body_len(tail.message) : 0);
    bk_message_unlock(accounts->base, tail.message);
    bk_message_unref(accounts->base, tail.message);
    bk_account_unref(accounts, tail.account);
}

static struct bk_segment *add(struct bk_accounts *accounts, struct bk_segments *segments,
                              size_t size)
{
    struct bk_segment *segment = bk_freelist_take(&accounts->base->freelist, size);
    *segment = (struct bk_segment){ .start = segment->room, .end = segment->room, .size = size };
    *(segments->last ? &segments->last->next : &segments->first) = segment;
    segments->last = segment;
    segments->memory_bytes += (uint32_t)size;
    return segment;
}

static void free_first(struct bk_accounts *accounts, struct bk_segments *segments)
{
    struct bk_segment *segment = segments->first;
    segments->first = segment->next;
    if (!segments->first)
        segments->last = NULL;
    segments->unsent_bytes -= (uint32_t)(segment->end - segment->start);
    segments->memory_bytes -= (uint32_t)segment->size;
    if (segment->shared.message)
        bk_segments_let_go(accounts, segment->shared);
    bk_freelist_give(&accounts->base->freelist, segment, segment->size);
}

void bk_segments_clear(struct bk_accounts *accounts, struct bk_segments *segments)
{
    while (segments->first)
        free_first(accounts, segments);
    segments->returned = NULL;
}

/* Each is four times the one before, so that a burst takes few and a single packet little. */
static struct bk_segment *add_with_room(struct bk_accounts *accounts, struct bk_segments *segments,
                                        size_t room)
{
    const struct bk_segment *last = segments->last;
    size_t size = FIRST_SEGMENT;
    if (last && !last->shared.message)
        size = last->size < LARGEST_SEGMENT / 4 ? last->size * 4 : LARGEST_SEGMENT;
    room += sizeof *last;
    return add(accounts, segments, room > size ? room : size);
}

uint8_t *bk_segments_extend(struct bk_accounts *accounts, struct bk_segments *segments, size_t size)
{
    struct bk_segment *last = segments->last;
    if (!last || last->shared.message || size > (size_t)((uint8_t *)last + last->size - last->end))
        last = add_with_room(accounts, segments, size);
    last->end += size;
    /* A fan-out fills more segments side by side than the processor foresees. */
    __builtin_prefetch(last->end + 64, 1);
    __builtin_prefetch(last->end + 128, 1);
    segments->unsent_bytes += (uint32_t)size;
    return last->end - size;
}

void bk_segments_share(struct bk_accounts *accounts, struct bk_segments *segments,
                       struct bk_shared_tail tail)
{
    struct bk_message *m = tail.message;
    struct bk_segment *segment = add(accounts, segments, sizeof *segment);
    segment->shared = tail;
    segment->end = bk_message_extra(m)->body + bk_message_body_len(m);
    segment->start = segment->end - tail.len;
    segments->unsent_bytes += (uint32_t)tail.len;
}

static void consume(struct bk_accounts *accounts, struct bk_segments *segments, size_t len)
{
    while (len && segments->first) {
        struct bk_segment *first = segments->first;
        size_t unsent = (size_t)(first->end - first->start);
        if (len < unsent) {
            first->start += len;
            segments->unsent_bytes -= (uint32_t)len;
            return;
        }
        len -= unsent;
        free_first(accounts, segments);
    }
}

/* The loan is the first count segments, which leave the list. */
static void lend(struct bk_base *base, struct bk_segments *segments, void *conn,
                 const struct bytes *parts, size_t count)
{
    struct bk_segment *loan = segments->first;
    struct bk_segment **link = &segments->first;
    size_t cost = 0;
    for (size_t i = 0; i < count; i++, link = &(*link)->next) {
        segments->unsent_bytes -= (uint32_t)parts[i].len;
        segments->memory_bytes -= (uint32_t)(*link)->size;
        cost += (*link)->size + ((*link)->shared.message ? parts[i].len : 0);
    }
    segments->first = *link;
    *link = NULL;
    if (!segments->first)
        segments->last = NULL;
    base->io.lend(conn, parts, count, loan, cost);
}

bool bk_segments_loan_exceeds(const void *loan, size_t sent)
{
    size_t len = 0;
    for (const struct bk_segment *s = loan; s; s = s->next)
        len += (size_t)(s->end - s->start);
    return len > sent;
}

/* Leaves it no room, so that nothing new gets ahead of the next loan that comes back. */
static void seal(struct bk_segment *segment)
{
    if (segment->shared.message)
        return;
    size_t len = (size_t)(segment->end - segment->start);
    segment->end = (uint8_t *)segment + segment->size;
    segment->start = memmove(segment->end - len, segment->start, len);
}

void bk_segments_take_back(struct bk_accounts *accounts, struct bk_segments *segments, void *loan,
                           size_t sent)
{
    struct bk_segments rest = { .first = loan };
    for (struct bk_segment *s = loan; s; s = s->next) {
        rest.last = s;
        rest.unsent_bytes += (uint32_t)(s->end - s->start);
        rest.memory_bytes += (uint32_t)s->size;
    }
    accounts->base->stats.sent.bytes += sent;
    consume(accounts, &rest, segments ? sent : SIZE_MAX);
    if (!segments || !rest.last)
        return;
    seal(rest.last);
    struct bk_segment **link = segments->returned ? &segments->returned->next : &segments->first;
    rest.last->next = *link;
    *link = rest.first;
    if (!rest.last->next)
        segments->last = rest.last;
    segments->returned = rest.last;
    segments->unsent_bytes += rest.unsent_bytes;
    segments->memory_bytes += rest.memory_bytes;
}

bool bk_segments_write(struct bk_accounts *accounts, struct bk_segments *segments, void *conn)
{
    struct bk_base *base = accounts->base;
    while (segments->first) {
        bool lends = base->io.borrows && base->io.borrows(conn);
        if (segments->returned)
            return false;
        struct bytes parts[MAX_PARTS];
        size_t count = 0;
        size_t offered = 0;
        for (const struct bk_segment *s = segments->first; s && count < MAX_PARTS; s = s->next) {
            parts[count] = bytes_of(s->start, (size_t)(s->end - s->start));
            offered += parts[count++].len;
        }
        if (lends) {
            lend(base, segments, conn, parts, count);
            continue;
        }
        size_t taken = base->io.write(conn, parts, count);
        consume(accounts, segments, taken);
        base->stats.sent.bytes += taken;
        if (taken < offered)
            return false;
    }
    return true;
}
