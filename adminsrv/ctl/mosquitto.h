/* The parts of `import mosquitto` that run beside Mosquitto: reading its files, and fetching its
 * retained messages. What the files mean is adminsrv's business. */
#pragma once

#include "adminsrv/ctl/command.h"
#include "common/tree.h"

/* Fills body with the text of the configuration that the first operand names and of the files
 * that it leads to, and paths with where "config", "passwordFile" and "aclFile" were read. */
bool ctl_mosquitto_gather(struct ctl_call *call, struct json_object *body,
                          struct json_object *paths);

/* Copies the retained messages of the Mosquitto that the options, or else the report, point to,
 * and adds the outcome to the report as "retained". False only if adminsrv fails. */
bool ctl_mosquitto_copy_retained(struct ctl_call *call, struct json_object *report);

/* What a retained replay brought. */

struct ctl_retained {
    struct tree_node node;
    uint8_t qos;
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

struct ctl_mqtt_peer {
    const char *address; /* HOST:PORT */
    bool tls;
    const char *ca_file;  /* "" for the system's authorities */
    const char *username; /* "" for none, as for password */
    const char *password;
};

/* Blocks until the replay has ended and could be compared with the count, or that is given up.
 * replay needs ctl_replay_deinit() either way. */
bool ctl_replay_fetch(const struct ctl_mqtt_peer *peer, struct ctl_replay *replay,
                      struct fault *fault);
void ctl_replay_deinit(struct ctl_replay *replay);
/* As the API takes it. */
struct json_object *ctl_retained_to_json(const struct ctl_retained *message);

/* A connection that carries MQTT packets. */

struct ctl_mqtt;

struct ctl_mqtt *ctl_mqtt_open(const struct ctl_mqtt_peer *peer, struct fault *fault);
void ctl_mqtt_close(struct ctl_mqtt *mqtt); /* accepts NULL */
/* Queues a packet, which leaves during the next receive. */
void ctl_mqtt_send(struct ctl_mqtt *mqtt, uint8_t header, struct bytes body);
/* Waits a moment at most; *header is 0 if nothing came. *body lasts until the next call. */
bool ctl_mqtt_receive(struct ctl_mqtt *mqtt, uint8_t *header, struct bytes *body,
                      struct fault *fault);

/* These take a field off *in. Where it is cut short they give what there is. */
struct bytes ctl_mqtt_take(struct bytes *in, size_t len);
uint32_t ctl_mqtt_take_number(struct bytes *in, size_t width);
size_t ctl_mqtt_take_length(struct bytes *in);
