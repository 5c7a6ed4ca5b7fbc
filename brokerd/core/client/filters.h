/* SUBSCRIBE and UNSUBSCRIBE. */
#pragma once

#include "brokerd/core/client/client.h"

/* Takes either packet. One with more filters than a turn has time for is left in
 * client->pending->request, and the client under BK_STALL_TURN. */
void bk_filters_handle(struct bk_clients *clients, struct bk_client *client,
                       const struct mqtt_frame *frame);
void bk_filters_continue(struct bk_clients *clients, struct bk_client *client);

/* The options of all its subscriptions: those that a 3.x bridge has no way to ask for. */
static inline uint8_t bk_filters_implied_options(const struct bk_client *client)
{
    return client->bridge_level ? MQTT_OPTION_NO_LOCAL | MQTT_OPTION_RETAIN_AS_PUBLISHED : 0;
}
