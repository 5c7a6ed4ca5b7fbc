#include "brokerd/sink/target/output.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/mqtt/properties.h"

#define MARK_PROPERTY BYTES("elx-sink")

/* n sinks that all feed each other make up to n to this power messages of one. */
enum { MAX_MARKS = 4 };

struct value_head {
    enum query_type type;
    uint32_t len;
};

static bool put_body(const struct sink_body *body, const struct query_row *row, struct buf *out,
                     struct fault *fault)
{
    if (*body->text)
        return query_template_render(&body->template, row, out, fault) ||
               fault_within(fault, "template: ");
    query_put_json_row(out, row);
    return true;
}

/* Of the precision that the URL names, in the words of InfluxDB 1, 2 or 3. */
static uint64_t unit_ns(const char *url)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        { "u", 1000 },
        { "us", 1000 },
        { "microsecond", 1000 },
        { "ms", 1000000 },
        { "millisecond", 1000000 },
        { "s", 1000000000 },
        { "second", 1000000000 },
        { "m", 60000000000 },
        { "h", 3600000000000 },
    };
    for (const char *at = strchr(url, '?'); at; at = strchr(at + 1, '&')) {
        struct bytes parameter = bytes_of(at + 1, strcspn(at + 1, "&#"));
        const struct bytes key = BYTES("precision=");
        for (size_t i = 0; bytes_starts_with(parameter, key) && i < ARRAY_LEN(units); i++) {
            if (bytes_equal(bytes_skip(parameter, key.len), bytes_str(units[i].name)))
                return units[i].ns;
        }
    }
    return 1;
}

/* InfluxDB would give all the lines of a request the time of their arrival, and keep only one of
 * each series. The serial keeps those of one millisecond apart, and is the same in a repeat. */
static void put_influx_time(const struct query_message *message, struct bk_output *out)
{
    uint64_t ns_per_unit = unit_ns((const char *)out->address.ptr);
    uint64_t within_ms = message->serial * ns_per_unit % 1000000;
    uint64_t time_ns = (uint64_t)message->utc_ms * 1000000 + within_ms;
    buf_printf(&out->body, " %" PRIu64, time_ns / ns_per_unit);
}

static bool make_request(const struct sink_http *http, const struct query_message *message,
                         const struct query_row *row, struct bk_output *out, struct fault *fault)
{
    if (!query_template_render(&http->url_template, row, &out->address, fault))
        return fault_within(fault, "url: ");
    *BUF_PUSH(&out->address, char) = 0;
    for (size_t i = 0; i < http->headers.count; i++) {
        buf_append(&out->address, bytes_str(http->headers.items[i].name));
        buf_append(&out->address, BYTES(": "));
        if (!query_template_render(&http->header_templates[i], row, &out->address, fault))
            return fault_within(fault, "header %s: ", http->headers.items[i].name);
        *BUF_PUSH(&out->address, char) = 0;
    }
    if (!put_body(&http->body, row, &out->body, fault))
        return false;
    if (http->body.format == FORMAT_INFLUX && !query_template_has_time(&http->body.template, row))
        put_influx_time(message, out);
    return true;
}

static bool next_mark(struct bytes *properties, struct mqtt_property *mark)
{
    while (mqtt_property_next(properties, mark)) {
        if (mark->id == MQTT_PROP_USER && bytes_equal(mark->name, MARK_PROPERTY))
            return true;
    }
    return false;
}

bool bk_output_is_marked(struct bytes properties)
{
    struct mqtt_property mark;
    return next_mark(&properties, &mark);
}

/* With the broker's id, since another behind a bridge may have a sink of the same name. */
static char *mark_of(const struct sink_config *config, const struct query_message *message)
{
    return mem_printf("%016" PRIx64 "/%s", message->broker_id, config->name);
}

bool bk_output_would_loop(const struct sink_config *config, const struct query_message *message)
{
    if (!config->publish || !message->properties.len)
        return false;
    char *own = mark_of(config, message);
    struct bytes rest = message->properties;
    struct mqtt_property mark;
    bool loops = false;
    for (size_t count = 1; !loops && next_mark(&rest, &mark); count++)
        loops = count == MAX_MARKS || bytes_equal(mark.value, bytes_str(own));
    free(own);
    return loops;
}

