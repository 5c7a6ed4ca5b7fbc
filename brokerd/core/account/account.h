/* What each owner holds. An owner is whoever logged in: a built-in user, a name in an outside
 * source, all anonymous clients together, or the broker itself. Everything that a client can grow
 * is charged to its owner's account, and refunded when it goes; limits.h says whether it may grow.
 *
 * A queue is charged to the owner of its session, and a retained or delayed message to its writer.
 */
#pragma once

#include "brokerd/core/account/ranking.h"
#include "brokerd/core/account/saved_rates.h"
#include "brokerd/core/message/message.h"

enum bk_resource {
    /* When one of these is over its limit, something of the owner who holds most gives way. */
    BK_QUEUED_BYTES, /* messages that wait, in memory or on disk, or are in flight */
    BK_QOS0_BYTES,   /* of those, the ones that wait at QoS 0 */
    BK_BUFFER_BYTES, /* unhandled input and unsent output */
    BK_LOGIN_BYTES,  /* the same before a login, charged to the broker */
    BK_OFFLINE_SESSIONS,
    /* More of these is refused. */
    BK_SESSION_BYTES, /* client ids, subscriptions, wills, topic aliases and receipts */
    BK_RETAINED_BYTES,
    BK_DELAYED_BYTES,
    BK_RETAINED_MEMORY, /* these two leave out what can be paged out */
    BK_DELAYED_MEMORY,
    BK_DELAYED_MESSAGES,
    BK_CONNECTIONS,
    /* With too much of these, more messages wait instead of being sent. */
    BK_FLIGHT_BYTES, /* of the queued bytes */
    BK_FLIGHT_NAMES, /* of those, topics and names of unusual length, which cannot be paged out */
    BK_RESOURCE_COUNT,

    BK_HELD_COUNT = BK_LOGIN_BYTES + 1,     /* an account ranks its holders of the first few */
    BK_RANKED_COUNT = BK_DELAYED_BYTES + 1, /* and the accounts are ranked by these */
};

struct bk_account {
    uint64_t used[BK_RESOURCE_COUNT];
    struct table_node by_owner;
    /* What belongs to it, listed by the layers above. */
    struct list online;  /* clients' sessions */
    struct list offline; /* the longest absent first */
    struct list wills;   /* sessions of BK_KIND_WILL */
    struct list delayed;
    struct bk_rates *rates; /* for limits of user scope, once one has applied */
    uint64_t user_id;
    struct heap holders[BK_HELD_COUNT]; /* rankings of its queues and connections */
    struct heap_node by_use[BK_RANKED_COUNT];
    uint32_t refs;
    uint16_t name_len;
    uint8_t source; /* enum bk_source */
    uint8_t name[];
};

struct bk_accounts {
    struct bk_base *base;
    uint64_t total[BK_RESOURCE_COUNT];
    struct heap owners[BK_RANKED_COUNT]; /* rankings */
    struct bk_account *broker;
    struct table by_owner;
    struct table addresses; /* see addresses.h */
    struct bk_saved_rates saved_rates;
};

void bk_accounts_init(struct bk_accounts *accounts, struct bk_base *base);
/* Everything has been refunded. */
void bk_accounts_deinit(struct bk_accounts *accounts);

/* Divides the memory and the disk again, after a change of the settings or of either. */
void bk_accounts_budget(struct bk_accounts *accounts);
/* Fills out with those that hold most of a ranked resource, and returns how many there are. */
enum { BK_MOST_RANKED = 20 };
size_t bk_accounts_largest(struct bk_accounts *accounts, enum bk_resource resource,
                           struct bk_account **out, size_t max);

/* An account lasts while anything refers to it. NULL if this owner has none. */
struct bk_account *bk_account_find(const struct bk_accounts *accounts,
                                   const struct bk_identity *owner);
/* Finds or makes it, and returns a new reference. */
struct bk_account *bk_account_open(struct bk_accounts *accounts, const struct bk_identity *owner);
void bk_account_unref(struct bk_accounts *accounts, struct bk_account *account);

static inline struct bk_account *bk_account_ref(struct bk_account *account)
{
    account->refs++;
    return account;
}

static inline struct bytes bk_account_name(const struct bk_account *account)
{
    return bytes_of(account->name, account->name_len);
}

/* For something that owners share, such as one message in many queues: each is charged the whole
 * amount, while the total changes only by what was really taken or freed. */
static inline void bk_account_charge_shared(struct bk_accounts *accounts,
                                            struct bk_account *account, enum bk_resource resource,
                                            uint64_t amount, uint64_t taken)
{
    account->used[resource] += amount;
    accounts->total[resource] += taken;
    if ((int)resource < BK_RANKED_COUNT)
        bk_ranking_raise(&accounts->owners[resource], &account->by_use[resource],
                         account->used[resource]);
}

static inline void bk_account_refund_shared(struct bk_accounts *accounts,
                                            struct bk_account *account, enum bk_resource resource,
                                            uint64_t amount, uint64_t freed)
{
    account->used[resource] -= amount;
    accounts->total[resource] -= freed;
}

static inline void bk_account_charge(struct bk_accounts *accounts, struct bk_account *account,
                                     enum bk_resource resource, uint64_t amount)
{
    bk_account_charge_shared(accounts, account, resource, amount, amount);
}

static inline void bk_account_refund(struct bk_accounts *accounts, struct bk_account *account,
                                     enum bk_resource resource, uint64_t amount)
{
    bk_account_refund_shared(accounts, account, resource, amount, amount);
}

/* bk_message_keep() and bk_message_unref() for a queue, charged as BK_QUEUED_BYTES. */
struct bk_message *bk_account_hold(struct bk_accounts *accounts, struct bk_account *account,
                                   struct bk_content *content);
void bk_account_let_go(struct bk_accounts *accounts, struct bk_account *account,
                       struct bk_message *message);
