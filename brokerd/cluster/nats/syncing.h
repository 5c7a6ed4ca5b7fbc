/* Whether the NATS servers sync each write. Only their system account can ask, unless it exports
 * $SYS.REQ.SERVER.PING.JSZ to ours. */
#pragma once

#include "brokerd/cluster/nats/channel.h"

/* Asks all servers, and brings the status up to date. It blocks for up to a second. */
void bk_syncing_check(struct bk_channel *channel);
