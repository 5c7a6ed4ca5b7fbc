/* A retained message from the peer, on a topic whose change here has yet to cross. It may be news
 * that the peer had queued, or an old value from a fetch, and nothing tells which. So it is
 * delivered but not retained: ours stays, and ends up on both sides.
 *
 * Subscribers have then last heard a value that does not hold. The topic gets a note, and they hear
 * ours once more: as the next fetch brings it back, or else when the audit ends. */
#pragma once

#include "brokerd/bridge/link.h"

/* topic is that of content, once rewritten. */
void bk_overrule(struct bk_link *link, struct bk_content *content, struct bytes topic);
/* A fetch has brought our own value back. True if subscribers are owed it. */
bool bk_overrule_admits(struct bk_link *link, struct bk_content *content, struct bytes topic);
/* Delivers up to `most` of the values that are still owed. False if there may be more. One that is
 * paged out or refused is left to the next audit. */
bool bk_overrule_restate(struct bk_link *link, size_t most);
