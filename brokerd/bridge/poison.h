/* Poison messages. A 3.1.1 peer can refuse a message only by hanging up, and would be sent the same
 * one for ever. A bad network looks much the same, and must cost nothing. So a message is given up
 * only after it has been sent alone, on a link that had just answered a ping, and the peer hung up
 * each time. */
#pragma once

#include "brokerd/bridge/link.h"

/* An accepted connection has ended. */
void bk_poison_closed(struct bk_link *link, bool by_peer);
void bk_poison_before_dialling(struct bk_link *link);
void bk_poison_accepted(struct bk_link *link);
/* PINGRESP has arrived. */
void bk_poison_ponged(struct bk_link *link);
