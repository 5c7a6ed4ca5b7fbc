#include "brokerd/core/subscription.h"

#include <stdlib.h>

#include "brokerd/core/group.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/quota.h"
#include "brokerd/core/replay.h"
#include "brokerd/rules/rules.h"
#include "common/mqtt/properties.h"
#include "common/mqtt/topic.h"

/* A session's filters of more than ordinary size may take this part of the quota. */
enum { LARGE_FILTERS_SHARE = 32 };

static bool is_shared(const struct bk_session *session, struct bytes text)
{
    return session->kind == BK_SESSION_CLIENT && bytes_starts_with(text, BYTES("$share/"));
}

struct bk_subscribe_check bk_subscription_resolve(struct bk_core *core, struct bk_rules *rules,
                                                  const struct acl_subject *who, struct bytes text)
{
    struct bk_subscribe_check check = { .text = text, .filter = text, .rewrite_rule = SIZE_MAX };
    struct bytes group;
    if (!topic_split_share(text, &group, &check.filter) || !topic_filter_valid(check.filter)) {
        check.refusal = REASON_INVALID_FILTER;
        return check;
    }
    if (!rules)
        return check;

    size_t prefix_len = text.len - check.filter.len;
    core->rewritten.len = 0;
    buf_append(&core->rewritten, bytes_of(text.ptr, prefix_len));
    struct bk_ruling ruling =
        bk_rules_apply(rules, REWRITE_SUBSCRIBE, who, check.filter, &core->rewritten);
    check.rewrite_rule = ruling.rewrite_rule;
    if (ruling.rewrite_rule == SIZE_MAX)
        return check;
    if (ruling.failed || core->rewritten.len > TOPIC_MAX_LEN ||
        bytes_starts_with(ruling.topic, BYTES("$share/"))) {
        check.refusal = REASON_REWRITE_FAILED;
        return check;
    }
    check.text = buf_bytes(&core->rewritten);
    check.filter = ruling.topic;
    return check;
}

struct bk_subscribe_check bk_subscription_check(struct bk_core *core, struct bk_rules *rules,
                                                const struct acl_subject *who, struct bytes text,
                                                uint8_t qos)
{
    struct bk_subscribe_check check = bk_subscription_resolve(core, rules, who, text);
    if (check.refusal != REASON_NONE)
        return check;
    if (bk_exceeds(topic_level_count(check.filter), core->settings.max_topic_levels))
        check.refusal = REASON_TOO_MANY_LEVELS;
    else if ((check.reach = acl_reach(who, check.filter, qos)) == ACL_REACH_NONE)
        check.refusal = REASON_SUBSCRIBE_DENIED;
    return check;
}

struct bk_subscription *bk_subscription_find(struct bk_core *core, const struct bk_session *session,
                                             struct bytes text)
{
    const struct bk_group *group = NULL;
    const struct bk_filter *filter = NULL;
    const struct list_node *member = NULL;
    if (is_shared(session, text)) {
        const struct bk_session *named = bk_session_find(core, BK_SESSION_GROUP, text);
        if (!named)
            return NULL;
        group = named->extra->group;
        member = group->ready.first ? group->ready.first : group->resting.first;
    } else if ((filter = bk_index_find(&core->subscriptions, text))) {
        member = filter->members.first;
    }

    /* It would be both among the session's and among the filter's. Walking the two side by side
     * takes as long as the shorter, and spares every subscription an entry in a third. */
    for (const struct list_node *own = session->subscriptions.first; own && member;
         own = own->next, core->effort++) {
        struct bk_subscription *sub = CONTAINER_OF(own, struct bk_subscription, in_session);
        if (sub->shared ? sub->group == group : sub->filter == filter)
            return sub;
        sub = CONTAINER_OF(member, struct bk_subscription, in_place);
        if (sub->session == session)
            return sub;
        member = member->next || !group || sub->resting ? member->next : group->resting.first;
    }
    return NULL;
}

static void count(struct bk_core *core, const struct bk_subscription *sub, int change)
{
    sub->session->subscription_count += (uint32_t)change;
    core->kept_bytes += (uint64_t)change * sizeof *sub;
    if (sub->session->kind == BK_SESSION_CLIENT)
        core->stats.subscriptions += (uint64_t)change;
    if (sub->shared)
        core->stats.shared_subscriptions += (uint64_t)change;
}

/* The most that a subscription to text can add. A group's name holds its filter once more. */
static size_t cost_of(const struct bk_session *session, struct bytes text)
{
    return bk_index_cost(text) + (is_shared(session, text) ? text.len : 0);
}

static size_t large_filter_bytes(const struct bk_session *session)
{
    return session->extra ? session->extra->large_filter_bytes : 0;
}

static enum reason check_room(const struct bk_core *core, const struct bk_session *session,
                              struct bytes text)
{
    size_t cost = cost_of(session, text);
    if (bk_exceeds(session->subscription_count + 1, core->settings.max_subscriptions) ||
        (cost > BK_ORDINARY_BYTES && bk_exceeds(large_filter_bytes(session) + cost,
                                                bk_quota_bytes(core) / LARGE_FILTERS_SHARE)))
        return REASON_TOO_MANY_SUBSCRIPTIONS;
    struct bk_claim claim = { cost, session->subscription_count, bk_lasting_owner(session) };
    return bk_quota_admits(core, claim) ? REASON_NONE : REASON_SESSIONS_FULL;
}

