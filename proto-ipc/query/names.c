#include "proto-ipc/query/names.h"

#include <string.h>

#include "common/base/mem.h"

static const struct query_field_name fields[] = {
    { "id", QUERY_FIELD_ID, TERM_TEXT },
    { "time", QUERY_FIELD_TIME, TERM_TIME },
    { "timestamp", QUERY_FIELD_TIMESTAMP, TERM_NUMBER },
    { "publish_received_at", QUERY_FIELD_TIMESTAMP, TERM_NUMBER },
    { "topic", QUERY_FIELD_TOPIC, TERM_TEXT },
    { "clientid", QUERY_FIELD_CLIENT_ID, TERM_TEXT },
    { "username", QUERY_FIELD_USERNAME, TERM_TEXT },
    { "qos", QUERY_FIELD_QOS, TERM_NUMBER },
    { "retain", QUERY_FIELD_RETAIN, TERM_CONDITION },
    { "content_type", QUERY_FIELD_CONTENT_TYPE, TERM_TEXT },
    { "payload_text", QUERY_FIELD_PAYLOAD_TEXT, TERM_TEXT },
    { "payload_bytes", QUERY_FIELD_PAYLOAD_BYTES, TERM_ANY },
};

/* Each takes time in proportion to the texts that it reads and makes, and text() charges what one
 * of SQLite's has made to the rule's budget. That is why printf and trim(x, y) are not here. */
static const struct query_function functions[] = {
    { "abs", "n", "abs(@1)", TERM_NUMBER },
    { "round", "nN", "round(@1)", TERM_NUMBER },
    { "ceil", "n", "ceil(@1)", TERM_NUMBER },
    { "floor", "n", "floor(@1)", TERM_NUMBER },
    { "sqrt", "n", "sqrt(@1)", TERM_NUMBER },
    { "power", "nn", "power(@1)", TERM_NUMBER },
    { "exp", "n", "exp(@1)", TERM_NUMBER },
    { "ln", "n", "ln(@1)", TERM_NUMBER },
    { "min", "nn+", "min(@1)", TERM_NUMBER },
    { "max", "nn+", "max(@1)", TERM_NUMBER },
    { "coalesce", "vv+", "coalesce(@1)", TERM_ANY },
    { "nullif", "vv", "nullif(@1)", TERM_ANY },
    { "is_null", "v", "(@1 IS NULL)", TERM_CONDITION },
    { "is_not_null", "v", "(@1 IS NOT NULL)", TERM_CONDITION },
    { "length", "t", "length(@1)", TERM_NUMBER },
    { "lower", "t", "text(lower(@1))", TERM_TEXT },
    { "upper", "t", "text(upper(@1))", TERM_TEXT },
    { "trim", "t", "text(trim(@1))", TERM_TEXT },
    { "substr", "tnN", "text(substr(@1))", TERM_TEXT },
    { "replace", "tss", "text(replace(@1))", TERM_TEXT },
    { "instr", "ts", "instr(@1)", TERM_NUMBER },
    { "split_part", "tsn", "split_part(@1)", TERM_TEXT },
    { "concat", "t+", "join_texts(@1)", TERM_TEXT },
    { "hex", "b", "nullif(text(hex(@1)), '')", TERM_TEXT },
    { "base64_encode", "b", "base64_encode(@1)", TERM_TEXT },
    { "to_time", "n", "to_time(@1)", TERM_TIME },
    { "strftime", "st", "text(strftime(@1))", TERM_TEXT },
    { "topic", "n", "topic_level(@1)", TERM_TEXT },
};

#define TO_INTEGER "number(CAST(to_number(@1) AS INTEGER))"

static const struct query_cast casts[] = {
    { "INTEGER", TO_INTEGER, TERM_NUMBER },     { "INT", TO_INTEGER, TERM_NUMBER },
    { "REAL", "to_number(@1)", TERM_NUMBER },   { "FLOAT", "to_number(@1)", TERM_NUMBER },
    { "DOUBLE", "to_number(@1)", TERM_NUMBER }, { "DECIMAL", "to_number(@1)", TERM_NUMBER },
    { "TEXT", "text(@1)", TERM_TEXT },          { "STRING", "text(@1)", TERM_TEXT },
};

/* Each item of the table starts with its name. */
static const void *find(struct query_token word, const void *table, size_t count, size_t size)
{
    for (const char *item = table; count; count--, item += size) {
        const char *name;
        memcpy(&name, item, sizeof name);
        if (query_token_is(word, name))
            return item;
    }
    return NULL;
}

const struct query_field_name *query_find_field(struct query_token word)
{
    return find(word, fields, ARRAY_LEN(fields), sizeof *fields);
}

const struct query_function *query_find_function(struct query_token word)
{
    return find(word, functions, ARRAY_LEN(functions), sizeof *functions);
}

const struct query_cast *query_find_cast(struct query_token word)
{
    return find(word, casts, ARRAY_LEN(casts), sizeof *casts);
}
