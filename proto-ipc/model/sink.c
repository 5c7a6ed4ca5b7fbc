#include "proto-ipc/model/sink.h"

#include <stdlib.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/auth/auth_fields.h"
#include "proto-ipc/model/auth/auth_http.h"
#include "proto-ipc/model/auth/postgres_url.h"
#include "proto-ipc/model/base/checks.h"
#include "proto-ipc/query/translate.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

enum { MAX_NAME_BYTES = 128, MAX_TEXT_BYTES = 64 << 10 };

const char *const sink_kinds[] = { "http", "postgres", "mysql", "publish", NULL };
const char *const sink_methods[] = { "POST", "PUT", "PATCH", NULL };

static bool read_headers(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    return FIELD_PAIRS.read(field, object, place, fault) && auth_http_check_headers(place, fault);
}

static void write_headers(const struct field *field, struct json_object *object, const void *place)
{
    const struct auth_pairs *headers = place;
    struct json_object *all = jsonx_set(object, field->key, json_object_new_object());
    for (size_t i = 0; i < headers->count; i++)
        jsonx_set_text(all, headers->items[i].name, headers->items[i].value);
}

static void free_headers(const struct field *field, void *place)
{
    FIELD_PAIRS.release(field, place);
}

static const struct field_type FIELD_HEADERS = { JSON_TYPE(object), read_headers, write_headers,
                                                 free_headers };

static void release_http(void *value)
{
    struct sink_http *http = value;
    for (size_t i = 0; http->header_templates && i < http->headers.count; i++)
        query_template_deinit(&http->header_templates[i]);
    free(http->header_templates);
    query_template_deinit(&http->url_template);
    query_template_deinit(&http->body.template);
}

#define HTTP(key, type, member) FIELD(key, type, sink_http, member)

static const char *const http_formats[] = { "json", "text", "form", "influx", NULL };

static const struct field http_fields[] = {
    { HTTP("url", LINE, url), .required = true, .min = 1, .max = MAX_TEXT_BYTES,
      .check = auth_http_check_url },
    { HTTP("method", CHOICE, method), .choices = sink_methods },
    { HTTP("headers", HEADERS, headers) },
    { HTTP("ca", TEXT, ca), .max = CHECK_MAX_PEM_BYTES, .check = check_certificates },
    { HTTP("format", CHOICE, body.format), .choices = http_formats },
    { HTTP("template", TEXT, body.text), .max = MAX_TEXT_BYTES },
    { 0 },
};

static const struct schema http_schema = { .fields = http_fields,
                                           .size = sizeof(struct sink_http),
                                           .release = release_http };

static bool check_table(const char *text, struct fault *fault)
{
    const char *dot = strchr(text, '.');
    bool parts_named = !dot || (dot > text && dot[1] && !strchr(dot + 1, '.'));
    return (parts_named && !strpbrk(text, "\"`")) ||
           invalid(fault, "must read TABLE or SCHEMA.TABLE, without quotes");
}

static bool finish_postgres(void *value, struct fault *fault)
{
    return postgres_url_check(((struct sink_table *)value)->dsn_text, fault) ||
           fault_within(fault, "dsn: ");
}

static bool finish_mysql(void *value, struct fault *fault)
{
    struct sink_table *table = value;
    if (!dsn_parse(&table->dsn, table->dsn_text, fault))
        return fault_within(fault, "dsn: ");
    return !table->dsn.charset || strcasecmp(table->dsn.charset, "utf8mb4") == 0 ||
           invalid(fault, "dsn: rows are sent as utf8mb4, so leave charset out");
}

static void release_mysql(void *value)
{
    dsn_deinit(&((struct sink_table *)value)->dsn);
}

static const struct field table_fields[] = {
    { FIELD("dsn", LINE, sink_table, dsn_text), .required = true, .min = 1, .max = MAX_TEXT_BYTES },
    { FIELD("table", LINE, sink_table, table), .required = true, .min = 1, .max = MAX_NAME_BYTES,
      .check = check_table },
    { 0 },
};

static const struct schema postgres_schema = { .fields = table_fields,
                                               .size = sizeof(struct sink_table),
                                               .finish = finish_postgres };
static const struct schema mysql_schema = { .fields = table_fields,
                                            .size = sizeof(struct sink_table),
                                            .finish = finish_mysql,
                                            .release = release_mysql };

static void release_publish(void *value)
{
    struct sink_publish *publish = value;
    query_template_deinit(&publish->topic_template);
    query_template_deinit(&publish->body.template);
}

#define PUBLISH(key, type, member) FIELD(key, type, sink_publish, member)

static const char *const publish_formats[] = { "json", "text", NULL };

static const struct field publish_fields[] = {
    { PUBLISH("topic", LINE, topic), .required = true, .min = 1, .max = TOPIC_MAX_LEN,
      .check = check_no_wildcard },
    { PUBLISH("qos", NUMBER, qos), .initial = 1, .max = 2 },
    { PUBLISH("retain", BOOL, retain) },
    { PUBLISH("format", CHOICE, body.format), .choices = publish_formats },
    { PUBLISH("template", TEXT, body.text), .max = MAX_TEXT_BYTES },
    { 0 },
};

static const struct schema publish_schema = { .fields = publish_fields,
                                              .size = sizeof(struct sink_publish),
                                              .release = release_publish };

/* A section is a pointer to a struct of the schema `item`, or NULL. */

static void *section_at(const void *place)
{
    void *section = NULL;
    memcpy(&section, place, sizeof section);
    return section;
}

