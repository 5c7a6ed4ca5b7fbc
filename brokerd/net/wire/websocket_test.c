#include "brokerd/net/wire/websocket.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

enum { CONTINUATION = 0x00, BINARY = 0x02, FINAL = 0x80, PING = 0x89, PONG = 0x8A };

struct outcome {
    struct buf payload;
    struct buf replies;
    struct bk_ending ending;
    unsigned close_status;
};

static void append_byte(struct buf *out, size_t value)
{
    uint8_t byte = (uint8_t)value;
    buf_append(out, bytes_of(&byte, 1));
}

/* The model: a client's frame, written a byte at a time. */
static void append_frame(struct buf *out, unsigned first, struct bytes payload)
{
    size_t extended = payload.len > 65535 ? 8 : payload.len > 125 ? 2 : 0;
    append_byte(out, first);
    append_byte(out, 0x80 | (extended == 8 ? 127 : extended == 2 ? 126 : payload.len));
    while (extended--)
        append_byte(out, (size_t)((uint64_t)payload.len >> 8 * extended));
    size_t mask = out->len;
    for (int i = 0; i < 4; i++)
        append_byte(out, test_random_below(256));
    for (size_t i = 0; i < payload.len; i++)
        append_byte(out, payload.ptr[i] ^ out->ptr[mask + i % 4]);
}

/* Appends count random bytes to out, and returns them. */
static struct bytes append_noise(struct buf *out, size_t count)
{
    buf_reserve(out, count);
    for (size_t i = 0; i < count; i++)
        append_byte(out, test_random_below(256));
    return bytes_skip(buf_bytes(out), out->len - count);
}

/* Each piece has an allocation of its own, so that the sanitizer sees any overrun. */
static struct outcome decode(struct bytes stream, size_t max_piece)
{
    struct outcome out = { 0 };
    struct bk_ws ws = { 0 };
    while (stream.len && !out.ending.why) {
        size_t len = 1 + test_random_below(max_piece < stream.len ? max_piece : stream.len);
        uint8_t *piece = mem_alloc(len);
        memcpy(piece, stream.ptr, len);
        buf_append(&out.payload,
                   bytes_of(piece, bk_ws_decode(&ws, piece, len, &out.replies, &out.ending)));
        free(piece);
        stream = bytes_skip(stream, len);
    }
    struct buf notice = { 0 };
    bk_ws_close_notice(&ws, &notice);
    out.close_status = (unsigned)notice.ptr[2] << 8 | notice.ptr[3];
    buf_deinit(&notice);
    bk_ws_deinit(&ws);
    return out;
}

static void outcome_deinit(struct outcome *out)
{
    buf_deinit(&out->payload);
    buf_deinit(&out->replies);
}

static void assert_same(struct outcome *a, struct outcome *b)
{
    assert_true(bytes_equal(buf_bytes(&a->payload), buf_bytes(&b->payload)));
    assert_true(bytes_equal(buf_bytes(&a->replies), buf_bytes(&b->replies)));
    assert_int_equal(a->ending.why, b->ending.why);
    outcome_deinit(a);
    outcome_deinit(b);
}

/* Fragmented messages with pings among them, and what should come of them. */
static struct outcome make_stream(struct buf *stream)
{
    static const size_t sizes[] = { 0, 1, 3, 15, 16, 17, 125, 126, 127, 1000, 65535, 65536 };
    struct outcome expected = { 0 };
    bool in_message = false;
    for (size_t frames = 1 + test_random_below(8); frames; frames--) {
        if (test_random_below(3) == 0) {
            size_t len = test_random_below(126);
            append_byte(&expected.replies, PONG);
            append_byte(&expected.replies, len);
            append_frame(stream, PING, append_noise(&expected.replies, len));
            continue;
        }
        size_t len = sizes[test_random_below(ARRAY_LEN(sizes) - (test_random_below(10) ? 2 : 0))];
        bool final = test_random_below(2);
        append_frame(stream, (in_message ? CONTINUATION : BINARY) | (final ? FINAL : 0),
                     append_noise(&expected.payload, len));
        in_message = !final;
    }
    return expected;
}

