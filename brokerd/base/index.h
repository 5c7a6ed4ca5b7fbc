/* Finds the filters that match a topic. Each filter has a list of members, which belong to the
 * caller. A zeroed index is empty. */
#pragma once

#include "common/base/buf.h"
#include "common/containers/list.h"
#include "common/containers/slab.h"
#include "common/containers/table.h"

/* One level of a filter with wildcards, or the whole of a filter without. */
struct bk_filter {
    struct table_node by_text;
    struct bk_filter *parent;
    struct list members;
    uint32_t children;
    uint16_t len;
    bool exact : 1;
    bool has_plus : 1; /* among its children */
    bool has_hash : 1;
    uint8_t text[];
};

struct bk_index {
    struct table filters;
    struct slab slab;
    struct bk_filter *root; /* above the first levels of those with wildcards; NULL if none */
    size_t exact_count;
    size_t bytes; /* the memory of the filters */
    size_t steps; /* look-ups, or their worth in bytes, that the last match took */
    struct buf found;

    /* The last walk of the tree, forgotten when a filter in it gains or loses a member. */
    struct buf walked;  /* its topic, up to the last stage */
    struct buf stages;  /* one for each level after the first */
    struct buf reached; /* struct bk_filter *, stage by stage */
};

struct bk_filters {
    struct bk_filter *const *items;
    size_t count;
};

/* All members must have been removed. */
void bk_index_deinit(struct bk_index *index);

/* filter is valid. The result lasts until its last member is removed. */
struct bk_filter *bk_index_add(struct bk_index *index, struct bytes filter,
                               struct list_node *member);
void bk_index_remove(struct bk_index *index, struct bk_filter *filter, struct list_node *member);
/* NULL if nothing was added with this very filter. */
struct bk_filter *bk_index_find(const struct bk_index *index, struct bytes filter);
/* The result is valid until the index is next used. */
struct bk_filters bk_index_match(struct bk_index *index, struct bytes topic);

/* The memory that a filter takes if it shares no level with another. */
size_t bk_index_cost(struct bytes filter);
/* Appends the filter's whole text. */
void bk_filter_text(const struct bk_filter *filter, struct buf *out);
