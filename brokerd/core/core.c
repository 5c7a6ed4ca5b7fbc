#include "brokerd/core/core.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/turn.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/queue/reads.h"
#include "brokerd/core/queue/spill.h"
#include "brokerd/core/replica/turn.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/route/pump.h"
#include "brokerd/core/store.h"

enum {
    TIMERS_PER_TURN = 1024, /* of each kind, so that a mass expiry does not stall traffic */
    CHORE_INTERVAL_MS = 1000,
    /* After a power cut the clock goes on from its record, so durations grow by that one's age. */
    CLOCK_BUSY_INTERVAL_MS = 1000,
    CLOCK_IDLE_INTERVAL_MS = 300000,
};

struct bk_core *bk_core_new(const struct bk_io *io, const struct bk_authenticator *auth,
                            struct bk_events *events, uint64_t broker_id)
{
    struct bk_core *core = mem_zalloc(sizeof *core);
    bk_base_init(&core->base, io, auth, events, broker_id);
    bk_accounts_init(&core->accounts, &core->base);
    bk_sessions_init(&core->sessions, &core->accounts);
    bk_router_init(&core->router, &core->sessions);
    bk_turn_init(&core->clients, &core->router);
    return core;
}

void bk_core_defer(struct bk_core *core, struct bk_task *task, int64_t due_ms)
{
    if (!task->timer.place || due_ms < heap_key(&core->tasks, &task->timer))
        heap_set(&core->tasks, &task->timer, due_ms);
}

void bk_core_defer_for_store(struct bk_core *core, struct bk_task *task)
{
    bk_storage_await(&core->base, bk_storage_mark(&core->base));
    bk_core_defer(core, task, BK_NEVER);
    if (!list_linked(&task->in_awaiting_store))
        list_append(&core->tasks_awaiting_store, &task->in_awaiting_store);
}

void bk_core_cancel(struct bk_core *core, struct bk_task *task)
{
    heap_remove(&core->tasks, &task->timer);
    if (list_linked(&task->in_awaiting_store))
        list_remove(&core->tasks_awaiting_store, &task->in_awaiting_store);
}

/* No more than there were, so that one which defers itself cannot hold up the turn. */
static void run_tasks(struct bk_core *core)
{
    int64_t until_ms = core->base.stopping ? BK_NEVER : core->base.clock.now_ms;
    for (size_t left = core->tasks.count;
         left && core->tasks.count && heap_first_key(&core->tasks) <= until_ms; left--) {
        struct bk_task *task = CONTAINER_OF(heap_first(&core->tasks), struct bk_task, timer);
        bk_core_cancel(core, task);
        task->run(task);
    }
}

void bk_core_stop(struct bk_core *core)
{
    if (core->base.stopping)
        return;
    core->base.stopping = true;
    struct buf clients = bk_client_all(&core->clients);
    for (size_t i = 0; i < BUF_COUNT(&clients, struct bk_client *); i++)
        bk_close_dismiss(&core->clients, BUF_ITEMS(&clients, struct bk_client *)[i],
                         REASON_SHUTDOWN);
    buf_deinit(&clients);
    bk_loss_list_store(&core->sessions.losses, &core->base);
    if (core->base.journal && !core->restoring) {
        bk_seen_store(&core->router.seen, &core->base);
        bk_storage_put_clock(&core->base);
    }
}

void bk_core_free(struct bk_core *core)
{
    bk_core_stop(core);
    run_tasks(core);
    heap_deinit(&core->tasks);
    bk_turn_deinit(&core->clients);
    bk_lifetime_forget_all(&core->router);
    if (core->node)
        bk_replica_free(core->node);
    bk_router_deinit(&core->router);
    bk_sessions_deinit(&core->sessions);
    bk_accounts_deinit(&core->accounts);
    bk_base_deinit(&core->base);
    free(core);
}

void bk_core_start_clock(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms,
                         struct os_boot boot)
{
    bk_clock_start(&core->base.clock, monotonic_ms, utc_ms, boot);
}

void bk_core_set_machine_memory(struct bk_core *core, uint64_t bytes)
{
    core->base.budget.machine = bytes;
    bk_accounts_budget(&core->accounts);
}

void bk_core_set_thread_memory(struct bk_core *core, uint64_t bytes)
{
    core->base.budget.threads = bytes;
    bk_accounts_budget(&core->accounts);
}

void bk_core_set_time(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms)
{
    bk_clock_set(&core->base.clock, monotonic_ms, utc_ms);
}

