/* The time under which the history is stored. It is the date, with two exceptions.
 *
 * While the clock is behind the newest point of earlier runs, the timeline goes on from that point,
 * so nothing is overwritten and the downtime counts as zero. And when the clock is set, the points
 * of this run move with it, so the last hour is still the last hour. Any thread. */
#pragma once

#include <stdint.h>

struct adm_db;
struct adm_timeline;

struct adm_timeline_now {
    int64_t time_s;
    int64_t ahead_s; /* of the clock */
};

/* Borrows db. */
struct adm_timeline *adm_timeline_new(struct adm_db *db);
void adm_timeline_free(struct adm_timeline *timeline);
/* Not within a transaction, as it may move points. */
struct adm_timeline_now adm_timeline_now(struct adm_timeline *timeline);
