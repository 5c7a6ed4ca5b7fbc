/* A bridge's life: its settings, dialling its peer, and backing off when that fails. */
#pragma once

#include "brokerd/bridge/link.h"

struct bk_link *bk_link_new(struct bk_broker *broker, const char *name);
/* Starts afresh with these settings, and keeps the queue. Takes tls. */
void bk_link_configure(struct bk_link *link, const struct bridge_config *config, SSL_CTX *tls);
/* Hangs up if this node no longer leads, and goes on from the last leader's notes if it now does.
 */
void bk_link_follow_lead(struct bk_link *link);
/* With for_good, a 5.0 peer is asked to discard our session. It is freed as the loop runs. */
void bk_link_close(struct bk_link *link, bool for_good);
