/* A function for each level of precedence, from the tightest down. SQLite binds the operators that
 * are passed on in the same order, so only the rule's own parentheses are needed. */
#include "proto-ipc/query/expression.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "proto-ipc/query/names.h"

enum { MAX_DEPTH = 24, MAX_ARGUMENTS = 100 };

struct operator_name {
    const char *sign;
    const char *pattern;
};

/* The table ends with a zeroed row. NULL if the next token is none of them. */
static const char *accept_among(struct translation *t, const struct operator_name *operators)
{
    while (operators->sign && !query_accept(&t->in, operators->sign))
        operators++;
    return operators->pattern;
}

static struct term read_nested(struct translation *t, struct term (*read)(struct translation *))
{
    if (t->depth == MAX_DEPTH) {
        query_fail(&t->in, t->in.token, "the rule is nested too deeply");
        return term_new(TERM_ANY, "NULL");
    }
    t->depth++;
    struct term term = read(t);
    t->depth--;
    return term;
}

static struct term read_value(struct translation *t)
{
    return term_as_value(query_read_expression(t));
}

static struct term as_operand(struct translation *t, struct term term, struct query_token start)
{
    if (term.type == TERM_TEXT || term.type == TERM_TIME)
        query_fail(&t->in, start,
                   "this is text; join texts with ||, or make a number with CAST(... AS REAL)");
    return term_as_number(term);
}

static struct term read_argument(struct translation *t, char parameter)
{
    struct query_token start = t->in.token;
    struct term term = query_read_expression(t);
    switch (tolower(parameter)) {
    case 'n':
        return as_operand(t, term, start);
    case 't':
        return term_as_text(term);
    case 's':
        return term_wrap(TERM_TEXT, "short(@1)", term_as_text(term));
    case 'b':
        return term_wrap(TERM_ANY, "bytes(@1)", term_as_value(term));
    default:
        return term_as_value(term);
    }
}

static struct term read_call(struct translation *t, const struct query_function *function)
{
    const char *next = function->parameters;
    query_expect(&t->in, "(");
    struct term arguments = read_argument(t, *next++);
    for (size_t count = 1; *next && count < MAX_ARGUMENTS; count++) {
        if (islower(*next))
            query_expect(&t->in, ",");
        else if (!query_accept(&t->in, ","))
            break;
        const char *parameter = *next == '+' ? next - 1 : next++;
        arguments = term_join(TERM_ANY, "@1, @2", arguments, read_argument(t, *parameter));
    }
    query_expect(&t->in, ")");
    return term_wrap(function->type, function->pattern, arguments);
}

static struct term read_cast(struct translation *t)
{
    query_expect(&t->in, "(");
    struct term value = read_value(t);
    query_expect(&t->in, "AS");
    const struct query_cast *cast = query_find_cast(t->in.token);
    if (!cast)
        query_expected(&t->in, "INTEGER, REAL or TEXT");
    query_take(&t->in);
    query_expect(&t->in, ")");
    return cast ? term_wrap(cast->type, cast->pattern, value) : value;
}

static struct term read_case(struct translation *t)
{
    bool compares = !query_token_is(t->in.token, "WHEN");
    struct term all = compares ? read_value(t) : term_new(TERM_ANY, "");
    query_expect(&t->in, "WHEN");
    do {
        struct term when = compares ? read_value(t) : term_as_condition(query_read_expression(t));
        all = term_join(TERM_ANY, "@1 WHEN @2", all, when);
        query_expect(&t->in, "THEN");
        all = term_join(TERM_ANY, "@1 THEN @2", all, read_value(t));
    } while (query_accept(&t->in, "WHEN"));
    if (query_accept(&t->in, "ELSE"))
        all = term_join(TERM_ANY, "@1 ELSE @2", all, read_value(t));
    query_expect(&t->in, "END");
    return term_wrap(TERM_ANY, "CASE @1 END", all);
}

