/* Translates the names in a rule: fields, the payload's members, user properties, attributes, and
 * in WHERE the columns. */
#pragma once

#include "proto-ipc/query/query.h"
#include "proto-ipc/query/term.h"
#include "proto-ipc/query/tokens.h"

struct translation {
    struct query_reader in;
    struct query *query;
    struct term columns[QUERY_MAX_COLUMNS];
    bool in_where;
    unsigned depth;
    size_t copied_bytes; /* see query_copy_term() */
    bool beyond_topic;   /* a name other than topic has been read */
    /* The latest name. It names a column that consists of it alone. */
    struct {
        size_t first; /* counted in tokens */
        size_t end;
        struct query_token last_part;
        bool is_id;
    } reference;
};

/* word has just been taken. */
struct term query_read_reference(struct translation *t, struct query_token word);
/* For SQL that must appear twice. Copies of copies would grow without end, so there is a limit. */
struct term query_copy_term(struct translation *t, struct term term);
/* A name, bare or in any quotes; released with free(). */
char *query_read_name(struct translation *t);
