#include "brokerd/core/replica/timeouts.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/route/will.h"

enum { PER_TURN = 1024, AGAIN_MS = 5000 };

enum timeout { WILL_DUE, EXPIRED, EVICTED, WILL_REFUSED };

static uint64_t deferred_at(const struct bk_session *holder)
{
    const struct bk_will *will = bk_session_will(holder);
    return will ? bk_message_content(will->message).sequence : 0;
}

static uint64_t log_timeout(struct bk_node *node, const struct bk_session *session,
                            enum timeout what, enum reason refusal)
{
    struct buf *out = bk_append_begin(node, BK_LOG_TIMEOUT);
    bk_put_session(out, session);
    bk_put_number(out, session->kind == BK_KIND_WILL ? deferred_at(session) : node->sequence);
    bk_put_number(out, what);
    bk_put_number(out, refusal != REASON_NONE);
    if (refusal != REASON_NONE)
        bk_put_reason(out, refusal);
    return bk_append_end(node);
}

void bk_timeouts_refuse_will(struct bk_replication *replication, struct bk_session *session,
                             enum reason why)
{
    log_timeout(bk_node_of(replication), session, WILL_REFUSED, why);
}

static uint64_t log_due(struct bk_node *node, const struct bk_session *session, enum timeout what)
{
    return log_timeout(node, session, what, bk_will_refusal(node->base, session));
}

/* The timer stays, since this node may be cut off before the log has the record. */
static void run_session_timers(struct bk_node *node)
{
    struct heap *timers = &node->sessions->timers;
    int64_t now_ms = bk_node_now_ms(node);
    for (size_t i = 0; i < PER_TURN && heap_first_key(timers) <= now_ms; i++) {
        struct bk_session *session = CONTAINER_OF(heap_first(timers), struct bk_session, timer);
        bool expired = session->kind == BK_KIND_WILL || bk_session_expires_ms(session) <= now_ms;
        if (expired || bk_will_due_ms(session) <= now_ms) {
            log_due(node, session, expired ? EXPIRED : WILL_DUE);
            heap_set(timers, &session->timer, now_ms + AGAIN_MS);
        } else { /* its will has been dropped */
            heap_remove(timers, &session->timer);
            bk_lifetime_schedule(node->router, session);
        }
    }
    bk_node_due(node, heap_first_key(timers));
}

static void evict(struct bk_node *node)
{
    struct bk_accounts *accounts = node->sessions->accounts;
    const struct bk_account *payer = bk_limits_payer(accounts, BK_OFFLINE_SESSIONS);
    if (!payer || !bk_storage_committed(node->base, node->evictions_mark))
        return;
    uint64_t excess =
        accounts->total[BK_OFFLINE_SESSIONS] - bk_limits_of(accounts, BK_OFFLINE_SESSIONS);
    /* A share at a time, since another owner may come to hold most. */
    uint64_t left = bk_least(bk_least(excess, PER_TURN), payer->used[BK_OFFLINE_SESSIONS] / 8 + 1);
    for (const struct list_node *at = payer->offline.first; at && left; at = at->next, left--)
        node->evictions_mark =
            log_due(node, CONTAINER_OF(at, struct bk_session, in_account), EVICTED);
}

static void release_delayed(struct bk_node *node)
{
    const struct tree *by_due = &node->router->delayed.by_due;
    const struct tree_node *next;
    for (size_t i = 0; (next = tree_after(by_due, &node->released)); i++) {
        const struct bk_delayed *delayed = CONTAINER_OF(next, struct bk_delayed, by_due);
        if (i == PER_TURN || delayed->due_ms > bk_node_now_ms(node)) {
            bk_node_due(node, delayed->due_ms);
            return;
        }
        node->released = (struct bk_delayed_key){ delayed->due_ms, bk_delayed_id(delayed) };
        struct buf *out = bk_append_begin(node, BK_LOG_RELEASE);
        bk_put_number(out, node->released.id);
        bk_put_reason(out, bk_publish_delayed_refusal(node->base, delayed));
        bk_append_end(node);
    }
}

void bk_timeouts_run(struct bk_node *node)
{
    if (bk_storage_verdict(node->base, BK_REQUEST_READ_ON) != BK_SERVE)
        return;
    run_session_timers(node);
    evict(node);
    release_delayed(node);
}

bool bk_timeouts_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)from;
    struct bk_named named = bk_get_session(in, node->sessions);
    uint64_t seen = bk_get_number(in, BK_ANY_NUMBER);
    enum timeout what = bk_get_number(in, WILL_REFUSED);
    enum reason refusal = bk_get_number(in, 1) ? bk_get_reason(in, REASON_BANNED) : REASON_NONE;
    struct bk_session *session = named.session;
    in->bad |= named.kind != BK_KIND_CLIENT && named.kind != BK_KIND_WILL;
    if (in->bad || !session || session->online)
        return true;
    /* Its client has come and gone again since. */
    if (session->kind == BK_KIND_WILL ? bk_session_will(session) && deferred_at(session) != seen
                                      : bk_session_replica(session)->version > seen)
        return true;
    if (refusal != REASON_NONE && bk_session_will(session))
        bk_will_drop(node->router, session, refusal);
    if (what == WILL_REFUSED)
        return true;
    if (session->kind == BK_KIND_WILL) {
        bk_lifetime_end(node->router, session, REASON_SESSION_ENDED);
    } else if (what == WILL_DUE) {
        bk_will_fire(node->router, session);
        heap_remove(&node->sessions->timers, &session->timer);
        bk_lifetime_schedule(node->router, session);
    } else {
        bk_lifetime_end_absent(node->router, session,
                               what == EXPIRED ? REASON_SESSION_EXPIRED : REASON_SESSION_EVICTED);
    }
    return true;
}

bool bk_timeouts_apply_release(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)from;
    struct bk_delayed_set *set = &node->router->delayed;
    struct bk_delayed *delayed = bk_delayed_find(set, bk_get_number(in, BK_ANY_NUMBER));
    enum reason refusal = bk_get_reason(in, REASON_BANNED);
    if (in->bad || !delayed)
        return true;
    if (!refusal && !bk_paging_need(node->base, delayed->message)) {
        bk_delayed_load(set); /* and those that are due next */
        return false;
    }
    bk_publish_release(node->router, delayed, refusal);
    return true;
}
