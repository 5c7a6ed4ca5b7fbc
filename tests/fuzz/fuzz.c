#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <uv.h>

#include "common/text/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    log_setup("fuzz", LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    fuzz_one(bytes_of(data, size));
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

struct bytes fuzz_take(struct bytes *in, size_t len)
{
    struct bytes part = bytes_of(in->ptr, len < in->len ? len : in->len);
    *in = bytes_skip(*in, part.len);
    return part;
}

struct bytes fuzz_until(struct bytes *in, char sign)
{
    const uint8_t *found = in->len ? memchr(in->ptr, sign, in->len) : NULL;
    struct bytes part = fuzz_take(in, found ? (size_t)(found - in->ptr) : in->len);
    fuzz_take(in, 1);
    return part;
}

size_t fuzz_pick(struct bytes *in, size_t count)
{
    struct bytes byte = fuzz_take(in, 1);
    return byte.len ? (uint8_t)(byte.ptr[0] - '0') % count : 0;
}

void fuzz_dispatch(struct bytes input, const struct fuzz_parser *parsers, size_t count)
{
    struct bytes name = fuzz_until(&input, '\n');
    for (size_t i = 0; i < count; i++) {
        if (bytes_equal(name, bytes_str(parsers[i].name)))
            parsers[i].run(input);
    }
}

uint8_t *fuzz_copy(struct bytes data)
{
    uint8_t *copy = mem_alloc(data.len);
    bytes_put(copy, data);
    return copy;
}

struct json_object *fuzz_json(const char *text)
{
    struct fault fault;
    struct json_object *value = jsonx_parse(bytes_str(text), &fault);
    REQUIRE(value);
    return value;
}

static char scratch[1024];

static void remove_scratch(void)
{
    (void)remove(scratch);
}

const char *fuzz_scratch(void)
{
    if (*scratch)
        return scratch;
    size_t len = sizeof scratch / 2;
    REQUIRE(uv_os_tmpdir(scratch, &len) == 0);
    (void)snprintf(scratch + len, sizeof scratch - len, "/elx-fuzz-XXXXXX");
    REQUIRE(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    return scratch;
}

void fuzz_check_fault(const struct fault *fault)
{
    REQUIRE(*fault->message && bytes_is_text(bytes_str(fault->message)));
}

void fuzz_check_json(struct json_object *value)
{
    struct fault fault;
    struct bytes text = jsonx_print(value);
    REQUIRE(bytes_is_text(text));
    struct json_object *again = jsonx_parse(text, &fault);
    REQUIRE(again && bytes_equal(jsonx_print(again), text));
    json_object_put(again);
}
