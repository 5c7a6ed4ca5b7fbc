/* Messages on their way to the peer: the bridge as a receiver, and the peer's acknowledgements. */
#pragma once

#include "brokerd/bridge/link.h"

extern const struct bk_receiver_type bk_outbound_type;

/* Gives a topic at the peer to the queued messages that have no record of the rule that queued
 * them.
 */
void bk_outbound_revise(struct bk_link *link);
/* PUBACK, PUBREC or PUBCOMP. */
void bk_outbound_acknowledged(struct bk_link *link, const struct mqtt_frame *frame);
