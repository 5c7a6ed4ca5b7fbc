/* Filters without wildcards, the usual kind, are found by one look-up of the whole topic. The
 * others form a tree of levels, whose edges are entries of the same hash table.
 *
 * The tree is walked level by level, and the walk is remembered. Topics that follow each other
 * mostly start alike, so after "site/7/temp" only the last level of "site/7/door" is looked up. */
#include "brokerd/base/index.h"

#include <stdlib.h>

#include "common/mqtt/topic.h"

enum {
    NODE_BYTES = sizeof(struct bk_filter) + 24, /* with its bucket, and the allocator's share */
    BYTES_PER_STEP = 128,
};

#define SPREAD UINT64_C(0x9e3779b97f4a7c15)

static struct bytes text_of(const struct bk_filter *filter)
{
    return bytes_of(filter->text, filter->len);
}

/* Most levels are too short to be worth a call. */
static inline bool has_text(const struct bk_filter *filter, struct bytes text)
{
    const uint8_t *own = filter->text;
    size_t len = text.len;
    if (len != filter->len || len > 8 || !len)
        return bytes_equal(text_of(filter), text);
    if (len < 4)
        return own[0] == text.ptr[0] && own[len / 2] == text.ptr[len / 2] &&
               own[len - 1] == text.ptr[len - 1];
    return memcmp(own, text.ptr, 4) == 0 && memcmp(own + len - 4, text.ptr + len - 4, 4) == 0;
}

/* The text, which a client chooses, goes through the keyed hash, unless it is a single byte. */
static inline uint64_t hash_text(struct bytes text)
{
    return text.len == 1 ? text.ptr[0] * SPREAD >> 32 : bytes_hash(text, 0);
}

/* The parent's address only needs spreading. */
static inline uint64_t hash_of(const struct bk_filter *parent, uint64_t text_hash)
{
    return text_hash ^ (uintptr_t)parent * SPREAD >> 32;
}

static inline struct bk_filter *find_hashed(const struct bk_index *index,
                                            const struct bk_filter *parent, struct bytes text,
                                            uint64_t text_hash)
{
    for (struct table_node *n = table_find(&index->filters, hash_of(parent, text_hash)); n;
         n = table_find_next(n)) {
        struct bk_filter *filter = CONTAINER_OF(n, struct bk_filter, by_text);
        if (filter->parent == parent && has_text(filter, text))
            return filter;
    }
    return NULL;
}

static inline struct bk_filter *find_child(const struct bk_index *index,
                                           const struct bk_filter *parent, struct bytes text)
{
    return find_hashed(index, parent, text, hash_text(text));
}

static void note_wildcard(struct bk_filter *child, bool present)
{
    if (bytes_equal(text_of(child), BYTES("+")))
        child->parent->has_plus = present;
    if (bytes_equal(text_of(child), BYTES("#")))
        child->parent->has_hash = present;
}

static struct bk_filter *make_child(struct bk_index *index, struct bk_filter *parent,
                                    struct bytes text)
{
    struct bk_filter *filter = find_child(index, parent, text);
    if (filter)
        return filter;
    filter = slab_take(&index->slab, sizeof *filter + text.len);
    *filter = (struct bk_filter){ .parent = parent, .len = (uint16_t)text.len, .exact = !parent };
    bytes_put(filter->text, text);
    table_insert(&index->filters, &filter->by_text, hash_of(parent, hash_text(text)));
    index->bytes += NODE_BYTES + text.len;
    if (parent) {
        parent->children++;
        note_wildcard(filter, true);
    } else {
        index->exact_count++;
    }
    return filter;
}

struct bk_filter *bk_index_add(struct bk_index *index, struct bytes filter,
                               struct list_node *member)
{
    struct bk_filter *at;
    if (topic_has_wildcard(filter)) {
        if (!index->root) {
            index->root = slab_take(&index->slab, sizeof *index->root);
            *index->root = (struct bk_filter){ 0 };
        }
        index->stages.len = 0;
        at = index->root;
        for (struct bytes level; topic_next_level(&filter, &level);)
            at = make_child(index, at, level);
    } else {
        at = make_child(index, NULL, filter);
    }
    list_append(&at->members, member);
    return at;
}

void bk_index_remove(struct bk_index *index, struct bk_filter *filter, struct list_node *member)
{
    list_remove(&filter->members, member);
    if (!filter->exact)
        index->stages.len = 0;
    while (filter && !filter->members.first && !filter->children) {
        struct bk_filter *parent = filter->parent;
        if (filter == index->root) {
            index->root = NULL;
        } else {
            table_remove(&index->filters, &filter->by_text);
            index->bytes -= NODE_BYTES + filter->len;
        }
        if (parent) {
            parent->children--;
            note_wildcard(filter, false);
        }
        index->exact_count -= filter->exact;
        slab_give(&index->slab, filter, sizeof *filter + filter->len);
        filter = parent;
    }
}

struct bk_filter *bk_index_find(const struct bk_index *index, struct bytes filter)
{
    if (!topic_has_wildcard(filter))
        return find_child(index, NULL, filter);
    struct bk_filter *at = index->root;
    for (struct bytes level; at && topic_next_level(&filter, &level);)
        at = find_child(index, at, level);
    return at && at->members.first ? at : NULL;
}

