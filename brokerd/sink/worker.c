#include "brokerd/sink/worker.h"

#include <stdlib.h>

#include "brokerd/sink/sender.h"
#include "brokerd/sink/target/kinds.h"
#include "common/base/clock.h"
#include "proto-ipc/model/base/model.h"

/* Under steady traffic, batches begin this far apart. The first after a quiet spell goes at once.
 */
enum { LINGER_MS = 10 };

struct settings {
    const void *model;
    const struct sink_config *config;
};

struct bk_worker {
    const struct bk_worker_handler *handler; /* NULL once closed */
    void *owner;
    struct bk_aside *aside;
    uv_async_t wakeup;
    uv_thread_t thread;
    atomic_bool stopping;
    atomic_bool abandoned;

    uv_mutex_t lock; /* guards the rest */
    uv_cond_t changed;
    struct settings next; /* zeroed unless there are new ones */
    struct list given;
    bool has_work;
    bool urgent;
    struct bk_worker_report report;
    bool has_report;
    bool ended;
    struct {
        enum { PUBLISH_NONE, PUBLISH_ASKED, PUBLISH_BEGUN, PUBLISH_ANSWERED } stage;
        const struct sink_publish *settings;
        struct bk_batch *batch;
        enum bk_send_outcome outcome;
        struct fault why;
    } publish;
};

/* The target of a sink that publishes is the loop. */

static void *open_loop(struct bk_target_setup setup, struct fault *fault)
{
    (void)fault;
    struct bk_worker *worker = setup.owner;
    uv_mutex_lock(&worker->lock);
    worker->publish.settings = setup.config->publish;
    uv_mutex_unlock(&worker->lock);
    return worker;
}

static enum bk_send_outcome send_to_loop(void *target, struct bk_batch *batch, struct fault *fault)
{
    struct bk_worker *worker = target;
    uv_mutex_lock(&worker->lock);
    worker->publish.stage = PUBLISH_ASKED;
    worker->publish.batch = batch;
    worker->publish.outcome = BK_SEND_UNAVAILABLE;
    fault_format(&worker->publish.why, FAULT_UNAVAILABLE, "the sink is stopping");
    uv_async_send(&worker->wakeup);
    while (worker->publish.stage != PUBLISH_ANSWERED && !worker->stopping)
        uv_cond_wait(&worker->changed, &worker->lock);
    worker->publish.stage = PUBLISH_NONE;
    *fault = worker->publish.why;
    enum bk_send_outcome outcome = worker->publish.outcome;
    uv_mutex_unlock(&worker->lock);
    return outcome;
}

static void close_loop(void *target)
{
    (void)target;
}

static const struct bk_target_type loop_target = {
    .in_turn = true, .open = open_loop, .send = send_to_loop, .close = close_loop
};

/* With the lock held. */
static void wait_until(struct bk_worker *worker, int64_t monotonic_ms)
{
    int64_t left_ms = monotonic_ms - clock_monotonic_ms();
    if (monotonic_ms == INT64_MAX)
        uv_cond_wait(&worker->changed, &worker->lock);
    else if (left_ms > 0)
        (void)uv_cond_timedwait(&worker->changed, &worker->lock, (uint64_t)left_ms * 1000000);
}

/* With the lock held. False if it is time to end. */
static bool await_work(struct bk_worker *worker, int64_t due_ms, int64_t linger_end_ms)
{
    while (!worker->stopping && !worker->next.config && !worker->urgent) {
        int64_t until_ms = worker->has_work && linger_end_ms < due_ms ? linger_end_ms : due_ms;
        if (clock_monotonic_ms() >= until_ms)
            break;
        wait_until(worker, until_ms);
    }
    return !worker->stopping;
}

static void work(void *context)
{
    struct bk_worker *worker = context;
    struct bk_sender sender = { .aside = worker->aside,
                                .stopping = &worker->stopping,
                                .abandoned = &worker->abandoned,
                                .owner = worker };
    const void *model = NULL;
    int64_t due_ms = INT64_MAX;
    int64_t linger_end_ms = 0;
    uv_mutex_lock(&worker->lock);
    while (await_work(worker, due_ms, linger_end_ms)) {
        struct settings next = worker->next;
        struct list given = worker->given;
        worker->next = (struct settings){ 0 };
        worker->given = (struct list){ 0 };
        worker->has_work = worker->urgent = false;
        uv_mutex_unlock(&worker->lock);

        if (next.config) {
            bk_sender_configure(&sender, next.config,
                                next.config->publish ? &loop_target
                                                     : bk_target_type_of(next.config->kind));
            model_unref(model);
            model = next.model;
        }
        struct list finished = { 0 };
        bk_items_move(&sender.items, &given);
        linger_end_ms = clock_monotonic_ms() + (sender.config->publish ? 0 : LINGER_MS);
        due_ms = bk_sender_run(&sender, &finished);

        uv_mutex_lock(&worker->lock);
        bk_items_move(&worker->report.finished, &finished);
        worker->report.is_current = !worker->next.config;
        worker->report.has_sent = sender.has_sent;
        worker->report.failing = sender.failing;
        worker->report.error = sender.error;
        worker->has_report = true;
        uv_async_send(&worker->wakeup);
    }
    uv_mutex_unlock(&worker->lock);

    bk_sender_deinit(&sender);
    model_unref(model);
    uv_mutex_lock(&worker->lock);
    worker->ended = true;
    uv_cond_broadcast(&worker->changed);
    uv_async_send(&worker->wakeup);
    uv_mutex_unlock(&worker->lock);
}

