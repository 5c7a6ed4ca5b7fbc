/* Retained messages, in an order that keeps each branch together: by byte, with '/' lowest.
 * Those under $SYS have a tree of their own, and are neither stored nor listed. */
#pragma once

#include "brokerd/core/account/account.h"
#include "common/containers/tree.h"

struct bk_retained {
    struct tree_node by_topic;
    struct bk_message *message;
    struct bk_account *writer;
    struct heap_node timer;
};

struct bk_retained_set {
    struct bk_base *base;
    struct bk_accounts *accounts;
    struct tree topics; /* both are keyed by a struct bytes */
    struct tree sys_topics;
    struct heap timers;
    struct bk_retained_log *log; /* while there are replays; see retained_log.h */
};

void bk_retained_init(struct bk_retained_set *set, struct bk_accounts *accounts);
/* Removes all, and leaves the set empty and usable. */
void bk_retained_clear(struct bk_retained_set *set);

struct bk_retained *bk_retained_find(struct bk_retained_set *set, struct bytes topic);
/* Whether the limit leaves room for content. */
bool bk_retained_fits(struct bk_retained_set *set, const struct bk_account *writer,
                      const struct bk_content *content);
/* Replaces the topic's message; an empty payload removes it. */
void bk_retained_put(struct bk_retained_set *set, struct bk_account *writer,
                     struct bk_content *content);
/* Links in a message that has no namesake; takes the reference to it. Stores nothing. */
struct bk_retained *bk_retained_add(struct bk_retained_set *set, struct bk_account *writer,
                                    struct bk_message *message);
void bk_retained_remove(struct bk_retained_set *set, struct bk_retained *retained);
/* Removes it, and counts it as lost. */
void bk_retained_drop(struct bk_retained_set *set, struct bk_retained *retained, enum reason why);
/* Drops the first that has expired. False if none has. */
bool bk_retained_expire_one(struct bk_retained_set *set);
/* Creates its record. Needs a journal. */
void bk_retained_store(struct bk_retained_set *set, const struct bk_retained *retained);

/* Finds the next message that a valid filter matches, skipping whole branches that it cannot.
 * The cursor starts empty, and stays good however the messages change; it is a key of the tree,
 * and may be kept as bytes. Each step costs one of *budget, and NULL means the end unless that
 * has run out. The same message is found again until bk_retained_pass(). */
struct bk_retained *bk_retained_seek(struct bk_retained_set *set, struct bytes filter,
                                     struct buf *cursor, size_t *budget);
void bk_retained_pass(const struct bk_retained *retained, struct buf *cursor);

static inline struct bk_retained *bk_retained_of(const struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_retained, by_topic) : NULL;
}
