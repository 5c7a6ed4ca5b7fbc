/* A sink's rule, `SELECT columns FROM filters WHERE condition`, translated into one SELECT for
 * SQLite that names no table. docs/reference/sinks.md describes the language. Immutable once
 * translated. */
#pragma once

#include "common/base/fault.h"
#include "common/containers/text_list.h"

enum { QUERY_MAX_COLUMNS = 64, QUERY_MAX_ATTRIBUTES = 16, QUERY_MAX_NAME_BYTES = 63 };

struct query_column {
    char *name;
    bool is_time;    /* its text is RFC 3339 */
    bool is_id;      /* the message's id, and so unique */
    bool topic_only; /* it is made of the topic and of constants alone */
};

struct query {
    char *sql; /* its parameter ?1 is the payload, if that is JSON */
    struct text_list filters;
    struct query_column *columns;
    size_t column_count;
    struct text_list attributes; /* those of the sender that it reads, in lower case */
    bool reads_json;
};

void query_deinit(struct query *query);