static bool read_section(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    struct json_object *given = NULL;
    if (!jsonx_read_object(object, field->key, &given, fault))
        return false;
    if (!given)
        return true;
    void *section = mem_zalloc(field->item->size);
    memcpy(place, &section, sizeof section);
    return schema_read(field->item, given, section, fault) ||
           fault_within(fault, "%s.", field->key);
}

static void write_section(const struct field *field, struct json_object *object, const void *place)
{
    if (section_at(place))
        jsonx_set(object, field->key, schema_write(field->item, section_at(place)));
}

static void free_section(const struct field *field, void *place)
{
    if (section_at(place))
        schema_deinit(field->item, section_at(place));
    free(section_at(place));
    memset(place, 0, sizeof(void *));
}

static const struct field_type FIELD_SECTION = { JSON_TYPE(object), read_section, write_section,
                                                 free_section };

static bool compile_body(struct sink_body *body, const struct query *query, struct fault *fault)
{
    if (!*body->text)
        return body->format == FORMAT_JSON ||
               invalid(fault, "template: is needed, unless the format is json");
    return query_template_compile(&body->template, body->text, body->format, query, fault) ||
           fault_within(fault, "template: ");
}

static bool compile_header(struct sink_http *http, size_t index, const struct query *query,
                           struct fault *fault)
{
    const struct auth_pair *header = &http->headers.items[index];
    struct query_template *template = &http->header_templates[index];
    if (strcasecmp(header->name, "Content-Length") == 0 ||
        strcasecmp(header->name, "Transfer-Encoding") == 0)
        return invalid(fault, "is set by the broker");
    return query_template_compile(template, header->value, FORMAT_HEADER, query, fault) &&
           (!template->varies || strcasecmp(header->name, "Host") != 0 ||
            invalid(fault, "a message cannot choose the server"));
}

static bool compile_http(struct sink_http *http, const struct query *query, struct fault *fault)
{
    const char *host = strstr(http->url, "://") + 3;
    const char *placeholder = strstr(host, "${");
    if (placeholder && placeholder < host + strcspn(host, "/?#"))
        return invalid(fault, "url: a message cannot choose the server");
    if (!query_template_compile(&http->url_template, http->url, FORMAT_URL, query, fault))
        return fault_within(fault, "url: ");
    http->header_templates = mem_zalloc((http->headers.count + 1) * sizeof *http->header_templates);
    for (size_t i = 0; i < http->headers.count; i++) {
        if (!compile_header(http, i, query, fault))
            return fault_within(fault, "headers.%s: ", http->headers.items[i].name);
    }
    return compile_body(&http->body, query, fault);
}

static bool compile_publish(struct sink_publish *publish, const struct query *query,
                            struct fault *fault)
{
    if (!query_template_compile(&publish->topic_template, publish->topic, FORMAT_TOPIC, query,
                                fault))
        return fault_within(fault, "topic: ");
    return compile_body(&publish->body, query, fault);
}

static bool finish_sink(void *value, struct fault *fault)
{
    struct sink_config *sink = value;
    const void *const sections[] = { sink->http, sink->postgres, sink->mysql, sink->publish };
    if (!query_translate(&sink->query, sink->sql, fault))
        return fault_within(fault, "sql: ");
    if (!sections[sink->kind])
        return invalid(fault, "%s: is required", sink_kinds[sink->kind]);
    for (size_t kind = 0; kind < ARRAY_LEN(sections); kind++) {
        if (sections[kind] && kind != sink->kind)
            return invalid(fault, "%s: does not go with the kind %s", sink_kinds[kind],
                           sink_kinds[sink->kind]);
    }
    if (sink->http && !compile_http(sink->http, &sink->query, fault))
        return fault_within(fault, "http.");
    return !sink->publish || compile_publish(sink->publish, &sink->query, fault) ||
           fault_within(fault, "publish.");
}

static void release_sink(void *value)
{
    query_deinit(&((struct sink_config *)value)->query);
}

#define SINK(key, type, member) FIELD(key, type, sink_config, member)

static const struct field sink_fields[] = {
    { SINK("name", LINE, name), .required = true, .min = 1, .max = MAX_NAME_BYTES },
    { SINK("enabled", BOOL, enabled), .initial = true },
    { SINK("sql", TEXT, sql), .required = true, .min = 1, .max = SINK_MAX_SQL_BYTES },
    { SINK("kind", CHOICE, kind), .required = true, .choices = sink_kinds },
    { SINK("http", SECTION, http), .item = &http_schema },
    { SINK("postgres", SECTION, postgres), .item = &postgres_schema },
    { SINK("mysql", SECTION, mysql), .item = &mysql_schema },
    { SINK("publish", SECTION, publish), .item = &publish_schema },
    { SINK("batchSize", NUMBER, batch_size), .initial = 500, .min = 1, .max = SINK_MAX_BATCH },
    { SINK("timeoutSeconds", NUMBER, timeout_s), .initial = 10, .min = 1,
      .max = SINK_MAX_TIMEOUT_S },
    { 0 },
};

const struct schema sink_schema = {
    .fields = sink_fields,
    .size = sizeof(struct sink_config),
    .finish = finish_sink,
    .release = release_sink,
    .unique = "name",
    KEEPS_CHOICES(sink_config),
};

bool sink_config_equal(const struct sink_config *a, const struct sink_config *b)
{
    return schema_same_output(schema_write(&sink_schema, a), schema_write(&sink_schema, b));
}
