#include "brokerd/cluster/base/uplink.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"

enum { PAUSE_MS = 1000, REPEAT_MS = 60000 };

void bk_uplink_init(struct bk_uplink *uplink, const struct config *config, uv_async_t *wake)
{
    *uplink = (struct bk_uplink){ .config = config, .wake = wake };
    (void)snprintf(uplink->log_stream, BK_SUBJECT_SIZE, "%s_log", config->cluster.name);
    (void)snprintf(uplink->snapshot_stream, BK_SUBJECT_SIZE, "%s_snapshots", config->cluster.name);
    if (uv_mutex_init(&uplink->lock) != 0 || uv_cond_init(&uplink->stop_signal) != 0)
        abort();
}

void bk_uplink_deinit(struct bk_uplink *uplink)
{
    uv_cond_destroy(&uplink->stop_signal);
    uv_mutex_destroy(&uplink->lock);
}

const char *bk_uplink_subject(const struct bk_uplink *uplink, char out[BK_SUBJECT_SIZE],
                              const char *format, ...)
{
    int used = snprintf(out, BK_SUBJECT_SIZE, "elxmqtt.%s.", uplink->config->cluster.name);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out + used, BK_SUBJECT_SIZE - (size_t)used, format, arguments);
    va_end(arguments);
    return out;
}

void bk_uplink_stop(struct bk_uplink *uplink)
{
    uv_mutex_lock(&uplink->lock);
    uplink->stopping = true;
    uv_cond_broadcast(&uplink->stop_signal);
    uv_mutex_unlock(&uplink->lock);
}

bool bk_uplink_sleep(struct bk_uplink *uplink, unsigned duration_ms)
{
    uv_mutex_lock(&uplink->lock);
    if (!uplink->stopping)
        uv_cond_timedwait(&uplink->stop_signal, &uplink->lock, duration_ms * 1000000ULL);
    uv_mutex_unlock(&uplink->lock);
    return !uplink->stopping;
}

static void note_error(struct bk_cluster_status *status, const struct fault *fault)
{
    log_warn("cluster: %s", fault->message);
    bytes_copy_text(status->last_error, sizeof status->last_error, bytes_str(fault->message));
    status->last_error_ms = clock_utc_ms();
}

void bk_uplink_trouble(struct bk_uplink *uplink, enum bk_duty duty, const struct fault *fault)
{
    static const char *const recoveries[BK_DUTY_COUNT] = {
        [BK_DUTY_FOLLOW] = "the log can be read",
        [BK_DUTY_APPEND] = "the log takes changes again",
        [BK_DUTY_SNAPSHOT] = "snapshots work again",
    };
    uv_mutex_lock(&uplink->lock);
    struct fault *known = &uplink->troubles[duty];
    /* A stop cuts requests short, which is no news. */
    if (!uplink->stopping && strcmp(known->message, fault ? fault->message : "") != 0) {
        *known = fault ? *fault : (struct fault){ 0 };
        if (fault)
            note_error(&uplink->status, fault);
        else
            log_info("cluster: %s", recoveries[duty]);
    }
    uv_mutex_unlock(&uplink->lock);
}

void bk_uplink_mishap(struct bk_uplink *uplink, const struct fault *fault)
{
    struct bk_cluster_status *status = bk_uplink_lock(uplink);
    bool repeat = strcmp(status->last_error, fault->message) == 0;
    if (!uplink->stopping &&
        llabs(clock_utc_ms() - status->last_error_ms) > (repeat ? REPEAT_MS : PAUSE_MS))
        note_error(status, fault);
    bk_uplink_unlock(uplink);
}

void bk_uplink_give_up(struct bk_uplink *uplink, enum bk_failure failure, const struct fault *why)
{
    uv_mutex_lock(&uplink->lock);
    if (uplink->failure == BK_FAILURE_NONE) {
        uplink->failure = failure;
        uplink->why = *why;
    }
    uv_mutex_unlock(&uplink->lock);
    uv_async_send(uplink->wake);
}

struct bk_cluster_status *bk_uplink_lock(struct bk_uplink *uplink)
{
    uv_mutex_lock(&uplink->lock);
    return &uplink->status;
}

void bk_uplink_unlock(struct bk_uplink *uplink)
{
    uv_mutex_unlock(&uplink->lock);
}

void bk_uplink_status(struct bk_uplink *uplink, struct bk_cluster_status *out)
{
    *out = *bk_uplink_lock(uplink);
    for (size_t duty = 0; duty < BK_DUTY_COUNT && !out->trouble[0]; duty++)
        bytes_copy_text(out->trouble, sizeof out->trouble,
                        bytes_str(uplink->troubles[duty].message));
    bk_uplink_unlock(uplink);
}
