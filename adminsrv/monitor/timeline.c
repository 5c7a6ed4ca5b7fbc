#include "adminsrv/monitor/timeline.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/db/history.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

struct adm_timeline {
    struct adm_db *db;
    int64_t started_ms;
    int64_t earlier_end_s; /* the newest point of earlier runs */
    uv_mutex_t lock;
    int64_t origin_s; /* where this run begins on the timeline */
};

/* The date of the start, as the clock has it now. */
static int64_t start_date_s(const struct adm_timeline *timeline)
{
    return (clock_utc_ms() - (clock_monotonic_ms() - timeline->started_ms)) / 1000;
}

static int64_t origin_for(const struct adm_timeline *timeline, int64_t start_s)
{
    /* A run that goes on from the earlier ones begins with a step of its own. */
    return start_s < timeline->earlier_end_s ? timeline->earlier_end_s + ADM_HISTORY_STEP_S
                                             : start_s;
}

/* Where the clock agrees with older points, and the newer ones begin far ahead of it, those are
 * from a run whose clock was wrong to its end. They are moved back, to end now. */
static void move_back_misdated(struct adm_db *db)
{
    int64_t now_s = clock_utc_ms() / 1000;
    int64_t newest_s = adm_history_newest_s(db);
    if (newest_s > now_s && adm_history_has(db, now_s - ADM_HISTORY_KEPT_S, now_s) &&
        !adm_history_has(db, now_s, now_s + ADM_HISTORY_KEPT_S))
        adm_history_move(db, now_s, now_s - now_s % ADM_HISTORY_STEP_S - newest_s);
}

struct adm_timeline *adm_timeline_new(struct adm_db *db)
{
    move_back_misdated(db);
    struct adm_timeline *timeline = mem_zalloc(sizeof *timeline);
    timeline->db = db;
    timeline->started_ms = clock_monotonic_ms();
    timeline->earlier_end_s = adm_history_newest_s(db);
    timeline->origin_s = origin_for(timeline, start_date_s(timeline));
    uv_mutex_init(&timeline->lock);
    return timeline;
}

void adm_timeline_free(struct adm_timeline *timeline)
{
    adm_timeline_now(timeline); /* the clock may have been set since the last point */
    uv_mutex_destroy(&timeline->lock);
    free(timeline);
}

struct adm_timeline_now adm_timeline_now(struct adm_timeline *timeline)
{
    uv_mutex_lock(&timeline->lock);
    int64_t start_s = start_date_s(timeline);
    int64_t origin_s = origin_for(timeline, start_s);
    int64_t move_s = (origin_s - timeline->origin_s) / ADM_HISTORY_STEP_S * ADM_HISTORY_STEP_S;
    if (move_s && adm_history_move(timeline->db, timeline->earlier_end_s, move_s))
        timeline->origin_s += move_s;
    uv_mutex_unlock(&timeline->lock);
    int64_t ahead_s = origin_s - start_s;
    return (struct adm_timeline_now){ clock_utc_ms() / 1000 + ahead_s, ahead_s };
}
