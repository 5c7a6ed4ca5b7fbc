/* mosquitto.db, in version 6, which Mosquitto 2.0 and 2.1 write. Its 64-bit numbers are in the
 * byte order of the machine that wrote it, which is taken to be this one's. */
#pragma once

#include "adminsrv/ctl/mosquitto/replay.h"

struct ctl_saved_message {
    uint64_t id;
    int64_t expires_utc_s; /* or 0 */
    bool retain;
    struct ctl_retained content;
};

struct ctl_saved_client {
    struct bytes id;
    struct bytes username;
    uint32_t expiry_s;
    int64_t expires_utc_s; /* or 0 */
};

struct ctl_saved_subscription {
    struct bytes client_id;
    struct bytes filter;
    uint32_t identifier;
    uint8_t qos;
    uint8_t options; /* as in SUBSCRIBE */
};

/* A message in a client's queue or in flight, or a retained one, which has only its message. */
struct ctl_saved_delivery {
    uint64_t message_id;
    const struct ctl_saved_message *message; /* NULL if the file lacks it */
    struct bytes client_id;
    uint32_t identifier;
    uint8_t qos;
    bool retain;
    bool incoming; /* at QoS 2: acknowledged to the client, and not yet passed on */
};

/* Each buffer is an array in the file's order, and all borrow from the file's bytes. */
struct ctl_database {
    bool at_shutdown; /* and not by an autosave */
    struct buf messages;
    struct buf clients;
    struct buf subscriptions;
    struct buf deliveries;
    struct buf retained; /* of struct ctl_saved_delivery */
};

bool ctl_database_recognise(struct bytes file);
/* out needs ctl_database_deinit() either way. */
bool ctl_database_parse(struct bytes file, struct ctl_database *out, struct fault *fault);
void ctl_database_deinit(struct ctl_database *database);
