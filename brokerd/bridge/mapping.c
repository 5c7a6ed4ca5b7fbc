#include "brokerd/bridge/mapping.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/mqtt/topic.h"

/* Whether outer matches every topic that inner does. */
static bool covers(struct bytes outer, struct bytes inner)
{
    if (inner.ptr[0] == '$' && outer.ptr[0] != '$')
        return false;
    struct bytes wide;
    struct bytes narrow;
    while (topic_next_level(&outer, &wide)) {
        if (bytes_equal(wide, BYTES("#")))
            return true;
        if (!topic_next_level(&inner, &narrow) || bytes_equal(narrow, BYTES("#")))
            return false;
        if (!bytes_equal(wide, BYTES("+")) && !bytes_equal(wide, narrow))
            return false;
    }
    return !inner.ptr;
}

/* Whether some topic may match both. */
static bool intersect(struct bytes a, struct bytes b)
{
    for (;;) {
        struct bytes of_a = { 0 };
        struct bytes of_b = { 0 };
        bool more_a = topic_next_level(&a, &of_a);
        bool more_b = topic_next_level(&b, &of_b);
        if ((more_a && bytes_equal(of_a, BYTES("#"))) || (more_b && bytes_equal(of_b, BYTES("#"))))
            return true;
        if (!more_a || !more_b)
            return more_a == more_b;
        if (!bytes_equal(of_a, of_b) && !bytes_equal(of_a, BYTES("+")) &&
            !bytes_equal(of_b, BYTES("+")))
            return false;
    }
}

static bool has_overlap(const struct bk_mapping *mapping)
{
    const struct bk_mapping_rule *end = mapping->rules + mapping->rule_count;
    for (const struct bk_mapping_rule *out = mapping->rules; out < end; out++) {
        for (const struct bk_mapping_rule *in = mapping->rules; in < end; in++) {
            if (out->leaves[BK_END_LOCAL] && in->leaves[BK_END_REMOTE] &&
                intersect(out->filter[BK_END_REMOTE], in->filter[BK_END_REMOTE]))
                return true;
        }
    }
    return false;
}

static uint8_t higher(uint8_t a, uint8_t b)
{
    return a > b ? a : b;
}

