/* The SQL that a sink sends to its database. It holds names that the administrator wrote, and never
 * a value. The results are released with free(). */
#pragma once

#include "proto-ipc/model/sink.h"

/* With a parameter for each column of each row. */
char *bk_statement_insert(const struct sink_config *config, size_t row_count);
/* A table that suits this row, unless one of the name is there. */
char *bk_statement_create_table(const struct sink_config *config, const struct query_row *row);
