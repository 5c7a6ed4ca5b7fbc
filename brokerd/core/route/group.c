#include "brokerd/core/route/group.h"

#include "brokerd/core/queue/settle.h"
#include "brokerd/core/session/dispatch.h"
#include "brokerd/core/session/persist.h"
#include "common/mqtt/mqtt.h"
#include "common/mqtt/topic.h"

static struct bk_subscription *member_of(const struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_subscription, in_place);
}

/* A session's next shared subscription, from node on, or NULL. They come first in its list. */
static struct bk_subscription *shared_at(const struct list_node *node)
{
    struct bk_subscription *sub =
        node ? CONTAINER_OF(node, struct bk_subscription, in_session) : NULL;
    return sub && sub->shared ? sub : NULL;
}

static struct list *list_of(const struct bk_subscription *member)
{
    struct bk_group *group = bk_group_of(member->group);
    return member->blocked ? &group->blocked : &group->ready;
}

/* Puts it last in one of its group's lists. */
static void place(struct bk_subscription *member, bool blocked)
{
    if (list_linked(&member->in_place))
        list_remove(list_of(member), &member->in_place);
    member->blocked = blocked;
    member->session->blocked |= blocked;
    list_append(list_of(member), &member->in_place);
}

/* In a cluster a message reaches its member through the log, so room is a matter of counting. */
static bool member_has_room(struct bk_sessions *sessions, struct bk_session *session)
{
    enum { MOST_OUTSTANDING = 1024 };
    if (!sessions->base->replication)
        return bk_dispatch_ready(sessions, session, 1);
    const struct bk_replica *replica = bk_session_replica(session);
    uint64_t outstanding = replica->promised + bk_queue_waiting(&session->queue) +
                           bk_queue_flight_count(&session->queue);
    return session->online && outstanding < bk_least(replica->window, MOST_OUTSTANDING) &&
           !bk_exceeds(outstanding + 1, sessions->base->settings.max_inflight);
}

/* The member whose turn it is among those that have room and, if topic is given, may read it.
 * Members without room are blocked on the way, so they cost nothing until they have some. */
static struct bk_subscription *pick_ready(struct bk_group *group, const struct bytes *topic)
{
    LIST_EACH (node, &group->ready) {
        struct bk_subscription *member = member_of(node);
        if (!member_has_room(group->sessions, member->session))
            place(member, true);
        else if (!topic || bk_subscription_may_read(group->sessions, member, *topic))
            return member;
        group->sessions->base->effort++;
    }
    return NULL;
}

/* Any member that may read topic; if it matters, one that is online where there is one. */
static struct bk_subscription *find_reader(struct bk_group *group, struct bytes topic,
                                           bool prefer_online)
{
    struct bk_subscription *absent = NULL;
    const struct list *lists[] = { &group->blocked, &group->ready };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct bk_subscription *member = member_of(node);
            group->sessions->base->effort++;
            bool will_do = member->session->online || !prefer_online;
            if ((!will_do && absent) || !bk_subscription_may_read(group->sessions, member, topic))
                continue;
            if (will_do)
                return member;
            absent = member;
        }
    }
    return absent;
}

/* What would have to wait is queued only if some member could ever take it. */
static bool accept_message(struct bk_receiver *receiver, const struct bk_content *content,
                           struct bk_delivery_options *options)
{
    struct bk_group *group = CONTAINER_OF(receiver, struct bk_group, receiver);
    struct bk_subscription *next = group->ready.first ? member_of(group->ready.first) : NULL;
    if (next && next->session->online &&
        bk_subscription_may_read(group->sessions, next, content->topic))
        return true;
    if (bk_dispatch_ready(group->sessions, receiver->session, options->qos))
        return true;
    const struct bk_subscription *reader = find_reader(group, content->topic, !options->qos);
    if (!reader)
        bk_session_withhold(group->sessions, receiver->session, content->topic);
    else if (!options->qos && !reader->session->online)
        bk_session_drop(group->sessions, receiver->session, REASON_OFFLINE_QOS0, content->topic);
    else
        return true;
    return false;
}

static bool has_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)qos;
    struct bk_group *group = CONTAINER_OF(receiver, struct bk_group, receiver);
    const struct bk_replication *replication = group->sessions->base->replication;
    return (!replication || replication->leads) && pick_ready(group, NULL);
}

