/* A 5.0 peer that is short of disk or of quota refuses every message for a while, with the same
 * codes that it may use for one that it will never take. Only the fate of other messages tells the
 * two apart. So a refused message goes to the back of the queue, and is given up once the peer
 * refuses it after taking a later one. */
#pragma once

#include "brokerd/bridge/link.h"

/* The peer has answered a PUBLISH with code. True if the message is to be tried again. */
bool bk_refusal_answered(struct bk_link *link, uint64_t message_id, uint8_t code);
