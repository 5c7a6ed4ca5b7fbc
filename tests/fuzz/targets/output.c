/* What a sink makes of a message. The input is a line for the sink, a line for the payload, and the
 * message's properties, among which are the marks of the sinks that it has been through. */
#include "brokerd/sink/target/output.h"

#include "common/mqtt/properties.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/section.h"
#include "proto-ipc/query/evaluate.h"
#include "tests/fuzz/fuzz.h"

static bool are_properties(struct bytes encoded)
{
    struct mqtt_properties properties = { .encoded = encoded };
    return mqtt_check_properties(&properties, MQTT_PUBLISH).code == MQTT_SUCCESS;
}

static void check_publish(const struct sink_config *sink, struct query_message message,
                          struct bytes address)
{
    REQUIRE(topic_name_valid(fuzz_until(&address, 0)));
    REQUIRE(are_properties(address) && bk_output_is_marked(address));
    message.properties = address;
    REQUIRE(bk_output_would_loop(sink, &message));
}

static void check_request(const struct sink_http *http, struct bytes address)
{
    for (size_t i = 0; i <= http->headers.count; i++) {
        struct bytes line = fuzz_until(&address, 0);
        REQUIRE(line.len && !strpbrk((const char *)line.ptr, "\r\n"));
    }
    REQUIRE(!address.len);
}

static void check_values(const struct query_row *row, struct bytes body)
{
    for (size_t i = 0; i < row->query->column_count; i++) {
        struct query_value value = bk_output_next_value(&body);
        REQUIRE(value.type == row->values[i].type && !value.text.ptr[value.text.len]);
        REQUIRE(value.type == QUERY_BYTES || value.type == QUERY_TIME ||
                bytes_equal(value.text, row->values[i].text));
    }
    REQUIRE(!body.len);
}

static void check_output(const struct sink_config *sink, const struct query_message *message,
                         const struct query_row *row)
{
    struct fault fault;
    struct bk_output output = { 0 };
    if (!bk_output_make(sink, message, row, &output, &fault))
        fuzz_check_fault(&fault);
    else if (sink->publish)
        check_publish(sink, *message, buf_bytes(&output.address));
    else if (sink->http)
        check_request(sink->http, buf_bytes(&output.address));
    else
        check_values(row, buf_bytes(&output.body));
    bk_output_deinit(&output);
}

static void feed(const struct sink_config *sink, const struct query_message *message)
{
    if (bk_output_would_loop(sink, message)) {
        REQUIRE(sink->publish && bk_output_is_marked(message->properties));
        return;
    }
    struct fault fault;
    struct query_row row;
    struct query_evaluator *evaluator = query_evaluator_new(&sink->query, &fault);
    REQUIRE(evaluator);
    if (query_evaluate(evaluator, message, &row, &fault) == QUERY_ROW)
        check_output(sink, message, &row);
    query_evaluator_free(evaluator);
}

void fuzz_one(struct bytes input)
{
    struct bytes definition = fuzz_until(&input, '\n');
    struct bytes payload = fuzz_until(&input, '\n');
    if (!are_properties(input))
        return;

    struct fault fault;
    struct json_object *list = json_object_new_array();
    json_object_array_add(list, jsonx_parse(definition, &fault));
    const struct sink_configs *sinks = section_read(SECTION_SINKS, list, "", &fault);
    if (sinks)
        feed(&sinks->items[0],
             &(struct query_message){
                 .topic = BYTES("a/b"), .payload = payload, .properties = input, .broker_id = 1 });
    else
        fuzz_check_fault(&fault);
    model_unref(sinks);
    json_object_put(list);
}
