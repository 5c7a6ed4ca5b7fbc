/* What a bridge does when its peer does not take a message: by a reason code, by hanging up, or by
 * silence. Mostly the peer is busy or its disk is full, and that must cost neither a message nor
 * their order. So the bridge stops, pauses, and starts again with the oldest, alone.
 *
 * But the peer may never take that one, and it looks just the same. Only the fate of other messages
 * tells the two apart. So once it has been refused alone three times, a refusal is followed at once
 * by a later message, as a probe. If the peer takes that, and after a pause refuses the oldest
 * again, the oldest is given up. Since the probe comes hard on a refusal, the end of an outage is
 * very unlikely to let it overtake.
 *
 * Two codes need more care. A quota may be one topic's, and pass only after others have been taken,
 * so no probe is sent for a quarter of an hour. And "not authorized" often goes for many messages,
 * so it is judged by topic (denials.h), and probes pass over the topics that have been tried.
 *
 * Messages that must keep their place meanwhile are parked: they count as in flight, but are not
 * sent.
 */
#pragma once

#include "brokerd/bridge/link.h"

/* Forgets all, for new settings. */
void bk_flow_reset(struct bk_link *link);
/* True if it wants to be connected again at once. */
bool bk_flow_closed(struct bk_link *link, bool by_peer);
void bk_flow_before_dialling(struct bk_link *link);
void bk_flow_connected(struct bk_link *link);
void bk_flow_ponged(struct bk_link *link);

bool bk_flow_has_room(struct bk_link *link, uint8_t qos);
/* Whether a message with a QoS is to be parked, and not sent. If so, it is counted. */
bool bk_flow_parks(struct bk_link *link, const struct bk_handover *handover);
/* packet_id is 0 at QoS 0. */
void bk_flow_sent(struct bk_link *link, uint64_t message_id, uint16_t packet_id);
/* A message leaves the queue with no answer from the peer. */
void bk_flow_forget(struct bk_link *link, uint64_t message_id);
/* These two settle the message, or leave it for later. */
void bk_flow_taken(struct bk_link *link, struct bk_in_flight message);
void bk_flow_refused(struct bk_link *link, struct bk_in_flight message, const struct mqtt_ack *ack);

/* Whether no message is being held back. */
static inline bool bk_flow_is_smooth(const struct bk_link *link)
{
    return link->flow.phase == BK_FLOW_OPEN && !link->flow.stuck.message_id;
}
