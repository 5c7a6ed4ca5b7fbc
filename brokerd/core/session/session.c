#include "brokerd/core/session/session.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "common/access/acl_check.h"
#include "common/mqtt/topic.h"

static struct bk_session *session_of(const struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_session, by_name) : NULL;
}

static int compare_names(const void *key, const struct tree_node *node)
{
    return bytes_compare(*(const struct bytes *)key, bk_session_name(session_of(node)));
}

static void drop(struct bk_sessions *sessions, struct bk_session *session, enum reason why,
                 struct bytes topic, uint64_t count);

static void note_loss(struct bk_sessions *sessions, const struct bk_session *session,
                      enum reason why, uint64_t count)
{
    bk_loss_list_add(&sessions->losses, sessions->base,
                     &(struct bk_loss){ .kind = session->kind,
                                        .name = bk_session_name(session),
                                        .username = bk_account_name(bk_session_account(session)),
                                        .reason = why,
                                        .count = count,
                                        .last_utc_ms = sessions->base->clock.utc_ms });
}

static void on_lost(struct bk_queues *queues, struct bk_queue *queue, enum reason why,
                    struct bytes topic, uint8_t qos, uint64_t count)
{
    struct bk_sessions *sessions = CONTAINER_OF(queues, struct bk_sessions, queues);
    struct bk_session *session = queue ? CONTAINER_OF(queue, struct bk_session, queue) : NULL;
    drop(sessions, session, why, topic, count);
    bool evicted = sessions->limit_reached && why == REASON_SESSION_ENDED;
    if (qos && session &&
        (evicted || why == REASON_QUEUE_FULL || why == REASON_TOTAL_QUEUE_FULL ||
         why == REASON_MESSAGE_UNREADABLE || why == REASON_SET_ASIDE_FULL))
        note_loss(sessions, session, evicted ? sessions->limit_reached : why, count);
}

static void on_refilled(struct bk_queues *queues, struct bk_queue *queue)
{
    bk_queue_changed(queues, queue, NULL);
    bk_session_wake(CONTAINER_OF(queues, struct bk_sessions, queues),
                    CONTAINER_OF(queue, struct bk_session, queue));
}

static int64_t absent_since_ms(const struct bk_queue *queue)
{
    const struct bk_session *session = CONTAINER_OF(queue, struct bk_session, queue);
    return session->kind == BK_KIND_CLIENT && !session->online ? session->since_ms : BK_NEVER;
}

static const struct bk_queue_handler queue_handler = { on_lost, on_refilled, absent_since_ms };

void bk_sessions_init(struct bk_sessions *sessions, struct bk_accounts *accounts)
{
    *sessions = (struct bk_sessions){
        .base = accounts->base,
        .accounts = accounts,
        .queues = { .base = accounts->base, .accounts = accounts, .handler = &queue_handler },
        .last_id = BK_STORED_BROKER_ID,
        .rights_epoch = 1,
    };
    for (size_t kind = 0; kind < BK_KIND_COUNT; kind++)
        sessions->by_name[kind].compare = compare_names;
}

void bk_sessions_deinit(struct bk_sessions *sessions)
{
    bk_index_deinit(&sessions->subscriptions);
    heap_deinit(&sessions->timers);
    bk_queues_deinit(&sessions->queues);
    bk_loss_list_deinit(&sessions->losses);
}

struct bk_session *bk_session_find(const struct bk_sessions *sessions, uint8_t kind,
                                   struct bytes name)
{
    return session_of(tree_find(&sessions->by_name[kind], &name));
}

struct bk_session *bk_session_first(const struct bk_sessions *sessions, uint8_t kind)
{
    return session_of(tree_at(&sessions->by_name[kind], 0));
}

struct bk_session *bk_session_next(const struct bk_sessions *sessions,
                                   const struct bk_session *session)
{
    if (!session)
        return NULL;
    struct bytes name = bk_session_name(session);
    return session_of(tree_after(&sessions->by_name[session->kind], &name));
}

static size_t size_of(size_t name_len)
{
    return offsetof(struct bk_session, name) + (name_len > 4 ? name_len : 4);
}

static size_t cost_of(size_t name_len)
{
    return size_of(name_len) + BK_SESSION_RESERVE_BYTES;
}

