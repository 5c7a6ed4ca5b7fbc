/* A CONNECT that waits for its login, and refusing one. */
#pragma once

#include "brokerd/core/client/client.h"

struct bk_handshake {
    struct mqtt_connect connect; /* borrows from packet and assigned_id */
    struct bytes shown_name;     /* for the event, once authentication has said what is safe */
    /* These follow packet, as the connection may end or move to an I/O thread before the login. */
    struct bytes certificate;
    struct bytes certificate_name;
    void *ticket;
    struct bk_claim_in_log *claim; /* in a cluster, after the login */
    char assigned_id[40];          /* empty unless we chose its client id */
    size_t size;
    uint8_t packet[];
};

/* Copies the packet's body, and leaves it to be decoded. */
struct bk_handshake *bk_handshake_begin(struct bk_clients *clients, struct bk_client *client,
                                        struct bytes body);
/* Cancels its login if that is under way. Accepts a client without one. */
void bk_handshake_end(struct bk_clients *clients, struct bk_client *client);

/* Queues a CONNACK that says no. */
void bk_handshake_send_refusal(struct bk_clients *clients, struct bk_client *client,
                               enum mqtt_code code);
/* For a client that is closed before it has been let in: answers it if that is owed, reports it,
 * and ends its handshake. */
void bk_handshake_refuse(struct bk_clients *clients, struct bk_client *client, enum reason why,
                         enum mqtt_code code, const char *detail);
