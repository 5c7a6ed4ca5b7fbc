#include "brokerd/auth/source/workers.h"

#include <stdlib.h>

#include "brokerd/auth/source/priority.h"
#include "common/base/clock.h"
#include "proto-ipc/model/base/model.h"

enum { MAX_WORKERS = 32 };

struct bk_auth_workers {
    const struct bk_source_type *type;
    bk_answered_fn *answered;
    uv_async_t wakeup;
    uv_thread_t threads[MAX_WORKERS];
    unsigned limit;
    unsigned started;

    uv_mutex_t lock; /* guards the rest */
    uv_cond_t has_work;
    struct bk_fair_queue waiting;
    struct list finished;
    unsigned working;
    unsigned ended;
    bool closing;
};

static void inquiry_free(struct bk_inquiry *inquiry)
{
    model_unref(inquiry->question.config);
    bk_verdict_deinit(&inquiry->verdict);
    free(inquiry->stored_hash);
    free(inquiry->public_key);
    free(inquiry->texts);
    free(inquiry);
}

/* With the lock held. */
static void hand_back(struct bk_auth_workers *pool, struct bk_inquiry *inquiry)
{
    list_append(&pool->finished, &inquiry->answered);
    uv_async_send(&pool->wakeup);
}

static void answer(const struct bk_source_type *type, struct bk_inquiry *inquiry, void **connection)
{
    int64_t start_ms = clock_monotonic_ms();
    /* Under overload the oldest question is always about to time out. To begin it would waste the
     * work, and then nobody would ever get in. */
    if (inquiry->question.start_by_ms && start_ms > inquiry->question.start_by_ms) {
        bk_verdict_explain(&inquiry->verdict, REASON_SOURCE_TIMEOUT,
                           "too many logins were ahead of it");
        return;
    }
    bool admits = type->ask(&inquiry->question, connection, &inquiry->verdict);
    inquiry->took_ms = clock_monotonic_ms() - start_ms;
    /* A source that gives up without saying why must not admit by omission. */
    if (!admits && inquiry->verdict.refusal == REASON_NONE)
        bk_verdict_refuse(&inquiry->verdict, REASON_SOURCE_UNAVAILABLE);
}

static void work(void *context)
{
    struct bk_auth_workers *pool = context;
    void *connection = NULL;
    bk_lower_thread_priority();

    uv_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct bk_fair_node *next = bk_fair_queue_pop(&pool->waiting);
        if (!next) {
            uv_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        struct bk_inquiry *inquiry = CONTAINER_OF(next, struct bk_inquiry, place);
        pool->working++;
        uv_mutex_unlock(&pool->lock);
        answer(pool->type, inquiry, &connection);
        uv_mutex_lock(&pool->lock);
        pool->working--;
        hand_back(pool, inquiry);
    }
    uv_mutex_unlock(&pool->lock);

    if (connection)
        pool->type->close_connection(connection);
    uv_mutex_lock(&pool->lock);
    pool->ended++;
    uv_async_send(&pool->wakeup);
    uv_mutex_unlock(&pool->lock);
}

static void on_closed(uv_handle_t *handle)
{
    struct bk_auth_workers *pool = handle->data;
    bk_fair_queue_deinit(&pool->waiting);
    uv_cond_destroy(&pool->has_work);
    uv_mutex_destroy(&pool->lock);
    free(pool);
}

static void on_wakeup(uv_async_t *handle)
{
    struct bk_auth_workers *pool = handle->data;
    uv_mutex_lock(&pool->lock);
    struct list finished = pool->finished;
    pool->finished = (struct list){ 0 };
    bool all_ended = pool->closing && pool->ended == pool->started;
    uv_mutex_unlock(&pool->lock);

    LIST_EACH (node, &finished) {
        struct bk_inquiry *inquiry = CONTAINER_OF(node, struct bk_inquiry, answered);
        if (!inquiry->question.abandoned)
            pool->answered(inquiry);
        inquiry_free(inquiry);
    }
    if (!all_ended)
        return;
    for (unsigned i = 0; i < pool->started; i++)
        uv_thread_join(&pool->threads[i]);
    uv_close((uv_handle_t *)handle, on_closed);
}

