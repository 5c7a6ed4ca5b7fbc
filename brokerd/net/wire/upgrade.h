/* The one HTTP exchange that opens a WebSocket on mqtt.ws and mqtt.wss. Any path is served. */
#pragma once

#include "brokerd/net/wire/parse.h"
#include "common/base/buf.h"
#include "common/base/fault.h"

/* Reads the request at the start of in. Unless more is needed, the answer is appended to reply;
 * when done, size is the request's length, and when bad, fault says why. */
enum bk_parse bk_upgrade_parse(struct bytes in, size_t *size, struct buf *reply,
                               struct fault *fault);
