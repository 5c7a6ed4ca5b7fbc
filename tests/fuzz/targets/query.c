/* A sink's rule and its templates. The input is a format's digit, then SQL, a template, a topic and
 * a payload, divided by form feeds. Whatever the payload holds, it must stay a value. The topic is
 * also read as the sender's attributes, which are queued in that form. */
#include "brokerd/sink/attributes.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/query/evaluate.h"
#include "proto-ipc/query/template.h"
#include "proto-ipc/query/translate.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_SQL_BYTES = 16 << 10 };

/* By SQLite, as json-c refuses deep nesting and long numbers. */
static bool is_json(struct bytes text)
{
    static struct query query;
    static struct query_evaluator *evaluator;
    struct fault fault;
    struct query_row row;
    if (!evaluator && query_translate(&query, "SELECT payload[2] AS v FROM '#'", &fault))
        evaluator = query_evaluator_new(&query, &fault);
    struct buf array = { 0 };
    buf_printf(&array, "[%.*s, 7]", BYTES_ARG(text));
    enum query_outcome outcome = query_evaluate(
        evaluator, &(struct query_message){ .payload = buf_bytes(&array) }, &row, &fault);
    buf_deinit(&array);
    return bytes_is_text(text) &&
           (outcome == QUERY_FAILED || bytes_equal(row.values[0].text, BYTES("7")));
}

/* The characters that give a text of this format its structure, in their order. */
static void put_structure(enum query_format format, struct bytes text, struct buf *out)
{
    static const char *const signs[] = {
        [FORMAT_FORM] = "&=",     [FORMAT_INFLUX] = ", =\r\n", [FORMAT_URL] = "/?#&=@: \r\n",
        [FORMAT_HEADER] = "\r\n", [FORMAT_TOPIC] = "+#",
    };
    bool in_string = false;
    bool in_fields = false;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];
        if (format == FORMAT_INFLUX && byte == '\\')
            i++;
        else if (format == FORMAT_INFLUX && byte == '"' && in_fields)
            in_string = !in_string;
        else if (format == FORMAT_INFLUX && byte == '=' && !out->len)
            continue; /* it means nothing in a measurement */
        else if (!byte || (strchr(signs[format], byte) && (!in_string || byte == '\n')))
            *BUF_PUSH(out, uint8_t) = byte;
        in_fields |= byte == ' ';
    }
}

/* A row of harmless values must give the same structure. */
static void check_structure(const struct query_template *template, const struct query_row *row,
                            struct bytes rendered)
{
    struct query_row plain = *row;
    for (size_t i = 0; i < row->query->column_count; i++) {
        struct query_value *value = &plain.values[i];
        bool is_number = value->type == QUERY_NUMBER;
        if (value->text.len && value->type != QUERY_BOOLEAN)
            *value = (struct query_value){ is_number ? QUERY_NUMBER : QUERY_TEXT, BYTES("1") };
    }
    struct buf texts[3] = { 0 };
    struct fault fault;
    REQUIRE(query_template_render(template, &plain, &texts[0], &fault));
    put_structure(template->format, buf_bytes(&texts[0]), &texts[1]);
    put_structure(template->format, rendered, &texts[2]);
    REQUIRE(bytes_equal(buf_bytes(&texts[1]), buf_bytes(&texts[2])));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        buf_deinit(&texts[i]);
}

static void check_template(enum query_format format, const char *source,
                           const struct query_row *row)
{
    struct query_template template = { 0 };
    struct buf out = { 0 };
    struct fault fault;
    if (!query_template_compile(&template, source, format, row->query, &fault) ||
        !query_template_render(&template, row, &out, &fault))
        fuzz_check_fault(&fault);
    else if (format == FORMAT_JSON)
        REQUIRE(is_json(buf_bytes(&out)));
    else if (format != FORMAT_TEXT)
        check_structure(&template, row, buf_bytes(&out));
    buf_deinit(&out);
    query_template_deinit(&template);
}

static void check_rule(const struct query *query, enum query_format format, const char *template,
                       const struct query_message *message)
{
    struct fault fault;
    struct query_row row;
    struct query_evaluator *evaluator = query_evaluator_new(query, &fault);
    REQUIRE(evaluator);
    enum query_outcome outcome = query_evaluate(evaluator, message, &row, &fault);
    if (outcome == QUERY_FAILED)
        fuzz_check_fault(&fault);
    if (outcome == QUERY_ROW) {
        struct buf json = { 0 };
        query_put_json_row(&json, &row);
        REQUIRE(is_json(buf_bytes(&json)));
        buf_deinit(&json);
        check_template(format, template, &row);
    }
    query_evaluator_free(evaluator);
}

void fuzz_one(struct bytes input)
{
    enum query_format format = (enum query_format)fuzz_pick(&input, FORMAT_TOPIC + 1);
    struct bytes sql = fuzz_until(&input, '\f');
    struct bytes template = fuzz_until(&input, '\f');
    struct bytes topic = fuzz_until(&input, '\f');
    if (!bytes_is_text(sql) || sql.len > MAX_SQL_BYTES || !bytes_is_text(template) ||
        !bytes_is_text(topic) || !topic_name_valid(topic))
        return;

    char *texts[] = { bytes_dup(sql), bytes_dup(template), (char *)fuzz_copy(input) };
    struct buf attributes = { 0 };
    struct query_message message = { .topic = topic,
                                     .payload = bytes_of(texts[2], input.len),
                                     .client_id = topic,
                                     .attributes = bk_attributes_unpack(topic, &attributes) };
    struct query query = { 0 };
    struct fault fault;
    if (query_translate(&query, texts[0], &fault)) {
        check_rule(&query, format, texts[1], &message);
    } else {
        fuzz_check_fault(&fault);
        REQUIRE(strncmp(fault.message, "at line ", 8) == 0);
        /* SQLite refuses a translation only for its size. */
        REQUIRE(!bytes_starts_with(bytes_str(fault.message),
                                   BYTES("at line 1, column 1: the rule is too complex (")) ||
                strstr(fault.message, "overflow") || strstr(fault.message, "too large"));
    }
    query_deinit(&query);
    buf_deinit(&attributes);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
}
