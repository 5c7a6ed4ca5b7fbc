/* The numbers in a payload, each under the name by which a chart asks for it. Any thread. */
#pragma once

#include "common/base/bytes.h"

enum {
    HISTORY_MAX_PARSED_BYTES = 256 << 10, /* a larger payload has no numbers */
    HISTORY_MAX_NUMBERS = 1024,           /* those after these do not count */
    HISTORY_MAX_FIELD_BYTES = 255,        /* nor does one with a longer name */
};

/* Some finite numbers, reduced. A zeroed one holds none. */
struct history_figures {
    uint64_t count;
    double min;
    double mean;
    double max;
};

void history_figures_merge(struct history_figures *into, const struct history_figures *more);

/* Both arguments are valid during the call. */
typedef void history_number_fn(void *context, struct bytes field,
                               const struct history_figures *figures);

/* A payload that is a bare number has the field "". In JSON a field is the keys and array positions
 * that lead to the number, joined by dots: "rooms.0.temp". A dot or a backslash in a key has a
 * backslash put in front. */
void history_numbers(struct bytes payload, history_number_fn *visit, void *context);
