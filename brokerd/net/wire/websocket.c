#include "brokerd/net/wire/websocket.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum { FINAL = 0x80, RESERVED_BITS = 0x70, OPCODE_BITS = 0x0f, MASKED = 0x80, LENGTH_BITS = 0x7f };
enum { OP_CONTINUATION = 0, OP_TEXT = 1, OP_BINARY = 2, OP_CLOSE = 8, OP_PING = 9, OP_PONG = 10 };
enum { MAX_SHORT_LENGTH = 125, LENGTH_16 = 126, LENGTH_64 = 127 };
enum { STATUS_NORMAL = 1000, STATUS_PROTOCOL_ERROR = 1002, STATUS_UNSUPPORTED_DATA = 1003 };

/* One call of bk_ws_decode(). Payload moves down over the headers, so out never passes in. */
struct pass {
    struct bk_ws *ws;
    struct bytes in;
    uint8_t *out;
    struct buf *replies;
    struct bk_ending *ending;
};

void bk_ws_deinit(struct bk_ws *ws)
{
    free(ws->control);
    ws->control = NULL;
}

static unsigned opcode_of(const struct bk_ws *ws)
{
    return ws->header[0] & OPCODE_BITS;
}

static size_t extended_length_size(const struct bk_ws *ws)
{
    switch (ws->header[1] & LENGTH_BITS) {
    case LENGTH_16:
        return 2;
    case LENGTH_64:
        return 8;
    default:
        return 0;
    }
}

/* As far as is known: the first two bytes tell how many follow. */
static size_t header_size(const struct bk_ws *ws)
{
    if (ws->header_len < 2)
        return 2;
    return 2 + extended_length_size(ws) + (ws->header[1] & MASKED ? sizeof ws->mask : 0);
}

static bool header_complete(const struct bk_ws *ws)
{
    return ws->header_len == header_size(ws);
}

/* Which rule the frame breaks, or NULL. */
static const char *check_frame(const struct bk_ws *ws)
{
    unsigned opcode = opcode_of(ws);
    if (ws->header[0] & RESERVED_BITS)
        return "a reserved bit is set";
    if (!(ws->header[1] & MASKED))
        return "a frame is not masked";
    if (ws->remaining > INT64_MAX)
        return "a frame is too long";
    if (opcode == OP_TEXT)
        return "MQTT must be sent in binary frames, not text"; /* MQTT-6.0.0-1 */
    if (opcode == OP_BINARY || opcode == OP_CONTINUATION)
        return ws->in_message == (opcode == OP_CONTINUATION) ? NULL : "fragments are out of order";
    if (opcode < OP_CLOSE || opcode > OP_PONG)
        return "the opcode is unknown";
    if (!(ws->header[0] & FINAL) || (ws->header[1] & LENGTH_BITS) > MAX_SHORT_LENGTH)
        return "a control frame is fragmented or too long";
    return NULL;
}

static bool begin_frame(struct pass *pass)
{
    struct bk_ws *ws = pass->ws;
    size_t extended = extended_length_size(ws);
    ws->remaining = extended ? 0 : ws->header[1] & LENGTH_BITS;
    for (size_t i = 0; i < extended; i++)
        ws->remaining = ws->remaining << 8 | ws->header[2 + i];

    const char *problem = check_frame(ws);
    if (problem) {
        ws->close_status =
            opcode_of(ws) == OP_TEXT ? STATUS_UNSUPPORTED_DATA : STATUS_PROTOCOL_ERROR;
        *pass->ending = (struct bk_ending){ .why = REASON_WEBSOCKET_ERROR, .detail = problem };
        return false;
    }
    memcpy(ws->mask, ws->header + 2 + extended, sizeof ws->mask);
    if (opcode_of(ws) >= OP_CLOSE)
        ws->control = mem_alloc(MAX_SHORT_LENGTH);
    else
        ws->in_message = !(ws->header[0] & FINAL);
    return true;
}

