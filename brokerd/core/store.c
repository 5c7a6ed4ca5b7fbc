#include "brokerd/core/store.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/turn.h"
#include "brokerd/core/core.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/reads.h"
#include "brokerd/core/replica/restart.h"
#include "brokerd/core/restore/catch_up.h"
#include "brokerd/core/restore/rewrite.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"

void bk_core_begin_restore(struct bk_core *core, struct bk_journal *journal)
{
    core->base.journal = journal;
    core->base.promised = core->node ? &core->base.replication->log : journal;
    core->load = (struct bk_load){ .router = &core->router };
    core->restoring = true;
    bk_accounts_budget(&core->accounts);
}

void bk_core_restore(struct bk_core *core, const struct bk_record *record)
{
    bk_load_record(&core->load, record);
}

void bk_core_abandon_restore(struct bk_core *core)
{
    bk_load_end_messages(&core->load, false);
    buf_deinit(&core->load.sessions);
    buf_deinit(&core->load.node);
    core->load = (struct bk_load){ .router = &core->router };
    bk_lifetime_forget_all(&core->router);
    core->base.journal->pending.len = 0;
}

void bk_core_finish_restore(struct bk_core *core)
{
    core->base.promised->room_bytes = core->base.journal->room_bytes;
    core->base.budget.queued = 0; /* the disk's room is known only now */
    bk_accounts_budget(&core->accounts);
    if (core->node)
        bk_restart(core->node, &core->load);
    else
        bk_catch_up(&core->load);
    core->restoring = false;
}

/* Queues find out when it is the message's turn. */
static void on_unreadable(void *context, struct bk_message *message)
{
    struct bk_core *core = context;
    struct bk_router *router = &core->router;
    struct bk_retained *retained = bk_retained_find(&router->retained, bk_message_topic(message));
    struct bk_delayed *delayed = bk_delayed_find(&router->delayed, bk_message_sequence(message));
    if (retained && retained->message == message)
        bk_retained_drop(&router->retained, retained, REASON_MESSAGE_UNREADABLE);
    else if (delayed && delayed->message == message)
        bk_delayed_drop(&router->delayed, delayed, REASON_MESSAGE_UNREADABLE);
    else
        return;
    struct bk_content content = bk_message_content(message);
    bk_loss_list_add_sent(&core->sessions.losses, &core->base, &content, REASON_MESSAGE_UNREADABLE);
}

static void take_reads(struct bk_core *core)
{
    core->read_rounds++;
    core->reads_paused = !bk_reads_take(&core->sessions.queues, on_unreadable, core);
    if (!core->reads_paused)
        bk_sessions_wake_stalled(&core->sessions);
}

uint64_t bk_core_store_reads(const struct bk_core *core)
{
    return core->read_rounds;
}

void bk_core_store_progressed(struct bk_core *core, const char *detail)
{
    if (core->base.journal->room_bytes != core->room_bytes) {
        core->room_bytes = core->base.journal->room_bytes;
        bk_accounts_budget(&core->accounts);
    }
    if (core->base.journal->reads.answered)
        take_reads(core);
    bool failing = core->base.journal->failing;
    if (failing != core->store_failed)
        bk_core_report(core, &(struct bk_event){ .type = EVENT_SYSTEM,
                                                 .reason = failing ? REASON_STORE_FAILING
                                                                   : REASON_STORE_RECOVERED,
                                                 .detail = detail });
    if (core->store_failed && !failing) {
        BK_SESSION_EACH(session, &core->sessions, BK_KIND_CLIENT)
        bk_will_store(&core->router, session);
    }
    core->store_failed = failing;
    bk_core_wake_waiters(core);
}

void bk_core_wake_waiters(struct bk_core *core)
{
    bk_turn_store_progressed(&core->clients);
    LIST_EACH (node, &core->tasks_awaiting_store)
        bk_core_defer(core, CONTAINER_OF(node, struct bk_task, in_awaiting_store),
                      core->base.clock.now_ms);
}

void bk_core_store_everything(struct bk_core *core)
{
    core->base.journal->rewriting = true;
    bk_rewrite_everything(&core->router);
    if (core->node)
        bk_restart_store(core->node);
    core->base.journal->rewriting = false;
}

bool bk_core_stores(const struct bk_core *core)
{
    return core->base.journal;
}

bool bk_core_store_failing(const struct bk_core *core)
{
    return bk_storage_failing(&core->base);
}

enum bk_verdict bk_core_store_verdict(const struct bk_core *core, enum bk_request request)
{
    return bk_storage_verdict(&core->base, request);
}

uint64_t bk_core_store_mark(const struct bk_core *core)
{
    return bk_storage_mark(&core->base);
}

bool bk_core_store_committed(const struct bk_core *core, uint64_t mark)
{
    return bk_storage_committed(&core->base, mark);
}

void bk_core_store_await(struct bk_core *core, uint64_t mark)
{
    bk_storage_await(&core->base, mark);
}
