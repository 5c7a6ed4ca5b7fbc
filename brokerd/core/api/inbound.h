/* What any MQTT connection makes of the packets that it receives. */
#pragma once

#include "brokerd/core/api/content.h"
#include "common/mqtt/packet.h"

/* Borrows from publish, and from scratch, which it may overwrite. from_broker says that the peer is
 * one of our brokers. */
void bk_inbound_content(const struct mqtt_publish *publish, int64_t now_ms, bool from_broker,
                        struct buf *scratch, struct bk_content *content);
/* The code of the PUBACK or PUBREC for a publish. */
enum mqtt_code bk_inbound_code(enum reason refusal);
/* The reason for closing a connection over a packet that fails with this code. */
enum reason bk_inbound_rejection(enum mqtt_code code);
