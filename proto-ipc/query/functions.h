/* The functions that translated SQL calls: for the message's fields, and for strict types (term.h).
 *
 * They also bound a rule's time. It has no loops, and SQLite's progress handler runs only in loops;
 * what takes long is many calls on long texts. So each text is charged to a budget when it is made,
 * and the rule fails once that is spent. Unlike a clock, this gives a message the same fate on a
 * busy machine as on an idle one. */
#pragma once

#include <sqlite3.h>

#include "proto-ipc/query/message.h"
#include "proto-ipc/query/row.h"

enum { QUERY_MAX_PAYLOAD_BYTES = 1 << 20, QUERY_BUDGET_BYTES = 5 << 20 };

#define QUERY_PAYLOAD_TOO_LARGE "the payload is larger than the 1 MiB that a rule reads"

struct query_context {
    const struct query_message *message;
    size_t json_bytes;
    size_t spent_bytes;
};

/* Borrows context for as long as db is open. Returns SQLite's status. */
int query_add_functions(sqlite3 *db, struct query_context *context);
/* Whether a translation has use for the function, be it one of those or SQLite's own. */
bool query_may_call(const char *name);
/* Borrows from value, or from digits. */
struct query_value query_decode(sqlite3_value *value, char digits[QUERY_NUMBER_BYTES]);