static struct term read_word(struct translation *t)
{
    struct query_token word = query_take(&t->in);
    if (query_token_is(word, "NULL"))
        return term_new(TERM_ANY, "NULL");
    if (query_token_is(word, "TRUE") || query_token_is(word, "FALSE"))
        return term_new(TERM_CONDITION, query_token_is(word, "TRUE") ? "1" : "0");
    if (query_token_is(word, "CASE"))
        return read_case(t);
    if (query_token_is(word, "CAST"))
        return read_cast(t);
    if (!query_token_is(t->in.token, "("))
        return query_read_reference(t, word);

    /* topic() is the field, and topic(2) the function. */
    struct query_reader ahead = t->in;
    query_take(&ahead);
    const struct query_function *function = query_find_function(word);
    if (function && !(query_find_field(word) && query_token_is(ahead.token, ")")))
        return read_call(t, function);
    if (!query_find_field(word))
        query_fail(&t->in, word, "there is no function %.*s", BYTES_ARG(word.text));
    return query_read_reference(t, word);
}

static bool is_keyword(struct query_token token)
{
    static const char *const keywords[] = { "SELECT", "FROM", "WHERE", "AS",   "AND", "OR",
                                            "NOT",    "WHEN", "THEN",  "ELSE", "END" };
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        if (query_token_is(token, keywords[i]))
            return true;
    }
    return false;
}

static struct term read_primary(struct translation *t)
{
    struct query_token token = t->in.token;
    if (token.type == TOKEN_WORD && !is_keyword(token))
        return read_word(t);
    if (token.type == TOKEN_NUMBER)
        return (struct term){ query_token_text(query_take(&t->in)), TERM_NUMBER };
    if (token.type == TOKEN_STRING)
        return (struct term){ bytes_dup(query_take(&t->in).text), TERM_TEXT };
    if (query_accept(&t->in, "(")) {
        struct term inner = query_read_expression(t);
        query_expect(&t->in, ")");
        return term_wrap(inner.type, "(@1)", inner);
    }
    if (token.type == TOKEN_QUOTED)
        query_fail(&t->in, token, "text goes in single quotes");
    query_expected(&t->in, "a value");
    return term_new(TERM_ANY, "NULL");
}

static struct term read_signed(struct translation *t)
{
    if (!query_accept(&t->in, "-"))
        return read_primary(t);
    struct query_token start = t->in.token;
    return term_wrap(TERM_NUMBER, "- @1", as_operand(t, read_nested(t, read_signed), start));
}

static struct term read_arithmetic(struct translation *t, const struct operator_name *operators,
                                   struct term (*read)(struct translation *))
{
    struct query_token start = t->in.token;
    struct term left = read(t);
    for (const char *pattern; (pattern = accept_among(t, operators));) {
        left = as_operand(t, left, start);
        start = t->in.token;
        left = term_join(TERM_NUMBER, pattern, left, as_operand(t, read(t), start));
    }
    return left;
}

static struct term read_product(struct translation *t)
{
    /* To SQLite 215 / 10 is 21, and 7.5 % 2 is 1. */
    static const struct operator_name operators[] = {
        { "*", "@1 * @2" }, { "/", "@1 * 1.0 / @2" }, { "%", "modulo(@1, @2)" }, { 0 }
    };
    return read_arithmetic(t, operators, read_signed);
}

static struct term read_sum(struct translation *t)
{
    static const struct operator_name operators[] = { { "+", "@1 + @2" },
                                                      { "-", "@1 - @2" },
                                                      { 0 } };
    return read_arithmetic(t, operators, read_product);
}

static struct term read_joined(struct translation *t)
{
    struct term parts = read_sum(t);
    if (!query_token_is(t->in.token, "||"))
        return parts;
    for (size_t count = 1; count < MAX_ARGUMENTS && query_accept(&t->in, "||"); count++)
        parts = term_join(TERM_TEXT, "@1, @2", term_as_text(parts), term_as_text(read_sum(t)));
    return term_wrap(TERM_TEXT, "join_texts(@1)", parts);
}

