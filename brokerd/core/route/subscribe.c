#include "brokerd/core/route/subscribe.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/rules/rules.h"
#include "brokerd/rules/template.h"
#include "common/mqtt/mqtt.h"
#include "common/mqtt/topic.h"

static bool is_shared(const struct bk_session *session, struct bytes text)
{
    return session->kind == BK_KIND_CLIENT && bytes_starts_with(text, BYTES("$share/"));
}

struct bk_subscribe_check bk_subscribe_resolve(struct bk_rules *rules,
                                               const struct acl_subject *who, struct bytes text,
                                               struct buf *scratch)
{
    struct bk_subscribe_check check = { .text = text, .filter = text, .rewrite_rule = SIZE_MAX };
    struct bytes group;
    if (!topic_split_share(text, &group, &check.filter) || !topic_filter_valid(check.filter)) {
        check.refusal = REASON_INVALID_FILTER;
        return check;
    }
    if (!rules)
        return check;
    scratch->len = 0;
    buf_append(scratch, bytes_of(text.ptr, text.len - check.filter.len));
    struct bk_ruling ruling = bk_rules_apply(rules, REWRITE_SUBSCRIBE, who, check.filter, scratch);
    check.rewrite_rule = ruling.rewrite_rule;
    if (ruling.rewrite_rule == SIZE_MAX)
        return check;
    if (ruling.failed || scratch->len > TOPIC_MAX_LEN ||
        bytes_starts_with(ruling.topic, BYTES("$share/"))) {
        check.refusal = REASON_REWRITE_FAILED;
        return check;
    }
    check.text = buf_bytes(scratch);
    check.filter = ruling.topic;
    return check;
}

struct bk_subscribe_check bk_subscribe_check(const struct bk_base *base, struct bk_rules *rules,
                                             const struct acl_subject *who, struct bytes text,
                                             uint8_t qos, struct buf *scratch)
{
    struct bk_subscribe_check check = bk_subscribe_resolve(rules, who, text, scratch);
    if (check.refusal != REASON_NONE)
        return check;
    if (bk_exceeds(topic_level_count(check.filter), base->settings.max_topic_levels))
        check.refusal = REASON_TOO_MANY_LEVELS;
    else if ((check.reach = acl_reach(who, check.filter, qos)) == ACL_REACH_NONE ||
             (check.text.len > check.filter.len && !acl_join(who, check.text, qos).allowed))
        check.refusal = REASON_SUBSCRIBE_DENIED;
    return check;
}

struct bk_subscription *bk_subscribe_find(struct bk_router *router,
                                          const struct bk_session *session, struct bytes text)
{
    return is_shared(session, text) ? bk_group_find_member(router->sessions, session, text)
                                    : bk_subscription_find(router->sessions, session, text);
}

struct bk_subscription *bk_subscribe_link(struct bk_router *router, struct bk_session *session,
                                          struct bytes text, uint64_t id)
{
    return is_shared(session, text)
               ? bk_group_join(router->sessions, session, text, id)
               : bk_subscription_new(router->sessions, session, text, NULL, id);
}

void bk_subscribe_remove(struct bk_router *router, struct bk_subscription *sub)
{
    bk_replay_cancel(router, sub);
    if (sub->shared)
        bk_group_leave(sub);
    else
        bk_subscription_free(router->sessions, sub);
}

static enum reason check_room(const struct bk_router *router, const struct bk_session *session,
                              struct bytes text)
{
    struct bk_claim claim = { .amount = bk_subscription_cost(text, is_shared(session, text)),
                              .count = session->subscription_count };
    size_t large = session->extra ? session->extra->large_filter_bytes : 0;
    const struct bk_replica *replica = session->extra ? session->extra->replica : NULL;
    claim.count += replica ? replica->coming_subscriptions : 0;
    if (bk_exceeds(claim.count + 1, router->base->settings.max_subscriptions) ||
        (claim.amount > BK_ORDINARY_BYTES &&
         !bk_limits_admit_large_filters(router->accounts, large + claim.amount)))
        return REASON_TOO_MANY_SUBSCRIPTIONS;
    if (claim.count >= BK_ORDINARY_COUNT && replica)
        claim.amount += replica->coming_bytes;
    return bk_limits_admit(router->accounts, bk_session_account(session), BK_SESSION_BYTES, claim)
               ? REASON_NONE
               : REASON_SESSIONS_FULL;
}

