#include "tests/fuzz/documents.h"

#include "tests/fuzz/fuzz.h"

static void send_parts(const struct delta *delta, struct document *base)
{
    struct fault fault;
    struct delta received;
    delta_init(&received);
    for (size_t i = 0; i < delta_part_count(delta); i++) {
        struct json_object *sent = delta_write_part(delta, i);
        struct json_object *part = jsonx_parse(jsonx_print(sent), &fault);
        REQUIRE(part && delta_read_part(&received, part, base, &fault));
        json_object_put(part);
        json_object_put(sent);
    }
    delta_apply(&received, base);
    delta_deinit(&received);
}

void fuzz_check_change(const struct delta *delta, struct document *base)
{
    struct fault fault;
    struct buf text = { 0 };
    struct document written;
    document_init(&written);
    delta_print_document(delta, base, &text);
    REQUIRE(document_parse(&written, buf_bytes(&text), DOCUMENT_TO_SERVE, &fault));
    send_parts(delta, base);

    struct delta difference;
    delta_init(&difference);
    delta_between(&difference, base, &written);
    REQUIRE(delta_is_empty(&difference));
    delta_deinit(&difference);
    document_deinit(&written);
    buf_deinit(&text);
}
