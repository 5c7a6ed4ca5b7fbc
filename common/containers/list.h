/* An intrusive doubly linked list whose head is one pointer. Zeroed heads and nodes are valid:
 * an empty list, and a node that is in none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/mem.h"

struct list_node {
    struct list_node *next; /* NULL on the last */
    struct list_node *prev; /* on the first, the last */
};

struct list {
    struct list_node *first;
};

/* Visits each node; the body may remove the current one, and no other. */
#define LIST_EACH(node, list)                                                               \
    for (struct list_node * (node) = (list)->first, *node##_next = list_next(node); (node); \
         (node) = node##_next, node##_next = list_next(node))

static inline struct list_node *list_next(const struct list_node *node)
{
    return node ? node->next : NULL;
}

static inline bool list_linked(const struct list_node *node)
{
    return node->prev != NULL;
}

static inline void list_prepend(struct list *list, struct list_node *node)
{
    node->next = list->first;
    node->prev = list->first ? list->first->prev : node;
    if (list->first)
        list->first->prev = node;
    list->first = node;
}

static inline void list_append(struct list *list, struct list_node *node)
{
    if (!list->first) {
        list_prepend(list, node);
        return;
    }
    node->next = NULL;
    node->prev = list->first->prev;
    node->prev->next = node;
    list->first->prev = node;
}

/* node must be in list. */
static inline void list_remove(struct list *list, struct list_node *node)
{
    if (node == list->first)
        list->first = node->next;
    else
        node->prev->next = node->next;
    if (node->next)
        node->next->prev = node->prev;
    else if (list->first)
        list->first->prev = node->prev;
    node->next = NULL;
    node->prev = NULL;
}

/* Removes and returns the first node, or NULL. */
static inline struct list_node *list_shift(struct list *list)
{
    struct list_node *node = list->first;
    if (node)
        list_remove(list, node);
    return node;
}