static void frames_decode_however_the_stream_is_cut(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int round = 0; round < 600; round++) {
        struct buf stream = { 0 };
        struct outcome expected = make_stream(&stream);
        struct outcome got = decode(buf_bytes(&stream), round % 2 ? 7 : SIZE_MAX);
        assert_same(&got, &expected);
        buf_deinit(&stream);
    }
}

static void a_damaged_stream_ends_alike_however_it_is_cut(void **state)
{
    (void)state;
    test_random_seed(2);
    for (int round = 0; round < 600; round++) {
        struct buf stream = { 0 };
        struct outcome undamaged = make_stream(&stream);
        outcome_deinit(&undamaged);
        append_frame(&stream, PING, BYTES("end"));
        stream.ptr[test_random_below(round % 2 ? 2 : stream.len)] ^=
            (uint8_t)(1U << test_random_below(8));
        struct outcome coarse = decode(buf_bytes(&stream), SIZE_MAX);
        struct outcome fine = decode(buf_bytes(&stream), 9);
        assert_same(&coarse, &fine);
        buf_deinit(&stream);
    }
}

static void what_came_before_an_ending_is_kept(void **state)
{
    (void)state;
    const struct {
        struct bytes frame;
        enum reason why;
        unsigned status;
    } cases[] = {
        { BYTES("\x88\x80mask"), REASON_CONNECTION_CLOSED, 1000 },
        { BYTES("\x81\x80mask"), REASON_WEBSOCKET_ERROR, 1003 },         /* text */
        { BYTES("\x82\x00"), REASON_WEBSOCKET_ERROR, 1002 },             /* not masked */
        { BYTES("\xC2\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },         /* compressed */
        { BYTES("\x83\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },         /* reserved opcode */
        { BYTES("\x8B\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },         /* the same, for control */
        { BYTES("\x80\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },         /* continues nothing */
        { BYTES("\x09\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },         /* fragmented ping */
        { BYTES("\x89\xFE\x00\x7Emask"), REASON_WEBSOCKET_ERROR, 1002 }, /* long ping */
        { BYTES("\x02\x80mask\x82\x80mask"), REASON_WEBSOCKET_ERROR, 1002 },
        { BYTES("\x82\xFF\x80\0\0\0\0\0\0\0mask"), REASON_WEBSOCKET_ERROR, 1002 },
    };
    test_random_seed(3);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct buf stream = { 0 };
        append_frame(&stream, FINAL | BINARY, BYTES("before"));
        buf_append(&stream, cases[i].frame);
        append_frame(&stream, FINAL | BINARY, BYTES("after"));
        struct outcome got = decode(buf_bytes(&stream), SIZE_MAX);
        assert_true(bytes_equal(buf_bytes(&got.payload), BYTES("before")));
        assert_int_equal(got.ending.why, cases[i].why);
        assert_int_equal(got.close_status, cases[i].status);
        outcome_deinit(&got);
        buf_deinit(&stream);
    }
}

static void our_frames_use_the_shortest_length(void **state)
{
    (void)state;
    static uint8_t room[BK_WS_MAX_HEADER_OUT + BK_WS_MAX_PAYLOAD_OUT];
    uint8_t *payload = room + BK_WS_MAX_HEADER_OUT;
    assert_true(bytes_starts_with(bk_ws_frame(payload, 125), BYTES("\x82\x7D")));
    assert_int_equal(bk_ws_frame(payload, 125).len, 127);
    assert_true(bytes_starts_with(bk_ws_frame(payload, 126), BYTES("\x82\x7E\x00\x7E")));
    assert_true(bytes_starts_with(bk_ws_frame(payload, 65535), BYTES("\x82\x7E\xFF\xFF")));
    assert_int_equal(bk_ws_frame(payload, 65535).len, sizeof room);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_decode_however_the_stream_is_cut),
        cmocka_unit_test(a_damaged_stream_ends_alike_however_it_is_cut),
        cmocka_unit_test(what_came_before_an_ending_is_kept),
        cmocka_unit_test(our_frames_use_the_shortest_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
