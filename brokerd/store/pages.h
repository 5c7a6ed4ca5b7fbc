/* Reads the rows of a damaged SQLite file, which SQLite itself gives up on at the first bad page.
 * Writes nothing. For use while this process has no connection to the file. */
#pragma once

#include "common/base/bytes.h"

struct bk_pages;

struct bk_column {
    bool is_null;
    int64_t number;
    struct bytes bytes;
};

/* Borrowed for the time of the visit. */
struct bk_row {
    int64_t id;
    const struct bk_column *columns; /* the first is the id's, and null */
    size_t count;
    bool has_gap; /* a page of it is lost, and reads as zeros */
};

typedef void bk_row_fn(void *context, const struct bk_row *row);

/* The file with its WAL applied. What cannot be read counts as zeros. */
struct bk_pages *bk_pages_open(const char *path);
void bk_pages_close(struct bk_pages *pages);

/* Whether a table is known to start at this page. */
bool bk_pages_is_root(const struct bk_pages *pages, uint32_t page);
/* Visits the readable rows of a table, in no certain order. False if some may have been missed. */
bool bk_pages_scan(struct bk_pages *pages, uint32_t root, bk_row_fn *visit, void *context);