/* Priority alone would still let a worker finish its time slice while the loop waits. */
static unsigned spare_cores(void)
{
    unsigned cores = uv_available_parallelism();
    return cores > 1 ? cores - 1 : 1;
}

struct bk_auth_workers *bk_auth_workers_open(uv_loop_t *loop, const struct bk_source_type *type,
                                             bk_answered_fn *answered)
{
    struct bk_auth_workers *pool = mem_zalloc(sizeof *pool);
    unsigned wanted = type->workers ? type->workers : spare_cores();
    pool->type = type;
    pool->answered = answered;
    pool->limit = wanted < MAX_WORKERS ? wanted : MAX_WORKERS;
    pool->waiting.capacity = (size_t)pool->limit * type->queue_per_worker;
    if (uv_mutex_init(&pool->lock) != 0 || uv_cond_init(&pool->has_work) != 0 ||
        uv_async_init(loop, &pool->wakeup, on_wakeup) != 0)
        abort();
    pool->wakeup.data = pool;
    return pool;
}

void bk_auth_workers_close(struct bk_auth_workers *pool)
{
    if (!pool)
        return;
    uv_mutex_lock(&pool->lock);
    pool->closing = true;
    uv_cond_broadcast(&pool->has_work);
    uv_mutex_unlock(&pool->lock);
    uv_async_send(&pool->wakeup);
}

static struct bk_inquiry *inquiry_new(const struct bk_question *question, void *owner)
{
    struct bk_inquiry *inquiry = mem_zalloc(sizeof *inquiry);
    inquiry->owner = owner;
    inquiry->texts = bk_login_copy(&inquiry->question.login, &question->login);
    inquiry->stored_hash = question->stored_hash ? mem_strdup(question->stored_hash) : NULL;
    inquiry->question.stored_hash = inquiry->stored_hash;
    inquiry->public_key = question->public_key ? mem_strdup(question->public_key) : NULL;
    inquiry->question.public_key = inquiry->public_key;
    inquiry->question.algorithm = question->algorithm;
    inquiry->question.config = model_ref(question->config);
    inquiry->question.start_by_ms = question->start_by_ms;
    inquiry->question.is_probe = question->is_probe;
    return inquiry;
}

struct bk_inquiry *bk_auth_workers_ask(struct bk_auth_workers *pool,
                                       const struct bk_question *question, void *owner)
{
    struct bk_inquiry *inquiry = inquiry_new(question, owner);
    uv_mutex_lock(&pool->lock);
    if (pool->working + pool->waiting.count >= pool->started && pool->started < pool->limit &&
        uv_thread_create(&pool->threads[pool->started], work, pool) == 0)
        pool->started++;

    struct bk_fair_node *surplus = &inquiry->place;
    if (pool->started)
        surplus = bk_fair_queue_push(&pool->waiting, &inquiry->place, &question->login.peer);
    if (surplus) {
        struct bk_inquiry *refused = CONTAINER_OF(surplus, struct bk_inquiry, place);
        bk_verdict_refuse(&refused->verdict, REASON_SERVER_BUSY);
        hand_back(pool, refused);
    }
    uv_cond_signal(&pool->has_work);
    uv_mutex_unlock(&pool->lock);
    return inquiry;
}

bool bk_auth_workers_has_begun(struct bk_auth_workers *pool, const struct bk_inquiry *inquiry)
{
    uv_mutex_lock(&pool->lock);
    bool begun = inquiry->place.lane == NULL;
    uv_mutex_unlock(&pool->lock);
    return begun;
}

void bk_auth_workers_abandon(struct bk_auth_workers *pool, struct bk_inquiry *inquiry)
{
    inquiry->question.abandoned = true;
    uv_mutex_lock(&pool->lock);
    bool was_waiting = inquiry->place.lane != NULL;
    if (was_waiting)
        bk_fair_queue_remove(&pool->waiting, &inquiry->place);
    uv_mutex_unlock(&pool->lock);
    if (was_waiting)
        inquiry_free(inquiry);
}
