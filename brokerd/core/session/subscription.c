#include "brokerd/core/session/subscription.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "common/mqtt/topic.h"
#include "common/mqtt/wire.h"

/* A group's name holds its filter once more. */
size_t bk_subscription_cost(struct bytes text, bool shared)
{
    return bk_index_cost(text) + (shared ? text.len : 0);
}

/* A group is a session of the broker's own, with a subscription. Each member weighs on its owner as
 * if it had made that, or one owner could fill the total with groups and seem to hold little. */
static size_t weight_of(const struct bk_subscription *sub)
{
    size_t group = sizeof(struct bk_session) + BK_SESSION_RESERVE_BYTES + sizeof *sub;
    return sizeof *sub + sub->cost + (sub->shared ? group : 0);
}

static void count(struct bk_sessions *sessions, const struct bk_subscription *sub, int change)
{
    struct bk_stats *stats = &sessions->base->stats;
    sub->session->subscription_count += (uint32_t)change;
    if (sub->session->kind == BK_KIND_CLIENT)
        stats->subscriptions += (uint64_t)change;
    if (sub->shared)
        stats->shared_subscriptions += (uint64_t)change;
    if (sub->cost > BK_ORDINARY_BYTES)
        bk_session_extra(sub->session)->large_filter_bytes += (size_t)change * sub->cost;
}

struct bk_subscription *bk_subscription_new(struct bk_sessions *sessions,
                                            struct bk_session *session, struct bytes text,
                                            struct bk_session *group, uint64_t id)
{
    sessions->subscription_changes++;
    struct bk_subscription *sub = slab_take(&sessions->base->slab, sizeof *sub);
    *sub = (struct bk_subscription){ .session = session,
                                     .group = group,
                                     .id = id ? id : ++sessions->base->last_id,
                                     .cost = (uint32_t)bk_subscription_cost(text, group),
                                     .shared = group };
    size_t index_bytes = sessions->subscriptions.bytes;
    if (group) {
        list_prepend(&session->subscriptions, &sub->in_session);
    } else {
        list_append(&session->subscriptions, &sub->in_session);
        sub->filter = bk_index_add(&sessions->subscriptions, text, &sub->in_place);
    }
    count(sessions, sub, 1);
    bk_account_charge_shared(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                             weight_of(sub),
                             sizeof *sub + sessions->subscriptions.bytes - index_bytes);
    return sub;
}

void bk_subscription_free(struct bk_sessions *sessions, struct bk_subscription *sub)
{
    sessions->subscription_changes++;
    bk_subscription_unstore(sessions, sub);
    count(sessions, sub, -1);
    list_remove(&sub->session->subscriptions, &sub->in_session);
    size_t index_bytes = sessions->subscriptions.bytes;
    if (!sub->shared)
        bk_index_remove(&sessions->subscriptions, sub->filter, &sub->in_place);
    bk_account_refund_shared(sessions->accounts, bk_session_account(sub->session), BK_SESSION_BYTES,
                             weight_of(sub),
                             sizeof *sub + index_bytes - sessions->subscriptions.bytes);
    slab_give(&sessions->base->slab, sub, sizeof *sub);
}

/* It would be both among the session's and among the filter's. Walking the two side by side takes
 * as long as the shorter, and spares every subscription an entry in a third list. */
struct bk_subscription *bk_subscription_find(struct bk_sessions *sessions,
                                             const struct bk_session *session, struct bytes filter)
{
    const struct bk_filter *found = bk_index_find(&sessions->subscriptions, filter);
    const struct list_node *member = found ? found->members.first : NULL;
    for (const struct list_node *own = session->subscriptions.first; own && member;
         own = own->next, member = member->next, sessions->base->effort++) {
        struct bk_subscription *sub = CONTAINER_OF(own, struct bk_subscription, in_session);
        if (!sub->shared && sub->filter == found)
            return sub;
        sub = CONTAINER_OF(member, struct bk_subscription, in_place);
        if (sub->session == session)
            return sub;
    }
    return NULL;
}

/* A group's own subscription follows from its name. */
static bool is_stored(const struct bk_sessions *sessions, const struct bk_subscription *sub)
{
    return sessions->base->journal && bk_session_durable(sub->session) &&
           sub->session->kind != BK_KIND_GROUP;
}