static enum reason hand_on(struct bk_receiver *receiver, struct bk_handover *handover)
{
    struct bk_group *group = CONTAINER_OF(receiver, struct bk_group, receiver);
    struct bk_content *content = handover->content;
    struct bk_subscription *member = pick_ready(group, &content->topic);
    bool ready = member && bk_content_whole(content);
    /* Those with room may not read it. Left in the backlog it would hold them up, so it joins the
     * queue of one who may. */
    if (!member)
        member = find_reader(group, content->topic, true);
    /* That nobody may read it is a loss only if it had been queued for one who might. */
    if (!member && handover->queued)
        return REASON_READ_DENIED;
    if (!member) {
        bk_session_withhold(group->sessions, receiver->session, content->topic);
        return REASON_NONE;
    }
    place(member, member->blocked);
    struct bk_replication *replication = group->sessions->base->replication;
    if (replication) {
        replication->calls->give(replication, member, handover);
        return REASON_NONE;
    }
    uint8_t identifier[BK_IDENTIFIER_BYTES];
    struct bk_delivery_options options = bk_group_options(member, content, identifier);
    (ready ? bk_dispatch_now : bk_dispatch)(group->sessions, member->session, content, &options);
    return REASON_NONE;
}

struct bk_delivery_options bk_group_options(const struct bk_subscription *member,
                                            const struct bk_content *content,
                                            uint8_t identifier[BK_IDENTIFIER_BYTES])
{
    bool retain = content->retain && member->options & MQTT_OPTION_RETAIN_AS_PUBLISHED;
    struct bk_delivery_options options =
        bk_subscription_options(member, content->qos, retain, identifier);
    options.origin = bk_group_of(member->group)->origin;
    return options;
}

struct bk_subscription *bk_group_pick(struct bk_group *group, struct bytes topic)
{
    struct bk_subscription *member = pick_ready(group, &topic);
    member = member ? member : find_reader(group, topic, true);
    if (member)
        place(member, member->blocked);
    return member;
}

struct bk_account *bk_group_payer(const struct bk_queue *queue)
{
    const struct bk_group *group = bk_group_of(CONTAINER_OF(queue, struct bk_session, queue));
    const struct list_node *node = group->blocked.first ? group->blocked.first : group->ready.first;
    return node ? bk_session_account(member_of(node)->session) : queue->account;
}

int64_t bk_group_deserted_since_ms(const struct bk_queue *queue)
{
    enum { MOST_LOOKED_AT = 64 };
    const struct bk_group *group = bk_group_of(CONTAINER_OF(queue, struct bk_session, queue));
    const struct list *lists[] = { &group->ready, &group->blocked };
    int64_t since_ms = 0;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i]) {
            const struct bk_session *member = member_of(node)->session;
            if (member->online || group->members > MOST_LOOKED_AT)
                return BK_NEVER;
            since_ms = member->since_ms > since_ms ? member->since_ms : since_ms;
        }
    }
    return since_ms;
}

void bk_group_note_absence(const struct bk_session *session)
{
    for (struct bk_subscription *member = shared_at(session->subscriptions.first); member;
         member = shared_at(member->in_session.next)) {
        if (member->group->queue.lists)
            bk_queue_rank(&bk_group_of(member->group)->sessions->queues,
                          member->group->queue.lists);
    }
}

void bk_group_take_back(struct bk_origin *origin, struct bk_content *content)
{
    struct bk_session *session = CONTAINER_OF(origin->queue, struct bk_session, queue);
    struct bk_group *group = bk_group_of(session);
    struct bk_delivery_options options = { .qos = content->qos, .granted = 2 };
    struct bk_replication *replication = group->sessions->base->replication;
    if (replication)
        replication->calls->give_back(replication, session, content);
    else if (!find_reader(group, content->topic, false))
        bk_session_drop(group->sessions, session, REASON_READ_DENIED, content->topic);
    else if (accept_message(&group->receiver, content, &options))
        bk_dispatch(group->sessions, session, content, &options);
}

struct bk_group *bk_group_new(struct bk_sessions *sessions, struct bk_session *session)
{
    static const struct bk_receiver_type type = {
        .kind = BK_KIND_GROUP, .accept = accept_message, .has_room = has_room, .send = hand_on
    };
    struct bk_group *group = mem_alloc(sizeof *group);
    *group = (struct bk_group){ .receiver.type = &type,
                                .sessions = sessions,
                                .origin = bk_origin_new(&sessions->queues, &session->queue) };
    bk_session_set_receiver(session, &group->receiver);
    bk_session_set_online(sessions, session, true);
    struct bytes name;
    struct bytes filter;
    topic_split_share(bk_session_name(session), &name, &filter);
    bk_subscription_new(sessions, session, filter, NULL, 0)->options = 2;
    return group;
}