void bk_core_resumed(struct bk_core *core)
{
    core->base.clock.resumed_ms = core->base.clock.now_ms;
}

static bool run_client_timer(struct bk_core *core)
{
    return bk_turn_run_timer(&core->clients);
}

/* In a cluster this and the delayed messages wait for the leader; see replica/timeouts.h. */
static bool run_session_timer(struct bk_core *core)
{
    if (core->node)
        return false;
    struct heap_node *node = heap_take(&core->sessions.timers, core->base.clock.now_ms);
    if (node)
        bk_lifetime_timeout(&core->router, CONTAINER_OF(node, struct bk_session, timer));
    return node;
}

static bool run_retained_timer(struct bk_core *core)
{
    return bk_retained_expire_one(&core->router.retained);
}

static bool run_delayed_timer(struct bk_core *core)
{
    return !core->node && bk_publish_delayed(&core->router);
}

/* A timer may publish a will or a delayed message, so each kind has an effort of its own too. */
static void run_timers(struct bk_core *core, bool (*run_one)(struct bk_core *))
{
    uint64_t start = core->base.effort;
    for (size_t done = 0; done < TIMERS_PER_TURN; done++) {
        if (core->base.effort - start > BK_EFFORT_PER_TURN || !run_one(core))
            return;
    }
}

/* Those that have more to do wake again, and get the next turn. */
static void pump_awake(struct bk_core *core)
{
    struct list *awake = &core->sessions.awake;
    const struct list_node *last = awake->first ? awake->first->prev : NULL;
    for (bool done = !last; !done;) {
        done = awake->first == last;
        struct bk_session *session =
            CONTAINER_OF(list_shift(awake), struct bk_session_extra, in_awake)->session;
        size_t budget = BK_PUMP_STEPS;
        if (session->online)
            bk_pump(&core->router, session, &budget);
        if (!budget)
            bk_session_wake(&core->sessions, session);
    }
}

static void do_chores(struct bk_core *core)
{
    struct bk_base *base = &core->base;
    core->chores_ms = base->clock.now_ms + CHORE_INTERVAL_MS;
    base->events_folding = bk_events_tick(base->events, base->clock.utc_ms);
    bk_freelist_trim(&base->freelist);
    core->reads_paused = false;
    bk_sessions_wake_stalled(&core->sessions);
}

static void enforce_queue_totals(struct bk_core *core)
{
    struct bk_queues *queues = &core->sessions.queues;
    while (bk_evict_due(queues)) {
        bk_evict_for_totals(queues);
        struct bk_queue *queue = bk_evict_hoarder(queues);
        struct bk_receiver *receiver =
            queue ? CONTAINER_OF(queue, struct bk_session, queue)->receiver : NULL;
        if (!receiver || !receiver->type->dismiss || receiver->type->stands_in)
            return;
        receiver->type->dismiss(receiver, REASON_TOTAL_QUEUE_FULL);
    }
}

/* Moves to disk what is no longer to be in memory, and asks for what is needed there. */
static void use_disk(struct bk_core *core)
{
    struct bk_queues *queues = &core->sessions.queues;
    queues->may_spill = !core->restoring;
    queues->just_read = false;
    if (bk_spill_due(queues))
        bk_spill(queues, false);
    bk_paging_trim(&core->base);
    if (bk_reads_wanted(queues) && !core->reads_paused)
        bk_reads_ask(queues);
}

/* The clock is stored along with other changes, and by itself only while something counts down. */
static void keep_time(struct bk_core *core)
{
    struct bk_base *base = &core->base;
    bool stepped = bk_clock_stepped(&base->clock);
    if (stepped) { /* a token expires by the wall clock */
        BK_SESSION_EACH(session, &core->sessions, BK_KIND_CLIENT)
        {
            if (bk_client_of(session))
                bk_client_schedule(&core->clients, bk_client_of(session));
        }
    }
    if (!base->journal)
        return;
    int64_t age_ms = base->clock.now_ms - base->clock.stored_ms;
    bool busy = bk_storage_written(base) != core->turn_start;
    bool counting = core->sessions.timers.count || core->router.retained.timers.count ||
                    core->router.delayed.by_id.root;
    if (stepped || (busy && age_ms >= CLOCK_BUSY_INTERVAL_MS) ||
        (counting && age_ms >= CLOCK_IDLE_INTERVAL_MS))
        bk_storage_put_clock(base);
    if (stepped && !core->node)
        bk_storage_await(base, bk_storage_mark(base));
}

