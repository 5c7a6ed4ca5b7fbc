/* A translated expression, and what is known of its value.
 *
 * SQLite's own typing would give wrong rows: to it '5' > 30, 'n/a' + 1 is 1, and true is 1. So an
 * operand whose type is not known passes through a function of functions.h, which makes a value of
 * the wrong type NULL. Booleans, JSON and bytes travel as tagged blobs. */
#pragma once

enum term_type {
    TERM_ANY,
    TERM_NUMBER,
    TERM_TEXT,
    TERM_TIME,      /* a text */
    TERM_CONDITION, /* 0 or 1, as SQLite's comparisons give */
};

struct term {
    char *sql;
    enum term_type type;
};

/* All of these take the terms that they are given. */

/* In pattern, @1 and @2 stand for them. */
struct term term_wrap(enum term_type type, const char *pattern, struct term first);
struct term term_join(enum term_type type, const char *pattern, struct term first,
                      struct term second);

struct term term_as_value(struct term term);
struct term term_as_number(struct term term);
struct term term_as_text(struct term term);
struct term term_as_condition(struct term term);
/* sign is one of <, <=, > and >=. */
struct term term_order(struct term left, const char *sign, struct term right);

struct term term_new(enum term_type type, const char *sql);
struct term term_of_text(const char *text);
