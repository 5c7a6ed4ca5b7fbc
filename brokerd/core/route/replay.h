/* The retained messages that a subscription is owed. They are read from the tree as the client
 * has room, so any number of them costs the session one cursor and no place in its queue. Live
 * messages wait behind them.
 *
 * A topic that is written meanwhile is passed over, since older live messages for it may be
 * waiting. But its new value may never come live: QoS 0 is not kept for an absent client, and a
 * queue can overflow. So a replay that has passed over a topic then catches up. It follows the
 * values retained since it began, by id, in step with the queue, and sends each that is not there.
 * If 11, 12 and 14 are retained and 12 and 13 wait, it sends 11, lets 12 and 13 go, and sends 14.
 */
#pragma once

#include "brokerd/core/route/router.h"
#include "brokerd/core/session/subscription.h"

struct bk_replay {
    struct tree_node by_due;
    struct table_node by_subscription;
    struct bk_subscription *subscription;
    /* The messages with lower ids are owed; when it catches up, those from here on. Either way it
     * runs once the waiting messages up to this id have gone. */
    uint64_t before;
    uint64_t queued_from; /* of these ids, those with a QoS were in the queue when it began */
    uint64_t queued_before;
    struct buf cursor;
    bool passed_over; /* or may have, before a restart */
    bool followed;
};

/* Owes it all that is retained now, from the start. */
void bk_replay_begin(struct bk_router *router, struct bk_subscription *sub);
/* Takes one up again where the store says that it was. */
void bk_replay_restore(struct bk_router *router, struct bk_subscription *sub, uint64_t before,
                       struct bytes cursor);
/* NULL if nothing is owed. */
struct bk_replay *bk_replay_find(const struct bk_router *router, const struct bk_subscription *sub);
void bk_replay_cancel(struct bk_router *router, struct bk_subscription *sub);

/* Sends while there is room and budget. False if it waits for either. May free replay. */
bool bk_replay_run(struct bk_router *router, struct bk_replay *replay, size_t *budget);
/* The message with this id is leaving session's queue, so no replay need make up for it. */
void bk_replay_sent_live(struct bk_router *router, struct bk_session *session, uint64_t id);
/* Writes the subscription's record, with how far its replay has got. */
void bk_replay_store(struct bk_router *router, const struct bk_subscription *sub, bool created);

/* The one that is due first, or NULL. */
static inline struct bk_replay *bk_replay_first(const struct bk_session *session)
{
    return bk_session_replaying(session)
               ? CONTAINER_OF(tree_at(&session->extra->replays, 0), struct bk_replay, by_due)
               : NULL;
}

/* In a cluster: the sequence from which it has yet to catch up. 0 while it walks the topics, and
 * otherwise if it has passed all that is retained. */
uint64_t bk_replay_sequence(const struct bk_router *router, const struct bk_replay *replay,
                            uint64_t otherwise);

/* For a copy of a session in a cluster. The first is called for each replay that its holder has,
 * with how far that has got, and the second then ends the rest. */
void bk_replay_follow(struct bk_router *router, struct bk_subscription *sub, struct bytes cursor,
                      uint64_t sequence);
void bk_replay_end_unfollowed(struct bk_router *router, struct bk_session *session);
