#include "brokerd/net/system/wakeup.h"

int bk_wakeup_init(struct bk_wakeup *wakeup, uv_loop_t *loop)
{
    atomic_init(&wakeup->sleep, BK_SLEEP_NONE);
    int error = uv_sem_init(&wakeup->semaphore, 0);
    if (error)
        return error;
    error = uv_async_init(loop, &wakeup->async, NULL);
    if (error)
        uv_sem_destroy(&wakeup->semaphore);
    return error;
}

void bk_wakeup_close(struct bk_wakeup *wakeup, uv_close_cb closed)
{
    uv_sem_destroy(&wakeup->semaphore);
    uv_close((uv_handle_t *)&wakeup->async, closed);
}

void bk_wakeup_announce(struct bk_wakeup *wakeup, enum bk_sleep sleep)
{
    atomic_store(&wakeup->sleep, sleep);
}

/* Whoever ends a BK_SLEEP_WAITING, other than the owner, posts once. */
void bk_wakeup_wait(struct bk_wakeup *wakeup, bool has_work)
{
    if (!has_work || atomic_exchange(&wakeup->sleep, BK_SLEEP_NONE) != BK_SLEEP_WAITING)
        uv_sem_wait(&wakeup->semaphore);
}

void bk_wakeup_send(struct bk_wakeup *wakeup)
{
    if (atomic_load(&wakeup->sleep) == BK_SLEEP_NONE)
        return;
    int sleep = atomic_exchange(&wakeup->sleep, BK_SLEEP_NONE);
    if (sleep == BK_SLEEP_POLLING)
        uv_async_send(&wakeup->async);
    else if (sleep == BK_SLEEP_WAITING)
        uv_sem_post(&wakeup->semaphore);
}

void bk_wakeup_end_wait(struct bk_wakeup *wakeup)
{
    int waiting = BK_SLEEP_WAITING;
    if (atomic_load(&wakeup->sleep) == waiting &&
        atomic_compare_exchange_strong(&wakeup->sleep, &waiting, BK_SLEEP_NONE))
        uv_sem_post(&wakeup->semaphore);
}
