/* Brings our copies of the peer's retained values up to date after each outage, since the peer does
 * not queue QoS 0 either.
 *
 * Once both backlogs have crossed, the bridge subscribes again, and so fetches all those values. Of
 * each topic, the first message with the retain flag is taken for that copy, and goes no further if
 * nothing has changed. A message that the peer had queued must not be taken for it, so even the
 * first SUBSCRIBE of a connection waits for the peer's backlog, if it would bring any values.
 *
 * A value that we hold and the peer has not sent may have been deleted. But peers cut a long replay
 * short, and some replay nothing to a wildcard, so it is looked up by its own name first. If it is
 * really gone, we delete what came from the peer, and send again what was published here. A
 * value counts as gone only if the peer lacks it under every name that it may have there. So one
 * that a rewrite rule may have renamed is kept. */
#pragma once

#include "brokerd/bridge/link.h"

void bk_audit_init(struct bk_link *link);
/* Subscribes, now or shortly. stand is the result of bk_filters_connected(). */
void bk_audit_connected(struct bk_link *link, bool stand, bool session_present);
void bk_audit_closed(struct bk_link *link);
void bk_audit_ponged(struct bk_link *link);

static inline bool bk_audit_runs(const struct bk_link *link)
{
    return link->audit.phase != BK_AUDIT_IDLE;
}

/* While it runs, for each message from the peer, with its local topic. False lets it go. */
bool bk_audit_admits(struct bk_link *link, struct bk_content *content, struct bytes remote_topic);
