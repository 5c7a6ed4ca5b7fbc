/* CSV as spreadsheets save and open it, on libcsv. */
#pragma once

#include "common/base/buf.h"
#include "common/base/fault.h"

/* Loads libcsv. Nothing else here may be called until this has succeeded. */
bool sheet_load(struct fault *fault);

/* Borrowed for the call that it is passed to. */
struct sheet_row {
    size_t number;             /* as a spreadsheet shows it */
    const struct bytes *cells; /* any bytes, each followed by a NUL */
    size_t count;
};

struct sheet_reader {
    /* Marks the header row. What stands above that, such as a title, is passed over. */
    bool (*is_heading)(struct bytes cell);
    const char *heading; /* that cell, for the message if there is none */
    /* Gets the header, and then each row that is not blank. */
    bool (*take_row)(void *context, const struct sheet_row *row, struct fault *fault);
    void *context;
    char separator; /* set to what the header uses: a comma, a semicolon, a tab or a bar */
};

/* A fault starts with "row 7: ", where it is about one. */
bool sheet_read(struct sheet_reader *reader, struct bytes file, struct fault *fault);

/* Appends a cell in quotes, without a separator. Text that a spreadsheet would run as a formula
 * gets an apostrophe in front; a plain number such as -21.5 does not. */
void sheet_append_cell(struct buf *out, struct bytes text);
/* The text of a cell that sheet_append_cell() wrote, without that apostrophe. */
struct bytes sheet_unguard(struct bytes cell);
