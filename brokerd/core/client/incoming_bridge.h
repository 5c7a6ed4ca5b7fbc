/* What we do for a client that is another broker's bridge, so that our trouble costs it neither a
 * message nor their order. */
#pragma once

#include "brokerd/core/client/client.h"
#include "common/mqtt/packet.h"

/* Has our bridges that speak 3.1.1 come back with 5.0, now and as they connect; see api/path.h. */
void bk_incoming_bridge_invite_all(struct bk_clients *clients, bool invites);
/* Whether its CONNECT shows that it is a bridge. will_topic is empty if it has no will. */
bool bk_incoming_bridge_shows(const struct bk_client *client, struct bytes will_topic);
/* For any client, once its CONNACK is queued. */
void bk_incoming_bridge_admitted(struct bk_clients *clients, struct bk_client *client);

/* Why a message at QoS 1 or 2 must not pass one that was refused before it, or REASON_NONE. The
 * bridge would send the first again, behind it; or, seeing others taken, would give the first up.
 */
enum reason bk_incoming_bridge_refusal(struct bk_clients *clients, struct bk_client *client,
                                       uint16_t packet_id);
/* That message has been refused for itself. */
void bk_incoming_bridge_refused(struct bk_client *client, enum reason why);
