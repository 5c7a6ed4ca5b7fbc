/* The fields and functions that a rule may name. Nothing else reaches SQLite. */
#pragma once

#include "proto-ipc/query/message.h"
#include "proto-ipc/query/term.h"
#include "proto-ipc/query/tokens.h"

struct query_field_name {
    const char *name;
    enum query_field field;
    enum term_type type;
};

struct query_function {
    const char *name;
    /* A letter for each: v any value, n a number, t a text, s a short text, b bytes. Those in
     * upper case may be left out, and a final + repeats the last. */
    const char *parameters;
    const char *pattern; /* @1 stands for the arguments, joined by commas */
    enum term_type type;
};

struct query_cast {
    const char *name;
    const char *pattern;
    enum term_type type;
};

/* NULL if there is none. */
const struct query_field_name *query_find_field(struct query_token word);
const struct query_function *query_find_function(struct query_token word);
const struct query_cast *query_find_cast(struct query_token word);
