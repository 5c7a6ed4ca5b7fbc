#include "brokerd/core/restore/rewrite.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/pins.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/persist.h"
#include "brokerd/core/session/receipts.h"

static void forget_records(struct bk_session *session)
{
    session->recorded = false;
    struct bk_will *will = bk_session_will(session);
    if (will) {
        will->stored = false;
        bk_stored_forget(will->message);
    }
    for (enum bk_stage stage = 0; stage < BK_STAGE_RELEASED; stage++) {
        for (const struct bk_delivery *d = bk_queue_first(&session->queue, stage); d; d = d->next)
            bk_stored_forget(d->message);
    }
}

static void rewrite_session(struct bk_router *router, struct bk_session *session)
{
    struct bk_sessions *sessions = router->sessions;
    if (bk_session_durable(session))
        bk_persist_session(sessions, session);
    LIST_EACH (node, &session->subscriptions)
        bk_replay_store(router, CONTAINER_OF(node, struct bk_subscription, in_session), true);
    bk_records_rewrite(&sessions->queues, &session->queue);
    bk_receipts_store_all(sessions, session, true);
    bk_notes_store_all(sessions, session, true);
    bk_will_store(router, session);
}

void bk_rewrite_everything(struct bk_router *router)
{
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, router->sessions, kind)
        forget_records(session);
    }
    struct bk_queues *queues = &router->sessions->queues;
    bk_pins_forget_records(queues);
    for (size_t i = 0; i < tree_count(&router->retained.topics); i++) {
        const struct bk_retained *retained = bk_retained_of(tree_at(&router->retained.topics, i));
        bk_stored_forget(retained->message);
        bk_retained_store(&router->retained, retained);
    }
    for (size_t i = 0; i < tree_count(&router->delayed.by_id); i++) {
        const struct bk_delayed *delayed =
            CONTAINER_OF(tree_at(&router->delayed.by_id, i), struct bk_delayed, by_id);
        bk_stored_forget(delayed->message);
        bk_delayed_store(&router->delayed, delayed, true);
    }
    bk_pins_rewrite(queues);
    bk_backlog_rewrite_all(queues);
    bk_loss_list_rewrite(&router->sessions->losses, router->base);
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, router->sessions, kind)
        rewrite_session(router, session);
    }
    bk_seen_rewrite(&router->seen, router->base);
    bk_storage_put_broker_id(router->base);
    bk_storage_put_clock(router->base);
}
