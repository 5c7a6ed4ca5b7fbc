#include "brokerd/core/route.h"

#include "brokerd/core/bridging.h"
#include "brokerd/core/delivery.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/group.h"
#include "brokerd/core/path.h"

/* One subscription identifier of a target. */
struct match {
    uint32_t identifier;
    uint32_t previous; /* of the same target, + 1 */
};

static struct bk_target *target_of(struct bk_core *core, struct bk_session *session)
{
    size_t count = BUF_COUNT(&core->targets, struct bk_target);
    struct bk_target *targets = BUF_ITEMS(&core->targets, struct bk_target);
    if (session->target < count && targets[session->target].session == session)
        return &targets[session->target];
    session->target = (uint32_t)count;
    struct bk_target *target = BUF_PUSH(&core->targets, struct bk_target);
    *target = (struct bk_target){ .session = session };
    return target;
}

static bool is_echo(const struct bk_subscription *sub, const struct bk_session *sender,
                    const struct bk_content *content)
{
    const struct bk_session *session = sub->session;
    if (session == sender && sub->options & MQTT_OPTION_NO_LOCAL)
        return true;
    return content->path.len && session->client &&
           bk_path_visits(content->path, bk_client_peer_id(session->client));
}

struct bk_plan bk_route_plan(struct bk_core *core, const struct bk_session *sender,
                             const struct bk_content *content)
{
    core->targets.len = 0;
    core->matches.len = 0;
    bool stored = false;
    struct bk_filters filters = bk_index_match(&core->subscriptions, content->topic);
    size_t effort = core->subscriptions.steps * BK_EFFORT_PER_LOOK_UP;
    for (size_t i = 0; i < filters.count; i++) {
        LIST_EACH (node, &filters.items[i]->members) {
            struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_place);
            effort++;
            if (is_echo(sub, sender, content))
                continue;
            struct bk_target *target = target_of(core, sub->session);
            if (!bk_subscription_may_read(core, sub, content->topic))
                continue;
            uint8_t qos = sub->options & MQTT_OPTION_QOS;
            target->allowed = true;
            target->granted = qos > target->granted ? qos : target->granted;
            target->retain_as_published |= (sub->options & MQTT_OPTION_RETAIN_AS_PUBLISHED) != 0;
            stored |= qos && sub->session->durable;
            if (sub->identifier) {
                *BUF_PUSH(&core->matches, struct match) =
                    (struct match){ sub->identifier, target->identified };
                target->identified = (uint32_t)BUF_COUNT(&core->matches, struct match);
            }
        }
    }
    core->effort += effort;
    return (struct bk_plan){ BUF_ITEMS(&core->targets, struct bk_target),
                             BUF_COUNT(&core->targets, struct bk_target), stored && content->qos };
}

static struct bytes identifiers_of(struct bk_core *core, const struct bk_target *target)
{
    const struct match *matches = BUF_ITEMS(&core->matches, struct match);
    core->identifiers.len = 0;
    for (uint32_t i = target->identified; i; i = matches[i - 1].previous)
        mqtt_add_number(&core->identifiers, MQTT_PROP_SUBSCRIPTION_ID, matches[i - 1].identifier);
    return buf_bytes(&core->identifiers);
}

size_t bk_route_deliver(struct bk_core *core, struct bk_plan plan, struct bk_content *content)
{
    size_t receivers = 0;
    bool any_qos = false;
    for (const struct bk_target *t = plan.targets; plan.count--; t++) {
        receivers += t->allowed;
        if (!t->allowed) {
            bk_delivery_withhold(core, t->session, content->topic);
        } else if (t->session->kind == BK_SESSION_GROUP) {
            any_qos |= content->qos > 0;
            bk_group_offer(core, t->session->extra->group, content);
        } else {
            bool retain = content->retain && t->retain_as_published;
            struct bk_terms terms = { .flags = bk_delivery_flags(content->qos, t->granted, retain),
                                      .identifiers = identifiers_of(core, t) };
            if (!bk_bridging_map(t->session, content, &terms))
                continue;
            any_qos |= (terms.flags & BK_DELIVERY_QOS) > 0;
            bk_deliver(core, t->session, content, &terms);
        }
    }
    if (any_qos)
        bk_queue_enforce_total(core);
    else
        bk_queue_evict_qos0(core, 0);
    return receivers;
}