static void add_filter(struct bk_mapping *mapping, enum bk_end end, struct bk_mapping_filter added)
{
    struct bk_mapping_filter *filters = mapping->filters[end];
    size_t count = mapping->filter_count[end];
    for (size_t i = 0; i < count; i++) {
        if (covers(filters[i].text, added.text)) {
            filters[i].qos = higher(filters[i].qos, added.qos);
            return;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (covers(added.text, filters[i].text))
            added.qos = higher(added.qos, filters[i].qos);
        else
            filters[kept++] = filters[i];
    }
    filters[kept] = added;
    mapping->filter_count[end] = kept + 1;
}

static struct bk_mapping_rule compile_rule(const struct bridge_rule *rule)
{
    struct bk_mapping_rule compiled = {
        .text = { bytes_str(mem_printf("%s%s", rule->local_prefix, rule->filter)),
                  bytes_str(mem_printf("%s%s", rule->remote_prefix, rule->filter)) },
        .prefix_len = { strlen(rule->local_prefix), strlen(rule->remote_prefix) },
        .leaves = { rule->direction != BRIDGE_IN, rule->direction != BRIDGE_OUT },
        .qos = (uint8_t)rule->qos,
    };
    /* A shared subscription's messages come without "$share/group/" in their names. */
    struct bytes group;
    compiled.filter[BK_END_LOCAL] = compiled.text[BK_END_LOCAL];
    topic_split_share(compiled.text[BK_END_REMOTE], &group, &compiled.filter[BK_END_REMOTE]);
    size_t share_len = compiled.text[BK_END_REMOTE].len - compiled.filter[BK_END_REMOTE].len;
    compiled.shared = share_len > 0;
    size_t *prefix_len = &compiled.prefix_len[BK_END_REMOTE];
    *prefix_len -= share_len < *prefix_len ? share_len : *prefix_len;
    return compiled;
}

void bk_mapping_init(struct bk_mapping *mapping, const struct bridge_rules *rules)
{
    *mapping = (struct bk_mapping){ .rules = mem_alloc(rules->count * sizeof *mapping->rules),
                                    .rule_count = rules->count };
    for (size_t i = 0; i < rules->count; i++)
        mapping->rules[i] = compile_rule(&rules->items[i]);
    mapping->overlaps = has_overlap(mapping);

    for (enum bk_end end = BK_END_LOCAL; end <= BK_END_REMOTE; end++) {
        mapping->filters[end] = mem_alloc(rules->count * sizeof *mapping->filters[end]);
        for (size_t i = 0; i < rules->count; i++) {
            const struct bk_mapping_rule *rule = &mapping->rules[i];
            if (rule->leaves[end])
                add_filter(mapping, end,
                           (struct bk_mapping_filter){ .text = rule->text[end], .qos = rule->qos });
        }
    }
}

void bk_mapping_deinit(struct bk_mapping *mapping)
{
    for (enum bk_end end = BK_END_LOCAL; end <= BK_END_REMOTE; end++) {
        for (size_t i = 0; i < mapping->rule_count; i++)
            free((void *)mapping->rules[i].text[end].ptr);
        free(mapping->filters[end]);
        buf_deinit(&mapping->topics[end]);
    }
    buf_deinit(&mapping->origin);
    free(mapping->rules);
    *mapping = (struct bk_mapping){ 0 };
}

static const struct bk_mapping_rule *first_covering(const struct bk_mapping *mapping,
                                                    enum bk_end end, struct bytes text)
{
    for (size_t i = 0; i < mapping->rule_count; i++)
        if (mapping->rules[i].leaves[end] && covers(mapping->rules[i].text[end], text))
            return &mapping->rules[i];
    return NULL;
}

static bool same_prefix(const struct bk_mapping_rule *a, const struct bk_mapping_rule *b,
                        enum bk_end end)
{
    return bytes_equal(bytes_of(a->filter[end].ptr, a->prefix_len[end]),
                       bytes_of(b->filter[end].ptr, b->prefix_len[end]));
}

static void mark_covering(struct bk_mapping *mapping, enum bk_end end, struct bytes text)
{
    for (size_t i = 0; i < mapping->filter_count[end]; i++)
        mapping->filters[end][i].renamed |= covers(mapping->filters[end][i].text, text);
}

static void mark_if_renamed(struct bk_mapping *mapping, const struct bk_mapping *old,
                            enum bk_end end, struct bytes text)
{
    const struct bk_mapping_rule *before = first_covering(old, end, text);
    const struct bk_mapping_rule *now = first_covering(mapping, end, text);
    if (before && now &&
        !(same_prefix(before, now, BK_END_LOCAL) && same_prefix(before, now, BK_END_REMOTE)))
        mark_covering(mapping, end, text);
}

void bk_mapping_mark_renamed(struct bk_mapping *mapping, const struct bk_mapping *old)
{
    for (enum bk_end end = BK_END_LOCAL; end <= BK_END_REMOTE; end++) {
        for (size_t i = 0; i < mapping->rule_count; i++)
            mark_if_renamed(mapping, old, end, mapping->rules[i].text[end]);
        for (size_t i = 0; i < old->rule_count; i++)
            mark_if_renamed(mapping, old, end, old->rules[i].text[end]);
    }
}

static bool rename_topic(const struct bk_mapping_rule *rule, enum bk_end from, struct buf *storage,
                         struct bytes *topic)
{
    enum bk_end to = from == BK_END_LOCAL ? BK_END_REMOTE : BK_END_LOCAL;
    if (!rule->prefix_len[from] && !rule->prefix_len[to])
        return true;
    /* The filter "a/#" also matches "a", which lacks the prefix "a/". */
    if (topic->len < rule->prefix_len[from])
        return false;
    storage->len = 0;
    buf_append(storage, bytes_of(rule->filter[to].ptr, rule->prefix_len[to]));
    buf_append(storage, bytes_skip(*topic, rule->prefix_len[from]));
    *topic = buf_bytes(storage);
    if (!topic->len || topic->len > TOPIC_MAX_LEN)
        return false;
    /* Taking a prefix off must not turn "a/$delayed/5/x" into a name that the rule does not cover.
     */
    return topic->ptr[0] != '$' || topic_matches(rule->filter[to], *topic);
}

const struct bk_mapping_rule *bk_mapping_cross(struct bk_mapping *mapping, enum bk_end from,
                                               struct bytes *topic)
{
    for (size_t i = 0; i < mapping->rule_count; i++) {
        const struct bk_mapping_rule *rule = &mapping->rules[i];
        if (rule->leaves[from] && topic_matches(rule->filter[from], *topic))
            return rename_topic(rule, from, &mapping->topics[from], topic) ? rule : NULL;
    }
    return NULL;
}

bool bk_mapping_hears(const struct bk_mapping *mapping, enum bk_end end, struct bytes topic)
{
    for (size_t i = 0; i < mapping->filter_count[end]; i++)
        if (topic_matches(mapping->filters[end][i].text, topic))
            return true;
    return false;
}

bool bk_mapping_subscribes(const struct bk_mapping *mapping, enum bk_end end, struct bytes filter)
{
    for (size_t i = 0; i < mapping->filter_count[end]; i++)
        if (bytes_equal(mapping->filters[end][i].text, filter))
            return true;
    return false;
}

uint8_t bk_mapping_qos(const struct bk_mapping *mapping, enum bk_end end, struct bytes topic)
{
    uint8_t qos = 0;
    for (size_t i = 0; i < mapping->filter_count[end]; i++)
        if (topic_matches(mapping->filters[end][i].text, topic))
            qos = higher(qos, mapping->filters[end][i].qos);
    return qos;
}

bool bk_mapping_origin(struct bk_mapping *mapping, const struct bk_mapping_rule *rule,
                       struct bytes local, struct bytes *remote)
{
    *remote = local;
    if (!rename_topic(rule, BK_END_LOCAL, &mapping->origin, remote))
        return false;
    for (const struct bk_mapping_rule *earlier = mapping->rules; earlier < rule; earlier++)
        if (earlier->leaves[BK_END_REMOTE] &&
            topic_matches(earlier->filter[BK_END_REMOTE], *remote))
            return false;
    return topic_matches(rule->filter[BK_END_REMOTE], *remote);
}

bool bk_mapping_returns(struct bk_mapping *mapping, struct bytes local, struct bytes remote)
{
    return bk_mapping_cross(mapping, BK_END_LOCAL, &local) && bytes_equal(local, remote);
}

bool bk_mapping_mirrors(const struct bk_mapping *mapping, struct bytes filter)
{
    for (size_t i = 0; i < mapping->rule_count; i++) {
        const struct bk_mapping_rule *rule = &mapping->rules[i];
        if (rule->leaves[BK_END_LOCAL] && !rule->leaves[BK_END_REMOTE] &&
            intersect(filter, rule->filter[BK_END_LOCAL]))
            return false;
    }
    return true;
}
