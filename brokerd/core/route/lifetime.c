#include "brokerd/core/route/lifetime.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/reads.h"
#include "brokerd/core/queue/settle.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/persist.h"

void bk_lifetime_set_durable(struct bk_router *router, struct bk_session *session, bool durable)
{
    if (!durable && bk_session_durable(session))
        bk_group_lose_durable(session);
    bk_persist_set_durable(router->sessions, session, durable);
}

void bk_lifetime_end(struct bk_router *router, struct bk_session *session, enum reason why)
{
    /* It leaves its groups first, so that what it gives back goes to other members. */
    while (session->subscriptions.first)
        bk_subscribe_remove(
            router, CONTAINER_OF(session->subscriptions.first, struct bk_subscription, in_session));
    bk_settle_all(&router->sessions->queues, &session->queue, why);
    bk_will_fire(router, session);
    bk_notes_clear(router->sessions, session);
    bk_persist_set_durable(router->sessions, session, false);
    bk_session_free(router->sessions, session);
}

void bk_lifetime_erase(struct bk_router *router, struct bk_session *session, enum reason why)
{
    struct bk_session *deferred =
        session->kind == BK_KIND_CLIENT
            ? bk_session_find(router->sessions, BK_KIND_WILL, bk_session_name(session))
            : NULL;
    if (deferred)
        bk_will_cancel(router, deferred);
    bk_will_cancel(router, session);
    /* Twice in a cluster, where a stand-in follows the connection. */
    while (session->kind == BK_KIND_CLIENT && session->online) {
        session->expiry_s = BK_SESSION_FOR_EVER; /* so that leaving does not free it */
        session->receiver->type->dismiss(session->receiver, why);
    }
    bk_lifetime_end(router, session, why);
}

void bk_lifetime_leave(struct bk_router *router, struct bk_session *session)
{
    bk_session_set_online(router->sessions, session, false);
    bk_session_set_receiver(session, NULL);
    bk_group_note_absence(session);
    /* Stored wills fire, and sessions begin to expire, at the next start. */
    if (router->base->stopping && router->base->journal)
        return;
    if (session->expiry_s == 0) {
        bk_lifetime_end(router, session, REASON_SESSION_ENDED);
        return;
    }
    bk_waiting_suspend(&router->sessions->queues, &session->queue);
    if (session->recorded)
        bk_persist_session(router->sessions, session);
    bk_lifetime_timeout(router, session);
}

void bk_lifetime_schedule(struct bk_router *router, struct bk_session *session)
{
    int64_t will_ms = bk_will_due_ms(session);
    int64_t expires_ms = session->kind == BK_KIND_WILL ? BK_NEVER : bk_session_expires_ms(session);
    int64_t due_ms = will_ms < expires_ms ? will_ms : expires_ms;
    if (due_ms != BK_NEVER)
        heap_set(&router->sessions->timers, &session->timer, due_ms);
}

void bk_lifetime_end_absent(struct bk_router *router, struct bk_session *session, enum reason why)
{
    router->base->stats.sessions_expired += why == REASON_SESSION_EXPIRED && session->expiry_s;
    if (session->expiry_s)
        bk_session_report(router->sessions, session,
                          (struct bk_event){ .type = EVENT_DROPPED, .reason = why });
    router->sessions->limit_reached = why == REASON_SESSION_EVICTED ? why : REASON_NONE;
    bk_lifetime_end(router, session, REASON_SESSION_ENDED);
    router->sessions->limit_reached = REASON_NONE;
}

void bk_lifetime_timeout(struct bk_router *router, struct bk_session *session)
{
    int64_t now_ms = router->base->clock.now_ms;
    if (session->kind == BK_KIND_WILL) {
        bk_lifetime_end(router, session, REASON_SESSION_ENDED);
        return;
    }
    if (bk_session_expires_ms(session) <= now_ms) {

        bk_lifetime_end_absent(router, session, REASON_SESSION_EXPIRED);
        return;
    }
    if (bk_will_due_ms(session) <= now_ms)
        bk_will_fire(router, session);
    bk_lifetime_schedule(router, session);
}

void bk_lifetime_enforce_limit(struct bk_router *router)
{
    struct bk_accounts *accounts = router->accounts;
    uint64_t limit = bk_limits_of(accounts, BK_OFFLINE_SESSIONS);
    uint64_t percent = limit ? accounts->total[BK_OFFLINE_SESSIONS] * 100 / limit : 0;
    if (percent >= 80 && !router->offline_warned)
        bk_base_report(router->base, &(struct bk_event){ .type = EVENT_SYSTEM,
                                                         .reason = REASON_OFFLINE_SESSIONS_HIGH });
    router->offline_warned = percent >= (router->offline_warned ? 70 : 80);
    if (router->base->replication) /* the leader sees to it */
        return;
    for (struct bk_account *account; (account = bk_limits_payer(accounts, BK_OFFLINE_SESSIONS));) {
        struct bk_session *session =
            CONTAINER_OF(account->offline.first, struct bk_session, in_account);

        bk_lifetime_end_absent(router, session, REASON_SESSION_EVICTED);
    }
}

void bk_lifetime_forget_all(struct bk_router *router)
{
    struct bk_base *base = router->base;
    bk_reads_cancel(&router->sessions->queues);
    struct bk_base before = *base;
    base->journal = base->promised = NULL;
    base->events = NULL;
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, router->sessions, kind)
        {
            if (kind == BK_KIND_GROUP)
                bk_group_end(bk_group_of(session));
            else
                bk_lifetime_erase(router, session, REASON_SHUTDOWN);
        }
    }
    bk_backlog_forget_all(&router->sessions->queues);
    bk_loss_list_deinit(&router->sessions->losses);
    bk_retained_clear(&router->retained);
    bk_delayed_clear(&router->delayed);
    bk_seen_deinit(&router->seen);
    base->journal = before.journal;
    base->promised = before.promised;
    base->events = before.events;
    base->stats.dropped = before.stats.dropped;
    memcpy(base->stats.drops, before.stats.drops, sizeof base->stats.drops);
}
