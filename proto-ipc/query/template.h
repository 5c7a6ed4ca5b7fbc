/* A text in which ${name} stands for a column of a rule's row. Where each placeholder stands in its
 * format is worked out once, and decides how values are escaped there. Immutable once compiled. */
#pragma once

#include "proto-ipc/query/escape.h"

/* The first four are the choices of a sink's `format`. */
enum query_format {
    FORMAT_JSON,
    FORMAT_TEXT,
    FORMAT_FORM,
    FORMAT_INFLUX,
    FORMAT_URL,
    FORMAT_HEADER,
    FORMAT_TOPIC,
};

enum { QUERY_MAX_OUTPUT_BYTES = 4 << 20 };

struct query_template {
    enum query_format format;
    struct buf parts;
    bool varies; /* it has a placeholder */
};

/* Fills the zeroed template, which borrows source and needs query_template_deinit() in any case. */
bool query_template_compile(struct query_template *template, const char *source,
                            enum query_format format, const struct query *query,
                            struct fault *fault);
void query_template_deinit(struct query_template *template);

/* out starts empty, but for FORMAT_HEADER. */
bool query_template_render(const struct query_template *template, const struct query_row *row,
                           struct buf *out, struct fault *fault);
/* Whether the line that FORMAT_INFLUX makes of this row ends with a timestamp. */
bool query_template_has_time(const struct query_template *template, const struct query_row *row);
