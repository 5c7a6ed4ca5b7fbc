#include "brokerd/net/wire/upgrade.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

#define START "GET /mqtt HTTP/1.1\r\nHost: example.org\r\n"
#define UPGRADE "Upgrade: websocket\r\n"
#define CONNECTION "Connection: Upgrade\r\n"
#define VERSION "Sec-WebSocket-Version: 13\r\n"
/* The example of RFC 6455 section 1.3. */
#define KEY "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
#define ACCEPT "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
#define REQUIRED START UPGRADE CONNECTION VERSION KEY

/* The reply is text, released with free(). */
static enum bk_parse parse(struct bytes request, size_t *size, char **reply)
{
    uint8_t *copy = mem_alloc(request.len);
    bytes_put(copy, request);
    struct buf out = { 0 };
    struct fault fault;
    enum bk_parse result = bk_upgrade_parse(bytes_of(copy, request.len), size, &out, &fault);
    *reply = bytes_dup(buf_bytes(&out));
    buf_deinit(&out);
    free(copy);
    return result;
}

static void requests_get_their_answers(void **state)
{
    (void)state;
    static const struct {
        const char *request;
        enum bk_parse result;
        const char *in_reply;
    } cases[] = {
        { REQUIRED "\r\n", BK_PARSE_DONE, ACCEPT "\r\n" },
        { REQUIRED "Sec-WebSocket-Protocol: mqttv3.1\r\n\r\n", BK_PARSE_DONE, ": mqttv3.1\r\n" },
        { REQUIRED "Sec-WebSocket-Protocol: x, mqttv3.1,mqtt\r\n\r\n", BK_PARSE_DONE,
          ": mqtt\r\n" },
        { "GET / HTTP/1.1\nupgrade:WebSocket\nCONNECTION: keep-alive, upgrade \n" VERSION KEY "\n",
          BK_PARSE_DONE, ACCEPT },
        { REQUIRED "Sec-WebSocket-Protocol: chat\r\n\r\n", BK_PARSE_BAD, "must include mqtt" },
        { START CONNECTION VERSION KEY "\r\n", BK_PARSE_BAD, "Upgrade: must be" },
        { START UPGRADE VERSION KEY "\r\n", BK_PARSE_BAD, "Connection: must" },
        { START UPGRADE CONNECTION KEY "Sec-WebSocket-Version: 8\r\n\r\n", BK_PARSE_BAD, VERSION },
        { START UPGRADE CONNECTION VERSION "Sec-WebSocket-Key: x\r\n\r\n", BK_PARSE_BAD,
          "Key: must" },
        { "POST", BK_PARSE_BAD, "400 Bad Request" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        size_t size = 0;
        char *reply;
        assert_int_equal(parse(bytes_str(cases[i].request), &size, &reply), cases[i].result);
        assert_non_null(strstr(reply, cases[i].in_reply));
        free(reply);
    }
}

static void a_request_ends_with_its_empty_line(void **state)
{
    (void)state;
    struct bytes stream = BYTES(REQUIRED "\r\n\x82\x80mask");
    size_t whole = BYTES(REQUIRED "\r\n").len;
    for (size_t len = 0; len <= stream.len; len++) {
        size_t size = 0;
        char *reply;
        enum bk_parse result = parse(bytes_of(stream.ptr, len), &size, &reply);
        assert_int_equal(result, len < whole ? BK_PARSE_MORE : BK_PARSE_DONE);
        assert_int_equal(size, len < whole ? 0 : whole);
        free(reply);
    }
}

static void a_damaged_request_is_answered_as_it_is_judged(void **state)
{
    (void)state;
    static const char *const openings[] = {
        [BK_PARSE_MORE] = "", [BK_PARSE_DONE] = "HTTP/1.1 101", [BK_PARSE_BAD] = "HTTP/1.1 400"
    };
    test_random_seed(1);
    for (int round = 0; round < 5000; round++) {
        char request[] = REQUIRED "Sec-WebSocket-Protocol: mqtt\r\n\r\n";
        for (int hits = 1 + round % 3; hits; hits--)
            request[test_random_below(sizeof request - 1)] = "\r\n:, x"[test_random_below(7)];
        size_t size = 0;
        char *reply;
        enum bk_parse result = parse(bytes_of(request, sizeof request - 1), &size, &reply);
        assert_int_equal(strncmp(reply, openings[result], strlen("HTTP/1.1 101")), 0);
        assert_true(size < sizeof request);
        free(reply);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_get_their_answers),
        cmocka_unit_test(a_request_ends_with_its_empty_line),
        cmocka_unit_test(a_damaged_request_is_answered_as_it_is_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