static void on_closed(uv_handle_t *handle)
{
    struct bk_worker *worker = handle->data;
    bk_items_free(&worker->given);
    bk_items_free(&worker->report.finished);
    model_unref(worker->next.model);
    model_unref(worker->aside);
    uv_cond_destroy(&worker->changed);
    uv_mutex_destroy(&worker->lock);
    free(worker);
}

static void on_wakeup(uv_async_t *handle)
{
    struct bk_worker *worker = handle->data;
    uv_mutex_lock(&worker->lock);
    struct bk_worker_report report = worker->report;
    bool has_report = worker->has_report;
    bool asks = worker->publish.stage == PUBLISH_ASKED && !worker->stopping;
    bool ended = worker->ended;
    worker->report.finished = (struct list){ 0 };
    worker->has_report = false;
    if (asks)
        worker->publish.stage = PUBLISH_BEGUN;
    uv_mutex_unlock(&worker->lock);

    if (has_report && worker->handler)
        worker->handler->reported(worker->owner, &report);
    bk_items_free(&report.finished);
    if (asks && worker->handler)
        worker->handler->publish(worker->owner, worker->publish.settings, worker->publish.batch);
    if (ended && !worker->handler) {
        uv_thread_join(&worker->thread);
        uv_close((uv_handle_t *)handle, on_closed);
    }
}

struct bk_worker *bk_worker_new(uv_loop_t *loop, struct bk_aside *aside,
                                const struct bk_worker_handler *handler, void *owner)
{
    struct bk_worker *worker = mem_zalloc(sizeof *worker);
    model_ref(aside);
    worker->handler = handler;
    worker->owner = owner;
    worker->aside = aside;
    if (uv_mutex_init(&worker->lock) != 0 || uv_cond_init(&worker->changed) != 0 ||
        uv_async_init(loop, &worker->wakeup, on_wakeup) != 0)
        abort();
    worker->wakeup.data = worker;
    if (uv_thread_create(&worker->thread, work, worker) == 0)
        return worker;
    uv_close((uv_handle_t *)&worker->wakeup, on_closed);
    return NULL;
}

void bk_worker_configure(struct bk_worker *worker, const void *model,
                         const struct sink_config *config)
{
    uv_mutex_lock(&worker->lock);
    model_unref(worker->next.model);
    worker->next = (struct settings){ model_ref(model), config };
    worker->report.is_current = false;
    uv_cond_broadcast(&worker->changed);
    uv_mutex_unlock(&worker->lock);
}

void bk_worker_give(struct bk_worker *worker, struct list *items, bool urgent)
{
    uv_mutex_lock(&worker->lock);
    if (!worker->has_work || (urgent && !worker->urgent))
        uv_cond_broadcast(&worker->changed);
    bk_items_move(&worker->given, items);
    worker->has_work = true;
    worker->urgent |= urgent;
    uv_mutex_unlock(&worker->lock);
}

void bk_worker_published(struct bk_worker *worker, enum bk_send_outcome outcome, const char *why)
{
    uv_mutex_lock(&worker->lock);
    worker->publish.stage = PUBLISH_ANSWERED;
    worker->publish.outcome = outcome;
    fault_format(&worker->publish.why, FAULT_UNAVAILABLE, "%s", why);
    uv_cond_broadcast(&worker->changed);
    uv_mutex_unlock(&worker->lock);
}

void bk_worker_stop(struct bk_worker *worker)
{
    uv_mutex_lock(&worker->lock);
    worker->stopping = true;
    uv_cond_broadcast(&worker->changed);
    uv_mutex_unlock(&worker->lock);
}

void bk_worker_await(struct bk_worker *worker, int64_t monotonic_ms)
{
    uv_mutex_lock(&worker->lock);
    while (!worker->ended && clock_monotonic_ms() < monotonic_ms)
        wait_until(worker, monotonic_ms);
    worker->report.is_current = false; /* stopping is no outage */
    uv_mutex_unlock(&worker->lock);
    on_wakeup(&worker->wakeup);
}

void bk_worker_close(struct bk_worker *worker)
{
    worker->handler = NULL;
    worker->abandoned = true;
    bk_worker_stop(worker);
    uv_async_send(&worker->wakeup);
}
