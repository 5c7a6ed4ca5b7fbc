/* What a rule makes of a message. */
#pragma once

#include "common/base/buf.h"
#include "proto-ipc/query/query.h"

enum query_type {
    QUERY_NULL,
    QUERY_BOOLEAN,
    QUERY_NUMBER,
    QUERY_TEXT,
    QUERY_TIME, /* RFC 3339, in UTC */
    QUERY_JSON, /* an object or an array */
    QUERY_BYTES,
};

struct query_value {
    enum query_type type;
    struct bytes text; /* valid text but for QUERY_BYTES; booleans and numbers as JSON has them */
};

struct query_row {
    const struct query *query;
    struct query_value values[QUERY_MAX_COLUMNS];
};

enum { QUERY_NUMBER_BYTES = 32 };

/* A finite number, in as few digits as read back the same. Borrows from out. */
struct bytes query_format_number(double number, char out[QUERY_NUMBER_BYTES]);

/* These append to out. In JSON, bytes are base64. The first leaves out the quotes. */
void query_put_json_text(struct buf *out, struct query_value value);
void query_put_json(struct buf *out, struct query_value value);
void query_put_json_row(struct buf *out, const struct query_row *row);