enum reason bk_subscribe(struct bk_router *router, struct bk_session *session, struct bytes text,
                         uint8_t options, uint32_t identifier)
{
    struct bk_subscription *sub = bk_subscribe_find(router, session, text);
    bool created = !sub;
    bool changed = created || sub->options != options || sub->identifier != identifier;
    struct bk_replication *replication = router->base->replication;
    if (session->kind == BK_KIND_CLIENT && !bk_base_applies_log(router->base)) {
        enum reason refusal = created ? check_room(router, session, text) : REASON_NONE;
        if (refusal != REASON_NONE)
            return refusal;
        if (bk_session_durable(session) &&
            bk_storage_refuses(router->base,
                               changed ? BK_REQUEST_SUBSCRIBE : BK_REQUEST_SUBSCRIBE_AGAIN))
            return REASON_STORE_FAILING;
        if (replication) {
            replication->calls->subscribe(replication, session, text, options, identifier);
            return REASON_NONE;
        }
    }
    if (created)
        sub = bk_subscribe_link(router, session, text, 0);
    sub->options = options;
    sub->identifier = identifier;
    if (session->kind == BK_KIND_CLIENT && !session->relay && options & MQTT_OPTION_NO_LOCAL &&
        options & MQTT_OPTION_RETAIN_AS_PUBLISHED)
        session->relay = BK_RELAY_MAYBE;
    sub->rights_epoch = 0;
    if (!sub->shared && !(options & MQTT_OPTION_NO_RETAINED) &&
        (created || !(options & MQTT_OPTION_RETAINED_IF_NEW)))
        bk_replay_begin(router, sub);
    if (changed || bk_replay_find(router, sub))
        bk_replay_store(router, sub, created);
    return REASON_NONE;
}

void bk_subscribe_deny(struct bk_router *router, const struct bk_session *session, enum reason why,
                       struct bytes text)
{
    bk_session_report(router->sessions, session,
                      (struct bk_event){ .type = EVENT_DENIED, .reason = why, .topic = text });
}

static uint8_t options_of(const struct autosubscribe_rule *rule)
{
    return (uint8_t)(rule->qos | (rule->no_local ? MQTT_OPTION_NO_LOCAL : 0U) |
                     (rule->retain_as_published ? MQTT_OPTION_RETAIN_AS_PUBLISHED : 0U) |
                     rule->retain_handling << 4);
}

/* A resumed session keeps the QoS and the identifier that its client has asked for. */
static enum reason apply_rule(struct bk_router *router, struct bk_session *session,
                              struct bytes text, uint8_t options)
{
    if (text.len > TOPIC_MAX_LEN || bk_subscribe_resolve(NULL, NULL, text, NULL).refusal)
        return REASON_INVALID_FILTER;
    const struct bk_subscription *own = bk_subscribe_find(router, session, text);
    if (own && (own->options & MQTT_OPTION_QOS) > (options & MQTT_OPTION_QOS))
        return REASON_NONE;
    return bk_subscribe(router, session, text, options, own ? own->identifier : 0);
}

void bk_subscribe_automatically(struct bk_router *router, struct bk_session *session,
                                uint8_t implied)
{
    const struct autosubscribe_rules *rules = bk_rules_autosubscribes(router->rules);
    struct acl_subject subject = bk_session_subject(router->base, session);
    struct buf text = { 0 };
    for (size_t i = 0; rules && i < rules->count; i++) {
        struct bytes pattern = bytes_str(rules->items[i].filter);
        text.len = 0;
        enum bk_expansion result = bk_template_expand(pattern, &subject, NULL, &text);
        if (result == BK_EXPANSION_NAMELESS)
            continue;
        enum reason refusal = result == BK_EXPANSION_DONE
                                  ? apply_rule(router, session, buf_bytes(&text),
                                               options_of(&rules->items[i]) | implied)
                                  : REASON_INVALID_FILTER;
        if (refusal == REASON_NONE)
            router->base->stats.auto_subscribed++;
        else
            bk_subscribe_deny(router, session, refusal, pattern);
    }
    buf_deinit(&text);
}
