#include "brokerd/core/trace.h"

#include "brokerd/core/layers.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/route/subscribe.h"

struct trace {
    struct bk_sessions *sessions;
    struct bytes topic;
    size_t left; /* to be shown */
    bk_trace_receiver_fn *show;
    void *context;
    struct buf filter;
};

bool bk_trace_source_active(const struct bk_core *core, enum bk_source source)
{
    return core->base.auth.source_active(core->base.auth.context, source);
}

struct bk_publish_check bk_trace_publish(const struct bk_core *core, struct bk_rules *rules,
                                         const struct acl_subject *who,
                                         const struct bk_content *content, struct buf *scratch)
{
    struct bk_publish_check check;
    bk_publish_check(&core->base, rules, who, content, scratch, &check);
    return check;
}

struct bk_subscribe_check bk_trace_subscribe(const struct bk_core *core, struct bk_rules *rules,
                                             const struct acl_subject *who, struct bytes text,
                                             uint8_t qos, struct buf *scratch)
{
    return bk_subscribe_check(&core->base, rules, who, text, qos, scratch);
}

static void show_subscription(struct trace *trace, const struct bk_subscription *sub, bool allowed)
{
    const struct bk_session *session = sub->session;
    trace->filter.len = 0;
    bk_subscription_text(sub, &trace->filter);
    struct bk_trace_receiver shown = {
        .label = session->receiver ? session->receiver->type->label : NULL,
        .name = bk_session_name(session),
        .filter = buf_bytes(&trace->filter),
        .qos = sub->options & MQTT_OPTION_QOS,
        .online = session->online,
        .allowed = allowed,
    };
    trace->show(trace->context, &shown);
    trace->left--;
}

static void show_members(struct trace *trace, const struct list *members)
{
    for (struct list_node *node = members->first; node && trace->left; node = node->next) {
        struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_place);
        show_subscription(trace, member,
                          bk_subscription_may_read(trace->sessions, member, trace->topic));
    }
}

/* Of a session's overlapping subscriptions, shows one that has the QoS of the delivery. */
static void show_target(struct trace *trace, const struct bk_target *target)
{
    struct bk_filters matches = bk_index_match(&trace->sessions->subscriptions, trace->topic);
    const struct bk_subscription *shown = NULL;
    for (size_t i = 0; i < matches.count; i++) {
        trace->filter.len = 0;
        bk_filter_text(matches.items[i], &trace->filter);
        const struct bk_subscription *sub =
            bk_subscription_find(trace->sessions, target->session, buf_bytes(&trace->filter));
        if (sub && (!shown || (sub->options & MQTT_OPTION_QOS) == target->granted))
            shown = sub;
    }
    if (shown)
        show_subscription(trace, shown, target->allowed);
}

size_t bk_trace_receivers(struct bk_core *core, const struct bk_session *sender,
                          const struct bk_content *content, size_t max, bk_trace_receiver_fn *show,
                          void *context)
{
    struct trace trace = { &core->sessions, content->topic, max, show, context, { 0 } };
    struct bk_plan plan = { 0 };
    bk_plan_make(&plan, &core->sessions, sender, content);
    size_t count = 0;
    for (size_t i = 0; i < BUF_COUNT(&plan.targets, struct bk_target); i++) {
        const struct bk_target *target = &BUF_ITEMS(&plan.targets, struct bk_target)[i];
        if (target->session->kind == BK_KIND_GROUP) {
            const struct bk_group *group = bk_group_of(target->session);
            show_members(&trace, &group->ready);
            show_members(&trace, &group->blocked);
            count += group->members;
        } else if (!bk_target_observes(target)) {
            if (trace.left)
                show_target(&trace, target);
            count++;
        }
    }
    bk_plan_deinit(&plan);
    buf_deinit(&trace.filter);
    return count;
}
