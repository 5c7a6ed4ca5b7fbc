/* The retained messages that a subscription is owed. They are read from the tree as the client
 * has room, so any number of them costs the session one cursor and no place in its queue. Live
 * messages wait behind them, and a topic that is written meanwhile arrives as a live one. */
#pragma once

#include "brokerd/core/subscription.h"

struct bk_replay {
    struct list_node in_session;
    struct table_node by_subscription;
    struct bk_subscription *subscription;
    uint64_t before;      /* the messages with lower ids are owed */
    uint64_t queued_from; /* if not 0, those from here on that have a QoS are in the queue */
    struct buf cursor;
};

/* Owes it all that is retained now, from the start. */
void bk_replay_begin(struct bk_core *core, struct bk_subscription *sub);
/* Takes one up again where the store says that it was. */
void bk_replay_restore(struct bk_core *core, struct bk_subscription *sub, uint64_t before,
                       struct bytes cursor);
/* NULL if nothing is owed. */
struct bk_replay *bk_replay_find(const struct bk_core *core, const struct bk_subscription *sub);
void bk_replay_cancel(struct bk_core *core, struct bk_subscription *sub);

/* Sends while there is room and budget. True if it is over, and freed. */
bool bk_replay_run(struct bk_core *core, struct bk_replay *replay, size_t *budget);

static inline struct bk_replay *bk_replay_first(const struct bk_session *session)
{
    struct list_node *first = session->extra ? session->extra->replays.first : NULL;
    return first ? CONTAINER_OF(first, struct bk_replay, in_session) : NULL;
}
