#include "adminsrv/mosquitto/roles.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/rules.h"
#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

#define EACH_GRANT(grant, list)                                                 \
    for (const struct mosq_grant *(grant) = BUF_ITEMS(list, struct mosq_grant); \
         (grant) && (grant) < BUF_ITEMS(list, struct mosq_grant) + count_of(list); (grant)++)

enum overlap {
    OVERLAP_NONE,
    OVERLAP_EXACT,
    OVERLAP_SOME, /* it depends on the client; the filter that is given covers more */
};

static size_t count_of(const struct buf *list)
{
    return BUF_COUNT(list, struct mosq_grant);
}

static bool spend(struct mosq_policy *policy, size_t effort)
{
    policy->effort += effort;
    return policy->effort <= MOSQ_MAX_EFFORT;
}

void adm_mosq_role_append(struct mosq_policy *policy, struct mosq_role *role,
                          const struct mosq_role *next)
{
    for (enum mosq_list list = 0; list < MOSQ_LIST_COUNT; list++) {
        if (spend(policy, count_of(&next->lists[list])))
            buf_append(&role->lists[list], buf_bytes(&next->lists[list]));
    }
}

void adm_mosq_role_deinit(struct mosq_role *role)
{
    for (enum mosq_list list = 0; list < MOSQ_LIST_COUNT; list++)
        buf_deinit(&role->lists[list]);
}

static bool is_hash(struct bytes level)
{
    return adm_mosq_is(level, "#");
}

static bool is_placeholder(struct bytes level)
{
    return adm_mosq_is_among(level, "%u %c");
}

/* Replaces out with the filter of the topics that both match. */
static enum overlap intersect(struct mosq_policy *policy, const char *first, const char *second,
                              struct buf *out)
{
    out->len = 0;
    if (!spend(policy, 1 + (strlen(first) + strlen(second)) / 64) ||
        (*first == '$' && strchr("+#", *second)) || (*second == '$' && strchr("+#", *first)))
        return OVERLAP_NONE;
    enum overlap overlap = OVERLAP_EXACT;
    struct bytes a = bytes_str(first);
    struct bytes b = bytes_str(second);
    for (const char *slash = ""; a.ptr || b.ptr; slash = "/") {
        /* "a/#" also matches "a". */
        if (!a.ptr || !b.ptr)
            return is_hash(a.ptr ? a : b) ? overlap : OVERLAP_NONE;
        if (is_hash(a) || is_hash(b)) {
            buf_printf(out, "%s%.*s", slash, BYTES_ARG(is_hash(a) ? b : a));
            break;
        }
        struct bytes x;
        struct bytes y;
        topic_next_level(&a, &x);
        topic_next_level(&b, &y);
        bool agree = adm_mosq_is(x, "+") || adm_mosq_is(y, "+") || bytes_equal(x, y);
        if (!agree && !is_placeholder(x) && !is_placeholder(y))
            return OVERLAP_NONE;
        if (!agree)
            overlap = OVERLAP_SOME;
        bool takes_y = adm_mosq_is(x, "+") || (!agree && is_placeholder(x));
        buf_printf(out, "%s%.*s", slash, BYTES_ARG(takes_y ? y : x));
    }
    return overlap;
}

static bool is_covered(struct mosq_policy *policy, const struct buf *list, const char *filter)
{
    struct buf both = { 0 };
    bool covered = false;
    EACH_GRANT(grant, list)
    {
        covered = intersect(policy, grant->filter, filter, &both) == OVERLAP_EXACT &&
                  bytes_equal(buf_bytes(&both), bytes_str(filter));
        if (covered || policy->effort > MOSQ_MAX_EFFORT)
            break;
    }
    buf_deinit(&both);
    return covered;
}

/* A list that is made here owns its filters. A rule that could never decide is left out. */
static void add(struct mosq_policy *policy, struct buf *list, const char *filter, bool allow)
{
    if (!is_covered(policy, list, filter) && policy->effort <= MOSQ_MAX_EFFORT)
        *BUF_PUSH(list, struct mosq_grant) =
            (struct mosq_grant){ .filter = mem_strdup(filter), .allow = allow };
}

static void add_all(struct mosq_policy *policy, struct buf *list, const struct buf *others)
{
    EACH_GRANT(grant, others)
    {
        add(policy, list, grant->filter, grant->allow);
    }
}

static void release(struct buf *list)
{
    EACH_GRANT(grant, list)
    {
        free((char *)grant->filter);
    }
    buf_deinit(list);
}

static bool denies(const struct buf *list, bool literal)
{
    EACH_GRANT(grant, list)
    {
        if (!grant->allow && grant->literal == literal)
            return true;
    }
    return false;
}

static bool allows_all(const struct mosq_policy *policy, const struct mosq_role *role,
                       enum mosq_list list)
{
    return policy->defaults[list] && !denies(&role->lists[list], false);
}

