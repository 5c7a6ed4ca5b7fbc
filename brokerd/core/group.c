#include "brokerd/core/group.h"

#include <stdlib.h>

#include "brokerd/core/delivery.h"
#include "brokerd/core/persist.h"
#include "common/mqtt/topic.h"

struct bk_group *bk_group_new(struct bk_core *core, struct bk_session *session)
{
    struct bk_group *group = mem_alloc(sizeof *group);
    *group = (struct bk_group){ .session = session, .refs = 1 };
    bk_session_extra(session)->group = group;
    struct bytes name;
    struct bytes filter;
    topic_split_share(bk_session_name(session), &name, &filter);
    bk_subscription_add(core, session, filter, 0)->options = 2;
    return group;
}

void bk_group_unref(struct bk_group *group)
{
    if (--group->refs == 0)
        free(group);
}

static struct list *list_of(const struct bk_subscription *member)
{
    return member->resting ? &member->group->resting : &member->group->ready;
}

static void place(struct bk_subscription *member, bool resting)
{
    if (list_linked(&member->in_place))
        list_remove(list_of(member), &member->in_place);
    member->resting = resting;
    member->session->resting |= resting;
    list_append(list_of(member), &member->in_place);
}

void bk_group_join(struct bk_core *core, struct bk_subscription *member, struct bytes name)
{
    static const struct bk_identity broker = { .source = BK_SOURCE_BROKER };
    struct bk_session *session = bk_session_find(core, BK_SESSION_GROUP, name);
    struct bk_group *group =
        session ? session->extra->group
                : bk_group_new(core, bk_session_new(core, BK_SESSION_GROUP, name, &broker, 0));
    member->group = group;
    place(member, true);
    group->members++;
    if (member->session->durable && group->durable_members++ == 0)
        bk_persist_set_durable(core, group->session, true);
}

void bk_group_lose_durable(struct bk_core *core, struct bk_group *group)
{
    if (--group->durable_members == 0)
        bk_persist_set_durable(core, group->session, false);
}

void bk_group_end(struct bk_core *core, struct bk_group *group)
{
    bk_session_end(core, group->session, REASON_SESSION_ENDED);
    group->session = NULL;
    bk_group_unref(group);
}

void bk_group_leave(struct bk_core *core, struct bk_subscription *member)
{
    struct bk_group *group = member->group;
    list_remove(list_of(member), &member->in_place);
    if (member->session->durable)
        bk_group_lose_durable(core, group);
    if (--group->members == 0)
        bk_group_end(core, group);
}

static struct bk_subscription *member_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_subscription, in_place);
}

/* The member whose turn it is among those that have room and may read topic, or NULL. Members
 * without room are set to rest, so they cost nothing until they wake. */
static struct bk_subscription *pick_ready(struct bk_core *core, struct bk_group *group,
                                          struct bytes topic)
{
    LIST_EACH (node, &group->ready) {
        struct bk_subscription *member = member_of(node);
        if (!bk_delivery_ready(core, member->session, 1))
            place(member, true);
        else if (bk_subscription_may_read(core, member, topic))
            return member;
        core->effort++;
    }
    return NULL;
}

/* Any member that may read topic; if it matters, one that is connected where there is one. */
static struct bk_subscription *find_reader(struct bk_core *core, struct bk_group *group,
                                           struct bytes topic, bool prefer_connected)
{
    struct bk_subscription *absent = NULL;
    const struct list *lists[] = { &group->resting, &group->ready };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct bk_subscription *member = member_of(node);
            core->effort++;
            bool will_do = member->session->client || !prefer_connected;
            if ((!will_do && absent) || !bk_subscription_may_read(core, member, topic))
                continue;
            if (will_do)
                return member;
            absent = member;
        }
    }
    return absent;
}

/* No member may read content. That is a loss only if it had been queued for one who might. */
static void deny(struct bk_core *core, struct bk_group *group, const struct bk_content *content,
                 bool was_queued)
{
    if (was_queued)
        bk_session_deny(core, group->session, REASON_READ_DENIED, content->topic);
    else
        bk_delivery_withhold(core, group->session, content->topic);
}

/* Hands content to a member, or drops it. False if nobody has room, and it should wait. */
static bool serve(struct bk_core *core, struct bk_group *group, struct bk_content *content,
                  bool was_queued)
{
    struct bk_subscription *member = pick_ready(core, group, content->topic);
    if (!member && !group->ready.first)
        return false;
    /* Those with room may not read it. Left in the backlog it would hold them up, so it joins
     * the queue of one who may. */
    if (!member)
        member = find_reader(core, group, content->topic, true);
    if (!member) {
        deny(core, group, content, was_queued);
        return true;
    }
    place(member, member->resting);
    bool retain = content->retain && member->options & MQTT_OPTION_RETAIN_AS_PUBLISHED;
    struct bk_terms terms = bk_subscription_terms(core, member, content->qos, retain);
    bk_deliver(core, member->session, content, &terms);
    return true;
}

static void offer(struct bk_core *core, struct bk_group *group, struct bk_content *content,
                  bool was_queued)
{
    struct bk_session *session = group->session;
    if (!bk_queue_first(session, BK_STAGE_WAITING) && serve(core, group, content, was_queued))
        return;
    const struct bk_subscription *reader = find_reader(core, group, content->topic, !content->qos);
    if (!reader)
        deny(core, group, content, was_queued);
    else if (!content->qos && !reader->session->client)
        bk_session_drop(core, session, REASON_OFFLINE_QOS0, content->topic);
    else
        bk_queue_push(core, session, content,
                      &(struct bk_terms){ .flags = bk_delivery_flags(content->qos, 2, false) });
}

void bk_group_offer(struct bk_core *core, struct bk_group *group, struct bk_content *content)
{
    offer(core, group, content, false);
}

void bk_group_take_back(struct bk_core *core, struct bk_group *group, struct bk_content *content)
{
    offer(core, group, content, true);
}

static void drain(struct bk_core *core, struct bk_group *group)
{
    struct bk_session *session = group->session;
    for (struct bk_delivery *d; (d = bk_queue_first(session, BK_STAGE_WAITING));) {
        struct bk_content content = bk_message_content(d->message);
        if (content.expires_ms < core->now_ms)
            bk_session_drop(core, session, REASON_MESSAGE_EXPIRED, content.topic);
        else if (!serve(core, group, &content, true))
            break;
        bk_delivery_free(core, session, bk_queue_take(core, session, BK_STAGE_WAITING, NULL));
    }
    bk_queue_tidy(core, session);
}

void bk_group_rest(struct bk_session *session)
{
    LIST_EACH (node, &session->subscriptions) {
        struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_session);
        if (!member->shared)
            break;
        place(member, true);
    }
}

void bk_group_wake(struct bk_core *core, struct bk_session *session)
{
    session->resting = false;
    struct bk_subscription *served = NULL;
    LIST_EACH (node, &session->subscriptions) {
        struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_session);
        if (!member->shared)
            break;
        if (member->resting) {
            place(member, false);
            drain(core, member->group);
        }
        served = member;
        core->effort++;
    }
    /* The last group asked goes first next time, so that a busy one cannot starve the rest. */
    if (served) {
        list_remove(&session->subscriptions, &served->in_session);
        list_prepend(&session->subscriptions, &served->in_session);
    }
}
