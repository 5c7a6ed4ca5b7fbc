/* The server's side of WebSocket framing (RFC 6455), without I/O. MQTT is a byte stream, so payload
 * is passed on as it arrives, and no frame is ever held whole. */
#pragma once

#include "brokerd/net/wire/parse.h"
#include "common/base/buf.h"

enum {
    BK_WS_MAX_HEADER_OUT = 4,
    BK_WS_MAX_PAYLOAD_OUT = 65535,
    BK_WS_MAX_HEADER_IN = 14,
};

/* Starts zeroed. */
struct bk_ws {
    uint64_t remaining; /* of the current frame's payload */
    uint8_t *control;   /* the payload of an unfinished control frame */
    uint8_t header[BK_WS_MAX_HEADER_IN];
    uint8_t header_len;
    uint8_t mask[4];       /* turned so that the first applies to the next byte */
    bool in_message;       /* a continuation frame is due */
    uint16_t close_status; /* what to answer, once decoding has ended */
};

void bk_ws_deinit(struct bk_ws *ws);

/* Decodes len bytes in place, and returns how many of payload now start at data. Pongs are appended
 * to replies. A close frame or a broken rule sets ending, and the rest is ignored. */
size_t bk_ws_decode(struct bk_ws *ws, uint8_t *data, size_t len, struct buf *replies,
                    struct bk_ending *ending);

/* Makes a binary frame of at most BK_WS_MAX_PAYLOAD_OUT bytes, by writing its header into the
 * BK_WS_MAX_HEADER_OUT bytes before payload. */
struct bytes bk_ws_frame(uint8_t *payload, size_t len);
/* Appends the close frame. */
void bk_ws_close_notice(const struct bk_ws *ws, struct buf *out);
