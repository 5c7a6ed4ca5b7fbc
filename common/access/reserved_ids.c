#include "common/access/reserved_ids.h"

#include "common/access/client_ids.h"
#include "common/base/mem.h"

/* The text is not kept: the node's hash and this half stand in for it. */
struct reservation {
    struct table_node node;
    uint64_t hash_high;
    size_t holders;
};

static struct hash128 key_of(struct bytes spelled, size_t strength)
{
    return bytes_hash128(spelled, (struct hash128){ strength, 0 });
}

static struct reservation *find(const struct reserved_ids *ids, struct hash128 key)
{
    for (struct table_node *n = table_find(&ids->by_text, key.low); n; n = table_find_next(n)) {
        struct reservation *reservation = CONTAINER_OF(n, struct reservation, node);
        if (reservation->hash_high == key.high)
            return reservation;
    }
    return NULL;
}

void reserved_ids_deinit(struct reserved_ids *ids)
{
    struct table_node *next = NULL;
    for (struct table_node *node = table_walk(&ids->by_text, NULL); node; node = next) {
        next = table_walk(&ids->by_text, node);
        slab_give(&ids->slab, CONTAINER_OF(node, struct reservation, node),
                  sizeof(struct reservation));
    }
    table_deinit(&ids->by_text);
    buf_deinit(&ids->prefix_counts);
    buf_deinit(&ids->spelled);
    *ids = (struct reserved_ids){ 0 };
}

void reserved_ids_add(struct bytes pattern, const struct acl_subject *subject, void *set)
{
    struct reserved_ids *ids = set;
    size_t strength = client_ids_expand(pattern, subject, &ids->spelled);
    if (strength <= CLIENT_ID_ANY)
        return;
    struct hash128 key = key_of(buf_bytes(&ids->spelled), strength);
    struct reservation *reservation = find(ids, key);
    if (!reservation) {
        reservation = slab_take(&ids->slab, sizeof *reservation);
        *reservation = (struct reservation){ .hash_high = key.high };
        table_insert(&ids->by_text, &reservation->node, key.low);
    }
    reservation->holders++;
    if (strength == CLIENT_ID_EXACT)
        return;
    while (BUF_COUNT(&ids->prefix_counts, uint32_t) <= ids->spelled.len)
        *BUF_PUSH(&ids->prefix_counts, uint32_t) = 0;
    BUF_ITEMS(&ids->prefix_counts, uint32_t)[ids->spelled.len]++;
}

void reserved_ids_remove(struct bytes pattern, const struct acl_subject *subject, void *set)
{
    struct reserved_ids *ids = set;
    size_t strength = client_ids_expand(pattern, subject, &ids->spelled);
    if (strength <= CLIENT_ID_ANY)
        return;
    struct reservation *reservation = find(ids, key_of(buf_bytes(&ids->spelled), strength));
    if (--reservation->holders == 0) {
        table_remove(&ids->by_text, &reservation->node);
        slab_give(&ids->slab, reservation, sizeof *reservation);
    }
    if (strength != CLIENT_ID_EXACT)
        BUF_ITEMS(&ids->prefix_counts, uint32_t)[ids->spelled.len]--;
}

size_t reserved_ids_strength(const struct reserved_ids *ids, struct bytes client_id)
{
    if (ids->by_text.count && find(ids, key_of(client_id, CLIENT_ID_EXACT)))
        return CLIENT_ID_EXACT;
    for (size_t len = BUF_COUNT(&ids->prefix_counts, uint32_t); len-- > 1;) {
        if (len <= client_id.len && BUF_ITEMS(&ids->prefix_counts, uint32_t)[len] &&
            find(ids, key_of(bytes_of(client_id.ptr, len), CLIENT_ID_ANY + len)))
            return CLIENT_ID_ANY + len;
    }
    return CLIENT_ID_NO_CLAIM;
}