static bool make_publish(const struct sink_config *config, const struct query_message *message,
                         const struct query_row *row, struct bk_output *out, struct fault *fault)
{
    if (!query_template_render(&config->publish->topic_template, row, &out->address, fault))
        return fault_within(fault, "topic: ");
    *BUF_PUSH(&out->address, char) = 0;
    struct bytes rest = message->properties;
    for (struct mqtt_property mark; next_mark(&rest, &mark);)
        buf_append(&out->address, mark.encoded);
    char *own = mark_of(config, message);
    mqtt_add_user_property(&out->address, MARK_PROPERTY, bytes_str(own));
    free(own);
    return put_body(&config->publish->body, row, &out->body, fault);
}

static void put_bytea(struct buf *out, struct bytes data)
{
    buf_append(out, BYTES("\\x"));
    for (size_t i = 0; i < data.len; i++) {
        *BUF_PUSH(out, char) = "0123456789abcdef"[data.ptr[i] >> 4];
        *BUF_PUSH(out, char) = "0123456789abcdef"[data.ptr[i] & 15];
    }
}

static void put_value(struct buf *out, enum sink_kind kind, struct query_value value)
{
    struct value_head head = { value.type, 0 };
    buf_extend(out, sizeof head);
    size_t start = out->len;
    const char *text = (const char *)value.text.ptr;
    if (kind == SINK_POSTGRES && value.type == QUERY_BYTES)
        put_bytea(out, value.text);
    else if (kind == SINK_MYSQL && value.type == QUERY_TIME) /* it takes no T and no Z */
        buf_printf(out, "%.10s %.12s", text, text + 11);
    else
        buf_append(out, value.text);
    head.len = (uint32_t)(out->len - start);
    memcpy(out->ptr + start - sizeof head, &head, sizeof head);
    *BUF_PUSH(out, char) = 0;
}

struct query_value bk_output_next_value(struct bytes *rest)
{
    struct value_head head;
    memcpy(&head, rest->ptr, sizeof head);
    struct query_value value = { head.type, bytes_of(rest->ptr + sizeof head, head.len) };
    *rest = bytes_skip(*rest, sizeof head + head.len + 1);
    return value;
}

bool bk_output_make(const struct sink_config *config, const struct query_message *message,
                    const struct query_row *row, struct bk_output *out, struct fault *fault)
{
    if (config->http && !make_request(config->http, message, row, out, fault))
        return false;
    if (config->publish && !make_publish(config, message, row, out, fault))
        return false;
    for (size_t i = 0; (config->postgres || config->mysql) && i < row->query->column_count; i++)
        put_value(&out->body, config->kind, row->values[i]);
    /* libcurl and servers give up on longer ones, in ways that look like an outage. */
    if (config->http && out->address.len > UINT16_MAX)
        return fault_set(fault, FAULT_TOO_LARGE, "the URL and the headers are over 64 KiB long");
    return out->body.len <= QUERY_MAX_OUTPUT_BYTES ||
           fault_set(fault, FAULT_TOO_LARGE, "the row is larger than 4 MiB");
}

void bk_output_deinit(struct bk_output *out)
{
    buf_deinit(&out->address);
    buf_deinit(&out->body);
}

size_t bk_output_batch_size(const struct sink_config *config)
{
    const struct sink_http *http = config->http;
    return http && *http->body.text && http->body.format != FORMAT_INFLUX ? 1 : config->batch_size;
}

void bk_output_join(const struct sink_http *http, const struct bk_output *const *rows, size_t count,
                    struct buf *out)
{
    bool is_array = !*http->body.text;
    for (size_t i = 0; i < count; i++) {
        if (is_array)
            buf_append(out, i ? BYTES(",") : BYTES("["));
        buf_append(out, buf_bytes(&rows[i]->body));
        if (http->body.format == FORMAT_INFLUX)
            buf_append(out, BYTES("\n"));
    }
    if (is_array)
        buf_append(out, BYTES("]"));
}
