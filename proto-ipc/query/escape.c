#include "proto-ipc/query/escape.h"

#include <ctype.h>

static bool is_control(uint8_t byte)
{
    return byte < ' ' || byte == 0x7F;
}

static bool has_control(struct bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (is_control(text.ptr[i]))
            return true;
    }
    return false;
}

static void put_percent(struct buf *out, uint8_t byte)
{
    static const char digits[] = "0123456789ABCDEF";
    buf_append(out, bytes_of((char[]){ '%', digits[byte >> 4], digits[byte & 15] }, 3));
}

static void put_form(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (byte && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte)))
            *BUF_PUSH(out, uint8_t) = byte;
        else
            put_percent(out, byte);
    }
}

/* A $ in front would make it one of the broker's own topics. */
static void put_topic(struct buf *out, struct bytes text, const char *encoded)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (is_control(byte) || strchr(encoded, byte) || (byte == '$' && !out->len))
            put_percent(out, byte);
        else
            *BUF_PUSH(out, uint8_t) = byte;
    }
}

/* The line protocol has no way to write a line break, so it becomes the two characters \n. */
static void put_backslashed(struct buf *out, struct bytes text, const char *special)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (byte == '\n' || strchr(special, byte))
            *BUF_PUSH(out, uint8_t) = '\\';
        *BUF_PUSH(out, uint8_t) = byte == '\n' ? 'n' : byte;
    }
}

/* InfluxDB's versions disagree on whether a backslash or a quote there affects what follows. */
static const char *put_influx_name(struct buf *out, struct bytes text, const char *special)
{
    if (has_control(text) || bytes_has(text, '\\') || bytes_has(text, '"'))
        return "holds \\, \" or a control character, which a name in the line protocol cannot";
    if (!out->len && bytes_starts_with(text, BYTES("#")))
        return "starts with #, which would make the line a comment";
    put_backslashed(out, text, special);
    return NULL;
}

static void put_influx_value(struct buf *out, struct query_value value)
{
    bool bare = value.type == QUERY_NUMBER || value.type == QUERY_BOOLEAN;
    buf_append(out, bare ? BYTES("") : BYTES("\""));
    put_backslashed(out, value.text, "\"\\");
    buf_append(out, bare ? BYTES("") : BYTES("\""));
}

static const char *put_text(struct buf *out, enum query_escape escape, struct query_value value)
{
    struct bytes text = value.text;
    if (escape == ESCAPE_INFLUX_MEASUREMENT || escape == ESCAPE_INFLUX_NAME)
        return put_influx_name(out, text, escape == ESCAPE_INFLUX_NAME ? ", =" : ", ");
    if (escape == ESCAPE_HEADER && has_control(text))
        return "holds a control character, which a header cannot";
    if (escape == ESCAPE_INFLUX_NUMBER && value.type != QUERY_NUMBER)
        return "is not a number";

    if (escape == ESCAPE_TOPIC_LEVEL || escape == ESCAPE_TOPIC_LEVELS)
        put_topic(out, text, escape == ESCAPE_TOPIC_LEVEL ? "+#/%" : "+#");
    else if (escape == ESCAPE_INFLUX_STRING)
        put_backslashed(out, text, "\"\\");
    else if (escape == ESCAPE_INFLUX_VALUE)
        put_influx_value(out, value);
    else
        buf_append(out, text);
    return NULL;
}

const char *query_escape(struct buf *out, enum query_escape escape, struct query_value value)
{
    bool is_address =
        escape == ESCAPE_URL || escape == ESCAPE_TOPIC_LEVEL || escape == ESCAPE_TOPIC_LEVELS;
    if (is_address && value.type == QUERY_NULL)
        return "is NULL";
    /* Servers resolve these even when they are encoded. */
    if (escape == ESCAPE_URL &&
        (bytes_equal(value.text, BYTES(".")) || bytes_equal(value.text, BYTES(".."))))
        return "is . or .., which would lead to another path";

    if (escape == ESCAPE_NONE)
        buf_append(out, value.text);
    else if (escape == ESCAPE_JSON_VALUE)
        query_put_json(out, value);
    else if (escape == ESCAPE_JSON_STRING)
        query_put_json_text(out, value);
    else if (escape == ESCAPE_FORM || escape == ESCAPE_URL)
        put_form(out, value.text);
    else if (value.type == QUERY_BYTES)
        return "is not text; use hex() or base64_encode()";
    else
        return put_text(out, escape, value);
    return NULL;
}