/* With the turn's messages, so that a crash keeps both or neither; by themselves, only now and
 * then.
 */
static void store_seen(struct bk_core *core)
{
    if (bk_storage_written(&core->base) != core->turn_start ||
        bk_seen_due_ms(&core->router.seen) <= core->base.clock.now_ms)
        bk_seen_store(&core->router.seen, &core->base);
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t next_due_ms(const struct bk_core *core)
{
    const struct bk_base *base = &core->base;
    if (core->clients.dirty.first || core->sessions.awake.first)
        return base->clock.now_ms;
    const struct bk_delayed *delayed = bk_delayed_first(&core->router.delayed);
    bool has_chores = base->events_folding || base->freelist.spare_bytes || core->reads_paused ||
                      core->sessions.stalled.first;
    int64_t due_ms = has_chores ? core->chores_ms : BK_NEVER;
    if (core->node) {
        due_ms = earlier(due_ms, bk_replica_due_ms(core->node));
    } else {
        due_ms =
            earlier(due_ms, delayed && !delayed->message->reading ? delayed->due_ms : BK_NEVER);
        due_ms = earlier(due_ms, heap_first_key(&core->sessions.timers));
    }
    due_ms = earlier(due_ms, bk_seen_due_ms(&core->router.seen));
    due_ms = earlier(due_ms, bk_loops_due_ms(core->router.loops));
    due_ms = earlier(due_ms, heap_first_key(&core->tasks));
    due_ms = earlier(due_ms, heap_first_key(&core->clients.timers));
    return earlier(due_ms, heap_first_key(&core->router.retained.timers));
}

int64_t bk_core_flush(struct bk_core *core)
{
    struct bk_base *base = &core->base;
    if (!base->stopping) {
        if (core->node && bk_replica_begin_turn(core->node))
            bk_core_wake_waiters(core);
        run_timers(core, run_client_timer);
        run_timers(core, run_session_timer);
        run_timers(core, run_retained_timer);
        run_timers(core, run_delayed_timer);
        bk_lifetime_enforce_limit(&core->router);
        bk_loops_run_timer(core->router.loops);
        enforce_queue_totals(core);
        pump_awake(core);
    }
    run_tasks(core);
    bk_turn_end(&core->clients);
    base->effort = 0;
    if (base->clock.now_ms >= core->chores_ms)
        do_chores(core);
    store_seen(core);
    if (!base->stopping) {
        use_disk(core);
        bk_loss_list_store(&core->sessions.losses, base);
        keep_time(core);
        if (core->node)
            bk_replica_end_turn(core->node);
        core->turn_start = bk_storage_written(base);
    }
    return next_due_ms(core);
}

uint64_t bk_core_effort(const struct bk_core *core)
{
    return core->base.effort;
}

bool bk_core_effort_spent(const struct bk_core *core, uint64_t start)
{
    return bk_effort_spent(&core->base, start);
}

int64_t bk_core_now_ms(const struct bk_core *core)
{
    return core->base.clock.now_ms;
}

int64_t bk_core_utc_ms(const struct bk_core *core)
{
    return core->base.clock.utc_ms;
}

int64_t bk_core_silence_ends_ms(const struct bk_core *core, int64_t heard_ms, int64_t span_ms)
{
    return bk_clock_silence_ends_ms(&core->base.clock, heard_ms, span_ms);
}

bool bk_core_stopping(const struct bk_core *core)
{
    return core->base.stopping;
}

uint64_t bk_core_broker_id(const struct bk_core *core)
{
    return core->base.broker_id;
}

const struct broker_settings *bk_core_settings(const struct bk_core *core)
{
    return &core->base.settings;
}

struct bk_stats bk_core_stats(const struct bk_core *core)
{
    const uint64_t *total = core->accounts.total;
    struct bk_stats stats = core->base.stats;
    stats.connected = total[BK_CONNECTIONS];
    stats.offline = total[BK_OFFLINE_SESSIONS];
    stats.queued_bytes = total[BK_QUEUED_BYTES];
    stats.retained_messages = tree_count(&core->router.retained.topics);
    stats.retained_bytes = total[BK_RETAINED_BYTES];
    stats.delayed_messages = total[BK_DELAYED_MESSAGES];
    stats.delayed_bytes = total[BK_DELAYED_BYTES];
    return stats;
}

void bk_core_report(struct bk_core *core, const struct bk_event *event)
{
    bk_base_report(&core->base, event);
}
