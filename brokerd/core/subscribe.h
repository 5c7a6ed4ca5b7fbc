/* SUBSCRIBE and UNSUBSCRIBE, and the subscriptions that rules make unasked. */
#pragma once

#include "brokerd/core/client.h"

/* Takes either packet. One with more filters than a turn has time for is left in
 * client->pending->request, and the client under BK_STALL_TURN. */
void bk_subscribe_handle(struct bk_core *core, struct bk_client *client,
                         const struct mqtt_frame *frame);
void bk_subscribe_continue(struct bk_core *core, struct bk_client *client);
void bk_subscribe_abandon(struct bk_pending *pending);
/* Applies the auto-subscribe rules to a session that has just connected. */
void bk_subscribe_automatically(struct bk_core *core, struct bk_session *session);
