/* A bridge's subscriptions at its peer. Each filter that the peer may have is noted, so one that
 * the rules no longer need is removed there, whenever the edit was made. */
#pragma once

#include "brokerd/bridge/link.h"

/* The mapping is new. */
void bk_filters_configured(struct bk_link *link);
/* Which retained messages a SUBSCRIBE asks for. In 3.1.1 it always brings them all. */
enum bk_fetch { BK_FETCH_ALL, BK_FETCH_IF_NEW, BK_FETCH_NONE };

/* Removes the filters that are obsolete. True if the peer already has the others as they should be.
 * bk_filters_subscribe() must follow. */
bool bk_filters_connected(struct bk_link *link, bool session_present);
void bk_filters_subscribe(struct bk_link *link, enum bk_fetch fetch);
/* Forgets the requests that were not answered. */
void bk_filters_closed(struct bk_link *link, bool by_peer);

/* Subscribes to every filter again, for its retained messages. */
void bk_filters_fetch(struct bk_link *link);
/* Subscribes to one topic, for the same; bk_filters_remove() ends that. */
void bk_filters_look_up(struct bk_link *link, struct bytes topic, uint8_t qos);
/* Whether it is a live message that came for a look-up alone. Its rule brings it too. */
bool bk_filters_is_spare_copy(const struct mqtt_publish *publish);
/* Does nothing to a filter of the rules. */
void bk_filters_remove(struct bk_link *link, struct bytes filter);

/* SUBACK or UNSUBACK. */
void bk_filters_answered(struct bk_link *link, const struct mqtt_frame *frame);
