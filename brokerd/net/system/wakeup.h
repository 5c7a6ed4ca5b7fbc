/* Wakes a thread for new work, with a system call only if it sleeps.
 *
 * The owner first says how it is about to sleep, then looks for work once more, and only then
 * sleeps. Others first publish their work, and then wake it. One of the two sees the other. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

enum bk_sleep {
    BK_SLEEP_NONE,
    BK_SLEEP_POLLING, /* in its loop */
    BK_SLEEP_WAITING, /* in bk_wakeup_wait(), for another thread to catch up */
};

struct bk_wakeup {
    atomic_int sleep; /* enum bk_sleep */
    uv_async_t async;
    uv_sem_t semaphore;
};

/* Returns 0 or a libuv error. loop is the owner's. */
int bk_wakeup_init(struct bk_wakeup *wakeup, uv_loop_t *loop);
/* No other thread may still use it. closed is given its async handle, and may be NULL. */
void bk_wakeup_close(struct bk_wakeup *wakeup, uv_close_cb closed);

/* These two are the owner's. After BK_SLEEP_WAITING it must call the second, which returns at once
 * if has_work. */
void bk_wakeup_announce(struct bk_wakeup *wakeup, enum bk_sleep sleep);
void bk_wakeup_wait(struct bk_wakeup *wakeup, bool has_work);

void bk_wakeup_send(struct bk_wakeup *wakeup);
/* For news that only matters to a thread in bk_wakeup_wait(). */
void bk_wakeup_end_wait(struct bk_wakeup *wakeup);
