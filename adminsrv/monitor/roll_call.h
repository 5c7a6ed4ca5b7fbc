/* Keeps the list of devices right where events cannot: after some were lost, after a restart of
 * brokerd, and while it is down. It then asks brokerd who is there, a page at a time.
 *
 * Events are stored between the pages. One that is older than a page may undo what the page said,
 * but the events after it follow, so each row ends up right. The caller keeps these calls and the
 * storing of events from overlapping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct adm_app;

/* Starts zeroed, but for app. */
struct adm_roll_call {
    struct adm_app *app;
    int64_t gap;           /* that the pages so far are for */
    char *cursor;          /* of the next page; NULL for the first */
    int64_t heard_utc_ms;  /* when brokerd last had no further event */
    int64_t stored_ms;     /* monotonic: when that was last written down */
    int64_t down_since_ms; /* monotonic; 0 while it is up */
    bool ended_all;        /* for this outage */
};

void adm_roll_call_deinit(struct adm_roll_call *call);
/* Every event that brokerd had at utc_ms has been stored. Goes on by a page, if there is a gap,
 * and returns whether another is ready to be read. */
bool adm_roll_call_caught_up(struct adm_roll_call *call, int64_t utc_ms);
/* brokerd does not answer, and has left no events. */
void adm_roll_call_broker_down(struct adm_roll_call *call);
