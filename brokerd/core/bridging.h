/* What the core does for a bridge. A bridge is a session whose connection we dialled: the core
 * keeps and stores its queue, runs the QoS exchanges both ways, obeys the peer's limits, times out
 * a silent peer, and handles elx-path (path.h). The bridge shakes hands, subscribes, pings, and
 * maps topics.
 *
 * The connection is an ordinary client (client.h): pass it the socket's events with
 * bk_client_received(), bk_client_writable() and bk_client_lost(), and end it with
 * bk_client_close(). */
#pragma once

#include "brokerd/core/client.h"
#include "brokerd/core/queue.h"

struct bk_bridging_hooks {
    /* CONNACK, SUBACK, UNSUBACK or PINGRESP, still to be decoded. May close the client. */
    void (*packet)(void *bridge, const struct mqtt_frame *frame);
    /* A message is for the bridge. Sets terms->topic, to storage of its own, and may lower the QoS
     * and clear the retain flag; the message is queued and stored on those terms. False lets it go.
     * May call bk_session_drop(), and nothing else of the core. */
    bool (*outgoing)(void *bridge, const struct bk_content *content, struct bk_terms *terms);
    /* A message is leaving, perhaps again (dup). May lower client->window. Must not call the core.
     */
    void (*sending)(void *bridge, const struct mqtt_publish *packet);
    /* A message has arrived. May do to content what outgoing does to terms; the new topic must be a
     * valid name. False acknowledges it and lets it go. May call bk_session_drop() too. */
    bool (*incoming)(void *bridge, struct bk_content *content);
    /* The client has closed, for whatever reason, and must not be used to send. The socket's events
     * must still reach it until the core calls io.close, which is bk_conn_close(), so make the
     * client itself the conn's user. detail may be NULL. Must not call the core. */
    void (*closed)(void *bridge, enum reason why, const char *detail);
    /* May be NULL. The peer has answered a PUBLISH with code. For a refusal, true puts the message
     * at the back of the queue instead of dropping it. Must not call the core. */
    bool (*answered)(void *bridge, uint64_t message_id, uint8_t code);
};

/* Embedded in the bridge, and left in place while it has a session or a client. */
struct bk_bridging {
    const struct bk_bridging_hooks *hooks;
    void *bridge;
    struct bk_session *session; /* set by bk_bridging_claim() */
};

struct bk_bridging_filter {
    struct bytes filter;
    uint8_t qos;
    bool anew; /* counts as new, even if the session has it */
};

/* Finds the stored session of that name, or makes one. From then on it queues what its filters
 * match, except what the bridge itself brought in. */
void bk_bridging_claim(struct bk_core *core, struct bk_bridging *bridging, struct bytes name);
/* Makes these its filters. New ones are owed the retained messages if with_retained. */
void bk_bridging_subscribe(struct bk_core *core, struct bk_bridging *bridging,
                           const struct bk_bridging_filter *filters, size_t count,
                           bool with_retained);
/* Gives a topic to each queued message that has none: those that were queued while no bridge ran
 * the session, or stored by version 1. map stands in for the hook outgoing. */
typedef bool bk_bridging_map_fn(void *bridge, const struct bk_content *content,
                                struct bk_terms *terms);
void bk_bridging_map_queued(struct bk_core *core, struct bk_bridging *bridging,
                            bk_bridging_map_fn *map);
/* Owes every filter the retained messages again: for a peer that has lost its session. */
void bk_bridging_replay(struct bk_core *core, struct bk_bridging *bridging);
/* Lets go of the session, after its client has been closed. It stays stored, and goes on queuing.
 */
void bk_bridging_release(struct bk_bridging *bridging);
/* Erases the bridge sessions that are not claimed, with their queues. */
void bk_bridging_prune(struct bk_core *core);

/* Sends CONNECT on a new connection; in 5.0 the core adds the user property that says who we are.
 * The peer has connectTimeoutSeconds to answer. */
struct bk_client *bk_bridging_connect(struct bk_core *core, struct bk_bridging *bridging,
                                      void *conn, const struct address *peer,
                                      const struct mqtt_connect *connect);
/* The peer said yes: joins the client to the session, and messages start to flow. Afterwards
 * client->keep_alive_s is the interval to ping at, and client->window may be lowered, as to 1 to
 * find a message that the peer will not take. */
void bk_bridging_accepted(struct bk_core *core, struct bk_client *client,
                          const struct mqtt_connack *connack);
/* Sends one encoded packet. */
void bk_bridging_send(struct bk_core *core, struct bk_client *client, struct bytes packet);

/* The id of the oldest message that was sent and not acknowledged, or 0; and, while there is no
 * client, giving up on it or moving it to the back of the queue. */
uint64_t bk_bridging_oldest_unacknowledged(const struct bk_bridging *bridging);
void bk_bridging_drop_oldest(struct bk_core *core, struct bk_bridging *bridging, enum reason why);
void bk_bridging_put_off_oldest(struct bk_core *core, struct bk_bridging *bridging);

/* For the rest of the core: has session's bridge, if any, set the terms. False if it declines. */
static inline bool bk_bridging_map(const struct bk_session *session,
                                   const struct bk_content *content, struct bk_terms *terms)
{
    const struct bk_bridging *bridging =
        session->kind == BK_SESSION_BRIDGE && session->extra ? session->extra->bridging : NULL;
    return !bridging || bridging->hooks->outgoing(bridging->bridge, content, terms);
}

/* True if d's message has been queued again. */
bool bk_bridging_answered(struct bk_core *core, struct bk_client *client,
                          const struct bk_delivery *d, uint8_t code);
/* Refuses a PUBLISH that is too large without keeping it; closing would only make the peer send it
 * again. Returns how many of the bytes that have arrived it used: 0 until the packet id is there.
 */
size_t bk_bridging_pass_over(struct bk_core *core, struct bk_client *client,
                             struct mqtt_frame frame, size_t arrived);
