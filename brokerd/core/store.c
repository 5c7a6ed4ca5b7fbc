#include "brokerd/core/store.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/turn.h"
#include "brokerd/core/core.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/restore/catch_up.h"
#include "brokerd/core/restore/rewrite.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"

void bk_core_begin_restore(struct bk_core *core, struct bk_journal *journal)
{
    core->base.journal = journal;
    core->load = (struct bk_load){ .router = &core->router };
    core->restoring = true;
}

void bk_core_restore(struct bk_core *core, const struct bk_record *record)
{
    bk_load_record(&core->load, record);
}

void bk_core_abandon_restore(struct bk_core *core)
{
    bk_load_end_messages(&core->load, false);
    buf_deinit(&core->load.sessions);
    core->load = (struct bk_load){ .router = &core->router };
    bk_lifetime_forget_all(&core->router);
    core->base.journal->pending.len = 0;
}

void bk_core_finish_restore(struct bk_core *core)
{
    bk_catch_up(&core->load);
    core->restoring = false;
}

void bk_core_store_progressed(struct bk_core *core, const char *detail)
{
    bool failing = bk_storage_failing(&core->base);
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
    bk_turn_store_progressed(&core->clients);
    LIST_EACH (node, &core->tasks_awaiting_store)
        bk_core_defer(core, CONTAINER_OF(node, struct bk_task, in_awaiting_store),
                      core->base.clock.now_ms);
}

void bk_core_store_everything(struct bk_core *core)
{
    bk_rewrite_everything(&core->router);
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
