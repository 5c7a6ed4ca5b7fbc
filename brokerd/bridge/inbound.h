/* Messages from the peer. */
#pragma once

#include "brokerd/bridge/link.h"

void bk_link_receive_publish(struct bk_link *link, const struct mqtt_frame *frame);
void bk_link_receive_pubrel(struct bk_link *link, const struct mqtt_frame *frame);
/* Counts and refuses one that was too large to read. */
void bk_link_receive_oversized(struct bk_link *link, struct bytes topic, uint8_t qos,
                               uint16_t packet_id);
