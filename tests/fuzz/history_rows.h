/* Writing to and reading a file of the history whose rows have changed. */
#pragma once

#include "common/base/bytes.h"

/* Each edit is a byte for the column, one for the row, one for how the value changes, one for a
 * length, and that many bytes. */
void fuzz_history_rows(struct bytes edits);
