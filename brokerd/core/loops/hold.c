#include "brokerd/core/loops/hold.h"

/* A session may end while it is held, so it is found again by name. */
struct held {
    uint8_t kind;
    char *name;
};

static void set_held(struct bk_hold *hold, struct bk_session *session, bool held)
{
    struct bk_replication *replication = hold->sessions->base->replication;
    session->held = held;
    if (replication) /* another node may be the one that serves it */
        replication->calls->hold(replication, session, held);
}

static void add(struct bk_hold *hold, struct bk_session *session)
{
    if (session->held)
        return;
    set_held(hold, session, true);
    *BUF_PUSH(&hold->held, struct held) =
        (struct held){ session->kind, bytes_dup(bk_session_name(session)) };
}

void bk_hold_ways(struct bk_hold *hold, const struct bk_plan *plan, bool any_client)
{
    hold->way_count = 0;
    for (size_t i = 0; i < BUF_COUNT(&plan->targets, struct bk_target); i++) {
        struct bk_session *session = BUF_ITEMS(&plan->targets, struct bk_target)[i].session;
        if (!bk_hold_is_way(session, any_client))
            continue;
        add(hold, session);
        if (hold->way_count < BK_HOLD_KNOWN_WAYS)
            hold->ways[hold->way_count++] = session;
    }
}

static bool may_have_suspect(const struct bk_hold *hold, const struct bk_session *session)
{
    for (size_t i = 0; i < hold->way_count; i++) {
        if (hold->ways[i] == session)
            return bk_hold_backlog(session);
    }
    return false;
}

void bk_hold_others(struct bk_hold *hold, const struct bk_plan *plan, bool everyone)
{
    for (size_t i = 0; i < BUF_COUNT(&plan->targets, struct bk_target); i++) {
        struct bk_session *session = BUF_ITEMS(&plan->targets, struct bk_target)[i].session;
        if (!session->held && (everyone || session->relay) &&
            bk_hold_is_served(hold->sessions, session) && !may_have_suspect(hold, session))
            add(hold, session);
    }
}

size_t bk_hold_release(struct bk_hold *hold)
{
    size_t longest = 0;
    for (size_t i = 0; i < BUF_COUNT(&hold->held, struct held); i++) {
        struct held held = BUF_ITEMS(&hold->held, struct held)[i];
        struct bk_session *session =
            bk_session_find(hold->sessions, held.kind, bytes_str(held.name));
        if (session) {
            set_held(hold, session, false);
            longest = bk_most(longest, bk_hold_backlog(session));
            bk_session_wake(hold->sessions, session);
        }
        free(held.name);
    }
    buf_deinit(&hold->held);
    return longest;
}
