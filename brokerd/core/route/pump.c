#include "brokerd/core/route/pump.h"

#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/core/session/dispatch.h"

/* False when nothing more can go now. */
static bool step(struct bk_router *router, struct bk_session *session, size_t *budget)
{
    const struct bk_queue *queue = &session->queue;
    if (bk_queue_first(queue, BK_STAGE_RESEND))
        return bk_dispatch_first(router->sessions, session);
    const struct bk_delivery *waiting = bk_queue_next(queue);
    uint64_t id = waiting ? waiting->message->id : 0;
    if (bk_queue_starts_on_disk(queue))
        id = queue->lists->backlog->oldest_id;
    struct bk_replay *replay = bk_replay_first(session);
    if (replay && !(id && id <= replay->before))
        return bk_replay_run(router, replay, budget);
    if (!bk_dispatch_first(router->sessions, session))
        return false;
    if (replay)
        bk_replay_sent_live(router, session, id);
    return true;
}

void bk_pump(struct bk_router *router, struct bk_session *session, size_t *budget)
{
    while (*budget && step(router, session, budget))
        *budget -= *budget > 0;
    if (session->blocked &&
        (router->base->replication || bk_dispatch_ready(router->sessions, session, 1)))
        bk_group_unblock(session);
    bk_queue_tidy(&router->sessions->queues, &session->queue);
}
