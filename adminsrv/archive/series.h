/* One number of the history's messages, reduced to points for a chart. */
#pragma once

#include "adminsrv/archive/reader.h"
#include "common/history/summary.h"

struct adm_archive_series {
    struct bytes field; /* see common/history/numbers.h */
    int64_t step_ms;    /* point n begins n steps after the query's from_ms */

    /* The results, which start zeroed. */
    struct history_figures *points; /* enough to reach the query's to_ms */
    struct history_summary fields;  /* all that came by; only their names count */
    size_t damaged_files;
};

bool adm_archive_read_series(const struct adm_archive_query *query,
                             struct adm_archive_series *series, struct fault *fault);
