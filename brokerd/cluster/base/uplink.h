/* What the threads that talk to NATS share with each other and with the loop. Any thread. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "brokerd/cluster/base/status.h"
#include "common/base/fault.h"
#include "common/config/config.h"

/* The status shows the first of these that is in trouble. */
enum bk_duty { BK_DUTY_FOLLOW, BK_DUTY_APPEND, BK_DUTY_SNAPSHOT, BK_DUTY_COUNT };

enum bk_failure {
    BK_FAILURE_NONE,
    BK_FAILURE_RELOAD, /* a new process can go on from a snapshot */
    BK_FAILURE_FINAL,  /* a person must act first */
};

enum { BK_SUBJECT_SIZE = 256 };

struct bk_uplink {
    const struct config *config;
    char log_stream[BK_SUBJECT_SIZE];
    char snapshot_stream[BK_SUBJECT_SIZE];
    uv_async_t *wake; /* of the loop */
    atomic_bool stopping;
    _Atomic int64_t full_ms;  /* when the log last refused a batch for lack of room; or 0 */
    atomic_int subscriptions; /* whose callbacks may still run */

    uv_mutex_t lock; /* of all below */
    uv_cond_t stop_signal;
    struct bk_cluster_status status; /* but for its trouble */
    struct fault troubles[BK_DUTY_COUNT];
    bool prepared; /* the data directory is the cluster's */
    enum bk_failure failure;
    struct fault why;
};

/* Borrows both. */
void bk_uplink_init(struct bk_uplink *uplink, const struct config *config, uv_async_t *wake);
void bk_uplink_deinit(struct bk_uplink *uplink);

/* "elxmqtt.NAME." and the rest. Returns out. */
const char *bk_uplink_subject(const struct bk_uplink *uplink, char out[BK_SUBJECT_SIZE],
                              const char *format, ...) __attribute__((format(printf, 3, 4)));

void bk_uplink_stop(struct bk_uplink *uplink);
/* False, and at once, when stopping. */
bool bk_uplink_sleep(struct bk_uplink *uplink, unsigned duration_ms);

/* Says what keeps a duty from being done, or with NULL that nothing does. Changes are logged. */
void bk_uplink_trouble(struct bk_uplink *uplink, enum bk_duty duty, const struct fault *fault);
/* Something went wrong once. One a second is noted, and the same one once a minute. */
void bk_uplink_mishap(struct bk_uplink *uplink, const struct fault *fault);
/* The first one stands. */
void bk_uplink_give_up(struct bk_uplink *uplink, enum bk_failure failure, const struct fault *why);

/* The status to change, until bk_uplink_unlock(). */
struct bk_cluster_status *bk_uplink_lock(struct bk_uplink *uplink);
void bk_uplink_unlock(struct bk_uplink *uplink);
void bk_uplink_status(struct bk_uplink *uplink, struct bk_cluster_status *out);
