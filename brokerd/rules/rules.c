#include "brokerd/rules/rules.h"

#include <stdlib.h>

#include "brokerd/base/index.h"
#include "brokerd/rules/template.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/model.h"

enum {
    /* PCRE2 counts steps afresh at each place where a match may start. */
    MATCH_STEPS = 100000,
    MATCH_STEPS_IN_ALL = 2000000,
    MATCH_HEAP_KIB = 1024,
    CLOCK_SLACK_MS = 1,
    UNRULED_SLOTS = 8192,
};

/* A rule's place in the index. The rewrites come first, then the limits. */
struct entry {
    struct list_node in_filter;
    struct bk_filter *filter;
};

struct bk_rules {
    const struct rewrite_rules *rewrites;
    const struct autosubscribe_rules *autosubscribes;
    const struct limit_rules *limits;
    size_t rewrite_count;
    size_t limit_count;
    uint64_t serial;
    struct bk_index index;
    struct entry *entries;
    struct buf candidates; /* size_t: the rewrites whose filter matches, in order */
    struct bk_rates *broker_rates;
    pcre2_match_data *match;
    pcre2_match_context *context;
    struct hash128 *unruled; /* hashes of topics that lately matched no filter */
};

struct bk_rules *bk_rules_new(const struct rewrite_rules *rewrite,
                              const struct autosubscribe_rules *autosubscribe,
                              const struct limit_rules *limits)
{
    static uint64_t last_serial;
    struct bk_rules *rules = mem_alloc(sizeof *rules);
    *rules = (struct bk_rules){
        .rewrites = model_ref(rewrite),
        .autosubscribes = model_ref(autosubscribe),
        .limits = model_ref(limits),
        .rewrite_count = rewrite ? rewrite->count : 0,
        .limit_count = limits ? limits->count : 0,
        .serial = ++last_serial,
    };
    if (!rules->rewrite_count && !rules->limit_count)
        return rules;
    rules->match = mem_checked(pcre2_match_data_create(BK_TEMPLATE_GROUPS, NULL));
    rules->context = mem_checked(pcre2_match_context_create(NULL));
    pcre2_set_heap_limit(rules->context, MATCH_HEAP_KIB);
    rules->entries = mem_zalloc((rules->rewrite_count + rules->limit_count) * sizeof(struct entry));
    rules->unruled = mem_zalloc(UNRULED_SLOTS * sizeof *rules->unruled);
    struct entry *entry = rules->entries;
    for (size_t i = 0; rewrite && i < rewrite->count; i++, entry++)
        entry->filter =
            bk_index_add(&rules->index, bytes_str(rewrite->items[i].filter), &entry->in_filter);
    for (size_t i = 0; limits && i < limits->count; i++, entry++)
        entry->filter =
            bk_index_add(&rules->index, bytes_str(limits->items[i].filter), &entry->in_filter);
    return rules;
}

void bk_rules_free(struct bk_rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->rewrite_count + rules->limit_count; i++)
        bk_index_remove(&rules->index, rules->entries[i].filter, &rules->entries[i].in_filter);
    bk_index_deinit(&rules->index);
    buf_deinit(&rules->candidates);
    pcre2_match_data_free(rules->match);
    pcre2_match_context_free(rules->context);
    model_unref(rules->rewrites);
    model_unref(rules->autosubscribes);
    model_unref(rules->limits);
    free(rules->broker_rates);
    free(rules->entries);
    free(rules->unruled);
    free(rules);
}

const struct rewrite_rules *bk_rules_rewrites(const struct bk_rules *rules)
{
    return rules ? rules->rewrites : NULL;
}

const struct autosubscribe_rules *bk_rules_autosubscribes(const struct bk_rules *rules)
{
    return rules ? rules->autosubscribes : NULL;
}

const struct limit_rules *bk_rules_limits(const struct bk_rules *rules)
{
    return rules ? rules->limits : NULL;
}

static void add_candidate(struct bk_rules *rules, size_t rule)
{
    size_t *slot = BUF_PUSH(&rules->candidates, size_t);
    for (; slot > BUF_ITEMS(&rules->candidates, size_t) && slot[-1] > rule; slot--)
        *slot = slot[-1];
    *slot = rule;
}

/* Collects the candidates for rewriting topic, and returns its first limit. */
static size_t look_up(struct bk_rules *rules, struct bytes topic)
{
    size_t limit = SIZE_MAX;
    rules->candidates.len = 0;
    struct hash128 hash = bytes_hash128(topic, HASH128_START);
    struct hash128 *slot = &rules->unruled[hash.low % UNRULED_SLOTS];
    if (hash128_equal(*slot, hash))
        return limit;
    struct bk_filters filters = bk_index_match(&rules->index, topic);
    if (!filters.count)
        *slot = hash;
    for (size_t i = 0; i < filters.count; i++) {
        LIST_EACH (node, &filters.items[i]->members) {
            size_t rule = (size_t)(CONTAINER_OF(node, struct entry, in_filter) - rules->entries);
            if (rule < rules->rewrite_count)
                add_candidate(rules, rule);
            else if (rule - rules->rewrite_count < limit)
                limit = rule - rules->rewrite_count;
        }
    }
    return limit;
}

