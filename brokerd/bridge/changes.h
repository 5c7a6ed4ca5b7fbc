/* The retained values that the peer may have missed. A queue does not keep QoS 0 through an outage,
 * and can overflow. So each topic whose retained message is to cross gets a note. That goes when
 * the message is in flight at QoS 1 or 2, or when the peer has answered a ping behind it.
 *
 * After an outage, or a loss, the bridge lets its queue run out. Whatever is then still noted has
 * been missed, and is sent with its present value, or as a deletion. */
#pragma once

#include "brokerd/bridge/link.h"

void bk_changes_init(struct bk_link *link);
/* This node has taken the lead of its cluster. */
void bk_changes_take_over(struct bk_link *link);
void bk_changes_connected(struct bk_link *link);
void bk_changes_closed(struct bk_link *link);
void bk_changes_ponged(struct bk_link *link);

/* A retained message has been accepted for the peer. */
void bk_changes_note(struct bk_link *link, const struct bk_content *content);
/* The same at QoS 0, on a node that does not lead. Nobody notes it if the leader has died and that
 * is not yet known, so the topic is remembered for a while. */
void bk_changes_remember(struct bk_link *link, struct bytes topic);
/* It has been sent, at QoS 0 unless `surely`; or it can never be. */
void bk_changes_sent(struct bk_link *link, const struct bk_content *content, bool surely);
/* Whether our value of this local topic has yet to reach the peer. */
bool bk_changes_pending(struct bk_link *link, struct bytes topic);
/* Sends the topic's value as a new message, or a deletion if it has none. */
void bk_changes_resend(struct bk_link *link, struct bytes topic);
/* Sends a value that came from the peer, and that it has lost. The topic must have one. */
void bk_changes_give_back(struct bk_link *link, struct bytes topic);
