/* The low-priority workers of one source, and the fair queue before them. Threads start as they
 * are needed. Everything here is called, and calls back, on the loop thread. */
#pragma once

#include <uv.h>

#include "brokerd/auth/source/fair_queue.h"
#include "brokerd/auth/source/source.h"

struct bk_auth_workers;

/* A question on its way through a pool, which owns it. */
struct bk_inquiry {
    struct bk_question question;
    struct bk_verdict verdict;
    int64_t took_ms; /* on the worker */
    void *owner;
    /* The pool's own. */
    struct bk_fair_node place;
    struct list_node answered;
    char *stored_hash;
    char *public_key;
    void *texts;
};

/* The inquiry is freed when this returns. */
typedef void bk_answered_fn(struct bk_inquiry *inquiry);

struct bk_auth_workers *bk_auth_workers_open(uv_loop_t *loop, const struct bk_source_type *type,
                                             bk_answered_fn *answered);
/* Every inquiry must have been answered or abandoned. Does not wait: the pool frees itself when its
 * workers have ended, and keeps the loop alive until then. Accepts NULL. */
void bk_auth_workers_close(struct bk_auth_workers *pool);

/* Copies question. It is answered later, exactly once unless abandoned; with REASON_SERVER_BUSY if
 * there is no room for it, or if it is pushed out by one from an address that has fewer waiting. */
struct bk_inquiry *bk_auth_workers_ask(struct bk_auth_workers *pool,
                                       const struct bk_question *question, void *owner);
/* Whether it has left the queue. */
bool bk_auth_workers_has_begun(struct bk_auth_workers *pool, const struct bk_inquiry *inquiry);
/* Drops an inquiry that has not been answered; if it is still waiting, it never runs. */
void bk_auth_workers_abandon(struct bk_auth_workers *pool, struct bk_inquiry *inquiry);
