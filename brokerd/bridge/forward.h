/* What a bridge does to the messages that cross it: hooks of core/bridging.h, for a bk_link. */
#pragma once

#include "brokerd/core/bridging.h"

bool bk_forward_outgoing(void *context, const struct bk_content *content, struct bk_terms *terms);
/* The same for a message that is in the queue already, with no record of the rule that put it
 * there. */
bool bk_forward_stored(void *context, const struct bk_content *content, struct bk_terms *terms);
void bk_forward_sending(void *context, const struct mqtt_publish *packet);
bool bk_forward_incoming(void *context, struct bk_content *content);
