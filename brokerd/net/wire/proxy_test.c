#include "brokerd/net/wire/proxy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

#define V2 "\r\n\r\n\0\r\nQUIT\n"
#define V6_ONE "\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01"
#define PROXY_ITSELF "203.0.113.9:0"
#define HEADER(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static const struct {
    struct bytes header;
    const char *client;
} good[] = {
    { { HEADER("PROXY TCP4 192.0.2.1 192.0.2.2 40000 1883\r\n") }, "192.0.2.1:40000" },
    { { HEADER("PROXY TCP6 2001:db8::1 ::1 65535 1883\r\n") }, "[2001:db8::1]:65535" },
    { { HEADER("PROXY TCP6 ::ffff:192.0.2.1 ::1 1 1883\r\n") }, "192.0.2.1:1" },
    { { HEADER("PROXY UNKNOWN\r\n") }, PROXY_ITSELF },
    { { HEADER(V2 "\x21\x11\0\x0c\xc0\0\x02\x01\xc0\0\x02\x02\x9c\x40\x07\x5b") },
      "192.0.2.1:40000" },
    { { HEADER(V2 "\x21\x11\0\x10\xc0\0\x02\x01\xc0\0\x02\x02\0\x01\x07\x5b\x04\0\x01x") },
      "192.0.2.1:1" },
    { { HEADER(V2 "\x21\x21\0\x24" V6_ONE V6_ONE "\0\x02\x07\x5b") }, "[2001:db8::1]:2" },
    { { HEADER(V2 "\x20\0\0\0") }, PROXY_ITSELF },
    { { HEADER(V2 "\x20\xff\0\0") }, PROXY_ITSELF },
    { { HEADER(V2 "\x21\x10\0\0") }, PROXY_ITSELF },
};

/* From an allocation of the exact size, so that the sanitizer sees any overrun. */
static enum bk_parse parse(struct bytes in, size_t *size, char client_text[ADDRESS_TEXT_MAX])
{
    struct address client;
    assert_true(address_parse_ip(&client, "203.0.113.9"));
    uint8_t *copy = mem_alloc(in.len);
    bytes_put(copy, in);
    enum bk_parse result = bk_proxy_parse(bytes_of(copy, in.len), &client, size);
    free(copy);
    address_format(&client, client_text);
    return result;
}

static void a_header_is_done_with_its_last_byte(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        struct bytes header = good[i].header;
        char client[ADDRESS_TEXT_MAX];
        size_t size = 0;
        for (size_t len = 0; len < header.len; len++)
            assert_int_equal(parse(bytes_of(header.ptr, len), &size, client), BK_PARSE_MORE);
        /* The literal's NUL stands for the first byte of what follows. */
        assert_int_equal(parse(bytes_of(header.ptr, header.len + 1), &size, client), BK_PARSE_DONE);
        assert_int_equal(size, header.len);
        assert_string_equal(client, good[i].client);
    }
}

static void bad_headers_are_refused(void **state)
{
    (void)state;
    const struct bytes bad[] = {
        BYTES("\x10"),
        BYTES("POST"),
        BYTES("PROXY \n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 40000 1883\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 40000\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 65536 1883\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 4000011883\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 -1 1883\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 1883 x\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 1 1883\r\0\r\n"),
        BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 010 1883\r\n"),
        BYTES("PROXY TCP4192.0.2.1 192.0.2.2 1 1883\r\n"),
        BYTES("PROXY TCP4 192.0.2.1\r 192.0.2.2 1 1883\r\n"),
        BYTES("PROXY TCP4 2001:db8::1 ::1 1 1883\r\n"),
        BYTES("PROXY TCP6 192.0.2.1 192.0.2.2 1 1883\r\n"),
        BYTES("PROXY TCP4 example.org 192.0.2.2 1 1883\r\n"),
        BYTES("PROXY UNKNOWN 45678901234567890123456789012345678901234567890123456789"
              "0123456789012345678901234567890123456"),
        BYTES(V2 "\x11\x11\0\0"),
        BYTES(V2 "\x22\x11\0\0"),
        BYTES(V2 "\x21\x41\0\0"),
        BYTES(V2 "\x21\x13\0\x0c\xc0\0\x02\x01\xc0\0\x02\x02\x9c\x40\x07\x5b"),
        BYTES(V2 "\x21\x11\0\x04\xc0\0\x02\x01"),
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        char client[ADDRESS_TEXT_MAX];
        size_t size = 0;
        assert_int_equal(parse(bad[i], &size, client), BK_PARSE_BAD);
        assert_string_equal(client, PROXY_ITSELF);
    }
}

static void damage_never_reads_past_the_input_or_half_sets_the_client(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < 20000; round++) {
        struct bytes header = good[test_random_below(ARRAY_LEN(good))].header;
        uint8_t damaged[128];
        bytes_put(damaged, header);
        for (int hits = 1 + round % 3; hits; hits--)
            damaged[test_random_below(header.len)] = (uint8_t)test_random_below(256);

        char client[ADDRESS_TEXT_MAX];
        size_t size = 0;
        if (parse(bytes_of(damaged, header.len), &size, client) == BK_PARSE_DONE)
            assert_in_range(size, 1, header.len);
        else
            assert_string_equal(client, PROXY_ITSELF);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_is_done_with_its_last_byte),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(damage_never_reads_past_the_input_or_half_sets_the_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