/* Denying a literal wildcard hides no topic. It only voids a later rule that allows the same. */
static struct buf subscribable(const struct mosq_role *role)
{
    struct buf kept = { 0 };
    struct json_object *denied = json_object_new_object();
    bool all_denied = false;
    EACH_GRANT(grant, &role->lists[MOSQ_SUBSCRIBE])
    {
        if (!grant->filter)
            all_denied = true;
        else if (grant->literal && !grant->allow)
            jsonx_set_bool(denied, grant->filter, true);
        else if (!grant->literal || !(all_denied || jsonx_get(denied, grant->filter)))
            *BUF_PUSH(&kept, struct mosq_grant) = *grant;
    }
    json_object_put(denied);
    return kept;
}

/* Adds what may be received of one filter that may be subscribed to. */
static void add_overlaps(struct mosq_policy *policy, struct buf *out, const char *filter,
                         const struct buf *receive)
{
    struct buf both = { 0 };
    EACH_GRANT(grant, receive)
    {
        enum overlap overlap = intersect(policy, filter, grant->filter, &both);
        bool counts = overlap == OVERLAP_EXACT || (overlap == OVERLAP_SOME && !grant->allow);
        if (counts && both.ptr && both.len) /* no topic is empty */
            add(policy, out, (const char *)both.ptr, grant->allow);
        if (policy->effort > MOSQ_MAX_EFFORT)
            break;
    }
    buf_deinit(&both);
    if (policy->defaults[MOSQ_RECEIVE])
        add(policy, out, filter, true);
}

static void add_readable(struct mosq_policy *policy, struct buf *out, const struct mosq_role *role)
{
    const struct buf *receive = &role->lists[MOSQ_RECEIVE];
    struct buf subscribe = subscribable(role);
    if (allows_all(policy, role, MOSQ_SUBSCRIBE))
        add_all(policy, out, receive);
    EACH_GRANT(grant, &subscribe)
    {
        if (grant->allow && !allows_all(policy, role, MOSQ_RECEIVE))
            add_overlaps(policy, out, grant->filter, receive);
        else
            add(policy, out, grant->filter, grant->allow);
    }
    if (policy->defaults[MOSQ_SUBSCRIBE])
        add_all(policy, out, receive);
    buf_deinit(&subscribe);
}

struct json_object *adm_mosq_role_rules(struct mosq_policy *policy, const struct mosq_role *role)
{
    struct json_object *rules = json_object_new_array();
    struct buf readable = { 0 };
    add_readable(policy, &readable, role);
    EACH_GRANT(grant, &readable)
    {
        adm_mosq_add_rule(rules, bytes_str(grant->filter), MOSQ_WHOLE_LEVELS, ACL_READ,
                          grant->allow);
    }
    EACH_GRANT(grant, &role->lists[MOSQ_SEND])
    {
        adm_mosq_add_rule(rules, bytes_str(grant->filter), MOSQ_WHOLE_LEVELS, ACL_WRITE,
                          grant->allow);
    }
    release(&readable);
    return rules;
}

/* Whether a topic matches a rule for subscribing in one, and a rule for receiving in the other. */
static bool meet(struct mosq_policy *policy, const struct mosq_role *one,
                 const struct mosq_role *other)
{
    struct buf both = { 0 };
    bool met = !spend(policy, 1);
    EACH_GRANT(subscribe, &one->lists[MOSQ_SUBSCRIBE])
    {
        EACH_GRANT(receive, &other->lists[MOSQ_RECEIVE])
        {
            met = intersect(policy, subscribe->filter, receive->filter, &both) != OVERLAP_NONE ||
                  policy->effort > MOSQ_MAX_EFFORT;
            if (met)
                break;
        }
        if (met)
            break;
    }
    buf_deinit(&both);
    return met;
}

/* For roles without denials, whose order does not matter. */
static bool parts_cover_whole(struct mosq_policy *policy, const struct mosq_role *whole,
                              const struct mosq_role *const *parts, size_t count)
{
    struct buf together = { 0 };
    struct buf apart = { 0 };
    add_readable(policy, &together, whole);
    for (size_t i = 0; i < count; i++)
        add_readable(policy, &apart, parts[i]);
    bool covered = true;
    EACH_GRANT(grant, &together)
    {
        covered = covered && is_covered(policy, &apart, grant->filter);
    }
    release(&together);
    release(&apart);
    return covered;
}

bool adm_mosq_roles_separable(struct mosq_policy *policy, const struct mosq_role *whole,
                              const struct mosq_role *const *parts, size_t count)
{
    const bool *defaults = policy->defaults;
    if (count <= 1 || (allows_all(policy, whole, MOSQ_SUBSCRIBE) && !defaults[MOSQ_RECEIVE]))
        return true;
    if (denies(&whole->lists[MOSQ_SUBSCRIBE], true))
        return false;
    if (allows_all(policy, whole, MOSQ_RECEIVE) && !defaults[MOSQ_SUBSCRIBE])
        return true;
    if (!denies(&whole->lists[MOSQ_SUBSCRIBE], false) &&
        !denies(&whole->lists[MOSQ_RECEIVE], false))
        return parts_cover_whole(policy, whole, parts, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            if (i != j && meet(policy, parts[i], parts[j]))
                return false;
        }
    }
    return true;
}
