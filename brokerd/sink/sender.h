/* Takes a sink's messages through its rule and to its target, in order. It blocks, and belongs to
 * the sink's worker. */
#pragma once

#include "brokerd/sink/aside.h"
#include "brokerd/sink/target/target.h"
#include "proto-ipc/query/evaluate.h"

/* Its owner fills in the first four members, and zeroes the rest. Times are monotonic. */
struct bk_sender {
    struct bk_aside *aside;
    const atomic_bool *stopping; /* it then begins no further batch */
    const atomic_bool *abandoned;
    void *owner;

    struct list items; /* the owner appends new ones */
    bool failing;
    bool has_sent; /* under these settings */
    struct fault error;

    const struct sink_config *config;
    const struct bk_target_type *type;
    struct query_evaluator *evaluator;
    void *target;
    size_t limit; /* of the next batch's rows */
    unsigned failures;
    unsigned doubts; /* about the first row */
    unsigned later_probes;
    struct bk_output latest; /* that the target took, if has_sent */
    int64_t worked_ms;
    int64_t run_ends_ms;
    int64_t next_try_ms;
    int64_t next_record_ms;
};

/* Borrows config until the next call. What has not been sent goes by the new settings. */
void bk_sender_configure(struct bk_sender *sender, const struct sink_config *config,
                         const struct bk_target_type *type);
void bk_sender_deinit(struct bk_sender *sender);

/* Works for a moment, and moves the items whose fate is final to finished. Returns when it wants to
 * be called again, even without new items: INT64_MAX for never. */
int64_t bk_sender_run(struct bk_sender *sender, struct list *finished);
