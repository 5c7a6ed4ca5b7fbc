/* Past figures in admin.db. They are kept for 30 days, and averaged over longer steps as they
 * age. Times are seconds since 1970. Any thread. */
#pragma once

#include <stdint.h>

#include "common/base/fault.h"

struct json_object;
struct adm_db;

enum { ADM_HISTORY_STEP_S = 10, ADM_HISTORY_KEPT_S = 30 * 24 * 60 * 60 };

/* Takes the figures from a reply to GET stats, whose rates are those since the last call. */
void adm_history_add(struct adm_db *db, int64_t now_s, struct json_object *stats);
/* Wanted about once an hour. */
void adm_history_thin(struct adm_db *db, int64_t now_s);
/* 0 without a point. */
int64_t adm_history_newest_s(struct adm_db *db);
bool adm_history_has(struct adm_db *db, int64_t after_s, int64_t until_s);
/* Changes the times of the points that are later than after_s. */
bool adm_history_move(struct adm_db *db, int64_t after_s, int64_t by_s);

/* The finest step at which all of the last range_s seconds is held and fit to draw. */
int64_t adm_history_step_s(int64_t range_s);
/* Appends the points of the last range_s seconds to items, oldest first. Each is shown ahead_s
 * earlier than it is stored. */
bool adm_history_read(struct adm_db *db, int64_t now_s, int64_t ahead_s, int64_t range_s,
                      struct json_object *items, struct fault *fault);
