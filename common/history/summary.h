/* The figures of each field over a run of one topic's messages. A chart reads a summary in place of
 * the messages wherever the whole run falls within one of its points. Any thread. */
#pragma once

#include "common/base/buf.h"
#include "common/history/numbers.h"

/* A run of level 1 has up to 32 messages, and one of level 2 up to 32 times that. */
enum { HISTORY_LEVELS = 2, HISTORY_RUN_FACTOR = 32, HISTORY_MAX_FIELDS = 256 };

/* A zeroed one is empty. */
struct history_summary {
    struct buf fields;
    struct buf names;
    size_t next;  /* the field that is likely to come next */
    bool partial; /* there were too many fields; those that it has are still exact */
};

void history_summary_deinit(struct history_summary *summary);
/* A history_number_fn. */
void history_summary_add(void *summary, struct bytes field, const struct history_figures *figures);
/* How many fields came before it first did; SIZE_MAX if it is not there. */
size_t history_summary_find(struct history_summary *summary, struct bytes field);
/* In the order in which they first came. */
void history_summary_each(const struct history_summary *summary, history_number_fn *visit,
                          void *context);

void history_summary_encode(const struct history_summary *summary, struct buf *out);
/* Visits the fields of what that gave. False if there may be others, as it is partial or cut. */
bool history_summary_decode(struct bytes encoded, history_number_fn *visit, void *context);
