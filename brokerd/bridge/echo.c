#include "brokerd/bridge/echo.h"

#include <stdlib.h>

/* Equal messages share an entry. Only their hash is kept. */
struct kind {
    struct table_node by_content;
    struct list_node by_age;
    struct hash128 hash;
    int64_t sent_ms; /* of the latest */
    size_t owed;
};

static void forget(struct bk_echoes *echoes, struct kind *kind)
{
    table_remove(&echoes->by_content, &kind->by_content);
    list_remove(&echoes->by_age, &kind->by_age);
    free(kind);
}

static struct kind *oldest(const struct bk_echoes *echoes)
{
    return echoes->by_age.first ? CONTAINER_OF(echoes->by_age.first, struct kind, by_age) : NULL;
}

void bk_echoes_deinit(struct bk_echoes *echoes)
{
    LIST_EACH (node, &echoes->by_age)
        free(CONTAINER_OF(node, struct kind, by_age));
    table_deinit(&echoes->by_content);
    *echoes = (struct bk_echoes){ 0 };
}

/* The peer may have dropped a message unannounced; its entry must not cancel another for ever. */
static void forget_overdue(struct bk_echoes *echoes, int64_t now_ms)
{
    int64_t limit_ms = now_ms - BK_ECHO_PATIENCE_MS;
    if (echoes->resumed_ms > limit_ms)
        return;
    while (oldest(echoes) && oldest(echoes)->sent_ms <= limit_ms)
        forget(echoes, oldest(echoes));
}

static struct hash128 hash_of(struct bytes topic, struct bytes payload)
{
    return bytes_hash128(payload, bytes_hash128(topic, HASH128_START));
}

static struct kind *find(const struct bk_echoes *echoes, struct hash128 hash)
{
    for (struct table_node *n = table_find(&echoes->by_content, hash.low); n;
         n = table_find_next(n)) {
        struct kind *kind = CONTAINER_OF(n, struct kind, by_content);
        if (hash128_equal(kind->hash, hash))
            return kind;
    }
    return NULL;
}

void bk_echoes_expect(struct bk_echoes *echoes, struct bytes topic, struct bytes payload,
                      int64_t now_ms)
{
    forget_overdue(echoes, now_ms);
    struct hash128 hash = hash_of(topic, payload);
    struct kind *kind = find(echoes, hash);
    if (kind) {
        list_remove(&echoes->by_age, &kind->by_age);
    } else {
        if (echoes->by_content.count == BK_ECHO_MAX_KINDS)
            forget(echoes, oldest(echoes));
        kind = mem_zalloc(sizeof *kind);
        kind->hash = hash;
        table_insert(&echoes->by_content, &kind->by_content, hash.low);
    }
    kind->sent_ms = now_ms;
    kind->owed++;
    list_append(&echoes->by_age, &kind->by_age);
}

bool bk_echoes_cancel(struct bk_echoes *echoes, struct bytes topic, struct bytes payload,
                      int64_t now_ms)
{
    forget_overdue(echoes, now_ms);
    struct kind *kind = oldest(echoes) ? find(echoes, hash_of(topic, payload)) : NULL;
    if (!kind)
        return false;
    if (--kind->owed == 0)
        forget(echoes, kind);
    return true;
}

void bk_echoes_resume(struct bk_echoes *echoes, int64_t now_ms)
{
    echoes->resumed_ms = now_ms;
}
