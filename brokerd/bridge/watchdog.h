/* Times every acknowledgement that the peer owes. The time runs from its answer to a ping that
 * followed, so a slow link is not taken for a peer that discards. When it is up, the connection is
 * ended: only a new one lets a message be sent again. */
#pragma once

#include "brokerd/bridge/link.h"

enum { BK_WATCHDOG_TICK_MS = 500 };

/* Forgets all, for new settings. */
void bk_watchdog_reset(struct bk_link *link);
void bk_watchdog_connected(struct bk_link *link);

/* Something has been sent that the peer must answer. */
static inline void bk_watchdog_arm(struct bk_link *link)
{
    if (!link->watchdog.task.timer.place)
        bk_link_defer(link, &link->watchdog.task, BK_WATCHDOG_TICK_MS);
}