/* Returns PCRE2's result, and on a match fills in groups. */
static int match(struct bk_rules *rules, const pcre2_code *code, struct bytes topic,
                 struct bytes groups[BK_TEMPLATE_GROUPS])
{
    uint32_t options = 0;
    pcre2_pattern_info(code, PCRE2_INFO_ALLOPTIONS, &options);
    size_t steps = options & PCRE2_ANCHORED ? MATCH_STEPS : MATCH_STEPS_IN_ALL / topic.len;
    pcre2_set_match_limit(rules->context, steps < MATCH_STEPS ? (uint32_t)steps : MATCH_STEPS);
    int result = pcre2_match(code, topic.ptr, topic.len, 0, PCRE2_NO_UTF_CHECK, rules->match,
                             rules->context);
    const size_t *offsets = pcre2_get_ovector_pointer(rules->match);
    /* 0 means that there were more groups than can be named. */
    for (size_t i = 0; result >= 0 && i < (result ? (size_t)result : BK_TEMPLATE_GROUPS); i++) {
        if (offsets[2 * i] < offsets[2 * i + 1])
            groups[i] = bytes_of(topic.ptr + offsets[2 * i], offsets[2 * i + 1] - offsets[2 * i]);
    }
    return result;
}

static bool is_valid(enum rewrite_action action, struct bytes topic)
{
    return bytes_is_text(topic) &&
           (action == REWRITE_PUBLISH ? topic_name_valid(topic) : topic_filter_valid(topic));
}

struct bk_ruling bk_rules_apply(struct bk_rules *rules, enum rewrite_action action,
                                const struct acl_subject *who, struct bytes topic, struct buf *out)
{
    struct bk_ruling ruling = { .topic = topic, .rewrite_rule = SIZE_MAX, .limit_rule = SIZE_MAX };
    if (!rules || !rules->index.filters.count)
        return ruling;
    ruling.limit_rule = look_up(rules, topic);
    size_t start = out->len;
    for (size_t i = 0; i < BUF_COUNT(&rules->candidates, size_t); i++) {
        size_t index = BUF_ITEMS(&rules->candidates, size_t)[i];
        const struct rewrite_rule *rule = &rules->rewrites->items[index];
        if (rule->action != action && rule->action != REWRITE_ALL)
            continue;
        struct bytes groups[BK_TEMPLATE_GROUPS] = { 0 };
        int result = match(rules, rule->code, topic, groups);
        if (result == PCRE2_ERROR_NOMATCH)
            continue;
        out->len = start;
        enum bk_expansion expansion =
            result < 0 ? BK_EXPANSION_UNSAFE
                       : bk_template_expand(bytes_str(rule->destination), who, groups, out);
        if (expansion == BK_EXPANSION_NAMELESS)
            continue;
        struct bytes rewritten = bytes_skip(buf_bytes(out), start);
        ruling.rewrite_rule = index;
        ruling.failed = expansion != BK_EXPANSION_DONE || !is_valid(action, rewritten);
        if (!ruling.failed) {
            ruling.topic = rewritten;
            ruling.limit_rule = look_up(rules, rewritten);
        }
        break;
    }
    return ruling;
}

bool bk_rules_may_yield(const struct bk_rules *rules, struct bytes topic)
{
    for (size_t i = 0; rules && i < rules->rewrite_count; i++) {
        const struct rewrite_rule *rule = &rules->rewrites->items[i];
        if (rule->action != REWRITE_SUBSCRIBE &&
            bk_template_may_yield(bytes_str(rule->destination), topic))
            return true;
    }
    return false;
}

bool bk_rules_spend(struct bk_rules *rules, size_t limit_rule, struct bk_rates **connection,
                    struct bk_rates **user, int64_t now_ms)
{
    const struct limit_rule *rule = &rules->limits->items[limit_rule];
    struct bk_rates **rates = rule->scope == LIMIT_SCOPE_CONNECTION ? connection
                              : rule->scope == LIMIT_SCOPE_USER     ? user
                                                                    : &rules->broker_rates;
    if (!rates)
        return true;
    double *bucket = &bk_rates_for(rates, rules->serial, rules->limit_count)->limits[limit_rule];
    struct bk_rate rate = bk_rate_of(rule->messages_per_second, rule->burst);
    if (bk_rate_wait_ms(rate, *bucket, 1, now_ms, CLOCK_SLACK_MS))
        return false;
    bk_rate_spend(rate, bucket, 1, now_ms);
    return true;
}
