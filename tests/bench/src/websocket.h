/* The client's end of RFC 6455, without I/O. A zeroed reader awaits the server's answer. */
#pragma once

#include "common/base/buf.h"

struct websocket_reader {
    bool upgraded;
    uint8_t opcode;
    uint64_t remaining; /* of the current frame's payload */
    struct buf held;    /* an incomplete answer or header, or a ping's payload */
};

enum websocket_event {
    WEBSOCKET_NOTHING,
    WEBSOCKET_UPGRADED,
    WEBSOCKET_REFUSED, /* data is the status line */
    WEBSOCKET_DATA,
    WEBSOCKET_PING,
    WEBSOCKET_CLOSE,
};

enum websocket_opcode { WEBSOCKET_OP_BINARY = 2, WEBSOCKET_OP_PONG = 10 };

void websocket_write_request(struct buf *out, const char *authority, const char *path);
void websocket_write_frame(struct buf *out, enum websocket_opcode opcode, struct bytes payload);

/* Takes at least one byte off *in, which is not empty. data is valid until the next call. */
enum websocket_event websocket_read(struct websocket_reader *reader, struct bytes *in,
                                    struct bytes *data);
