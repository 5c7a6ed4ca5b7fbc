#include "brokerd/core/account/account.h"

#include <assert.h>

/* A built-in user is known by its id, so that a later namesake is someone else. */
static struct bk_owner_key key_of(enum bk_source source, uint64_t user_id, struct bytes name)
{
    return (struct bk_owner_key){ user_id << 8 | source,
                                  source == BK_SOURCE_BUILTIN ? BYTES("") : name };
}

static struct bk_owner_key key_of_account(const struct bk_account *account)
{
    return key_of(account->source, account->user_id, bk_account_name(account));
}

void bk_accounts_init(struct bk_accounts *accounts, struct bk_base *base)
{
    *accounts = (struct bk_accounts){ .base = base };
    bk_accounts_budget(accounts);
    accounts->broker =
        bk_account_open(accounts, &(struct bk_identity){ .source = BK_SOURCE_BROKER });
}

void bk_accounts_deinit(struct bk_accounts *accounts)
{
    bk_account_unref(accounts, accounts->broker);
    for (size_t i = 0; i < BK_RESOURCE_COUNT; i++)
        assert(!accounts->total[i]);
    for (size_t i = 0; i < BK_RANKED_COUNT; i++)
        heap_deinit(&accounts->owners[i]);
    bk_saved_rates_clear(&accounts->saved_rates);
    table_deinit(&accounts->by_owner);
    table_deinit(&accounts->addresses);
}

void bk_accounts_budget(struct bk_accounts *accounts)
{
    struct bk_base *base = accounts->base;
    bk_budget_divide(&base->budget, &base->settings, base->promised,
                     accounts->total[BK_QUEUED_BYTES]);
    bk_freelist_limit(&base->freelist, base->budget.spare);
    accounts->saved_rates.most_bytes = base->budget.saved_rates;
}

static struct bk_account *ranked_account(const struct heap_node *node, enum bk_resource resource)
{
    return CONTAINER_OF(node - resource, struct bk_account, by_use);
}

static uint64_t weigh_account(const struct heap_node *node, const void *context)
{
    enum bk_resource resource = *(const enum bk_resource *)context;
    return ranked_account(node, resource)->used[resource];
}

size_t bk_accounts_largest(struct bk_accounts *accounts, enum bk_resource resource,
                           struct bk_account **out, size_t max)
{
    struct heap *ranking = &accounts->owners[resource];
    struct heap_node *nodes[BK_MOST_RANKED];
    size_t count = max == 1 ? (nodes[0] = bk_ranking_top(ranking, weigh_account, &resource)) != NULL
                            : bk_ranking_list(ranking, weigh_account, &resource, nodes,
                                              bk_least(max, BK_MOST_RANKED));
    for (size_t i = 0; i < count; i++)
        out[i] = ranked_account(nodes[i], resource);
    return count;
}

struct bk_account *bk_account_find(const struct bk_accounts *accounts,
                                   const struct bk_identity *owner)
{
    struct bk_owner_key key = key_of(owner->source, owner->user_id, owner->name);
    for (struct table_node *n = table_find(&accounts->by_owner, bk_owner_key_hash(key)); n;
         n = table_find_next(n)) {
        struct bk_account *account = CONTAINER_OF(n, struct bk_account, by_owner);
        if (account->user_id == owner->user_id && bk_owner_key_equal(key_of_account(account), key))
            return account;
    }
    return NULL;
}

struct bk_account *bk_account_open(struct bk_accounts *accounts, const struct bk_identity *owner)
{
    struct bk_account *account = bk_account_find(accounts, owner);
    if (account)
        return bk_account_ref(account);
    struct bk_owner_key key = key_of(owner->source, owner->user_id, owner->name);
    account = mem_alloc(sizeof *account + owner->name.len);
    *account = (struct bk_account){ .rates = bk_saved_rates_take(&accounts->saved_rates, key),
                                    .user_id = owner->user_id,
                                    .refs = 1,
                                    .name_len = (uint16_t)owner->name.len,
                                    .source = (uint8_t)owner->source };
    bytes_put(account->name, owner->name);
    table_insert(&accounts->by_owner, &account->by_owner, bk_owner_key_hash(key));
    return account;
}

void bk_account_unref(struct bk_accounts *accounts, struct bk_account *account)
{
    if (--account->refs)
        return;
    for (size_t i = 0; i < BK_RESOURCE_COUNT; i++)
        assert(!account->used[i]);
    for (size_t i = 0; i < BK_RANKED_COUNT; i++)
        heap_remove(&accounts->owners[i], &account->by_use[i]);
    for (size_t i = 0; i < BK_HELD_COUNT; i++)
        heap_deinit(&account->holders[i]);
    table_remove(&accounts->by_owner, &account->by_owner);
    bk_saved_rates_keep(&accounts->saved_rates, key_of_account(account), account->rates,
                        accounts->base->clock.now_ms);
    free(account);
}

struct bk_message *bk_account_hold(struct bk_accounts *accounts, struct bk_account *account,
                                   struct bk_content *content)
{
    struct bk_message *message = bk_message_keep(accounts->base, content);
    size_t size = bk_message_size(message);
    bk_account_charge_shared(accounts, account, BK_QUEUED_BYTES, size,
                             message->queued++ ? 0 : size);
    return message;
}

void bk_account_let_go(struct bk_accounts *accounts, struct bk_account *account,
                       struct bk_message *message)
{
    size_t size = bk_message_size(message);
    bk_account_refund_shared(accounts, account, BK_QUEUED_BYTES, size,
                             --message->queued ? 0 : size);
    bk_message_unref(accounts->base, message);
}
