/* Writing a value so that it stays a value in the text around it. */
#pragma once

#include "proto-ipc/query/row.h"

enum query_escape {
    ESCAPE_NONE,
    ESCAPE_JSON_VALUE,
    ESCAPE_JSON_STRING,
    ESCAPE_FORM,
    ESCAPE_URL,
    ESCAPE_HEADER,
    ESCAPE_TOPIC_LEVEL,
    ESCAPE_TOPIC_LEVELS, /* keeps its slashes */
    ESCAPE_INFLUX_MEASUREMENT,
    ESCAPE_INFLUX_NAME, /* a key, or a tag's value */
    ESCAPE_INFLUX_STRING,
    ESCAPE_INFLUX_VALUE,  /* the whole of a field's */
    ESCAPE_INFLUX_NUMBER, /* a part of that, or of the timestamp */
};

/* Appends value, and returns NULL; or says why it cannot stand there. */
const char *query_escape(struct buf *out, enum query_escape escape, struct query_value value);
