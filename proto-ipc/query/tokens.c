#include "proto-ipc/query/tokens.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/mem.h"

#define DIGITS "0123456789"

enum { MAX_TOKENS = 2000, MAX_SHOWN_BYTES = 40 };

/* With a BOM, and the no-break and ideographic spaces that pasted text holds. */
static const char *const spaces[] = { " ", "\t", "\r", "\n", "\uFEFF", "\u00A0", "\u3000", NULL };
static const char *const curly_quotes[] = { "\u2018", "\u2019", "\u201C", "\u201D",
                                            "\u201E", "\u00AB", "\u00BB", NULL };
static const char *const pairs[] = { "<=", ">=", "<>", "!=", "==", "=~", "||", NULL };

/* The length of the one that text starts with, or 0. */
static size_t length_among(const char *text, const char *const *choices)
{
    for (; *choices; choices++) {
        if (strncmp(text, *choices, strlen(*choices)) == 0)
            return strlen(*choices);
    }
    return 0;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        size_t len = length_among(at, spaces);
        if (strncmp(at, "--", 2) == 0)
            len = strcspn(at, "\r\n");
        else if (strncmp(at, "/*", 2) == 0 && strstr(at + 2, "*/"))
            len = (size_t)(strstr(at + 2, "*/") + 2 - at);
        if (!len)
            return at;
        at += len;
    }
}

static size_t word_length(const char *text)
{
    const char *at = text;
    while (((*at | ' ') >= 'a' && (*at | ' ') <= 'z') || (*at >= '0' && *at <= '9') || *at == '_' ||
           (*at & 0x80 && !length_among(at, spaces) && !length_among(at, curly_quotes)))
        at++;
    return (size_t)(at - text);
}

static size_t number_length(const char *text)
{
    size_t len = strspn(text, DIGITS);
    if (text[len] == '.' && strspn(text + len + 1, DIGITS))
        len += 1 + strspn(text + len + 1, DIGITS);
    if ((text[len] | ' ') != 'e')
        return len;
    size_t exponent = len + 1 + (text[len + 1] == '+' || text[len + 1] == '-');
    return strspn(text + exponent, DIGITS) ? exponent + strspn(text + exponent, DIGITS) : len;
}

/* 0 if it is never closed. A doubled quote stands for one. */
static size_t quoted_length(const char *text)
{
    const char *at = strchr(text + 1, *text);
    while (at && at[1] == *text)
        at = strchr(at + 2, *text);
    return at ? (size_t)(at + 1 - text) : 0;
}

static void read_token(struct query_reader *in, const char *at)
{
    at = skip_blanks(at);
    struct query_token token = { TOKEN_END, bytes_of(at, 0) };
    if (*at && strchr("'\"`", *at)) {
        token.type = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED;
        token.text.len = quoted_length(at);
        if (!token.text.len)
            query_fail(in, token, "this quote is never closed");
    } else if (strspn(at, DIGITS)) {
        token = (struct query_token){ TOKEN_NUMBER, bytes_of(at, number_length(at)) };
        if (word_length(at + token.text.len))
            query_fail(in, token, "a name that starts with a digit goes in double quotes");
    } else if (word_length(at)) {
        token = (struct query_token){ TOKEN_WORD, bytes_of(at, word_length(at)) };
    } else if (length_among(at, curly_quotes)) {
        query_fail(in, token, "this is a typographic quote; write ' or \"");
    } else if (*at) {
        token = (struct query_token){ TOKEN_SIGN, bytes_of(at, length_among(at, pairs) ? 2 : 1) };
    }
    if (in->taken == MAX_TOKENS && *at)
        query_fail(in, token, "a rule has at most %d words and signs", MAX_TOKENS);
    if (!in->failed)
        in->token = token;
}

void query_reader_init(struct query_reader *in, const char *source, struct fault *fault)
{
    *in = (struct query_reader){ .source = source, .fault = fault };
    read_token(in, source);
}

struct query_token query_take(struct query_reader *in)
{
    struct query_token token = in->token;
    if (token.type != TOKEN_END) {
        in->taken++;
        read_token(in, (const char *)token.text.ptr + token.text.len);
    }
    return token;
}

bool query_token_is(struct query_token token, const char *text)
{
    return token.text.len == strlen(text) &&
           strncasecmp((const char *)token.text.ptr, text, token.text.len) == 0;
}

bool query_accept(struct query_reader *in, const char *text)
{
    bool found = query_token_is(in->token, text);
    if (found)
        query_take(in);
    return found;
}

void query_expect(struct query_reader *in, const char *text)
{
    if (!query_accept(in, text))
        query_expected(in, text);
}

void query_expected(struct query_reader *in, const char *what)
{
    char found[MAX_SHOWN_BYTES];
    bytes_copy_text(found, sizeof found, in->token.text);
    query_fail(in, in->token, "expected %s, but found %s", what, *found ? found : "the end");
}

void query_fail(struct query_reader *in, struct query_token at, const char *format, ...)
{
    if (in->failed)
        return;
    char message[sizeof in->fault->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fault_format(in->fault, FAULT_INVALID_INPUT, "%s", message);
    query_locate(in->fault, in->source, at.text.ptr);
    in->failed = true;
    in->token = (struct query_token){ TOKEN_END, bytes_of(in->source, 0) };
}

char *query_token_text(struct query_token token)
{
    if (token.type != TOKEN_STRING && token.type != TOKEN_QUOTED)
        return bytes_dup(token.text);
    char *text = mem_zalloc(token.text.len);
    for (size_t from = 1, to = 0; from + 1 < token.text.len; from++) {
        text[to++] = (char)token.text.ptr[from];
        from += token.text.ptr[from] == token.text.ptr[0];
    }
    return text;
}

bool query_locate(struct fault *fault, const char *source, const void *at)
{
    size_t line = 1;
    size_t column = 1;
    for (; source < (const char *)at; source++) {
        line += *source == '\n';
        column = *source == '\n' ? 1 : column + ((*source & 0xC0) != 0x80);
    }
    return fault_within(fault, "at line %zu, column %zu: ", line, column);
}
