/* Filters without wildcards, the usual kind, are found by one look-up of the whole topic. The
 * others form a tree of levels, whose edges are entries of the same hash table. */
#include "brokerd/base/index.h"

#include <stdlib.h>

#include "common/mqtt/topic.h"

enum {
    NODE_BYTES = sizeof(struct bk_filter) + 24, /* with its bucket, and the allocator's share */
    BYTES_PER_STEP = 128,
};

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

/* The text, which a client chooses, goes through the keyed hash, unless it is a single byte. Its
 * parent's address only needs spreading. */
static inline uint64_t hash_of(const struct bk_filter *parent, struct bytes text)
{
    uint64_t place =
        ((uintptr_t)parent << 8 | (text.len == 1 ? text.ptr[0] : 0)) * 0x9e3779b97f4a7c15U;
    return (text.len == 1 ? 0 : bytes_hash(text, 0)) ^ place >> 32;
}

static inline struct bk_filter *find_child(const struct bk_index *index,
                                           const struct bk_filter *parent, struct bytes text)
{
    uint64_t hash = hash_of(parent, text);
    for (struct table_node *n = table_find(&index->filters, hash); n; n = table_find_next(n)) {
        struct bk_filter *filter = CONTAINER_OF(n, struct bk_filter, by_text);
        if (filter->parent == parent && has_text(filter, text))
            return filter;
    }
    return NULL;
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
    table_insert(&index->filters, &filter->by_text, hash_of(parent, text));
    index->bytes += NODE_BYTES + text.len;
    if (parent) {
        parent->children++;
        while (text.len >> parent->longest_bits)
            parent->longest_bits++;
        note_wildcard(filter, true);
    } else {
        index->exact_count++;
    }
    return filter;
}

static uint64_t initial_of(struct bytes text)
{
    return text.len ? UINT64_C(1) << (text.ptr[0] & 63) : UINT64_MAX;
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
        bool opens_wild = filter.ptr[0] == '+' || filter.ptr[0] == '#';
        index->initials |= opens_wild ? UINT64_MAX : initial_of(filter);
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
    while (filter && !filter->members.first && !filter->children) {
        struct bk_filter *parent = filter->parent;
        if (filter == index->root) {
            index->root = NULL;
            index->initials = 0;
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

/* A '+' branch that is still to be walked. */
struct branch {
    struct bk_filter *at;
    size_t depth;
};

/* The end of a level is looked for once, however many branches come to it. */
static bool level_at(struct bk_index *index, size_t depth, struct bytes *level)
{
    if (depth < BUF_COUNT(&index->levels, struct bytes)) {
        *level = BUF_ITEMS(&index->levels, struct bytes)[depth];
        return true;
    }
    if (!topic_next_level(&index->unsplit, level))
        return false;
    *BUF_PUSH(&index->levels, struct bytes) = bytes_of(level->ptr, level->len);
    return true;
}

static void walk(struct bk_index *index, struct bk_filter *at, size_t depth)
{
    while (at) {
        /* MQTT-4.7.2-1 */
        bool wildcards = depth || !bytes_starts_with(index->unsplit, BYTES("$"));
        if (at->has_hash && wildcards)
            add_found(index, find_child(index, at, BYTES("#")));
        struct bytes level;
        if (!level_at(index, depth++, &level)) {
            add_found(index, at);
            return;
        }
        if (at->has_plus && wildcards)
            *BUF_PUSH(&index->frontier, struct branch) =
                (struct branch){ find_child(index, at, BYTES("+")), depth };
        /* Rewrite rules match filters as though they were names; each branch is walked once. */
        bool wild = level.len == 1 && (level.ptr[0] == '+' || level.ptr[0] == '#');
        /* A long level would otherwise be hashed for each of many branches with short ones. */
        bool literals = at->children > (uint32_t)(at->has_plus + at->has_hash) &&
                        !(level.len >> at->longest_bits);
        index->steps += 1 + (literals ? level.len / BYTES_PER_STEP : 0);
        at = literals && !wild ? find_child(index, at, level) : NULL;
    }
}

struct bk_filters bk_index_match(struct bk_index *index, struct bytes topic)
{
    index->found.len = 0;
    index->steps = 0;
    if (index->exact_count)
        add_found(index, find_child(index, NULL, topic));
    index->levels.len = 0;
    index->unsplit = topic;
    /* So filters for other branches, such as those of sinks, seldom cost a look-up. */
    if (index->initials & initial_of(topic))
        walk(index, index->root, 0);
    while (index->frontier.len) {
        index->frontier.len -= sizeof(struct branch);
        struct branch next =
            BUF_ITEMS(&index->frontier, struct branch)[BUF_COUNT(&index->frontier, struct branch)];
        walk(index, next.at, next.depth);
    }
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
    buf_deinit(&index->frontier);
    buf_deinit(&index->levels);
}
