#include "brokerd/core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "brokerd/core/buffers.h"
#include "brokerd/core/connect.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/group.h"
#include "brokerd/core/input.h"
#include "brokerd/core/output.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/retained.h"
#include "brokerd/rules/rules.h"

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
    core->io = *io;
    core->auth = *auth;
    core->events = events;
    core->broker_id = broker_id;
    core->rights_epoch = 1;
    core->last_session_id = BK_STORED_BROKER_ID;
    broker_settings_init(&core->settings);
    for (size_t kind = 0; kind < BK_SESSION_KIND_COUNT; kind++)
        core->sessions[kind].compare = bk_session_compare;
    core->retained.compare = core->retained_sys.compare = bk_retained_compare;
    core->delayed.compare = bk_delayed_compare;
    core->delayed_by_due.compare = bk_delayed_compare_due;
    return core;
}

static void erase(struct bk_core *core, struct bk_session *session)
{
    if (session->kind == BK_SESSION_GROUP)
        bk_group_end(core, session->extra->group);
    else
        bk_session_erase(core, session, REASON_SHUTDOWN);
}

void bk_core_clear(struct bk_core *core)
{
    struct bk_core before = *core;
    core->journal = NULL;
    core->events = NULL;
    bk_session_each(core, erase);
    for (struct tree *tree = &core->retained; tree->root || (tree = &core->retained_sys)->root;)
        bk_retained_remove(core, CONTAINER_OF(tree->root, struct bk_retained, by_topic));
    while (core->delayed.root)
        bk_delayed_remove(core, CONTAINER_OF(core->delayed.root, struct bk_delayed, by_id));
    core->journal = before.journal;
    core->events = before.events;
    core->stats.dropped = before.stats.dropped;
    memcpy(core->stats.drops, before.stats.drops, sizeof core->stats.drops);
}

void bk_core_free(struct bk_core *core)
{
    bk_core_stop(core);
    for (struct heap_node *node; (node = heap_first(&core->client_timers));)
        bk_client_free(core, CONTAINER_OF(node, struct bk_client, timer));
    bk_core_clear(core);
    assert(!core->kept_bytes && !core->subscriptions.bytes && !core->buffers[false].bytes &&
           !core->buffers[true].bytes);
    bk_rules_free(core->rules);
    bk_debts_clear(&core->debts);
    bk_path_forget_all(core);
    bk_index_deinit(&core->subscriptions);
    broker_settings_deinit(&core->settings);
    bk_pool_trim(&core->pool);

    struct table *tables[] = { &core->owners, &core->addresses, &core->replays };
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        table_deinit(tables[i]);
    struct heap *heaps[] = { &core->client_timers,        &core->session_timers,
                             &core->retained_timers,      &core->largest_queues,
                             &core->largest_owners,       &core->buffers[false].largest,
                             &core->buffers[true].largest };
    for (size_t i = 0; i < ARRAY_LEN(heaps); i++)
        heap_deinit(heaps[i]);
    struct buf *bufs[] = { &core->packet,      &core->properties, &core->extra_properties,
                           &core->identifiers, &core->rewritten,  &core->filter,
                           &core->targets,     &core->matches };
    for (size_t i = 0; i < ARRAY_LEN(bufs); i++)
        buf_deinit(bufs[i]);
    free(core);
}

void bk_core_set_time(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms)
{
    core->now_ms = monotonic_ms + core->clock.offset_ms;
    core->utc_ms = utc_ms;
}

void bk_core_resumed(struct bk_core *core)
{
    core->clock.resumed_ms = core->now_ms;
}

void bk_core_set_rules(struct bk_core *core, struct bk_rules *rules)
{
    bk_rules_free(core->rules);
    core->rules = rules;
}

void bk_core_report(struct bk_core *core, const struct bk_event *event)
{
    if (!core->events)
        return;
    core->stats.refused += event->type == EVENT_REFUSED;
    bk_events_add(core->events, event, core->utc_ms);
    core->events_folding = true;
}

/* A timer may publish a will or a delayed message, so each kind has an effort of its own too. */
static bool has_time(const struct bk_core *core, size_t done, uint64_t start)
{
    return done < TIMERS_PER_TURN && core->effort - start <= BK_EFFORT_PER_TURN;
}

static void run_timers(struct bk_core *core)
{
    struct heap_node *node;
    uint64_t start = core->effort;
    for (size_t i = 0;
         has_time(core, i, start) && (node = heap_take(&core->client_timers, core->now_ms)); i++)
        bk_client_timeout(core, CONTAINER_OF(node, struct bk_client, timer));
    start = core->effort;
    for (size_t i = 0;
         has_time(core, i, start) && (node = heap_take(&core->session_timers, core->now_ms)); i++)
        bk_session_timeout(core, CONTAINER_OF(node, struct bk_session, timer));
    for (size_t i = 0;
         i < TIMERS_PER_TURN && (node = heap_take(&core->retained_timers, core->now_ms)); i++)
        bk_retained_timeout(core, CONTAINER_OF(node, struct bk_retained, timer));
    start = core->effort;
    for (size_t i = 0; has_time(core, i, start) && bk_delayed_due_ms(core) <= core->now_ms; i++)
        bk_delayed_release_first(core);
    bk_session_enforce_limit(core);
}

