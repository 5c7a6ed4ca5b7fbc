/* An intrusive ordered set that also knows each member's rank. Walking by key rather than by
 * pointer is what lets a list be paged while it changes. It owns no nodes. */
#pragma once

#include <stddef.h>

struct tree_node {
    struct tree_node *child[2];
    size_t size;
};

/* Negative, zero or positive as key sorts before, with or after node. */
typedef int tree_compare_fn(const void *key, const struct tree_node *node);

struct tree {
    struct tree_node *root;
    tree_compare_fn *compare;
};

/* key is node's own, and not yet in the tree. */
void tree_insert(struct tree *t, const void *key, struct tree_node *node);
/* Returns the node that had key, or NULL. */
struct tree_node *tree_remove(struct tree *t, const void *key);

/* These return NULL where there is no such node. */
struct tree_node *tree_find(const struct tree *t, const void *key);
struct tree_node *tree_from(const struct tree *t, const void *key);  /* first at or after key */
struct tree_node *tree_after(const struct tree *t, const void *key); /* first after key */
struct tree_node *tree_at(const struct tree *t, size_t rank);

/* How many nodes sort before key. */
size_t tree_rank(const struct tree *t, const void *key);

static inline size_t tree_count(const struct tree *t)
{
    return t->root ? t->root->size : 0;
}