/* Lists a session in its account, or takes it out. Only clients' count as connected or offline. */
static void enlist(struct bk_sessions *sessions, struct bk_session *session, bool listed)
{
    struct bk_accounts *accounts = sessions->accounts;
    struct bk_account *account = bk_session_account(session);
    if (session->kind == BK_KIND_WILL)
        (listed ? list_append : list_remove)(&account->wills, &session->in_account);
    if (session->kind != BK_KIND_CLIENT)
        return;
    (listed ? list_append : list_remove)(session->online ? &account->online : &account->offline,
                                         &session->in_account);
    (listed ? bk_account_charge : bk_account_refund)(
        accounts, account, session->online ? BK_CONNECTIONS : BK_OFFLINE_SESSIONS, 1);
    if (accounts->total[BK_CONNECTIONS] > sessions->base->stats.most_connected)
        sessions->base->stats.most_connected = accounts->total[BK_CONNECTIONS];
}

struct bk_session *bk_session_new(struct bk_sessions *sessions, uint8_t kind, struct bytes name,
                                  struct bk_account *account, struct rights *rights, uint64_t id)
{
    struct bk_session *session = slab_take(&sessions->base->slab, size_of(name.len));
    *session = (struct bk_session){
        .queue = { .account = bk_account_ref(account), .id = id ? id : ++sessions->last_id },
        .rights = account->source == BK_SOURCE_BROKER ? rights_superuser() : rights_ref(rights),
        .since_ms = sessions->base->clock.now_ms,
        .expiry_s = BK_SESSION_FOR_EVER,
        .name_len = (uint16_t)name.len,
        .kind = kind,
    };
    bytes_put(session->name, name);
    bk_account_charge(sessions->accounts, account, BK_SESSION_BYTES, cost_of(name.len));
    tree_insert(&sessions->by_name[kind], &name, &session->by_name);
    enlist(sessions, session, true);
    return session;
}

static void free_extra(struct bk_sessions *sessions, struct bk_session *session)
{
    struct bk_session_extra *extra = session->extra;
    if (list_linked(&extra->in_awake))
        list_remove(&sessions->awake, &extra->in_awake);
    if (list_linked(&extra->in_stalled))
        list_remove(&sessions->stalled, &extra->in_stalled);
    bk_account_refund(sessions->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      extra->receipts.cap);
    buf_deinit(&extra->receipts);
    if (extra->losses)
        buf_deinit(&extra->losses->drops);
    free(extra->losses);
    if (extra->replica) {
        if (list_linked(&extra->replica->in_changed))
            list_remove(&sessions->base->replication->changed, &extra->replica->in_changed);
        buf_deinit(&extra->replica->receipts_ahead);
        free(extra->replica);
    }
    free(extra->credentials);
    free(extra);
}

void bk_session_free(struct bk_sessions *sessions, struct bk_session *session)
{
    struct bk_account *account = bk_session_account(session);
    struct bytes name = bk_session_name(session);
    bk_session_set_receiver(session, NULL);
    tree_remove(&sessions->by_name[session->kind], &name);
    heap_remove(&sessions->timers, &session->timer);
    enlist(sessions, session, false);
    if (session->extra)
        free_extra(sessions, session);
    bk_account_refund(sessions->accounts, account, BK_SESSION_BYTES, cost_of(name.len));
    bk_account_unref(sessions->accounts, account);
    rights_unref(session->rights);
    slab_give(&sessions->base->slab, session, size_of(name.len));
}

struct bk_session_extra *bk_session_extra(struct bk_session *session)
{
    if (!session->extra) {
        session->extra = mem_zalloc(sizeof *session->extra);
        session->extra->session = session;
    }
    return session->extra;
}

struct bk_replica *bk_session_replica(struct bk_session *session)
{
    struct bk_session_extra *extra = bk_session_extra(session);
    if (!extra->replica) {
        extra->replica = mem_zalloc(sizeof *extra->replica);
        extra->replica->session = session;
    }
    return extra->replica;
}

void bk_session_set_receiver(struct bk_session *session, struct bk_receiver *receiver)
{
    if (session->receiver)
        session->receiver->session = NULL;
    session->receiver = receiver;
    if (receiver)
        receiver->session = session;
}

void bk_session_set_online(struct bk_sessions *sessions, struct bk_session *session, bool online)
{
    enlist(sessions, session, false);
    session->online = online;
    enlist(sessions, session, true);
    session->was_online |= online;
    if (bk_session_drops(session))
        session->extra->losses->missed_count = 0;
    if (session->kind == BK_KIND_CLIENT)
        session->since_ms = sessions->base->clock.now_ms;
    heap_remove(&sessions->timers, &session->timer);
}

