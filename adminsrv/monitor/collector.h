/* Copies events from brokerd's ring into admin.db. The cursor is stored with them, and brokerd
 * frees only what lies before it, so a crash of adminsrv neither loses nor repeats one. */
#pragma once

#include <uv.h>

#include "adminsrv/db/events.h"
#include "adminsrv/monitor/roll_call.h"

struct adm_app;

struct adm_collector {
    struct adm_app *app;
    char *leftover_path;
    uv_mutex_t lock;
    struct adm_event_cursor cursor;
    struct adm_roll_call roll_call;
};

void adm_collector_init(struct adm_collector *collector, struct adm_app *app);
void adm_collector_deinit(struct adm_collector *collector);
/* Collects one batch, or a page of the roll call, and returns whether more is waiting. Any thread.
 */
bool adm_collector_step(struct adm_collector *collector);
/* Collects what brokerd left at its stop, if anything, when it is not running. A step does the
 * collecting too. Any thread. */
void adm_collector_take_leftover(struct adm_collector *collector);
