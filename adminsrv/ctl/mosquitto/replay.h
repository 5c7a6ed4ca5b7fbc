/* Fetches another broker's retained messages. */
#pragma once

#include "adminsrv/ctl/mosquitto/link.h"
#include "common/containers/tree.h"
#include "common/text/jsonx.h"

struct ctl_retained {
    struct tree_node node;
    uint8_t qos;
    const char *defect; /* why it is not valid MQTT, or NULL; with one, only the topic is known */
    struct bytes topic; /* these three lie in the same allocation */
    struct bytes properties;
    struct bytes payload;
};

struct ctl_replay {
    struct tree messages; /* by topic */
    struct tree system;   /* those under $SYS, which Mosquitto's count includes */
    int64_t counted;      /* that count, if a current one was seen; otherwise -1 */
    bool reached;         /* something took the connection */
};

/* Blocks until the replay has ended and could be compared with the count, or that is given up.
 * replay needs ctl_replay_deinit() either way. */
bool ctl_replay_fetch(const struct ctl_mqtt_peer *peer, struct ctl_replay *replay,
                      struct fault *fault);
void ctl_replay_deinit(struct ctl_replay *replay);
/* As the API takes it. */
struct json_object *ctl_retained_to_json(const struct ctl_retained *message);

static inline size_t ctl_retained_size(const struct ctl_retained *message)
{
    return message->topic.len + message->properties.len + message->payload.len;
}