static void refund_large_filter(const struct bk_subscription *sub)
{
    struct buf text = { 0 };
    bk_subscription_text(sub, &text);
    size_t cost = cost_of(sub->session, buf_bytes(&text));
    if (cost > BK_ORDINARY_BYTES)
        sub->session->extra->large_filter_bytes -= cost;
    buf_deinit(&text);
}

struct bk_subscription *bk_subscription_add(struct bk_core *core, struct bk_session *session,
                                            struct bytes text, uint64_t id)
{
    struct bk_subscription *sub = slab_take(&core->slab, sizeof *sub);
    *sub = (struct bk_subscription){ .session = session,
                                     .id = id ? id : ++core->last_id,
                                     .shared = is_shared(session, text) };
    if (sub->shared) {
        list_prepend(&session->subscriptions, &sub->in_session);
        bk_group_join(core, sub, text);
    } else {
        list_append(&session->subscriptions, &sub->in_session);
        sub->filter = bk_index_add(&core->subscriptions, text, &sub->in_place);
    }
    count(core, sub, 1);
    size_t cost = cost_of(session, text);
    if (cost > BK_ORDINARY_BYTES)
        bk_session_extra(session)->large_filter_bytes += cost;
    return sub;
}

enum reason bk_subscription_set(struct bk_core *core, struct bk_session *session, struct bytes text,
                                uint8_t options, uint32_t identifier)
{
    struct bk_subscription *sub = bk_subscription_find(core, session, text);
    bool created = !sub;
    bool changed = created || sub->options != options || sub->identifier != identifier;
    if (session->kind == BK_SESSION_CLIENT) {
        enum reason refusal = created ? check_room(core, session, text) : REASON_NONE;
        if (refusal != REASON_NONE)
            return refusal;
        if (session->durable && bk_persist_failing(core) && (changed || bk_persist_behind(core)))
            return REASON_STORE_FAILING;
    }
    if (created)
        sub = bk_subscription_add(core, session, text, 0);
    sub->options = options;
    sub->identifier = identifier;
    sub->rights_epoch = 0;
    if (!sub->shared && !(options & MQTT_OPTION_NO_RETAINED) &&
        (created || !(options & MQTT_OPTION_RETAINED_IF_NEW)))
        bk_replay_begin(core, sub);
    if (changed || bk_replay_find(core, sub))
        bk_persist_subscription(core, sub, created);
    return REASON_NONE;
}

void bk_subscription_remove(struct bk_core *core, struct bk_subscription *sub)
{
    bk_replay_cancel(core, sub);
    bk_persist_subscription_gone(core, sub);
    count(core, sub, -1);
    if (large_filter_bytes(sub->session))
        refund_large_filter(sub);
    list_remove(&sub->session->subscriptions, &sub->in_session);
    if (sub->shared)
        bk_group_leave(core, sub);
    else
        bk_index_remove(&core->subscriptions, sub->filter, &sub->in_place);
    slab_give(&core->slab, sub, sizeof *sub);
}

void bk_subscription_text(const struct bk_subscription *sub, struct buf *out)
{
    if (sub->shared)
        buf_append(out, bk_session_name(sub->group->session));
    else
        bk_filter_text(sub->filter, out);
}

static void reassess(const struct bk_core *core, struct bk_subscription *sub)
{
    struct buf text = { 0 };
    bk_subscription_text(sub, &text);
    struct bytes group;
    struct bytes filter = buf_bytes(&text);
    if (sub->shared)
        topic_split_share(buf_bytes(&text), &group, &filter);
    struct acl_subject subject = bk_session_subject(core, sub->session);
    sub->reads_all = acl_reach(&subject, filter, sub->options & MQTT_OPTION_QOS) == ACL_REACH_ALL;
    sub->rights_epoch = core->rights_epoch;
    buf_deinit(&text);
}

bool bk_subscription_may_read(const struct bk_core *core, struct bk_subscription *sub,
                              struct bytes topic)
{
    if (sub->rights_epoch != core->rights_epoch)
        reassess(core, sub);
    return sub->reads_all ||
           bk_session_may_read(core, sub->session, topic, sub->options & MQTT_OPTION_QOS);
}

struct bk_terms bk_subscription_terms(struct bk_core *core, const struct bk_subscription *sub,
                                      uint8_t qos, bool retain)
{
    core->identifiers.len = 0;
    if (sub->identifier)
        mqtt_add_number(&core->identifiers, MQTT_PROP_SUBSCRIPTION_ID, sub->identifier);
    return (struct bk_terms){
        .flags = bk_delivery_flags(qos, sub->options & MQTT_OPTION_QOS, retain),
        .identifiers = buf_bytes(&core->identifiers),
        .group = sub->shared ? sub->group : NULL,
    };
}
