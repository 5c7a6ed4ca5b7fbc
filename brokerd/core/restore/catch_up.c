#include "brokerd/core/restore/catch_up.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/queue/waiting.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/persist.h"
#include "common/text/log.h"

static bool can_defer(const struct bk_sessions *sessions, const struct bk_session *session)
{
    return session->kind == BK_KIND_CLIENT && bk_session_will(session) &&
           !bk_session_find(sessions, BK_KIND_WILL, bk_session_name(session));
}

/* One that was connected at the stop counts as having left now, also after another crash. */
static void mark_absent(struct bk_router *router, struct bk_session *session)
{
    session->since_ms = router->base->clock.now_ms;
    bk_persist_session(router->sessions, session);
    if (router->base->settings.will_grace_s && can_defer(router->sessions, session))
        bk_will_defer(router, session, 0);
}

static int compare_absence(const void *a, const void *b)
{
    const struct bk_session *first = ((const struct bk_loaded *)a)->object;
    const struct bk_session *second = ((const struct bk_loaded *)b)->object;
    return (first->since_ms > second->since_ms) - (first->since_ms < second->since_ms);
}

/* Sessions were loaded by id, and each account lists its own by how long they have been away. */
static void order_by_absence(struct bk_load *load)
{
    struct bk_loaded *loaded = BUF_ITEMS(&load->sessions, struct bk_loaded);
    size_t count = BUF_COUNT(&load->sessions, struct bk_loaded);
    for (size_t i = 0; i < count; i++) {
        struct bk_session *session = loaded[i].object;
        if (!session->since_ms && !load->router->base->replication)
            mark_absent(load->router, session);
    }
    if (count)
        qsort(loaded, count, sizeof *loaded, compare_absence);
    for (size_t i = 0; i < count; i++) {
        struct bk_session *session = loaded[i].object;
        if (session->kind == BK_KIND_CLIENT) {
            list_remove(&bk_session_account(session)->offline, &session->in_account);
            list_append(&bk_session_account(session)->offline, &session->in_account);
        }
    }
}

/* False if it is a built-in user who has been deleted. *rights is set only for one who has not. */
static bool find_user(const struct bk_base *base, const struct bk_account *account,
                      struct rights **rights)
{
    bool enabled;
    return account->source != BK_SOURCE_BUILTIN ||
           base->auth.find_user(base->auth.context, account->user_id, bk_account_name(account),
                                rights, &enabled);
}

static void restore_rights(struct bk_router *router, struct bk_session *session)
{
    struct rights *rights = session->rights;
    if (find_user(router->base, bk_session_account(session), &rights))
        bk_subscription_set_rights(session, rights);
    bk_persist_release(router->sessions, session); /* one stored for a will that is lost */
}

static bool is_name_taken(const struct bk_base *base, const struct bk_account *account)
{
    return base->auth.name_refusal(base->auth.context, account->source, bk_account_name(account)) ==
           REASON_NAME_RESERVED;
}

static void end_if_abandoned(struct bk_router *router, struct bk_session *session)
{
    struct rights *rights;
    if (session->kind == BK_KIND_GROUP && !bk_group_of(session)->members) {
        bk_group_end(bk_group_of(session));
    } else if (!find_user(router->base, bk_session_account(session), &rights)) {
        bk_will_review(router, session);
        bk_lifetime_erase(router, session, REASON_USER_DELETED);
    } else if (is_name_taken(router->base, bk_session_account(session))) {
        bk_will_review(router, session);
        bk_lifetime_erase(router, session, REASON_NAME_RESERVED);
    }
}

static void drop_delayed_of_deleted_users(struct bk_delayed_set *set)
{
    for (size_t i = tree_count(&set->by_id); i-- > 0;) {
        struct bk_delayed *delayed =
            CONTAINER_OF(tree_at(&set->by_id, i), struct bk_delayed, by_id);
        struct rights *rights;
        if (!find_user(set->base, delayed->writer, &rights))
            bk_delayed_drop(set, delayed, REASON_USER_DELETED);
    }
}

/* The store is from a cluster; see replica/returns.h. */
static void finish_returns(struct bk_router *router)
{
    BK_SESSION_EACH(returns, router->sessions, BK_KIND_RETURNS)
    {
        const struct bk_session *group =
            bk_session_find(router->sessions, BK_KIND_GROUP, bk_session_name(returns));
        for (const struct bk_delivery *d = bk_queue_first(&returns->queue, BK_STAGE_RESEND);
             d && group; d = d->next) {
            struct bk_content content = bk_message_content(d->message);
            bk_group_take_back(bk_group_of(group)->origin, &content);
        }
        bk_lifetime_end(router, returns, group ? REASON_NONE : REASON_SESSION_ENDED);
    }
}

static void grant_grace(const struct bk_base *base, struct bk_session *holder)
{
    struct bk_will *will = bk_session_will(holder);
    if (will)
        will->not_before_ms = base->clock.now_ms + (int64_t)base->settings.will_grace_s * 1000;
}

static void start_timers(struct bk_router *router, struct bk_session *session)
{
    int64_t now_ms = router->base->clock.now_ms;
    bk_waiting_suspend(&router->sessions->queues, &session->queue);
    if (session->kind == BK_KIND_WILL && !bk_session_will(session)) {
        bk_lifetime_end(router, session, REASON_SESSION_ENDED);
    } else if (session->kind == BK_KIND_WILL ||
               (session->kind == BK_KIND_CLIENT && router->base->replication)) {
        bk_lifetime_schedule(router, session); /* in a cluster, the log says what happens to it */
    } else if (session->kind == BK_KIND_CLIENT) {
        /* A will that is due waits for the first turn, when the revocation lists are loaded. */
        if (can_defer(router->sessions, session) &&
            (bk_will_due_ms(session) <= now_ms || bk_session_expires_ms(session) <= now_ms))
            bk_will_defer(router, session, 0);
        bk_lifetime_timeout(router, session);
    }
}

static void each(struct bk_router *router, void (*visit)(struct bk_router *, struct bk_session *))
{
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, router->sessions, kind)
        visit(router, session);
    }
}

void bk_catch_up(struct bk_load *load)
{
    struct bk_router *router = load->router;
    if (load->rejected)
        log_warn("%zu records of broker.db made no sense and were deleted", load->rejected);
    bk_clock_reach(&router->base->clock, load->latest_ms);
    bk_load_end_messages(load, true);
    order_by_absence(load);
    buf_deinit(&load->sessions);
    bk_storage_put_broker_id(router->base);
    bk_storage_put_clock(router->base);
    while (bk_retained_expire_one(&router->retained))
        continue;

    /* Every session has its rights back before any will, or a member's queue, is passed on. */
    each(router, restore_rights);
    each(router, end_if_abandoned);
    if (!router->base->replication)
        finish_returns(router);
    drop_delayed_of_deleted_users(&router->delayed);
    BK_SESSION_EACH(holder, router->sessions, BK_KIND_WILL)
    grant_grace(router->base, holder);
    each(router, start_timers);
}