static void add_found(struct bk_index *index, struct bk_filter *filter)
{
    if (filter && filter->members.first)
        *BUF_PUSH(&index->found, struct bk_filter *) = filter;
}

/* Where the walk stood when it came to a level of the topic. */
struct stage {
    size_t offset; /* of the level */
    size_t first;  /* index->reached from here to end matched the levels before it */
    size_t end;
    size_t found_len;
    size_t steps;
};

static inline void reach(struct bk_index *index, struct bk_filter *node, bool is_last)
{
    if (!node)
        return;
    if (node->has_hash)
        add_found(index, find_child(index, node, BYTES("#")));
    if (is_last)
        add_found(index, node);
    else
        *BUF_PUSH(&index->reached, struct bk_filter *) = node;
}

static void descend(struct bk_index *index, const struct stage *from, struct bytes level,
                    bool wildcards, bool is_last)
{
    /* Rewrite rules match filters as though they were names; each branch is walked once. */
    bool wild = level.len == 1 && (level.ptr[0] == '+' || level.ptr[0] == '#');
    uint64_t hash = 0;
    index->steps += from->end - from->first;
    for (size_t i = from->first; i < from->end; i++) {
        const struct bk_filter *at = BUF_ITEMS(&index->reached, struct bk_filter *)[i];
        if (at->has_plus && wildcards)
            reach(index, find_child(index, at, BYTES("+")), is_last);
        if (wild || at->children == (uint32_t)(at->has_plus + at->has_hash))
            continue;
        hash = hash ? hash : hash_text(level);
        struct bk_filter *child = find_hashed(index, at, level, hash);
        index->steps += child ? level.len / BYTES_PER_STEP : 0;
        reach(index, child, is_last);
    }
}

/* Goes back to the deepest stage of the last walk that topic shares. False if there is none. */
static bool resume(struct bk_index *index, struct bytes topic, struct stage *out)
{
    size_t count = BUF_COUNT(&index->stages, struct stage);
    const struct stage *stages = BUF_ITEMS(&index->stages, struct stage);
    size_t shared = count ? bytes_common_prefix(buf_bytes(&index->walked), topic) : 0;
    while (count && stages[count - 1].offset > shared)
        count--;
    index->stages.len = count * sizeof *stages;
    *out = count ? stages[count - 1] : (struct stage){ 0 };
    index->walked.len = out->offset;
    index->reached.len = out->end * sizeof(struct bk_filter *);
    index->found.len = out->found_len;
    index->steps = out->steps;
    return count;
}

static void walk(struct bk_index *index, struct bytes topic)
{
    struct stage stage;
    bool wildcards = true;
    if (!resume(index, topic, &stage)) {
        wildcards = !bytes_starts_with(topic, BYTES("$")); /* MQTT-4.7.2-1 */
        if (index->root->has_hash && wildcards)
            add_found(index, find_child(index, index->root, BYTES("#")));
        *BUF_PUSH(&index->reached, struct bk_filter *) = index->root;
        stage.end = 1;
    }
    struct bytes rest = bytes_skip(topic, stage.offset);
    for (struct bytes level; stage.first < stage.end && topic_next_level(&rest, &level);) {
        descend(index, &stage, level, wildcards, !rest.ptr);
        if (!rest.ptr)
            break;
        wildcards = true;
        stage = (struct stage){ topic.len - rest.len, stage.end,
                                BUF_COUNT(&index->reached, struct bk_filter *), index->found.len,
                                index->steps };
        *BUF_PUSH(&index->stages, struct stage) = stage;
    }
    size_t known = index->walked.len;
    if (stage.offset > known)
        buf_append(&index->walked, bytes_of(topic.ptr + known, stage.offset - known));
}

struct bk_filters bk_index_match(struct bk_index *index, struct bytes topic)
{
    index->found.len = 0;
    index->steps = 0;
    if (index->root)
        walk(index, topic);
    if (index->exact_count)
        add_found(index, find_child(index, NULL, topic));
    return (struct bk_filters){ BUF_ITEMS(&index->found, struct bk_filter *),
                                BUF_COUNT(&index->found, struct bk_filter *) };
}

size_t bk_index_cost(struct bytes filter)
{
    return NODE_BYTES * (topic_has_wildcard(filter) ? topic_level_count(filter) : 1) + filter.len;
}

void bk_filter_text(const struct bk_filter *filter, struct buf *out)
{
    size_t len = filter->len;
    for (const struct bk_filter *at = filter->parent; at && at->parent; at = at->parent)
        len += at->len + 1U;
    uint8_t *start = buf_reserve(out, len);
    out->len += len;
    for (const struct bk_filter *at = filter; at && len; at = at->parent) {
        len -= at->len;
        bytes_put(start + len, text_of(at));
        if (len)
            start[--len] = '/';
    }
}

void bk_index_deinit(struct bk_index *index)
{
    table_deinit(&index->filters);
    buf_deinit(&index->found);
    buf_deinit(&index->walked);
    buf_deinit(&index->stages);
    buf_deinit(&index->reached);
}
