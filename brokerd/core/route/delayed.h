/* Messages published to $delayed/{seconds}/{topic}, until they are due. */
#pragma once

#include "brokerd/core/session/credentials.h"
#include "common/containers/tree.h"

enum { BK_MAX_DELAY_S = 4294967 };

struct bk_delayed {
    struct tree_node by_id;     /* see bk_delayed_id() */
    struct bk_message *message; /* under its inner topic */
    struct tree_node by_due;
    int64_t due_ms;
    struct list_node in_account;
    struct bk_account *writer;
    struct bk_credentials *credentials; /* may be NULL */
};

struct bk_delayed_set {
    struct bk_base *base;
    struct bk_accounts *accounts;
    struct tree by_id;  /* keyed by a uint64_t */
    struct tree by_due; /* keyed by a struct bk_delayed_key */
};

void bk_delayed_init(struct bk_delayed_set *set, struct bk_accounts *accounts);
void bk_delayed_clear(struct bk_delayed_set *set);

/* Splits "$delayed/{seconds}/{topic}". Any other topic is left whole, with a delay of 0. False if
 * it starts with "$delayed/" and the rest is wrong. */
bool bk_delayed_split(struct bytes text, uint32_t *delay_s, struct bytes *topic);

/* The first is due. False if its body must be read; that is asked for, with those due next. */
bool bk_delayed_load(struct bk_delayed_set *set);
/* NULL if there is none. */
struct bk_delayed *bk_delayed_find(const struct bk_delayed_set *set, uint64_t id);

bool bk_delayed_fits(const struct bk_delayed_set *set, const struct bk_account *writer,
                     const struct bk_content *content);
/* Links one in; takes the reference to message, and the credentials. Stores nothing. */
struct bk_delayed *bk_delayed_add(struct bk_delayed_set *set, struct bk_message *message,
                                  int64_t due_ms, struct bk_account *writer,
                                  struct bk_credentials *credentials);
/* Writes its record, if there is a journal. */
void bk_delayed_store(struct bk_delayed_set *set, const struct bk_delayed *delayed, bool created);
void bk_delayed_remove(struct bk_delayed_set *set, struct bk_delayed *delayed);
/* Removes it, and counts it as lost. */
void bk_delayed_drop(struct bk_delayed_set *set, struct bk_delayed *delayed, enum reason why);

static inline uint64_t bk_delayed_id(const struct bk_delayed *delayed)
{
    return bk_message_sequence(delayed->message);
}

/* The one that is due first, or NULL. */
static inline struct bk_delayed *bk_delayed_first(const struct bk_delayed_set *set)
{
    return set->by_due.root ? CONTAINER_OF(tree_at(&set->by_due, 0), struct bk_delayed, by_due)
                            : NULL;
}