void bk_subscription_store(struct bk_sessions *sessions, const struct bk_subscription *sub,
                           bool created, uint64_t replay_before, struct bytes replay_cursor)
{
    if (!is_stored(sessions, sub))
        return;
    struct buf text = { 0 };
    bk_subscription_text(sub, &text);
    struct bk_record record = { .kind = BK_RECORD_SUBSCRIPTION, .id = sub->id };
    record.subscription = (struct bk_subscription_record){
        .filter = buf_bytes(&text),
        .replay_after = replay_cursor,
        .session = (int64_t)sub->session->queue.id,
        .options = sub->options,
        .identifier = sub->identifier,
        .replay_before = (int64_t)replay_before,
    };
    bk_storage_put(sessions->base, &record, created);
    buf_deinit(&text);
}

void bk_subscription_unstore(struct bk_sessions *sessions, const struct bk_subscription *sub)
{
    if (is_stored(sessions, sub))
        bk_journal_delete(sessions->base->journal, BK_RECORD_SUBSCRIPTION, sub->id);
}

void bk_subscription_text(const struct bk_subscription *sub, struct buf *out)
{
    if (sub->shared)
        buf_append(out, bk_session_name(sub->group));
    else
        bk_filter_text(sub->filter, out);
}

struct bk_delivery_options bk_subscription_options(const struct bk_subscription *sub, uint8_t qos,
                                                   bool retain,
                                                   uint8_t identifier[BK_IDENTIFIER_BYTES])
{
    uint8_t granted = sub->options & MQTT_OPTION_QOS;
    identifier[0] = MQTT_PROP_SUBSCRIPTION_ID;
    const uint8_t *end =
        sub->identifier ? mqtt_write_varint(identifier + 1, sub->identifier) : identifier;
    return (struct bk_delivery_options){
        .qos = qos < granted ? qos : granted,
        .granted = granted,
        .retain = retain,
        .identifiers = bytes_of(identifier, (size_t)(end - identifier)),
    };
}

static void reassess(const struct bk_sessions *sessions, struct bk_subscription *sub)
{
    struct buf text = { 0 };
    bk_subscription_text(sub, &text);
    struct bytes group;
    struct bytes filter = buf_bytes(&text);
    if (sub->shared)
        topic_split_share(buf_bytes(&text), &group, &filter);
    struct acl_subject subject = bk_session_subject(sessions->base, sub->session);
    uint8_t qos = sub->options & MQTT_OPTION_QOS;
    sub->barred = sub->shared && !acl_join(&subject, buf_bytes(&text), qos).allowed;
    /* A bridge or the like has every right, so its filter must do what a client's rule does: one
     * that sends "$SYS/#" elsewhere is not to send every device's address along. */
    sub->skips_presence = sub->session->kind != BK_KIND_CLIENT &&
                          sub->session->kind != BK_KIND_GROUP && topic_may_match_presence(filter) &&
                          !topic_in_presence(filter);
    sub->reads_all =
        !sub->barred && !sub->skips_presence && acl_reach(&subject, filter, qos) == ACL_REACH_ALL;
    sub->rights_epoch = sessions->rights_epoch;
    buf_deinit(&text);
}

bool bk_subscription_may_read(const struct bk_sessions *sessions, struct bk_subscription *sub,
                              struct bytes topic)
{
    if (sub->rights_epoch != sessions->rights_epoch)
        reassess(sessions, sub);
    if (sub->reads_all)
        return true;
    return !sub->barred && !(sub->skips_presence && topic_in_presence(topic)) &&
           bk_session_may_read(sessions, sub->session, topic, sub->options & MQTT_OPTION_QOS);
}

void bk_subscription_set_rights(struct bk_session *session, struct rights *rights)
{
    struct rights *old = session->rights;
    if (old != rights) {
        LIST_EACH (node, &session->subscriptions)
            CONTAINER_OF(node, struct bk_subscription, in_session)->rights_epoch = 0;
    }
    session->rights = rights_ref(rights);
    rights_unref(old);
}

void bk_subscription_forget_rights(struct bk_sessions *sessions)
{
    sessions->rights_epoch += sessions->rights_epoch == UINT32_MAX ? 2 : 1;
}
