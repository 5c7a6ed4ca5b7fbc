/* Sessions that are sent nothing for a moment, to test for a loop (loops.h). Their messages wait in
 * their queues, so a hold costs neither a message nor their order. One whose queue comes to half of
 * its limit is let go at once, and the test is void; unless the suspect passes from one bridge to
 * another, since a loop of those fills every queue. */
#pragma once

#include "brokerd/core/session/plan.h"

enum { BK_HOLD_KNOWN_WAYS = 32 };

/* Starts zeroed, except for sessions. */
struct bk_hold {
    struct bk_sessions *sessions;
    struct buf held; /* struct held of hold.c */
    /* Where the suspect last went. They may have ended since, so they are only compared. */
    const void *ways[BK_HOLD_KNOWN_WAYS];
    size_t way_count;
};

/* Holds the targets by which the suspect may go on: those that lead to another broker, and with
 * any_client the clients too. */
void bk_hold_ways(struct bk_hold *hold, const struct bk_plan *plan, bool any_client);
/* Holds the targets of another message: those that lead to another broker, or with everyone all. A
 * way whose queue may still hold the suspect is spared. */
void bk_hold_others(struct bk_hold *hold, const struct bk_plan *plan, bool everyone);
/* Returns the longest backlog among those that were held. */
size_t bk_hold_release(struct bk_hold *hold);

static inline bool bk_hold_is_way(const struct bk_session *session, bool any_client)
{
    return session->relay || (any_client && session->online && session->kind <= BK_KIND_GROUP);
}

/* A bridge counts as connected on the nodes of a cluster that do not run it. */
static inline bool bk_hold_is_served(const struct bk_sessions *sessions,
                                     const struct bk_session *session)
{
    const struct bk_replication *replication = sessions->base->replication;
    return session->online || (replication && !replication->leads && session->kind > BK_KIND_GROUP);
}

/* What waits for a session that is online. */
static inline size_t bk_hold_backlog(const struct bk_session *session)
{
    return session->online ? bk_queue_waiting(&session->queue) : 0;
}
