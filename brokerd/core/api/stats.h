/* The core's counts. */
#pragma once

#include <stdint.h>

#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

struct bk_traffic {
    uint64_t bytes;
    uint64_t packets;
    uint64_t messages; /* PUBLISH packets */
    uint64_t payload_bytes;
};

struct bk_stats {
    /* Since the start. */
    struct bk_traffic received;
    struct bk_traffic sent;
    uint64_t dropped;
    uint64_t sockets;  /* connections opened */
    uint64_t accepted; /* logins let in */
    uint64_t refused;
    uint64_t most_connected;
    uint64_t sessions_expired;
    uint64_t rewritten;
    uint64_t auto_subscribed;
    uint64_t throttled;

    /* Now. */
    uint64_t subscriptions; /* of clients, the shared ones included */
    uint64_t shared_subscriptions;
    uint64_t queued_messages; /* deliveries waiting, on disk too, or in flight */
    uint64_t held_messages;   /* in memory, for whatever reason */
    uint64_t held_bytes;

    /* Now, too; bk_core_stats() takes these from the accounts and the trees. */
    uint64_t connected;
    uint64_t offline;
    uint64_t queued_bytes; /* what maxTotalQueuedBytes limits */
    uint64_t retained_messages;
    uint64_t retained_bytes;
    uint64_t delayed_messages;
    uint64_t delayed_bytes;

    uint64_t drops[REASON_COUNT]; /* since the start */
};

/* The messages that one session has lost for one reason. */
struct bk_drop_count {
    enum reason reason;
    uint64_t count;
};

/* The acknowledged messages that one session has lost to limits or to damage. */
struct bk_loss {
    uint8_t kind; /* of the session */
    struct bytes name;
    struct bytes username;
    enum reason reason; /* of the latest */
    uint64_t count;
    int64_t last_utc_ms;
};
