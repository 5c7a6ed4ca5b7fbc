/* How a bridge's connection begins and ends. */
#pragma once

#include "brokerd/bridge/link.h"

/* On a stream that has just opened. */
void bk_link_send_connect(struct bk_link *link);
void bk_link_receive_connack(struct bk_link *link, const struct mqtt_frame *frame);
/* With for_good, a 5.0 peer is asked to discard our session. */
void bk_link_send_disconnect(struct bk_link *link, bool for_good);
