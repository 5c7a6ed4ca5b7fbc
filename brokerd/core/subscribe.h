/* SUBSCRIBE and UNSUBSCRIBE, and the subscriptions that rules make unasked. */
#pragma once

#include "brokerd/core/client.h"

void bk_subscribe_handle(struct bk_core *core, struct bk_client *client,
                         const struct mqtt_frame *frame);
void bk_unsubscribe_handle(struct bk_core *core, struct bk_client *client,
                           const struct mqtt_frame *frame);
/* Applies the auto-subscribe rules to a session that has just connected. */
void bk_subscribe_automatically(struct bk_core *core, struct bk_session *session);
