/* Answers a round of reads from the record tables with the overlay applied. */
#pragma once

#include <sqlite3.h>

#include "brokerd/store/overlay.h"
#include "brokerd/store/reads.h"

/* version is the file's; at 0 there are no tables, and sql may be NULL. complete says that they and
 * the overlay hold every change, so that what is not found is lost. Returns SQLite's result; what
 * was done before a failure stays done. */
int bk_lookup(sqlite3 *sql, int version, const struct bk_overlay *overlay, bool complete,
              struct bk_reads *reads);
