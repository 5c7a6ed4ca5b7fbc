/* Where a sink's rows go. The calls block, and a target belongs to one thread. */
#pragma once

#include <stdatomic.h>

#include "brokerd/sink/target/output.h"

enum bk_send_outcome {
    BK_SEND_TAKEN,
    BK_SEND_REJECTED,    /* it will never take one of these rows */
    BK_SEND_DOUBTFUL,    /* it answered with an error, which may be about a row or about itself */
    BK_SEND_UNANSWERED,  /* it was reached, but ran out of time or broke down over these rows */
    BK_SEND_UNAVAILABLE, /* it takes no row for now */
};

struct bk_batch {
    const struct bk_output *const *rows;
    size_t count;
    /* A target that undoes trials leaves the rows uncommitted, and must then be closed. */
    bool is_trial;
    const char *setup; /* a statement that a database runs first, and that lasts */

    /* What send() found. They start as 0. */
    size_t taken;      /* rows at the front that went before a failure; only if in_turn */
    size_t duplicates; /* of those that were taken, how many the table had already */
    int64_t retry_after_ms;
};

/* What a target borrows for as long as it is open. */
struct bk_target_setup {
    const struct sink_config *config;
    const atomic_bool *abandoned; /* once this is set, it gives up as soon as it can */
    void *owner;
};

struct bk_target_type {
    /* Takes rows one by one, so a failure is about the first that it did not take. Otherwise it
     * takes all of a batch or none. */
    bool in_turn;
    bool connects; /* open() makes a connection, which may be dead by the time that it is used */
    bool undoes_trials;
    void *(*open)(struct bk_target_setup setup, struct fault *fault);
    /* After BK_SEND_UNANSWERED or BK_SEND_UNAVAILABLE the target must be closed. */
    enum bk_send_outcome (*send)(void *target, struct bk_batch *batch, struct fault *fault);
    void (*close)(void *target);
};
