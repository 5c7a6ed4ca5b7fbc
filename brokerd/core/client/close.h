/* Ending a connection. Its session may be freed at once, the client not before the end of the turn.
 * None of these is called while a message is being routed. */
#pragma once

#include "brokerd/core/client/client.h"

/* Reports why; detail may be NULL. A code other than 0 is sent in DISCONNECT, or in CONNACK if that
 * is still owed. */
void bk_close(struct bk_clients *clients, struct bk_client *client, enum reason why,
              enum mqtt_code code, const char *detail);
/* What that does to its session; in a cluster, once the log says so. */
void bk_close_leave(struct bk_clients *clients, struct bk_session *session, enum reason why);

/* For a reason from outside MQTT, with the code that fits it. */
void bk_close_dismiss(struct bk_clients *clients, struct bk_client *client, enum reason why);
/* Over a packet that is malformed or out of place. */
void bk_close_reject(struct bk_clients *clients, struct bk_client *client, enum mqtt_code code,
                     const char *detail);

/* Does that unless the status is good. Returns whether it is. */
static inline bool bk_close_unless(struct bk_clients *clients, struct bk_client *client,
                                   struct mqtt_status status)
{
    if (status.code != MQTT_SUCCESS)
        bk_close_reject(clients, client, status.code, status.detail);
    return status.code == MQTT_SUCCESS;
}
