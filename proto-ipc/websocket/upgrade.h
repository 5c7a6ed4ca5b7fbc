/* The WebSocket opening handshake for MQTT (RFC 6455 section 4.2), judged alike on the web port
 * and on brokerd's own listeners. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

#define UPGRADE_VERSION "13"

/* What a request's headers have said so far. It starts zeroed. */
struct upgrade {
    bool asks_upgrade;
    bool asks_websocket;
    bool knows_version;
    bool offers_protocol;
    /* For the answer: */
    const char *protocol; /* Sec-WebSocket-Protocol; NULL where the client offered none */
    char accept[29];      /* Sec-WebSocket-Accept */
};

/* Takes every header of the request in turn. */
void upgrade_read_header(struct upgrade *upgrade, struct bytes name, struct bytes value);
/* Whether to answer 101. A fault names the header. */
bool upgrade_check(const struct upgrade *upgrade, struct fault *fault);
