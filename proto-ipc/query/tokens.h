/* Cuts a rule's SQL into tokens. After the first failure the reader stands at the end and further
 * failures are ignored, so a parser need not check each step. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

enum query_token_type {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING, /* in single quotes */
    TOKEN_QUOTED, /* in double quotes or backticks */
    TOKEN_SIGN,
};

struct query_token {
    enum query_token_type type;
    struct bytes text; /* as written, with any quotes */
};

struct query_reader {
    const char *source;
    struct query_token token; /* the next one */
    size_t taken;
    struct fault *fault;
    bool failed;
};

/* Borrows source, which is valid text. */
void query_reader_init(struct query_reader *in, const char *source, struct fault *fault);
struct query_token query_take(struct query_reader *in);
/* These are about a sign, or a word in any letter case. */
bool query_token_is(struct query_token token, const char *text);
bool query_accept(struct query_reader *in, const char *text);
void query_expect(struct query_reader *in, const char *text);
/* Fails at the next token, which is not what was expected. */
void query_expected(struct query_reader *in, const char *what);
void query_fail(struct query_reader *in, struct query_token at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Without its quotes; released with free(). */
char *query_token_text(struct query_token token);
/* Puts "at line L, column C: " in front of the fault, for the place at in source. Returns false. */
bool query_locate(struct fault *fault, const char *source, const void *at);