static struct term read_in(struct translation *t, struct term left)
{
    query_expect(&t->in, "(");
    struct term list = read_value(t);
    while (query_accept(&t->in, ","))
        list = term_join(TERM_ANY, "@1, @2", list, read_value(t));
    query_expect(&t->in, ")");
    return term_join(TERM_CONDITION, "@1 IN (@2)", term_as_value(left), list);
}

static struct term read_between(struct translation *t, struct term left)
{
    struct term low = term_order(query_copy_term(t, left), ">=", read_joined(t));
    query_expect(&t->in, "AND");
    return term_join(TERM_CONDITION, "(@1 AND @2)", low, term_order(left, "<=", read_joined(t)));
}

static struct term read_match(struct translation *t, const char *pattern, struct term left)
{
    return term_join(TERM_CONDITION, pattern, term_as_text(left), term_as_text(read_joined(t)));
}

/* IN, BETWEEN and LIKE, each of which may follow NOT. */
static struct term read_test(struct translation *t, struct term left)
{
    bool negated = query_accept(&t->in, "NOT");
    if (query_accept(&t->in, "IN"))
        left = read_in(t, left);
    else if (query_accept(&t->in, "BETWEEN"))
        left = read_between(t, left);
    else if (query_accept(&t->in, "LIKE"))
        left = read_match(t, "is_like(@1, @2)", left);
    else if (negated)
        query_expected(&t->in, "IN, BETWEEN or LIKE");
    return negated ? term_wrap(TERM_CONDITION, "NOT @1", left) : left;
}

static struct term read_comparison(struct translation *t)
{
    static const struct operator_name orders[] = {
        { "<", "<" }, { "<=", "<=" }, { ">", ">" }, { ">=", ">=" }, { 0 }
    };
    static const struct operator_name equalities[] = {
        { "=", "@1 = @2" }, { "==", "@1 = @2" }, { "!=", "@1 <> @2" }, { "<>", "@1 <> @2" }, { 0 }
    };
    struct term left = read_joined(t);
    const char *sign = accept_among(t, orders);
    if (sign)
        return term_order(left, sign, read_joined(t));
    if (query_accept(&t->in, "=~"))
        return read_match(t, "topic_matches(@1, @2)", left);

    const char *pattern = accept_among(t, equalities);
    if (pattern && query_token_is(t->in.token, "NULL"))
        query_fail(&t->in, t->in.token, "nothing equals NULL; write IS NULL or IS NOT NULL");
    if (!pattern && query_accept(&t->in, "IS"))
        pattern = query_accept(&t->in, "NOT") ? "@1 IS NOT @2" : "@1 IS @2";
    if (!pattern)
        return read_test(t, left);
    return term_join(TERM_CONDITION, pattern, term_as_value(left), term_as_value(read_joined(t)));
}

static struct term read_negation(struct translation *t)
{
    if (!query_accept(&t->in, "NOT"))
        return read_comparison(t);
    return term_wrap(TERM_CONDITION, "NOT @1", term_as_condition(read_nested(t, read_negation)));
}

static struct term read_logic(struct translation *t, struct operator_name logic,
                              struct term (*read)(struct translation *))
{
    struct term left = read(t);
    while (query_accept(&t->in, logic.sign))
        left = term_join(TERM_CONDITION, logic.pattern, term_as_condition(left),
                         term_as_condition(read(t)));
    return left;
}

static struct term read_conjunction(struct translation *t)
{
    return read_logic(t, (struct operator_name){ "AND", "@1 AND @2" }, read_negation);
}

static struct term read_disjunction(struct translation *t)
{
    return read_logic(t, (struct operator_name){ "OR", "@1 OR @2" }, read_conjunction);
}

struct term query_read_expression(struct translation *t)
{
    return read_nested(t, read_disjunction);
}
