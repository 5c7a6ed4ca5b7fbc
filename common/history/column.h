/* One field's numbers from the messages of many topics, each with its topic and time. A chart of a
 * whole fleet reads this in place of the messages, whose topics have too few each for a summary to
 * help. Any thread. */
#pragma once

#include "common/base/buf.h"

struct history_reading {
    int64_t topic; /* its number in the file */
    int64_t time_ms;
    double value; /* finite */
};

/* A zeroed one is empty. */
struct history_column {
    struct buf encoded;
    struct history_reading last;
};

/* Readings may come in any order, and take the least room by topic and then by time. */
void history_column_add(struct history_column *column, struct history_reading reading);
/* Takes the next reading off what was encoded. *reading is the one before it, or zeroed. False at
 * the end, and at damage, which leaves something in *rest. */
bool history_column_next(struct bytes *rest, struct history_reading *reading);
