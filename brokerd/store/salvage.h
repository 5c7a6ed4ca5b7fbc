/* What is left of a corrupt broker.db. */
#pragma once

#include "brokerd/store/overlay.h"

struct bk_salvage {
    size_t kept;
    size_t lost[BK_RECORD_KIND_COUNT];
    size_t lost_changes; /* of the journal */
    bool uncounted;      /* more may be lost, and the file no longer tells how much */
};

/* Adds every intact record, but for the table of chunks, to the empty overlay, as changes to empty
 * tables. Writes nothing. */
struct bk_salvage bk_salvage_read(const char *path, struct bk_overlay *records);
/* "993 records kept, 7 lost (7 in messages)"; released with free(). */
char *bk_salvage_describe(const struct bk_salvage *salvage);
/* Fills an empty file at path with the records, and the chunks of the corrupt file; or, if records
 * is NULL, with all that is intact in its record tables. Syncs it, and returns SQLite's result. */
int bk_salvage_write(const char *from, const char *path, const struct bk_overlay *records);
