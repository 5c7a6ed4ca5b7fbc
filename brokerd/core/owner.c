#include "brokerd/core/owner.h"

#include <stdlib.h>

static struct bytes key_name(enum bk_source source, struct bytes name)
{
    return source == BK_SOURCE_BUILTIN ? BYTES("") : name;
}

static uint64_t hash_of(const struct bk_identity *identity)
{
    return bytes_hash(key_name(identity->source, identity->name),
                      identity->user_id << 8 | identity->source);
}

struct bk_owner *bk_owner_find(const struct bk_core *core, const struct bk_identity *identity)
{
    struct bytes name = key_name(identity->source, identity->name);
    for (struct table_node *n = table_find(&core->owners, hash_of(identity)); n;
         n = table_find_next(n)) {
        struct bk_owner *owner = CONTAINER_OF(n, struct bk_owner, by_identity);
        if (owner->source == identity->source && owner->user_id == identity->user_id &&
            bytes_equal(key_name(owner->source, bk_owner_name(owner)), name))
            return owner;
    }
    return NULL;
}

struct bk_owner *bk_owner_ref(struct bk_core *core, const struct bk_identity *identity)
{
    struct bk_owner *owner = bk_owner_find(core, identity);
    if (!owner) {
        owner = mem_alloc(sizeof *owner + identity->name.len);
        *owner = (struct bk_owner){ .rates = bk_debts_take(&core->debts, hash_of(identity)),
                                    .user_id = identity->user_id,
                                    .name_len = (uint16_t)identity->name.len,
                                    .source = (uint8_t)identity->source };
        bytes_put(owner->name, identity->name);
        table_insert(&core->owners, &owner->by_identity, hash_of(identity));
    }
    owner->refs++;
    return owner;
}

void bk_owner_unref(struct bk_core *core, struct bk_owner *owner)
{
    if (--owner->refs)
        return;
    table_remove(&core->owners, &owner->by_identity);
    bk_debts_keep(&core->debts, owner->by_identity.hash, owner->rates, core->now_ms);
    free(owner);
}

static void rank(struct bk_core *core, struct bk_owner *owner)
{
    if (owner->offline_count)
        heap_set(&core->largest_owners, &owner->by_offline_count, -(int64_t)owner->offline_count);
    else
        heap_remove(&core->largest_owners, &owner->by_offline_count);
}

void bk_owner_add(struct bk_core *core, struct bk_owner *owner, struct list_node *session,
                  bool online)
{
    list_append(online ? &owner->online : &owner->offline, session);
    if (online) {
        if (++core->stats.connected > core->stats.most_connected)
            core->stats.most_connected = core->stats.connected;
        return;
    }
    core->stats.offline++;
    owner->offline_count++;
    rank(core, owner);
}

void bk_owner_remove(struct bk_core *core, struct bk_owner *owner, struct list_node *session,
                     bool online)
{
    list_remove(online ? &owner->online : &owner->offline, session);
    if (online) {
        core->stats.connected--;
        return;
    }
    core->stats.offline--;
    owner->offline_count--;
    rank(core, owner);
}

const char *bk_source_name(enum bk_source source)
{
    static const char *const names[] = {
        [BK_SOURCE_ANONYMOUS] = "anonymous",
        [BK_SOURCE_BUILTIN] = "builtin",
        [BK_SOURCE_SQL] = "sql",
        [BK_SOURCE_JWT] = "jwt",
        [BK_SOURCE_HTTP] = "http",
        [BK_SOURCE_CERTIFICATE] = "certificate",
        [BK_SOURCE_BROKER] = "broker",
    };
    return (size_t)source < ARRAY_LEN(names) ? names[source] : "unknown";
}
