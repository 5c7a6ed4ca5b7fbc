/* What a bridge says to its peer as an MQTT client, messages aside. */
#pragma once

#include "brokerd/bridge/link.h"

/* On a stream that has just opened. */
void bk_link_send_connect(struct bk_link *link);
void bk_link_receive_connack(struct bk_link *link, const struct mqtt_frame *frame);
void bk_link_receive_suback(struct bk_link *link, const struct mqtt_frame *frame);
void bk_link_receive_unsuback(struct bk_link *link);
/* With for_good, a 5.0 peer is asked to discard our session. */
void bk_link_send_disconnect(struct bk_link *link, bool for_good);
void bk_link_receive_disconnect(struct bk_link *link, const struct mqtt_frame *frame);
