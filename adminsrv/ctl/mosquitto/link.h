/* A connection that carries MQTT packets. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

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
/* Queues a packet, which leaves during the next receive. */
void ctl_mqtt_send(struct ctl_mqtt *mqtt, uint8_t header, struct bytes body);
/* Waits a moment at most; *header is 0 if nothing came. *body lasts until the next call. */
bool ctl_mqtt_receive(struct ctl_mqtt *mqtt, uint8_t *header, struct bytes *body,
                      struct fault *fault);

/* These take a field off *in. Where it is cut short they give what there is. */
struct bytes ctl_mqtt_take(struct bytes *in, size_t len);
uint32_t ctl_mqtt_take_number(struct bytes *in, size_t width);
size_t ctl_mqtt_take_length(struct bytes *in);
