/* A connection that carries MQTT packets. */
#pragma once

#include "common/base/fault.h"
#include "common/mqtt/packet.h"

struct ctl_mqtt_peer {
    const char *address; /* HOST:PORT */
    bool tls;
    const char *ca_file;  /* "" for the system's authorities */
    const char *username; /* "" for none, as for password */
    const char *password;
};

struct ctl_mqtt;

struct ctl_mqtt *ctl_mqtt_open(const struct ctl_mqtt_peer *peer, struct fault *fault);
void ctl_mqtt_close(struct ctl_mqtt *mqtt); /* accepts NULL */
/* Packets that are appended to this leave during the next receive. */
struct buf *ctl_mqtt_output(struct ctl_mqtt *mqtt);
/* Waits a moment at most; frame->type is 0 if nothing came. The frame lasts until the next call. */
bool ctl_mqtt_receive(struct ctl_mqtt *mqtt, struct mqtt_frame *frame, struct fault *fault);
