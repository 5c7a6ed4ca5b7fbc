#include "proto-ipc/query/template.h"

#include <strings.h>

#include "common/mqtt/topic.h"
#include "common/text/jsonx.h"
#include "proto-ipc/query/tokens.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)
#define INFLUX_SHAPE "a line reads: measurement,tag=value field=value,field=value timestamp"

/* A line of InfluxDB's protocol is made of elements, and one whose value is NULL is left out. In
 * other formats the first element is all there is. */
enum element { ELEMENT_FIRST, ELEMENT_TAG, ELEMENT_FIELD, ELEMENT_TIMESTAMP };

struct part {
    struct bytes literal; /* empty in a placeholder */
    size_t column;
    enum query_escape escape;
    enum element element;
    bool opens; /* it is the first part of its element */
};

struct scanner {
    struct query_template *template;
    const struct query *query;
    const char *at;
    enum element element;
    bool opens;
    bool in_value; /* past the = of a tag or a field */
    bool in_string;
    bool escaped; /* by a backslash */
};

static void add_part(struct scanner *s, struct part part)
{
    part.element = s->element;
    part.opens = s->opens;
    s->opens = false;
    *BUF_PUSH(&s->template->parts, struct part) = part;
}

static void add_literal(struct scanner *s)
{
    size_t count = BUF_COUNT(&s->template->parts, struct part);
    struct part *last = count ? &BUF_ITEMS(&s->template->parts, struct part)[count - 1] : NULL;
    if (last && last->literal.len && !s->opens)
        last->literal.len++;
    else
        add_part(s, (struct part){ .literal = bytes_of(s->at, 1) });
}

static bool influx_element_is_whole(const struct scanner *s)
{
    bool is_pair = s->element == ELEMENT_TAG || s->element == ELEMENT_FIELD;
    return !s->opens && !s->in_string && !s->escaped &&
           (!is_pair || (s->in_value && s->at[-1] != '='));
}

/* After a stray quote or =, the server and this scanner could differ on what lies in a string. */
static bool influx_sign_fits(const struct scanner *s)
{
    if (s->escaped || (*s->at != '"' && *s->at != '='))
        return true;
    if (s->in_string)
        return *s->at == '=' || strchr(", \r\n", s->at[1]);
    return s->element == ELEMENT_FIELD &&
           (*s->at == '=' ? !s->in_value : s->in_value && s->at[-1] == '=');
}

static bool scan_influx(struct scanner *s, struct fault *fault)
{
    char c = *s->at;
    bool plain = !s->escaped && !s->in_string;
    if (c == '\n' || c == '\r')
        return invalid(fault, "the template must be one line");
    if (plain && (c == ',' || c == ' ')) {
        if (!influx_element_is_whole(s) || s->element == ELEMENT_TIMESTAMP)
            return invalid(fault, INFLUX_SHAPE);
        if (c == ' ')
            s->element = s->element == ELEMENT_FIELD ? ELEMENT_TIMESTAMP : ELEMENT_FIELD;
        else if (s->element == ELEMENT_FIRST)
            s->element = ELEMENT_TAG;
        s->opens = true;
        s->in_value = false;
        return true;
    }
    if (s->element >= ELEMENT_FIELD && !influx_sign_fits(s))
        return invalid(fault, INFLUX_SHAPE);
    s->in_value |= plain && c == '=';
    s->in_string ^= !s->escaped && c == '"' && s->in_value && s->element == ELEMENT_FIELD;
    s->escaped = !s->escaped && c == '\\';
    add_literal(s);
    return true;
}

static bool scan_literal(struct scanner *s, struct fault *fault)
{
    if (s->template->format == FORMAT_INFLUX)
        return scan_influx(s, fault);
    if (s->template->format == FORMAT_JSON) {
        if (s->in_string && (uint8_t)*s->at < ' ') /* json-c lets these through */
            return invalid(fault, "in a JSON string, write a line break as \\n and a tab as \\t");
        s->in_string ^= !s->escaped && *s->at == '"';
        s->escaped = !s->escaped && *s->at == '\\';
    }
    add_literal(s);
    return true;
}

/* next is what follows the placeholder. */
static enum query_escape influx_escape(const struct scanner *s, char next)
{
    if (s->element == ELEMENT_FIRST)
        return ESCAPE_INFLUX_MEASUREMENT;
    if (s->in_string)
        return ESCAPE_INFLUX_STRING;
    if (s->element == ELEMENT_TAG || (s->element == ELEMENT_FIELD && !s->in_value))
        return ESCAPE_INFLUX_NAME;
    bool whole = s->element == ELEMENT_FIELD && s->at[-1] == '=' && strchr(", \r\n", next);
    return whole ? ESCAPE_INFLUX_VALUE : ESCAPE_INFLUX_NUMBER;
}

static enum query_escape escape_for(const struct scanner *s, size_t column, char next)
{
    switch (s->template->format) {
    case FORMAT_JSON:
        return s->in_string ? ESCAPE_JSON_STRING : ESCAPE_JSON_VALUE;
    case FORMAT_FORM:
        return ESCAPE_FORM;
    case FORMAT_INFLUX:
        return influx_escape(s, next);
    case FORMAT_URL:
        return ESCAPE_URL;
    case FORMAT_HEADER:
        return ESCAPE_HEADER;
    case FORMAT_TOPIC:
        return s->query->columns[column].topic_only ? ESCAPE_TOPIC_LEVELS : ESCAPE_TOPIC_LEVEL;
    default:
        return ESCAPE_NONE;
    }
}