void bk_group_end(struct bk_group *group)
{
    struct bk_sessions *sessions = group->sessions;
    struct bk_session *session = group->receiver.session;
    bk_subscription_free(
        sessions, CONTAINER_OF(session->subscriptions.first, struct bk_subscription, in_session));
    bk_settle_all(&sessions->queues, &session->queue, REASON_SESSION_ENDED);
    bk_persist_set_durable(sessions, session, false);
    bk_origin_end(&sessions->queues, group->origin);
    bk_session_free(sessions, session);
    free(group);
}

struct bk_subscription *bk_group_join(struct bk_sessions *sessions, struct bk_session *session,
                                      struct bytes name, uint64_t id)
{
    struct bk_session *named = bk_session_find(sessions, BK_KIND_GROUP, name);
    if (!named) {
        named = bk_session_new(sessions, BK_KIND_GROUP, name, sessions->accounts->broker, NULL, 0);
        bk_group_new(sessions, named);
    }
    struct bk_group *group = bk_group_of(named);
    struct bk_subscription *member = bk_subscription_new(sessions, session, name, named, id);
    place(member, true);
    group->members++;
    if (bk_session_durable(session) && group->durable_members++ == 0)
        bk_persist_set_durable(sessions, named, true);
    return member;
}

static void lose_durable(struct bk_group *group)
{
    if (--group->durable_members == 0)
        bk_persist_set_durable(group->sessions, group->receiver.session, false);
}

void bk_group_lose_durable(const struct bk_session *session)
{
    for (struct bk_subscription *member = shared_at(session->subscriptions.first); member;
         member = shared_at(member->in_session.next))
        lose_durable(bk_group_of(member->group));
}

void bk_group_leave(struct bk_subscription *member)
{
    struct bk_group *group = bk_group_of(member->group);
    bool durable = bk_session_durable(member->session);
    const struct bk_account *owner = bk_session_account(member->session);
    struct bk_queue *queue = &member->group->queue;
    list_remove(list_of(member), &member->in_place);
    bk_subscription_free(group->sessions, member);
    if (durable)
        lose_durable(group);
    if (--group->members == 0)
        bk_group_end(group);
    else if (queue->lists && queue->lists->account == owner)
        bk_queue_transfer(&group->sessions->queues, queue->lists, bk_group_payer(queue));
    else if (queue->lists) /* it may be deserted now */
        bk_queue_rank(&group->sessions->queues, queue->lists);
}

/* Walks the session's subscriptions and the group's members side by side, and so takes as long as
 * the shorter. */
struct bk_subscription *bk_group_find_member(struct bk_sessions *sessions,
                                             const struct bk_session *session, struct bytes name)
{
    const struct bk_session *named = bk_session_find(sessions, BK_KIND_GROUP, name);
    if (!named)
        return NULL;
    const struct bk_group *group = bk_group_of(named);
    const struct list_node *node = group->ready.first ? group->ready.first : group->blocked.first;
    for (struct bk_subscription *own = shared_at(session->subscriptions.first); own && node;
         own = shared_at(own->in_session.next), sessions->base->effort++) {
        struct bk_subscription *member = member_of(node);
        if (own->group == named)
            return own;
        if (member->session == session)
            return member;
        node = node->next || member->blocked ? node->next : group->blocked.first;
    }
    return NULL;
}

void bk_group_block(struct bk_session *session)
{
    for (struct bk_subscription *member = shared_at(session->subscriptions.first); member;
         member = shared_at(member->in_session.next))
        place(member, true);
}

void bk_group_unblock_all(struct bk_group *group)
{
    while (group->blocked.first)
        place(member_of(group->blocked.first), false);
}

static void drain(struct bk_group *group)
{
    struct bk_session *session = group->receiver.session;
    while (bk_dispatch_first(group->sessions, session))
        continue;
    bk_queue_tidy(&group->sessions->queues, &session->queue);
}

void bk_group_unblock(struct bk_session *session)
{
    session->blocked = false;
    struct bk_subscription *served = NULL;
    for (struct bk_subscription *member = shared_at(session->subscriptions.first); member;
         member = shared_at(member->in_session.next)) {
        struct bk_group *group = bk_group_of(member->group);
        if (member->blocked) {
            place(member, false);
            drain(group);
        }
        served = member;
        group->sessions->base->effort++;
    }
    /* The last group asked goes first next time, so that a busy one cannot starve the rest. */
    if (served) {
        list_remove(&session->subscriptions, &served->in_session);
        list_prepend(&session->subscriptions, &served->in_session);
    }
}
