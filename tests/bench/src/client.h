/* One MQTT client. It acknowledges by itself, gathers its output until the loop turns, and fails
 * the run on anything unexpected. */
#pragma once

#include "common/mqtt/packet.h"
#include "tests/bench/src/link.h"
#include "tests/bench/src/run.h"

enum client_state { CLIENT_OFFLINE, CLIENT_CONNECTING, CLIENT_ONLINE, CLIENT_LEAVING };

struct client;

/* Any of these may be NULL. */
struct client_handler {
    void (*message)(struct client *client, const struct mqtt_publish *message, uint64_t now_ns);
    /* A publish of its own is complete. */
    void (*acknowledged)(struct client *client);
    void (*connected)(struct client *client);
};

struct client {
    /* Set by the owner, on a zeroed client. */
    struct run *run;
    const struct endpoint *endpoint;
    const struct client_handler *handler;
    void *context;
    uint32_t index;  /* in its fleet */
    uint32_t number; /* among all threads: picks its id, its login and its source address */
    /* Its state changed. Offline after connecting, it was turned away for now, because of why. */
    void (*moved)(struct client *client, enum client_state from, const char *why);

    enum client_state state;
    uint32_t unacknowledged; /* publishes */
    uint32_t unanswered;     /* SUBSCRIBE packets */
    uint32_t receive_maximum;
    uint16_t last_id;
    bool persistent;
    struct link *link;
    struct buf in;
    struct buf out;
    struct list_node unflushed;
    struct list_node pinging;
    uint64_t ping_due_ms; /* on the loop's clock */
};

void client_connect(struct client *client, bool persistent);
/* Sends DISCONNECT, and goes offline when the broker hangs up. */
void client_leave(struct client *client);
/* Goes offline at once and releases all memory; calls nobody. */
void client_drop(struct client *client);

/* filters holds items made by mqtt_filter_add(). */
void client_subscribe(struct client *client, struct bytes filters);
/* Whether the broker's Receive Maximum and the socket allow another publish. */
bool client_can_publish(const struct client *client);
/* Sets the packet id and the properties. Returns the copy of the payload, which may be written to
 * until the next call. */
uint8_t *client_publish(struct client *client, struct mqtt_publish *message);
void client_flush(struct client *client);
/* Has those ping whose keep-alive is up. */
void client_ping_due(struct run *run);
