/* Retained messages, in an order that keeps each branch together: by byte, with '/' lowest.
 * Those under $SYS have a tree of their own, and are neither stored nor counted. */
#pragma once

#include "brokerd/core/message.h"

struct bk_retained {
    struct tree_node by_topic;
    struct bk_message *message;
    struct heap_node timer;
};

tree_compare_fn bk_retained_compare;

/* Whether maxRetainedBytes leaves room for content. */
bool bk_retained_fits(struct bk_core *core, const struct bk_content *content);
/* Replaces the topic's message; an empty payload removes it. */
void bk_retained_set(struct bk_core *core, struct bk_content *content);
/* Links in a message that has no namesake; takes the reference. Stores nothing. */
void bk_retained_add(struct bk_core *core, struct bk_message *message);
void bk_retained_remove(struct bk_core *core, struct bk_retained *retained);
void bk_retained_timeout(struct bk_core *core, struct bk_retained *retained);

/* Finds the next message that a valid filter matches, skipping whole branches that it cannot.
 * The cursor starts empty, and stays good however the messages change; it is a key of the tree,
 * and may be kept as bytes. Each step costs one of *budget, and NULL means the end unless that
 * has run out. The same message is found again until bk_retained_pass(). */
struct bk_retained *bk_retained_seek(struct bk_core *core, struct bytes filter, struct buf *cursor,
                                     size_t *budget);
void bk_retained_pass(const struct bk_retained *retained, struct buf *cursor);

/* In the trees' order, topic + "/" is the first key below topic, and this sorts after them all. */
#define BK_RETAINED_AFTER_BRANCH "\x01"
