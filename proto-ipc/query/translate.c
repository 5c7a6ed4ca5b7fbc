#include "proto-ipc/query/translate.h"

#include <stdlib.h>
#include <strings.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/query/evaluate.h"
#include "proto-ipc/query/expression.h"

enum { MAX_FILTERS = 64 };

/* What SELECT * stands for. */
#define ALL_COLUMNS "id, time, topic, clientid, username, qos, payload"

/* Takes term and the column's name. */
static void add_column(struct translation *t, struct query_token at, struct query_column column,
                       struct term term)
{
    struct query *query = t->query;
    if (query->column_count == QUERY_MAX_COLUMNS)
        query_fail(&t->in, at, "a rule has at most %d columns", QUERY_MAX_COLUMNS);
    if (strlen(column.name) > QUERY_MAX_NAME_BYTES || strchr(column.name, '}'))
        query_fail(&t->in, at, "a column's name has at most %d bytes, and no }",
                   QUERY_MAX_NAME_BYTES);
    for (size_t i = 0; i < query->column_count; i++) {
        if (strcasecmp(query->columns[i].name, column.name) == 0)
            query_fail(&t->in, at, "there is a column %s already; name this one with AS",
                       column.name);
    }
    if (t->in.failed) {
        free(column.name);
        free(term.sql);
        return;
    }
    query->columns = mem_realloc(query->columns, (query->column_count + 1) * sizeof column);
    query->columns[query->column_count] = column;
    t->columns[query->column_count++] = term;
}

static void read_column(struct translation *t, struct query_token start)
{
    size_t first = t->in.taken;
    t->beyond_topic = false;
    t->reference.end = 0;
    struct term term = term_as_value(query_read_expression(t));
    bool is_reference = t->reference.first == first && t->reference.end == t->in.taken;
    struct query_column column = { .is_time = term.type == TERM_TIME,
                                   .is_id = is_reference && t->reference.is_id,
                                   .topic_only = !t->beyond_topic };
    if (query_accept(&t->in, "AS")) {
        column.name = query_read_name(t);
    } else {
        if (!query_token_is(t->in.token, ",") && !query_token_is(t->in.token, "FROM"))
            query_expected(&t->in, "AS, a comma or FROM");
        if (!is_reference || t->reference.last_part.type == TOKEN_END)
            query_fail(&t->in, start, "this column needs a name: add AS and one");
        column.name = query_token_text(t->reference.last_part);
    }
    add_column(t, start, column, term);
}

static void read_all_columns(struct translation *t, struct query_token star)
{
    struct query_reader outer = t->in;
    struct fault clash;
    query_reader_init(&t->in, ALL_COLUMNS " FROM", &clash);
    do
        read_column(t, t->in.token);
    while (query_accept(&t->in, ","));
    if (t->in.failed)
        query_fail(&outer, star, "* stands for " ALL_COLUMNS ", which clash with other columns");
    t->in = outer;
}

static void read_filter(struct translation *t)
{
    if (t->in.token.type != TOKEN_STRING && t->in.token.type != TOKEN_QUOTED)
        query_expected(&t->in, "a topic filter in quotes");
    struct query_token token = query_take(&t->in);
    char *filter = query_token_text(token);
    if (!topic_filter_valid(bytes_str(filter)))
        query_fail(&t->in, token, "in a topic filter, + and # fill a level and # comes last");
    if (bytes_starts_with(bytes_str(filter), BYTES("$share/")))
        query_fail(&t->in, token, "a sink cannot join a shared group");
    if (bytes_starts_with(bytes_str(filter), BYTES("$events/")))
        query_fail(&t->in, token,
                   "there is no $events; presence is under $SYS/brokers/+/clients/+/connected "
                   "and disconnected");
    if (t->query->filters.count == MAX_FILTERS)
        query_fail(&t->in, token, "a rule has at most %d filters", MAX_FILTERS);
    text_list_add(&t->query->filters, filter);
}

/* Returns its condition. */
static struct term read_statement(struct translation *t)
{
    query_expect(&t->in, "SELECT");
    do {
        struct query_token start = t->in.token;
        if (query_accept(&t->in, "*"))
            read_all_columns(t, start);
        else
            read_column(t, start);
    } while (query_accept(&t->in, ","));
    query_expect(&t->in, "FROM");
    do
        read_filter(t);
    while (query_accept(&t->in, ","));

    t->in_where = query_accept(&t->in, "WHERE");
    struct term condition =
        t->in_where ? term_as_condition(query_read_expression(t)) : term_new(TERM_CONDITION, "1");
    query_accept(&t->in, ";");
    if (t->in.token.type != TOKEN_END)
        query_expected(&t->in, t->in_where ? "the end of the rule" : "WHERE or the end");
    return condition;
}

bool query_translate(struct query *query, const char *source, struct fault *fault)
{
    struct translation t = { .query = query };
    query_reader_init(&t.in, source, fault);
    struct term condition = read_statement(&t);
    struct buf sql = { 0 };
    for (size_t i = 0; i < query->column_count; i++) {
        buf_printf(&sql, "%s %s", i ? "," : "SELECT", t.columns[i].sql);
        free(t.columns[i].sql);
    }
    buf_printf(&sql, " WHERE %s", condition.sql);
    free(condition.sql);
    query->sql = (char *)sql.ptr;
    if (t.in.failed)
        return false;

    /* SQLite has limits of its own, on nesting above all. */
    struct query_evaluator *trial = query_evaluator_new(query, fault);
    query_evaluator_free(trial);
    return trial || query_locate(fault, source, source);
}
