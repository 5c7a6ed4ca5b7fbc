#include "brokerd/bridge/echo.h"

#include <stdlib.h>
#include <xxhash.h>

enum { MAX_PAID = 4096 };

/* Equal messages share an entry. It is in the list `paid` while none is owed. */
struct kind {
    struct table_node by_digest;
    struct list_node by_age;
    struct hash128 digest;
    int64_t sent_ms; /* of the latest */
    uint32_t owed;
    bool stored;
    bool echoed;
};

struct flight {
    struct table_node by_packet_id;
    struct hash128 digest;
};

struct hash128 bk_echo_digest(uint64_t seed, struct bytes topic, struct bytes payload)
{
    XXH128_hash_t named = XXH3_128bits_withSeed(topic.ptr, topic.len, seed);
    XXH128_hash_t whole = XXH3_128bits_withSeed(payload.ptr, payload.len, named.low64);
    return (struct hash128){ whole.low64, whole.high64 ^ named.high64 };
}

static uint64_t place_of(struct hash128 digest)
{
    return bytes_hash(bytes_of(&digest, sizeof digest), 0);
}

static struct kind *first_of(const struct list *list)
{
    return list->first ? CONTAINER_OF(list->first, struct kind, by_age) : NULL;
}

static struct kind *find(const struct bk_echoes *echoes, struct hash128 digest)
{
    for (struct table_node *n = table_find(&echoes->by_digest, place_of(digest)); n;
         n = table_find_next(n)) {
        struct kind *kind = CONTAINER_OF(n, struct kind, by_digest);
        if (hash128_equal(kind->digest, digest))
            return kind;
    }
    return NULL;
}

static void unlist(struct bk_echoes *echoes, struct kind *kind)
{
    list_remove(kind->owed ? &echoes->owed : &echoes->paid, &kind->by_age);
    echoes->paid_count -= !kind->owed;
}

static void set_owed(struct bk_echoes *echoes, struct kind *kind, uint32_t owed)
{
    if (kind->stored && echoes->changed && owed != kind->owed)
        echoes->changed(echoes, kind->digest, owed);
    kind->owed = owed;
}

static void forget(struct bk_echoes *echoes, struct kind *kind)
{
    unlist(echoes, kind);
    set_owed(echoes, kind, 0);
    table_remove(&echoes->by_digest, &kind->by_digest);
    free(kind);
}

void bk_echoes_clear(struct bk_echoes *echoes, bool tell)
{
    LIST_EACH (node, &echoes->owed) {
        struct kind *kind = CONTAINER_OF(node, struct kind, by_age);
        if (tell)
            set_owed(echoes, kind, 0);
        free(kind);
    }
    LIST_EACH (node, &echoes->paid)
        free(CONTAINER_OF(node, struct kind, by_age));
    table_deinit(&echoes->by_digest);
    for (struct table_node *n = table_walk(&echoes->in_flight, NULL), *next; n; n = next) {
        next = table_walk(&echoes->in_flight, n);
        free(CONTAINER_OF(n, struct flight, by_packet_id));
    }
    table_deinit(&echoes->in_flight);
    *echoes = (struct bk_echoes){ .changed = echoes->changed };
}

bool bk_echoes_forget_overdue(struct bk_echoes *echoes, int64_t now_ms)
{
    int64_t limit_ms = now_ms - BK_ECHO_PATIENCE_MS;
    bool unechoed = false;
    for (struct kind *kind; echoes->resumed_ms <= limit_ms && (kind = first_of(&echoes->owed)) &&
                            kind->sent_ms <= limit_ms;) {
        unechoed |= echoes->cancelled_ms < kind->sent_ms;
        forget(echoes, kind);
    }
    return unechoed;
}

void bk_echoes_expect(struct bk_echoes *echoes, struct hash128 digest, bool stored, int64_t now_ms)
{
    struct kind *kind = find(echoes, digest);
    if (kind) {
        unlist(echoes, kind);
    } else {
        if (echoes->by_digest.count - echoes->paid_count == BK_ECHO_MAX_KINDS)
            forget(echoes, first_of(&echoes->owed));
        kind = mem_zalloc(sizeof *kind);
        kind->digest = digest;
        table_insert(&echoes->by_digest, &kind->by_digest, place_of(digest));
    }
    kind->sent_ms = now_ms;
    kind->stored |= stored;
    set_owed(echoes, kind, kind->owed + 1);
    list_append(&echoes->owed, &kind->by_age);
}

bool bk_echoes_know(const struct bk_echoes *echoes, struct hash128 digest)
{
    return find(echoes, digest);
}

void bk_echoes_keep(struct bk_echoes *echoes, uint16_t packet_id, struct hash128 digest)
{
    struct flight *flight = mem_zalloc(sizeof *flight);
    bk_echoes_take(echoes, packet_id, &flight->digest); /* one that was never answered */
    flight->digest = digest;
    table_insert(&echoes->in_flight, &flight->by_packet_id, packet_id);
}

bool bk_echoes_take(struct bk_echoes *echoes, uint16_t packet_id, struct hash128 *digest)
{
    struct table_node *node = table_find(&echoes->in_flight, packet_id);
    if (!node)
        return false;
    struct flight *flight = CONTAINER_OF(node, struct flight, by_packet_id);
    *digest = flight->digest;
    table_remove(&echoes->in_flight, node);
    free(flight);
    return true;
}

static void pay(struct bk_echoes *echoes, struct kind *kind)
{
    set_owed(echoes, kind, kind->owed - 1);
    if (kind->owed)
        return;
    list_remove(&echoes->owed, &kind->by_age);
    list_append(&echoes->paid, &kind->by_age);
    if (++echoes->paid_count > MAX_PAID)
        forget(echoes, first_of(&echoes->paid));
}

void bk_echoes_withdraw(struct bk_echoes *echoes, struct hash128 digest)
{
    struct kind *kind = find(echoes, digest);
    if (kind && kind->owed == 1 && !kind->echoed)
        forget(echoes, kind);
    else if (kind && kind->owed)
        pay(echoes, kind);
}

bool bk_echoes_cancel(struct bk_echoes *echoes, struct hash128 digest, bool dup, int64_t now_ms)
{
    struct kind *kind = find(echoes, digest);
    if (kind && kind->echoed && dup) /* our acknowledgement was lost */
        return true;
    if (!kind || !kind->owed)
        return false;
    kind->echoed = true;
    echoes->cancelled_ms = now_ms;
    pay(echoes, kind);
    return true;
}

void bk_echoes_resume(struct bk_echoes *echoes, int64_t now_ms)
{
    echoes->resumed_ms = now_ms;
}