/* Leaves the scanner on its closing brace. */
static bool scan_placeholder(struct scanner *s, struct fault *fault)
{
    const char *name = s->at + 2;
    size_t len = strcspn(name, "}");
    if (!name[len])
        return invalid(fault, "this ${ is never closed");
    if (s->escaped)
        return invalid(fault, "a placeholder cannot follow a backslash");
    for (size_t i = 0; i < s->query->column_count; i++) {
        const char *known = s->query->columns[i].name;
        if (strlen(known) == len && strncasecmp(known, name, len) == 0) {
            add_part(s, (struct part){ .column = i, .escape = escape_for(s, i, name[len + 1]) });
            s->template->varies = true;
            s->at = name + len;
            return true;
        }
    }
    return invalid(fault, "the SELECT has no column %.*s", BYTES_ARG(bytes_of(name, len)));
}

/* The stand-ins fit only where any value would, and are as long as the placeholders, so that an
 * error's column is right. */
static bool check_json(const struct query_template *template, const struct query *query,
                       struct fault *fault)
{
    struct buf sample = { 0 };
    const struct part *part = BUF_ITEMS(&template->parts, struct part);
    for (size_t left = BUF_COUNT(&template->parts, struct part); left; left--, part++) {
        const char *stand_in = part->escape == ESCAPE_JSON_VALUE ? "true" : "~";
        if (part->literal.len)
            buf_append(&sample, part->literal);
        else
            buf_printf(&sample, "%-*s", (int)strlen(query->columns[part->column].name) + 3,
                       stand_in);
    }
    struct json_object *json = jsonx_parse(buf_bytes(&sample), fault);
    json_object_put(json);
    buf_deinit(&sample);
    return json != NULL;
}

bool query_template_compile(struct query_template *template, const char *source,
                            enum query_format format, const struct query *query,
                            struct fault *fault)
{
    struct scanner s = { .template = template, .query = query, .at = source, .opens = true };
    template->format = format;
    while (strncmp(s.at, "\uFEFF", 3) == 0)
        s.at += 3;
    const char *end = source + strlen(source);
    while (format == FORMAT_INFLUX && end > s.at && strchr(" \r\n", end[-1]))
        end--;
    for (; s.at < end; s.at++) {
        if (!(strncmp(s.at, "${", 2) == 0 ? scan_placeholder : scan_literal)(&s, fault))
            return query_locate(fault, source, s.at);
    }
    if (format == FORMAT_INFLUX && (s.element < ELEMENT_FIELD || !influx_element_is_whole(&s))) {
        fault_format(fault, FAULT_INVALID_INPUT, INFLUX_SHAPE);
        return query_locate(fault, source, s.at);
    }
    return format != FORMAT_JSON || check_json(template, query, fault);
}

void query_template_deinit(struct query_template *template)
{
    buf_deinit(&template->parts);
}

static bool render_parts(const struct part *part, const struct part *end,
                         const struct query_row *row, struct buf *out, struct fault *fault)
{
    for (; part < end; part++) {
        buf_append(out, part->literal);
        const char *why =
            part->literal.len ? NULL : query_escape(out, part->escape, row->values[part->column]);
        if (why)
            return invalid(fault, "${%s} %s", row->query->columns[part->column].name, why);
        if (out->len > QUERY_MAX_OUTPUT_BYTES)
            return invalid(fault, "the template made over 4 MiB");
    }
    return true;
}

static bool lacks_value(const struct part *part, const struct part *end,
                        const struct query_row *row)
{
    for (; part < end; part++) {
        const struct query_value *value = &row->values[part->column];
        bool is_name =
            part->escape == ESCAPE_INFLUX_NAME || part->escape == ESCAPE_INFLUX_MEASUREMENT;
        if (!part->literal.len && (value->type == QUERY_NULL || (is_name && !value->text.len)))
            return true;
    }
    return false;
}

static bool render_influx(const struct part *part, const struct part *end,
                          const struct query_row *row, struct buf *out, struct fault *fault)
{
    enum element last = ELEMENT_FIRST;
    bool has_field = false;
    for (const struct part *next = part; part < end; part = next) {
        do
            next++;
        while (next < end && !next->opens);
        if (lacks_value(part, next, row) && part->element == ELEMENT_FIRST)
            return invalid(fault, "the measurement is NULL or empty");
        if (lacks_value(part, next, row))
            continue;
        if (part->element != ELEMENT_FIRST)
            buf_printf(out, part->element == ELEMENT_TAG || part->element == last ? "," : " ");
        last = part->element;
        has_field |= last == ELEMENT_FIELD;
        if (!render_parts(part, next, row, out, fault))
            return false;
    }
    return has_field || invalid(fault, "every field of the line is NULL");
}

bool query_template_render(const struct query_template *template, const struct query_row *row,
                           struct buf *out, struct fault *fault)
{
    const struct part *parts = BUF_ITEMS(&template->parts, struct part);
    const struct part *end = parts ? parts + BUF_COUNT(&template->parts, struct part) : NULL;
    if (template->format == FORMAT_INFLUX)
        return render_influx(parts, end, row, out, fault);
    if (!render_parts(parts, end, row, out, fault))
        return false;
    return template->format != FORMAT_TOPIC || topic_name_valid(buf_bytes(out)) ||
           invalid(fault, "the topic is empty, or longer than 65535 bytes");
}

bool query_template_has_time(const struct query_template *template, const struct query_row *row)
{
    const struct part *end =
        BUF_ITEMS(&template->parts, struct part) + BUF_COUNT(&template->parts, struct part);
    const struct part *first = end;
    while (first[-1].element == ELEMENT_TIMESTAMP) /* a measurement comes before it */
        first--;
    return first < end && !lacks_value(first, end, row);
}
