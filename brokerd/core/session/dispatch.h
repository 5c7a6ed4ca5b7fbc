/* Handing messages to a session's receiver, and settling those that it keeps in flight. What cannot
 * go at once waits in the queue, until route/pump.h finds room for it. */
#pragma once

#include "brokerd/core/session/session.h"

/* Has the receiver adjust options. False if it does not want the message. */
static inline bool bk_dispatch_accepts(struct bk_session *session, const struct bk_content *content,
                                       struct bk_delivery_options *options)
{
    struct bk_receiver *receiver = session->receiver;
    return !receiver || !receiver->type->accept ||
           receiver->type->accept(receiver, content, options);
}

/* Sends content, or queues it, or drops it. The session may read it, and has accepted it. */
void bk_dispatch(struct bk_sessions *sessions, struct bk_session *session,
                 struct bk_content *content, const struct bk_delivery_options *options);

/* Whether the receiver can take a message of this QoS now. */
bool bk_dispatch_has_room(struct bk_sessions *sessions, struct bk_session *session, uint8_t qos);
/* The same, with nothing ahead of the message. */
bool bk_dispatch_ready(struct bk_sessions *sessions, struct bk_session *session, uint8_t qos);
/* Sends content ahead of whatever waits. There is room. */
void bk_dispatch_now(struct bk_sessions *sessions, struct bk_session *session,
                     struct bk_content *content, const struct bk_delivery_options *options);
/* Sends, or drops, the first delivery that must be sent again or else waits. False if there is
 * none, there is no room for it, or it must first be read; the session is then woken later. */
bool bk_dispatch_first(struct bk_sessions *sessions, struct bk_session *session);
/* False if the message's body must first be read; the session is then woken later. */
bool bk_dispatch_load(struct bk_sessions *sessions, struct bk_session *session,
                      struct bk_message *message);

/* From within the receiver's send: keeps the message in flight, at QoS 1 or 2. */
struct bk_ticket bk_dispatch_keep(struct bk_sessions *sessions, struct bk_session *session,
                                  struct bk_handover *handover, uint8_t qos);
/* Takes out the message in flight with this packet id, or returns NULL. */
struct bk_delivery *bk_dispatch_take(struct bk_sessions *sessions, struct bk_session *session,
                                     uint16_t packet_id);
/* Settles one that has been taken out. If it went out at QoS 2 the far end may hold its packet id,
 * and so it is released instead of freed. */
void bk_dispatch_settle(struct bk_sessions *sessions, struct bk_session *session,
                        struct bk_delivery *d, enum reason why);
/* Whether this packet id has been released, and is still held. */
bool bk_dispatch_released(struct bk_sessions *sessions, struct bk_session *session,
                          uint16_t packet_id);
/* Frees such an id; any other is ignored. */
void bk_dispatch_complete(struct bk_sessions *sessions, struct bk_session *session,
                          uint16_t packet_id);
/* For a receiver that has come online: tells it of each id that was released before. */
void bk_dispatch_resume(struct bk_session *session);

/* Whether as many again as wait, each like this one, would pass a limit of its queue. */
bool bk_dispatch_is_half_full(struct bk_sessions *sessions, struct bk_session *session,
                              const struct bk_content *content);
