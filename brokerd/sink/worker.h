/* A sink's thread, so that a slow rule or target holds up nothing else. Everything here is called,
 * and calls back, on the loop's thread. */
#pragma once

#include <uv.h>

#include "brokerd/sink/aside.h"
#include "brokerd/sink/target/target.h"

struct bk_worker;

struct bk_worker_report {
    struct list finished;
    bool is_current; /* the rest is about the latest settings */
    bool has_sent;
    bool failing;
    struct fault error;
};

struct bk_worker_handler {
    void (*reported)(void *owner, struct bk_worker_report *report);
    /* The worker waits with rows to be published, until bk_worker_published() is called. */
    void (*publish)(void *owner, const struct sink_publish *settings, struct bk_batch *batch);
};

/* It starts on the first bk_worker_configure(). NULL if the system gives no thread. */
struct bk_worker *bk_worker_new(uv_loop_t *loop, struct bk_aside *aside,
                                const struct bk_worker_handler *handler, void *owner);
/* Takes its own reference to model, which holds config. */
void bk_worker_configure(struct bk_worker *worker, const void *model,
                         const struct sink_config *config);
/* Takes the items, if any, and looks for retries too. Unless it is urgent, the worker may wait a
 * moment for more. */
void bk_worker_give(struct bk_worker *worker, struct list *items, bool urgent);
void bk_worker_published(struct bk_worker *worker, enum bk_send_outcome outcome, const char *why);

/* It begins nothing more. A batch that was handed to publish is no longer valid. */
void bk_worker_stop(struct bk_worker *worker);
/* After that: blocks until the batch under way has ended, or until then, and reports. */
void bk_worker_await(struct bk_worker *worker, int64_t monotonic_ms);
/* Does not wait, and calls back no more. It frees itself when its thread has ended, and keeps the
 * loop alive until then. */
void bk_worker_close(struct bk_worker *worker);
