/* A filter matches endlessly many topics, but a few stand for them all. Take the overlap of the
 * filter and one rule, and fill its wildcards with a level that no rule spells: a rule that matches
 * this witness matches every topic of the overlap that has as many levels. Past the deepest rule,
 * more levels change nothing. So something is readable exactly if a witness of an allow rule is,
 * and something is hidden exactly if a witness of a deny rule, or of the filter itself, is. */
#include "common/access/acl_reach.h"

#include <stdlib.h>

#include "common/access/acl_match.h"
#include "common/access/subject.h"
#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

/* One step is about one rule tried on one short topic. */
enum { MAX_STEPS = 1 << 19, BYTES_PER_STEP = 64 };

#define UNSPELLED_LEVEL BYTES("\xFF")

struct bound_rule {
    struct acl_pattern pattern;
    struct acl_verdict verdict;
};

struct search {
    const struct acl_subject *subject;
    struct bytes filter;
    bool joining;             /* only the rules about joining count */
    bool otherwise;           /* the verdict where no rule matches */
    struct bound_rule *rules; /* those that apply to this client and subscription, in order */
    size_t count;
    size_t depth;
    bool filter_denied;         /* the rules end at one that denies this very filter */
    struct acl_verdict seen[2]; /* the first rule found to deny a witness, and to allow one */
    size_t steps;
    struct buf expanded;
    struct buf witness;
};

static void collect(struct search *search, const struct acl *acl, uint8_t qos)
{
    const struct acl_request request = { .access = ACL_READ, .qos = qos };
    for (size_t i = 0; acl && i < acl->count && !search->filter_denied; i++) {
        struct acl_entry entry = acl->entries[i];
        if ((search->joining && !entry.about_joining) ||
            (entry.names_filter && !bytes_equal(entry.rule.filter, search->filter)))
            continue;
        entry.checked_access = entry.rule.access;
        struct bound_rule *next = &search->rules[search->count];
        if (!acl_entry_applies(&entry, &request) ||
            !acl_entry_bind(&entry, search->subject, &next->pattern))
            continue;
        next->verdict = (struct acl_verdict){ entry.rule.allow, acl, i };
        search->count++;
        search->filter_denied = entry.names_filter && !entry.rule.allow;
        search->depth = acl->depth > search->depth ? acl->depth : search->depth;
    }
}

static bool witness_readable(struct search *search)
{
    struct bytes witness = buf_bytes(&search->witness);
    for (size_t i = 0; i < search->count; i++) {
        search->steps += 1 + witness.len / BYTES_PER_STEP;
        const struct bound_rule *rule = &search->rules[i];
        if (!acl_pattern_matches(&rule->pattern, search->subject, witness))
            continue;
        if (!search->seen[rule->verdict.allowed].list)
            search->seen[rule->verdict.allowed] = rule->verdict;
        return rule->verdict.allowed;
    }
    return search->otherwise;
}

/* The pattern as a plain filter, valid until the next call. */
static struct bytes expand(struct search *search, const struct acl_pattern *pattern)
{
    search->expanded.len = 0;
    for (const uint8_t *at = pattern->text.ptr; at < pattern->text.ptr + pattern->text.len;)
        buf_append(&search->expanded, *at >= ACL_FIRST_MARK ? acl_take_value(search->subject, &at)
                                                            : bytes_of(at++, 1));
    if (pattern->open)
        buf_append(&search->expanded, BYTES("#"));
    return buf_bytes(&search->expanded);
}

static bool at_hash(struct bytes rest)
{
    return bytes_equal(rest, BYTES("#"));
}

/* A final '#' is never used up, and reads as '+'. */
static struct bytes take_level(struct bytes *rest)
{
    struct bytes level = BYTES("+");
    if (!at_hash(*rest))
        topic_next_level(rest, &level);
    return level;
}

static void add_level(struct search *search, size_t *levels, struct bytes level)
{
    if ((*levels)++)
        buf_append(&search->witness, BYTES("/"));
    buf_append(&search->witness, bytes_equal(level, BYTES("+")) ? UNSPELLED_LEVEL : level);
}

/* Whether the overlap of the filter and other holds a topic whose verdict is wanted. Whether a
 * wildcard covers '$' is left to the verdict, but for the filter's own, which never does. */
