/* A client has been let in, or its connection has ended. All borrowed. */
#pragma once

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

struct bk_presence_change {
    enum reason left; /* REASON_NONE when it comes */
    struct bytes client_id;
    struct bytes username;
    const struct address *peer;
    int64_t connected_ms;
    uint32_t expiry_s;
    uint16_t keep_alive_s;
    uint8_t entrance; /* as given to bk_connection_open() */
    uint8_t version;
    bool clean_start; /* only when it comes */
};
