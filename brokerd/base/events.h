/* The ring of events that adminsrv collects by cursor; each is logged too. Event-loop thread only.
 *
 * Repeats are folded: the first of a run appears at once, and the rest come as a new total for it,
 * at most once a second, until the run has been quiet for a while. */
#pragma once

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

struct bk_events;

/* All borrowed. Texts are cut to a few hundred bytes when kept. */
struct bk_event {
    enum event_type type;
    enum reason reason;
    struct bytes client_id;
    struct bytes username;
    const struct address *peer; /* or NULL */
    struct bytes topic;         /* shown in front of the detail */
    const char *detail;         /* or NULL */
    uint64_t count;             /* 0 reads as 1 */
};

struct bk_event_entry {
    uint64_t serial;
    uint64_t fold; /* 0, or the serial of the entry whose count this one replaces */
    int64_t time_ms;
    struct bk_event event; /* its topic is part of its detail */
};

struct bk_events *bk_events_new(void);
void bk_events_free(struct bk_events *events);
/* Tells this run of brokerd, and so its serials, from every other. */
const char *bk_events_boot(const struct bk_events *events);

void bk_events_add(struct bk_events *events, const struct bk_event *event, int64_t utc_ms);
/* Publishes the totals of folded runs. Returns whether any run is still open. */
bool bk_events_tick(struct bk_events *events, int64_t utc_ms);
/* Publishes them for the last time, before a stop. */
void bk_events_end_runs(struct bk_events *events);

/* Frees the entries up to and including serial, and returns the one after it, or NULL. Serials
 * start at 1 and have no holes, so a jump tells how many were overwritten. */
const struct bk_event_entry *bk_events_after(struct bk_events *events, uint64_t serial);
/* Entries are valid until the next call that takes the ring. */
const struct bk_event_entry *bk_events_next(const struct bk_event_entry *entry);