static bool read_header(struct pass *pass)
{
    struct bk_ws *ws = pass->ws;
    while (!header_complete(ws)) {
        if (!pass->in.len)
            return false;
        ws->header[ws->header_len++] = pass->in.ptr[0];
        pass->in = bytes_skip(pass->in, 1);
    }
    return begin_frame(pass);
}

/* Works in blocks, which compile to vector instructions. out may overlap in from below. */
static void unmask(uint8_t *out, struct bytes in, uint8_t mask[4])
{
    uint8_t doubled[8];
    uint64_t wide;
    memcpy(doubled, mask, 4);
    memcpy(doubled + 4, mask, 4);
    memcpy(&wide, doubled, sizeof wide);

    uint64_t block[2];
    size_t done = 0;
    for (; in.len - done >= sizeof block; done += sizeof block) {
        memcpy(block, in.ptr + done, sizeof block);
        block[0] ^= wide;
        block[1] ^= wide;
        memcpy(out + done, block, sizeof block);
    }
    for (; done < in.len; done++)
        out[done] = in.ptr[done] ^ doubled[done % 4];
    memcpy(mask, doubled + in.len % 4, 4);
}

static size_t control_length(const struct bk_ws *ws)
{
    return ws->header[1] & LENGTH_BITS;
}

static void read_payload(struct pass *pass)
{
    struct bk_ws *ws = pass->ws;
    size_t count = pass->in.len < ws->remaining ? pass->in.len : (size_t)ws->remaining;
    struct bytes piece = bytes_of(pass->in.ptr, count);
    if (ws->control) {
        unmask(ws->control + control_length(ws) - ws->remaining, piece, ws->mask);
    } else {
        unmask(pass->out, piece, ws->mask);
        pass->out += count;
    }
    pass->in = bytes_skip(pass->in, count);
    ws->remaining -= count;
}

static void append_control(struct buf *out, unsigned opcode, struct bytes payload)
{
    uint8_t header[] = { (uint8_t)(FINAL | opcode), (uint8_t)payload.len };
    buf_append(out, bytes_of(header, sizeof header));
    buf_append(out, payload);
}

static void end_frame(struct pass *pass)
{
    struct bk_ws *ws = pass->ws;
    if (opcode_of(ws) == OP_PING)
        append_control(pass->replies, OP_PONG, bytes_of(ws->control, control_length(ws)));
    else if (opcode_of(ws) == OP_CLOSE)
        *pass->ending = (struct bk_ending){ .why = REASON_CONNECTION_CLOSED };
    if (ws->control)
        bk_ws_deinit(ws);
    ws->header_len = 0;
}

size_t bk_ws_decode(struct bk_ws *ws, uint8_t *data, size_t len, struct buf *replies,
                    struct bk_ending *ending)
{
    struct pass pass = { ws, bytes_of(data, len), data, replies, ending };
    while (pass.in.len && !ending->why) {
        if (!header_complete(ws) && !read_header(&pass))
            break;
        read_payload(&pass);
        if (!ws->remaining)
            end_frame(&pass);
    }
    return (size_t)(pass.out - data);
}

struct bytes bk_ws_frame(uint8_t *payload, size_t len)
{
    uint8_t *start = payload;
    *--start = (uint8_t)len;
    if (len > MAX_SHORT_LENGTH) {
        *--start = (uint8_t)(len >> 8);
        *--start = LENGTH_16;
    }
    *--start = FINAL | OP_BINARY;
    return bytes_of(start, (size_t)(payload - start) + len);
}

void bk_ws_close_notice(const struct bk_ws *ws, struct buf *out)
{
    unsigned status = ws->close_status ? ws->close_status : STATUS_NORMAL;
    uint8_t payload[] = { (uint8_t)(status >> 8), (uint8_t)status };
    append_control(out, OP_CLOSE, bytes_of(payload, sizeof payload));
}
