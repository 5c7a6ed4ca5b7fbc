#include "tests/bench/src/websocket.h"

#include <openssl/rand.h>
#include <stdlib.h>

#include "common/text/base64.h"

enum {
    FINAL = 0x80,
    MASKED = 0x80,
    OP_CLOSE = 8,
    OP_PING = 9,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
    MASK_SIZE = 4,
    HEADER_MAX = 10 + MASK_SIZE,
    ANSWER_MAX = 16384,
};

void websocket_write_request(struct buf *out, const char *authority, const char *path)
{
    uint8_t nonce[16] = { 0 };
    RAND_bytes(nonce, sizeof nonce);
    char *key = base64_encode(bytes_of(nonce, sizeof nonce));
    buf_printf(out,
               "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
               "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Protocol: mqtt\r\n\r\n",
               path, authority, key);
    free(key);
}

static size_t extended_size(uint8_t length)
{
    if (length < LENGTH_16)
        return 0;
    return length == LENGTH_16 ? 2 : 8;
}

/* The mask guards browsers' proxies, which a load test has none of: any but zero makes the server
 * do its work. */
void websocket_write_frame(struct buf *out, enum websocket_opcode opcode, struct bytes payload)
{
    static const uint8_t mask[2 * MASK_SIZE] = { 0x5a, 0xc3, 0x17, 0x9e, 0x5a, 0xc3, 0x17, 0x9e };
    uint8_t length = payload.len > UINT16_MAX ? LENGTH_64 : LENGTH_16;
    if (payload.len < LENGTH_16)
        length = (uint8_t)payload.len;
    uint8_t *at = buf_reserve(out, HEADER_MAX + payload.len);
    *at++ = FINAL | opcode;
    *at++ = MASKED | length;
    for (size_t i = extended_size(length); i--;)
        *at++ = (uint8_t)((uint64_t)payload.len >> (8 * i));
    at = bytes_put(at, bytes_of(mask, MASK_SIZE));

    uint64_t wide_mask;
    memcpy(&wide_mask, mask, sizeof wide_mask);
    size_t done = 0;
    for (uint64_t word; payload.len - done >= sizeof word; done += sizeof word) {
        memcpy(&word, payload.ptr + done, sizeof word);
        word ^= wide_mask;
        memcpy(at + done, &word, sizeof word);
    }
    for (; done < payload.len; done++)
        at[done] = payload.ptr[done] ^ mask[done % MASK_SIZE];
    out->len = (size_t)(at - out->ptr) + payload.len;
}

static struct bytes take(struct bytes *in, uint64_t most)
{
    struct bytes taken = bytes_of(in->ptr, in->len < most ? in->len : most);
    *in = bytes_skip(*in, taken.len);
    return taken;
}

static enum websocket_event read_answer(struct websocket_reader *reader, struct bytes *in,
                                        struct bytes *data)
{
    struct buf *held = &reader->held;
    buf_append(held, take(in, 1));
    if (held->len < ANSWER_MAX &&
        (held->len < 4 || memcmp(held->ptr + held->len - 4, "\r\n\r\n", 4) != 0))
        return WEBSOCKET_NOTHING;
    if (!bytes_starts_with(buf_bytes(held), BYTES("HTTP/1.1 101"))) {
        const uint8_t *end = memchr(held->ptr, '\r', held->len);
        *data = bytes_of(held->ptr, end ? (size_t)(end - held->ptr) : 0);
        return WEBSOCKET_REFUSED;
    }
    reader->upgraded = true;
    buf_deinit(held);
    return WEBSOCKET_UPGRADED;
}

/* True once the header is complete. */
static bool read_header(struct websocket_reader *reader, struct bytes *in)
{
    struct buf *held = &reader->held;
    buf_append(held, take(in, 1));
    if (held->len < 2 || held->len < 2 + extended_size(held->ptr[1]))
        return false;
    reader->opcode = held->ptr[0] & 0x0f;
    reader->remaining = held->len == 2 ? held->ptr[1] : 0;
    for (size_t i = 2; i < held->len; i++)
        reader->remaining = reader->remaining << 8 | held->ptr[i];
    held->len = 0;
    return true;
}

enum websocket_event websocket_read(struct websocket_reader *reader, struct bytes *in,
                                    struct bytes *data)
{
    if (!reader->upgraded)
        return read_answer(reader, in, data);
    if (!reader->remaining && !read_header(reader, in))
        return WEBSOCKET_NOTHING;
    *data = take(in, reader->remaining);
    reader->remaining -= data->len;
    if (reader->opcode < OP_CLOSE)
        return WEBSOCKET_DATA;
    if (reader->opcode != OP_PING)
        return reader->opcode == OP_CLOSE ? WEBSOCKET_CLOSE : WEBSOCKET_NOTHING;
    buf_append(&reader->held, *data);
    if (reader->remaining)
        return WEBSOCKET_NOTHING;
    *data = buf_bytes(&reader->held);
    reader->held.len = 0;
    return WEBSOCKET_PING;
}
