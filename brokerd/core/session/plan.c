#include "brokerd/core/session/plan.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/spill.h"
#include "brokerd/core/session/dispatch.h"
#include "brokerd/core/session/subscription.h"
#include "common/mqtt/properties.h"

/* One subscription identifier of a target. */
struct match {
    uint32_t identifier;
    uint32_t previous; /* of the same target, + 1 */
};

void bk_plan_deinit(struct bk_plan *plan)
{
    buf_deinit(&plan->targets);
    buf_deinit(&plan->matches);
    buf_deinit(&plan->identifiers);
}

static struct bk_target *target_of(struct bk_plan *plan, struct bk_session *session)
{
    size_t count = BUF_COUNT(&plan->targets, struct bk_target);
    struct bk_target *targets = BUF_ITEMS(&plan->targets, struct bk_target);
    if (session->target < count && targets[session->target].session == session)
        return &targets[session->target];
    session->target = (uint32_t)count;
    struct bk_target *target = BUF_PUSH(&plan->targets, struct bk_target);
    *target = (struct bk_target){ .session = session };
    if (session->relay > plan->relay)
        plan->relay = session->relay;
    if (session->kind != BK_KIND_CLIENT && session->receiver)
        plan->needs_sender |= session->receiver->type->needs_sender;
    return target;
}

static void add_match(struct bk_plan *plan, struct bk_target *target,
                      const struct bk_subscription *sub)
{
    uint8_t qos = sub->options & MQTT_OPTION_QOS;
    target->allowed = true;
    target->granted = qos > target->granted ? qos : target->granted;
    target->retain_as_published |= (sub->options & MQTT_OPTION_RETAIN_AS_PUBLISHED) != 0;
    plan->stored |= qos && bk_session_durable(sub->session);
    if (sub->identifier) {
        *BUF_PUSH(&plan->matches, struct match) =
            (struct match){ sub->identifier, target->identified };
        target->identified = (uint32_t)BUF_COUNT(&plan->matches, struct match);
    }
}

void bk_plan_make(struct bk_plan *plan, struct bk_sessions *sessions,
                  const struct bk_session *sender, const struct bk_content *content)
{
    plan->targets.len = plan->matches.len = 0;
    plan->stored = plan->needs_sender = false;
    plan->relay = BK_RELAY_NO;
    struct bk_filters filters = bk_index_match(&sessions->subscriptions, content->topic);
    size_t effort = sessions->subscriptions.steps * BK_EFFORT_PER_LOOK_UP;
    for (size_t i = 0; i < filters.count; i++) {
        LIST_EACH (node, &filters.items[i]->members) {
            struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_place);
            effort++;
            if (sub->session == sender && sub->options & MQTT_OPTION_NO_LOCAL)
                continue;
            struct bk_target *target = target_of(plan, sub->session);
            if (bk_subscription_may_read(sessions, sub, content->topic))
                add_match(plan, target, sub);
        }
    }
    plan->stored &= content->qos > 0;
    plan->effort = effort;
    plan->made_at = sessions->subscription_changes;
    sessions->base->effort += effort;
}

bool bk_plan_would_wait(const struct bk_plan *plan, struct bk_sessions *sessions)
{
    const struct bk_target *t = BUF_ITEMS(&plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, t++) {
        if (t->allowed && t->granted && !bk_dispatch_ready(sessions, t->session, 1))
            return true;
    }
    return false;
}

static struct bytes identifiers_of(struct bk_plan *plan, const struct bk_target *target)
{
    const struct match *matches = BUF_ITEMS(&plan->matches, struct match);
    plan->identifiers.len = 0;
    for (uint32_t i = target->identified; i; i = matches[i - 1].previous)
        mqtt_add_number(&plan->identifiers, MQTT_PROP_SUBSCRIPTION_ID, matches[i - 1].identifier);
    return buf_bytes(&plan->identifiers);
}

struct bk_delivery_options bk_plan_options(struct bk_plan *plan, const struct bk_target *target,
                                           const struct bk_content *content)
{
    return (struct bk_delivery_options){
        .qos = content->qos < target->granted ? content->qos : target->granted,
        .granted = target->granted,
        .retain = content->retain && target->retain_as_published,
        .identifiers = identifiers_of(plan, target),
    };
}

size_t bk_plan_carry_out(struct bk_plan *plan, struct bk_sessions *sessions,
                         struct bk_content *content)
{
    size_t receivers = 0;
    bool any_waits = false;
    const struct bk_target *t = BUF_ITEMS(&plan->targets, struct bk_target);
    for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, t++) {
        if (!t->allowed) {
            bk_session_withhold(sessions, t->session, content->topic);
            continue;
        }
        receivers += !bk_target_observes(t);
        struct bk_delivery_options options = bk_plan_options(plan, t, content);
        if (!bk_dispatch_accepts(t->session, content, &options))
            continue;
        bk_dispatch(sessions, t->session, content, &options);
        any_waits |= options.qos && bk_queue_waiting(&t->session->queue);
    }
    if (bk_evict_due(&sessions->queues))
        bk_evict_for_totals(&sessions->queues);
    if (bk_spill_due(&sessions->queues))
        bk_spill(&sessions->queues, any_waits);
    return receivers;
}