static void do_chores(struct bk_core *core)
{
    core->chores_ms = core->now_ms + CHORE_INTERVAL_MS;
    core->events_folding = bk_events_tick(core->events, core->utc_ms);
    bk_pool_trim(&core->pool);
}

/* A token expires by the wall clock. */
static void reschedule(struct bk_core *core, struct bk_session *session)
{
    if (session->client)
        bk_client_schedule(core, session->client);
}

/* The clock is stored along with other changes, and by itself only while something counts down. */
static void keep_time(struct bk_core *core)
{
    bool stepped = bk_clock_stepped(core);
    if (stepped)
        bk_session_each_of(core, BK_SESSION_CLIENT, reschedule);
    int64_t age_ms = core->now_ms - core->clock.stored_ms;
    bool busy = bk_persist_mark(core) != core->turn_start;
    bool counting = core->session_timers.count || core->retained_timers.count || core->delayed.root;
    if (stepped || (busy && age_ms >= CLOCK_BUSY_INTERVAL_MS) ||
        (counting && age_ms >= CLOCK_IDLE_INTERVAL_MS))
        bk_persist_clock(core);
    if (stepped)
        bk_persist_await(core, bk_persist_mark(core));
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t bk_core_flush(struct bk_core *core)
{
    if (!core->stopping)
        run_timers(core);
    /* Those that become dirty meanwhile get the next turn. */
    const struct list_node *last = core->dirty.first ? core->dirty.first->prev : NULL;
    for (bool done = !last; !done;) {
        done = core->dirty.first == last;
        bk_client_attend(core,
                         CONTAINER_OF(core->dirty.first, struct bk_pending, in_dirty)->client);
    }
    bk_buffers_enforce(core);
    core->effort = 0;
    if (core->now_ms >= core->chores_ms)
        do_chores(core);
    if (!core->stopping)
        keep_time(core);
    core->turn_start = bk_persist_mark(core);

    if (core->dirty.first)
        return core->now_ms;
    int64_t due_ms = core->events_folding || core->pool.spare_bytes ? core->chores_ms : BK_NEVER;
    due_ms = earlier(due_ms, heap_first_key(&core->client_timers));
    due_ms = earlier(due_ms, heap_first_key(&core->session_timers));
    due_ms = earlier(due_ms, heap_first_key(&core->retained_timers));
    return earlier(due_ms, bk_delayed_due_ms(core));
}

static void store_will(struct bk_core *core, struct bk_session *session)
{
    bk_persist_will(core, session, true);
}

/* The store has failed, so what waits for it is refused: by a code, or by closing. */
static void take_back_promises(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    bool unanswered = !bk_persist_committed(core, pending->connack_change);
    pending->connack_change = 0;
    if (!(unanswered && pending->connack_promises) && bk_outbox_refuse_gated(core, &pending->out))
        return;
    bk_outbox_cut(core, &pending->out);
    if (unanswered)
        bk_connect_take_back(core, client);
    else
        bk_client_close(core, client, REASON_STORE_FAILING, MQTT_UNSPECIFIED_ERROR, NULL);
}

void bk_core_store_progressed(struct bk_core *core)
{
    bool failing = bk_persist_failing(core);
    if (core->store_failed && !failing)
        bk_session_each_of(core, BK_SESSION_CLIENT, store_will);
    core->store_failed = failing;

    LIST_EACH (node, &core->holding) {
        struct bk_client *client = CONTAINER_OF(node, struct bk_pending, in_holding)->client;
        struct bk_outbox *out = &bk_output_touch(core, client)->out;
        if (failing)
            take_back_promises(core, client);
        if (failing || !bk_persist_behind(core))
            bk_input_unstall(core, client, BK_STALL_STORE);
        if (!(client->stalls & BK_STALL_STORE) && !bk_outbox_gated(core, out))
            list_remove(&core->holding, node);
    }
}

void bk_core_stop(struct bk_core *core)
{
    if (core->stopping)
        return;
    core->stopping = true;
    struct buf clients = bk_client_all(core);
    for (size_t i = 0; i < BUF_COUNT(&clients, struct bk_client *); i++)
        bk_client_close(core, BUF_ITEMS(&clients, struct bk_client *)[i], REASON_SHUTDOWN,
                        MQTT_SHUTTING_DOWN, NULL);
    buf_deinit(&clients);
    bk_persist_clock(core);
}
