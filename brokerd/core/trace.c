#include "brokerd/core/trace.h"

#include "brokerd/core/client/ids.h"
#include "brokerd/core/client/outgoing.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/session/dispatch.h"

struct trace {
    struct bk_sessions *sessions;
    struct bk_clients *clients;
    const struct bk_content *content;
    size_t left; /* to be shown */
    bk_trace_receiver_fn *show;
    void *context;
    struct buf filter;
};

bool bk_trace_source_active(const struct bk_core *core, enum bk_source source)
{
    return core->base.auth.source_active(core->base.auth.context, source);
}

enum reason bk_trace_client_id(const struct bk_core *core, enum bk_source source,
                               const struct acl_subject *who)
{
    return bk_ids_refusal(&core->base, source, who, false);
}

bool bk_trace_id_kept(const struct bk_core *core, const struct bk_session *holder,
                      enum bk_source source, const struct acl_subject *who)
{
    return bk_ids_keeps(&core->base, holder, source, who,
                        core->base.settings.takeover == TAKEOVER_SAME_USER);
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

static const struct bk_outcome withheld = { BK_FATE_WITHHELD, REASON_READ_DENIED };

/* Follows bk_dispatch(). */
static struct bk_outcome dispatch_outcome(const struct trace *trace, struct bk_session *session,
                                          const struct bk_delivery_options *options)
{
    const struct bk_client *client = session->kind == BK_KIND_CLIENT ? bk_client_of(session) : NULL;
    if (bk_session_is_remote(session) ||
        bk_dispatch_ready(trace->sessions, session, options->qos)) {
        return !client || bk_outgoing_fits(trace->clients, client, trace->content, options)
                   ? (struct bk_outcome){ BK_FATE_SENT, REASON_NONE }
                   : (struct bk_outcome){ BK_FATE_DROPPED, REASON_TOO_LARGE_FOR_CLIENT };
    }
    enum reason refusal = !session->online && !options->qos
                              ? REASON_OFFLINE_QOS0
                              : bk_waiting_refusal(&trace->sessions->queues, &session->queue,
                                                   trace->content, options);
    return (struct bk_outcome){ refusal ? BK_FATE_DROPPED : BK_FATE_QUEUED, refusal };
}

/* The member that a group would choose: the next that has room, or else one that is online. */
static const struct bk_subscription *likely_member(const struct trace *trace,
                                                   const struct bk_group *group)
{
    const struct bk_subscription *fallback = NULL;
    const struct list *lists[] = { &group->blocked, &group->ready };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_place);
            if (!bk_subscription_may_read(trace->sessions, member, trace->content->topic))
                continue;
            if (!member->blocked && bk_dispatch_ready(trace->sessions, member->session, 1))
                return member;
            if (!fallback || !fallback->session->online)
                fallback = member;
        }
    }
    return fallback;
}

static struct bk_outcome group_outcome(const struct trace *trace, struct bk_session *session,
                                       const struct bk_delivery_options *options)
{
    bool ready = bk_dispatch_ready(trace->sessions, session, options->qos);
    const struct bk_subscription *member = likely_member(trace, bk_group_of(session));
    if (!member)
        return withheld;
    /* Only the leader of a cluster hands on, so another node goes by the backlog. */
    if (trace->sessions->base->replication)
        ready = member->session->online && !bk_queue_waiting(&session->queue);
    if (!ready && (options->qos || member->session->online))
        return dispatch_outcome(trace, session, options);
    uint8_t identifier[BK_IDENTIFIER_BYTES];
    struct bk_delivery_options own =
        bk_subscription_options(member, options->qos, false, identifier);
    return dispatch_outcome(trace, member->session, &own);
}

static void show_subscription(struct trace *trace, const struct bk_subscription *sub,
                              struct bk_outcome outcome)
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
        .outcome = outcome,
    };
    trace->show(trace->context, &shown);
    trace->left--;
}

static void show_members(struct trace *trace, const struct list *members, struct bk_outcome outcome)
{
    for (struct list_node *node = members->first; node && trace->left; node = node->next) {
        struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_place);
        bool allowed = bk_subscription_may_read(trace->sessions, member, trace->content->topic);
        show_subscription(trace, member, allowed ? outcome : withheld);
    }
}

/* Of a session's overlapping subscriptions, shows one that has the QoS of the delivery. */
static void show_target(struct trace *trace, const struct bk_target *target,
                        struct bk_outcome outcome)
{
    struct bk_filters matches =
        bk_index_match(&trace->sessions->subscriptions, trace->content->topic);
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
        show_subscription(trace, shown, outcome);
}

static void follow(struct trace *trace, struct bk_plan *plan, const struct bk_target *target,
                   struct bk_trace_totals *totals)
{
    struct bk_session *session = target->session;
    struct bk_delivery_options options = bk_plan_options(plan, target, trace->content);
    struct bk_outcome outcome;
    if (session->kind == BK_KIND_GROUP) {
        const struct bk_group *group = bk_group_of(session);
        outcome = group_outcome(trace, session, &options);
        show_members(trace, &group->ready, outcome);
        show_members(trace, &group->blocked, outcome);
        totals->subscribers += group->members;
    } else {
        outcome = target->allowed ? dispatch_outcome(trace, session, &options) : withheld;
        if (trace->left)
            show_target(trace, target, outcome);
        totals->subscribers++;
    }
    totals->sent += outcome.fate == BK_FATE_SENT;
    totals->queued += outcome.fate == BK_FATE_QUEUED;
    totals->drops[outcome.reason] += outcome.fate == BK_FATE_DROPPED;
}

struct bk_trace_totals bk_trace_receivers(struct bk_core *core, const struct bk_session *sender,
                                          const struct bk_content *content, size_t max,
                                          bk_trace_receiver_fn *show, void *context)
{
    struct trace trace = { &core->sessions, &core->clients, content, max, show, context, { 0 } };
    struct bk_trace_totals totals = { 0 };
    struct bk_plan plan = { 0 };
    bk_plan_make(&plan, &core->sessions, sender, content);
    for (size_t i = 0; i < BUF_COUNT(&plan.targets, struct bk_target); i++) {
        const struct bk_target *target = &BUF_ITEMS(&plan.targets, struct bk_target)[i];
        if (!bk_target_observes(target))
            follow(&trace, &plan, target, &totals);
    }
    bk_plan_deinit(&plan);
    buf_deinit(&trace.filter);
    return totals;
}
