/* The event list in admin.db. Each type keeps its own newest events, so a storm of connections
 * pushes out neither the refusals nor the record of changes. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/fault.h"

struct json_object;
struct adm_db;
struct adm_events;

enum { ADM_EVENTS_PER_TYPE = 50000, ADM_BOOT_MAX = 64 };

/* Texts are borrowed; NULL stands for "". */
struct adm_event {
    int64_t time_ms;
    const char *type;
    const char *reason;
    const char *client_id;
    const char *username;
    const char *address;
    const char *detail;
    int64_t count;
    int64_t serial; /* brokerd's number for it; 0 for one of ours */
    /* brokerd's: this is a new total for the event with that serial. Ours: if it repeats a recent
     * event, it only adds to that one's count. */
    bool folds;
};

/* How far brokerd's events have been collected. */
struct adm_event_cursor {
    char boot[ADM_BOOT_MAX]; /* names one run of brokerd, as JSON text; "" before the first */
    int64_t serial;
};

/* NULL and 0 let everything pass. */
struct adm_event_filter {
    const char *types; /* with commas between */
    const char *reason;
    const char *client_id;
    const char *username;
    const char *ip; /* matches with or without a port */
    const char *text;
    const char *text_reasons; /* with commas between: these pass as if they held the text */
    int64_t since_ms;
    int64_t until_ms;
};

/* How much of the list a follower has seen. */
struct adm_event_position {
    int64_t id;
    int64_t revision; /* of counts */
};

/* Borrows db. */
struct adm_events *adm_events_new(struct adm_db *db);
void adm_events_free(struct adm_events *events);

void adm_events_add(struct adm_events *events, const struct adm_event *event);
/* Stores brokerd's events together with the cursor after them and what they say of presence, or
 * nothing. follows_gap: some were lost before these. */
bool adm_events_add_batch(struct adm_events *events, const struct adm_event *batch, size_t count,
                          bool follows_gap, const struct adm_event_cursor *cursor);
struct adm_event_cursor adm_events_cursor(struct adm_events *events);

/* Appends to items, newest first, up to limit events with ids below before_id. */
bool adm_events_list(struct adm_events *events, const struct adm_event_filter *filter,
                     int64_t before_id, size_t limit, struct json_object *items, size_t *total,
                     struct fault *fault);

/* A number that changes whenever the list does. It costs no query. */
uint64_t adm_events_generation(struct adm_events *events);
struct adm_event_position adm_events_end(struct adm_events *events);
/* Appends, oldest first, some of the events after position to added and those seen before whose
 * count has grown to recounted. Advances position, and returns whether there may be more. */
bool adm_events_follow(struct adm_events *events, const struct adm_event_filter *filter,
                       struct adm_event_position *position, struct json_object *added,
                       struct json_object *recounted);
