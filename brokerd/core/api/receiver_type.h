/* Routing ends at a receiver: something that has a session, and so subscriptions and a queue. It
 * says when it has room, is handed messages, and settles each one. The core stores its queue, holds
 * it to the limits, and counts what it loses.
 *
 * MQTT connections and shared groups are receivers inside the core. Others, such as a bridge or a
 * watch, attach to a session by name: see core/receiver.h. */
#pragma once

#include "brokerd/core/api/content.h"
#include "common/base/address.h"

struct bk_delivery;
struct bk_origin;
struct bk_session;

/* Each kind of session has its own names. Stored in broker.db: the values never change. */
enum {
    BK_KIND_CLIENT = 0,
    BK_KIND_GROUP = 1,
    BK_KIND_WILL = 3,    /* see route/will.h */
    BK_KIND_RETURNS = 7, /* see replica/returns.h */
    /* A type of named receiver takes any other number below this, and lists it here: 2 is a bridge,
     * 4 a watch, 5 a sink and 6 the history. */
    BK_KIND_COUNT = 16,
};

/* How one message goes to one receiver. It is queued and stored with these. */
struct bk_delivery_options {
    uint8_t qos;
    uint8_t granted; /* the subscription's QoS, which the ACL may ask for */
    bool retain;
    struct bytes identifiers; /* subscription identifiers, encoded as properties */
    struct bytes topic;       /* if not empty, what the receiver gets in place of the message's */
    struct bk_origin *origin; /* the shared group that chose this receiver, or NULL */
};

/* A message that is being handed to a receiver. It is valid during that call. */
struct bk_handover {
    struct bk_content *content;
    const struct bk_delivery_options *options;
    bool queued; /* it has waited in the queue */
    bool again;  /* it was in flight when the receiver last went offline */

    /* The core's own. */
    bool kept;
    struct bk_delivery *delivery;
};

/* What a receiver gets for keeping a message in flight. */
struct bk_ticket {
    uint16_t packet_id; /* names the message until it is settled */
    bool await_store; /* to pass it on exactly once, wait until the changes so far are committed */
};

/* Embedded in the receiver, and written only by the core. */
struct bk_receiver {
    const struct bk_receiver_type *type;
    struct bk_session *session; /* NULL while it has none */
};

/* Only send is required. None of these may publish, subscribe or settle: the core may be in the
 * middle of routing. They may keep the message, count a loss and defer a task. */
struct bk_receiver_type {
    uint8_t kind;
    const char *label;  /* shown in front of its name, as in "bridge:cloud" */
    bool stored;        /* its session outlives a restart, with all that waits at QoS 1 or 2 */
    bool needs_sender;  /* content.sender and sender_name must reach it */
    bool relays;        /* it carries messages to or from another broker, and may close a loop */
    bool observer;      /* it only looks on, and is not counted among a message's receivers */
    bool on_every_node; /* in a cluster, a stored one is otherwise served by the leader alone */
    bool stands_in;     /* for a client that is connected to another node */

    /* A message matches its subscriptions; it may be offline. May change the QoS, the retain flag
     * and the topic, whose storage must last until the next call. False lets the message go. */
    bool (*accept)(struct bk_receiver *receiver, const struct bk_content *content,
                   struct bk_delivery_options *options);
    /* Whether it can take a message now; without this it always can. Otherwise messages wait. */
    bool (*has_room)(struct bk_receiver *receiver, uint8_t qos);
    /* The message is done with when this returns, unless it has been kept in flight. Any reason but
     * REASON_NONE gives it up. */
    enum reason (*send)(struct bk_receiver *receiver, struct bk_handover *handover);
    /* For one that keeps messages at QoS 2: the message has left the queue, and only its packet id
     * is still held. In MQTT this is the time for PUBREL. */
    void (*release)(struct bk_receiver *receiver, uint16_t packet_id);
    /* For one that publishes what it makes of other messages: a number that the message which it is
     * publishing now shares with those that it seems to stem from. See loops/loops.h. */
    uint64_t (*lineage)(const struct bk_receiver *receiver);
    /* The address for its events. */
    const struct address *(*peer)(const struct bk_receiver *receiver);

    /* For MQTT connections: take what waits before the turn ends; and go offline now. */
    void (*wake)(struct bk_receiver *receiver);
    void (*dismiss)(struct bk_receiver *receiver, enum reason why);
};