void bk_session_wake(struct bk_sessions *sessions, struct bk_session *session)
{
    if (!session->online)
        return;
    if (session->receiver->type->wake)
        session->receiver->type->wake(session->receiver);
    else if (!list_linked(&bk_session_extra(session)->in_awake))
        list_append(&sessions->awake, &session->extra->in_awake);
}

void bk_session_stall(struct bk_sessions *sessions, struct bk_session *session)
{
    if (!list_linked(&bk_session_extra(session)->in_stalled))
        list_append(&sessions->stalled, &session->extra->in_stalled);
}

void bk_sessions_wake_stalled(struct bk_sessions *sessions)
{
    while (sessions->stalled.first) {
        struct list_node *node = list_shift(&sessions->stalled);
        bk_session_wake(sessions, CONTAINER_OF(node, struct bk_session_extra, in_stalled)->session);
    }
}

void bk_session_set_credentials(struct bk_session *session, struct bk_credentials *credentials)
{
    if (!credentials && !session->extra)
        return;
    free(bk_session_extra(session)->credentials);
    session->extra->credentials = credentials;
}

bool bk_session_may_read(const struct bk_sessions *sessions, const struct bk_session *session,
                         struct bytes topic, uint8_t qos)
{
    struct acl_subject subject = bk_session_subject(sessions->base, session);
    return acl_check(&subject, &(struct acl_request){ ACL_READ, topic, qos, false }).allowed;
}

void bk_session_report(struct bk_sessions *sessions, const struct bk_session *session,
                       struct bk_event event)
{
    if (session) {
        event.client_id = bk_session_name(session);
        event.username = bk_account_name(bk_session_account(session));
        event.peer = bk_session_peer(session);
    }
    bk_base_report(sessions->base, &event);
}

static void count_drops(struct bk_session *session, enum reason why, uint64_t count)
{
    struct bk_session_extra *extra = bk_session_extra(session);
    if (!extra->losses)
        extra->losses = mem_zalloc(sizeof *extra->losses);
    struct buf *drops = &extra->losses->drops;
    size_t i = 0;
    while (i < BUF_COUNT(drops, struct bk_drop_count) &&
           BUF_ITEMS(drops, struct bk_drop_count)[i].reason != why)
        i++;
    if (i == BUF_COUNT(drops, struct bk_drop_count))
        *BUF_PUSH(drops, struct bk_drop_count) = (struct bk_drop_count){ why, 0 };
    BUF_ITEMS(drops, struct bk_drop_count)[i].count += count;
}

/* This loss is routine, and may concern a whole fleet at once: one event for each of the first few
 * topics of an absence will do. */
static void report_missed(struct bk_sessions *sessions, struct bk_session *session,
                          struct bk_event event)
{
    struct bk_losses *losses = session->extra->losses; /* the loss has been counted */
    if (losses->missed_count > BK_MISSED_TOPICS)
        return;
    uint32_t hash = (uint32_t)bytes_hash(event.topic, 0);
    for (size_t i = 0; i < losses->missed_count; i++) {
        if (losses->missed_hashes[i] == hash)
            return;
    }
    if (losses->missed_count < BK_MISSED_TOPICS)
        losses->missed_hashes[losses->missed_count] = hash;
    else
        event.detail = "further topics are only counted";
    losses->missed_count++;
    bk_session_report(sessions, session, event);
}

static void drop(struct bk_sessions *sessions, struct bk_session *session, enum reason why,
                 struct bytes topic, uint64_t count)
{
    bk_base_count_drops(sessions->base, why, count);
    if (session)
        count_drops(session, why, count);
    bool denied =
        why == REASON_READ_DENIED || why == REASON_PUBLISH_DENIED || why == REASON_RESERVED_TOPIC;
    struct bk_event event = {
        .type = denied ? EVENT_DENIED : EVENT_DROPPED, .reason = why, .topic = topic, .count = count
    };
    if (why == REASON_OFFLINE_QOS0 && session && !session->online)
        report_missed(sessions, session, event);
    else
        bk_session_report(sessions, session, event);
}

void bk_session_drop(struct bk_sessions *sessions, struct bk_session *session, enum reason why,
                     struct bytes topic)
{
    drop(sessions, session, why, topic, 1);
}

void bk_session_withhold(struct bk_sessions *sessions, const struct bk_session *session,
                         struct bytes topic)
{
    if (topic_in_presence(topic)) /* as is usual for a reader of "$SYS/#" */
        return;
    bk_session_report(
        sessions, session,
        (struct bk_event){ .type = EVENT_DENIED, .reason = REASON_READ_DENIED, .topic = topic });
}