static bool overlap_holds(struct search *search, struct bytes other, bool wanted)
{
    struct bytes filter = search->filter;
    if (bytes_starts_with(other, BYTES("$")) && filter.ptr[0] != '$')
        return false;

    search->witness.len = 0;
    for (size_t levels = 0; search->steps < MAX_STEPS;) {
        bool may_end = (!filter.ptr || at_hash(filter)) && (!other.ptr || at_hash(other));
        bool past_rules = levels > search->depth;
        if ((may_end || past_rules) && search->witness.len && witness_readable(search) == wanted)
            return true;
        if (past_rules || !filter.ptr || !other.ptr)
            return false;

        struct bytes mine = take_level(&filter);
        struct bytes theirs = take_level(&other);
        search->steps += 1 + mine.len + theirs.len;
        if (bytes_equal(mine, BYTES("+")))
            mine = theirs;
        else if (!bytes_equal(theirs, BYTES("+")) && !bytes_equal(mine, theirs))
            return false;
        add_level(search, &levels, mine);
    }
    return false;
}

/* Whether the filter matches a topic whose verdict is wanted; true also if steps ran out. */
static bool may_hold(struct search *search, bool wanted)
{
    if (overlap_holds(search, BYTES("#"), wanted))
        return true;
    for (size_t i = 0; i < search->count && search->steps < MAX_STEPS; i++) {
        const struct bound_rule *rule = &search->rules[i];
        if (rule->verdict.allowed == wanted &&
            overlap_holds(search, expand(search, &rule->pattern), wanted))
            return true;
    }
    return search->steps >= MAX_STEPS;
}

static struct search begin(const struct acl_subject *subject, struct bytes filter, uint8_t qos,
                           bool joining)
{
    struct search search = { .subject = subject, .filter = filter, .joining = joining, .depth = 1 };
    size_t room = 0;
    struct subject_walk walk = { .subject = subject };
    while (subject_walk_next(&walk)) {
        if (!walk.list || (joining && !walk.list->about_joining))
            continue;
        room += walk.list->count;
        search.rules = mem_realloc(search.rules, room * sizeof *search.rules);
        collect(&search, walk.list, qos);
    }
    search.otherwise = joining && !walk.missing_group.ptr;
    return search;
}

static void end(struct search *search)
{
    free(search->rules);
    buf_deinit(&search->expanded);
    buf_deinit(&search->witness);
}

/* A rule that skips the presence topics leaves a hole that its witness does not stand for. */
static bool may_skip_presence(const struct search *search)
{
    if (!topic_may_match_presence(search->filter) || topic_in_presence(search->filter))
        return false;
    for (size_t i = 0; i < search->count; i++) {
        if (search->rules[i].pattern.skips_presence)
            return true;
    }
    return false;
}

static enum acl_reach find_reach(const struct acl_subject *subject, struct bytes filter,
                                 uint8_t qos, struct acl_verdict *verdict)
{
    struct search search = begin(subject, filter, qos, false);
    enum acl_reach reach = ACL_REACH_NONE;
    if (may_hold(&search, true))
        reach =
            may_hold(&search, false) || may_skip_presence(&search) ? ACL_REACH_PART : ACL_REACH_ALL;
    /* Checking each delivery would not enforce a rule that is about the filter alone. */
    if (reach == ACL_REACH_PART && search.filter_denied)
        reach = ACL_REACH_NONE;

    bool granted = reach != ACL_REACH_NONE;
    *verdict = !granted && search.filter_denied ? search.rules[search.count - 1].verdict
                                                : search.seen[granted];
    verdict->allowed = granted;
    end(&search);
    return reach;
}

enum acl_reach acl_reach(const struct acl_subject *subject, struct bytes filter, uint8_t qos)
{
    struct acl_verdict verdict;
    return find_reach(subject, filter, qos, &verdict);
}

struct acl_verdict acl_reach_verdict(const struct acl_subject *subject, struct bytes filter,
                                     uint8_t qos)
{
    struct acl_verdict verdict;
    find_reach(subject, filter, qos, &verdict);
    return verdict;
}

struct acl_verdict acl_join(const struct acl_subject *subject, struct bytes text, uint8_t qos)
{
    struct search search = begin(subject, text, qos, true);
    bool allowed = search.count ? !may_hold(&search, false) : search.otherwise;
    struct acl_verdict verdict = search.seen[allowed];
    verdict.allowed = allowed;
    end(&search);
    return verdict;
}
