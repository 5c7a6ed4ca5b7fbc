/* Sending messages to a session's client, and the QoS exchanges that follow. What cannot go at
 * once waits in the queue; it goes in this order: what must be sent again, then the waiting
 * messages and the retained ones that subscriptions are owed, each by its time. */
#pragma once

#include "brokerd/core/client.h"
#include "brokerd/core/queue.h"

/* Sends content, or queues it, or drops it. The receiver may read it. */
void bk_deliver(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                const struct bk_terms *terms);

/* Reports that the ACL keeps a message from session. It was never owed, so it is no loss. */
void bk_delivery_withhold(struct bk_core *core, const struct bk_session *session,
                          struct bytes topic);

/* Whether the client, if any, can take a message of this QoS now. */
bool bk_delivery_has_room(struct bk_core *core, struct bk_session *session, uint8_t qos);
/* The same, with nothing ahead of it. */
bool bk_delivery_ready(struct bk_core *core, struct bk_session *session, uint8_t qos);
/* Sends content ahead of whatever waits. There is room. */
void bk_delivery_start(struct bk_core *core, struct bk_session *session, struct bk_content *content,
                       const struct bk_terms *terms);

/* For one in no list that will not be sent, or not again. The receiver may hold its packet id. */
void bk_delivery_give_up(struct bk_core *core, struct bk_session *session, struct bk_delivery *d);

/* Sends what there is room for. True if it stopped only to give others their turn. */
bool bk_delivery_pump(struct bk_core *core, struct bk_session *session);
/* After CONNACK: sends again the PUBRELs that the last connection left. */
void bk_delivery_resume(struct bk_core *core, struct bk_session *session);

/* PUBACK, PUBREC or PUBCOMP. */
void bk_delivery_acknowledged(struct bk_core *core, struct bk_client *client,
                              const struct mqtt_frame *frame);
