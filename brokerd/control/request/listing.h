/* One page of a list that is drawn from one of the core's trees: {items, total, next}.
 *
 * A cursor names the next entry by its key, so paging neither skips nor repeats while the tree
 * changes. Where the total must be counted, the first page counts it and the cursor carries it on.
 */
#pragma once

#include "brokerd/control/request/items.h"
#include "brokerd/control/request/job.h"
#include "common/base/buf.h"
#include "common/containers/tree.h"

struct bk_content;
struct bk_listing;

enum { BK_LISTING_RUN = 256 };

struct bk_list_kind {
    /* Reads the list's own arguments, and sets the listing's tree and whatever else it knows. */
    bool (*begin)(struct bk_listing *listing, struct json_object *args, struct fault *fault);
    /* Appends node's key. */
    void (*key)(const struct tree_node *node, struct buf *out);
    /* How many nodes sort before a key, which may be any bytes. NULL for a tree keyed by bytes. */
    size_t (*rank)(const struct tree *tree, struct bytes key);
    /* Offers the entries that node stands for, and returns the rank to visit next. */
    size_t (*visit)(struct bk_listing *listing, struct tree_node *node);
    /* Optional: starts loading what a visit will read outside the node. */
    void (*prefetch)(const struct tree_node *node);
};

struct bk_listing {
    struct bk_job job;
    const struct bk_list_kind *kind;
    struct bk_core *core;

    /* Set by begin. */
    const struct tree *tree;
    struct buf from;      /* the range of keys to visit */
    struct buf until;     /* empty for no end */
    struct bytes subject; /* a filter, a prefix or a name that visit needs; NULL if none */
    int choice;           /* and a choice */
    bool total_known;     /* begin has set total; a search overrules this */
    uint64_t total;

    /* For visit. */
    size_t rank;
    uint64_t part; /* where a node has many entries, the first still to be offered; otherwise 0 */
    size_t effort; /* of this step, in entries looked at; a costly visit adds to it */
    size_t max_payload;
    struct buf scratch;

    /* Nodes that this step has fetched ahead, from the rank run_start on. */
    struct tree_node *run[BK_LISTING_RUN];
    size_t run_start;
    size_t run_len;

    char *query; /* in lower case; NULL without a search */
    struct buf folded;
    struct buf key; /* of the node to visit next, between two steps */
    uint64_t limit;
    struct bk_items items;
    struct buf next; /* the cursor, once the page is full and another entry has been found */
};

/* Answers call with the page that args ask for. */
void bk_listing_start(struct bk_broker *broker, const struct bk_list_kind *kind,
                      struct json_object *args, struct ipc_call *call);

/* Like tree_at(), and far quicker for one rank after another. */
struct tree_node *bk_listing_at(struct bk_listing *listing, size_t rank);
/* Whether text holds what is searched for, ignoring ASCII case. True without a search. */
bool bk_listing_finds(struct bk_listing *listing, struct bytes text);
/* Asked before offering a message. If its payload must first be read, the visit returns its own
 * rank, and is made again. */
bool bk_listing_awaits(struct bk_listing *listing, const struct bk_content *content);
/* Counts an entry that belongs in the list. If the page has room, the caller goes on to add it. */
bool bk_listing_offer(struct bk_listing *listing);
/* Takes item. Large ones end a page early. */
void bk_listing_add(struct bk_listing *listing, struct json_object *item);

/* Nothing more need be offered. */
static inline bool bk_listing_complete(const struct bk_listing *listing)
{
    return listing->next.len && listing->total_known;
}
