#include "proto-ipc/query/term.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/buf.h"
#include "common/base/mem.h"

struct term term_new(enum term_type type, const char *sql)
{
    return (struct term){ mem_strdup(sql), type };
}

struct term term_of_text(const char *text)
{
    struct buf sql = { 0 };
    buf_append(&sql, BYTES("'"));
    for (; *text; text++)
        buf_append(&sql, *text == '\'' ? BYTES("''") : bytes_of(text, 1));
    buf_printf(&sql, "'");
    return (struct term){ (char *)sql.ptr, TERM_TEXT };
}

struct term term_join(enum term_type type, const char *pattern, struct term first,
                      struct term second)
{
    struct buf sql = { 0 };
    for (const char *at = pattern; *at; at++) {
        if (*at == '@')
            buf_append(&sql, bytes_str(*++at == '1' ? first.sql : second.sql));
        else
            buf_append(&sql, bytes_of(at, 1));
    }
    *buf_reserve(&sql, 1) = 0;
    free(first.sql);
    free(second.sql);
    return (struct term){ (char *)sql.ptr, type };
}

struct term term_wrap(enum term_type type, const char *pattern, struct term first)
{
    return term_join(type, pattern, first, (struct term){ 0 });
}

struct term term_as_value(struct term term)
{
    return term.type == TERM_CONDITION ? term_wrap(TERM_ANY, "boolean(@1)", term) : term;
}

struct term term_as_number(struct term term)
{
    return term.type == TERM_NUMBER ? term
                                    : term_wrap(TERM_NUMBER, "number(@1)", term_as_value(term));
}

struct term term_as_text(struct term term)
{
    return term.type == TERM_TEXT || term.type == TERM_TIME
               ? term
               : term_wrap(TERM_TEXT, "text(@1)", term_as_value(term));
}

struct term term_as_condition(struct term term)
{
    return term.type == TERM_CONDITION ? term : term_wrap(TERM_CONDITION, "truth(@1)", term);
}

struct term term_order(struct term left, const char *sign, struct term right)
{
    char pattern[32];
    bool numeric = left.type == TERM_NUMBER || right.type == TERM_NUMBER;
    struct term (*convert)(struct term) = numeric ? term_as_number : term_as_value;
    (void)snprintf(pattern, sizeof pattern, numeric ? "@1 %s @2" : "compare(@1, @2) %s 0", sign);
    return term_join(TERM_CONDITION, pattern, convert(left), convert(right));
}
