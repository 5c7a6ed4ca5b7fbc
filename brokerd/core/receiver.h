/* Named receivers: those that live outside the core, such as bridges and watches. The type of one
 * (api/receiver_type.h) says how it takes messages; these functions are how it acts. The least that
 * one does is to attach, subscribe and go online: docs/dev/extending.md has an example. */
#pragma once

#include "brokerd/core/api/receiver_type.h"
#include "brokerd/core/api/stats.h"

struct bk_accounts;
struct bk_core;
struct bk_rates;
struct tree_node;
struct rights;

/* Finds the session of that kind and name, or makes one. It starts offline, and has every right.
 * receiver stays in place, and type is borrowed, until it is detached or erased. */
void bk_receiver_attach(struct bk_core *core, struct bk_receiver *receiver,
                        const struct bk_receiver_type *type, struct bytes name);
/* Lets go of the session, which goes on queuing. */
void bk_receiver_detach(struct bk_core *core, struct bk_receiver *receiver);
/* Ends the session; what it had queued is counted as lost. */
void bk_receiver_erase(struct bk_core *core, struct bk_receiver *receiver);
/* Does that to the sessions of this type that nothing is attached to. */
void bk_receiver_prune(struct bk_core *core, const struct bk_receiver_type *type);

struct bk_receiver_filter {
    struct bytes filter; /* valid */
    uint8_t qos;         /* the highest at which it gets them; only 1 and 2 are ever stored */
    bool anew;           /* counts as new, even if the session has it */
};

/* Makes these its filters. New ones are owed the retained messages if with_retained. It is never
 * sent what it has published itself, and the retain flag reaches it as published. */
void bk_receiver_subscribe(struct bk_core *core, struct bk_receiver *receiver,
                           const struct bk_receiver_filter *filters, size_t count,
                           bool with_retained);
/* Owes one of its filters the retained messages again, but for those that are in its queue. */
void bk_receiver_replay(struct bk_core *core, struct bk_receiver *receiver, struct bytes filter);
/* Hands it a message that nobody else gets, behind those that wait, and through its accept. content
 * is a retained message, or is filled in as for bk_core_publish(). False if it was not accepted. */
bool bk_receiver_offer(struct bk_core *core, struct bk_receiver *receiver,
                       struct bk_content *content, uint8_t qos);
/* While offline: passes each queued message that has no topic of its own through accept. Those are
 * the ones that were queued while nothing was attached, or stored by version 1. Their payloads may
 * be paged out. */
void bk_receiver_revise(struct bk_core *core, struct bk_receiver *receiver,
                        bool (*accept)(struct bk_receiver *, const struct bk_content *,
                                       struct bk_delivery_options *));

/* Offline, it is sent nothing, and QoS 0 is dropped. What was in flight is sent again later. */
void bk_receiver_set_online(struct bk_core *core, struct bk_receiver *receiver, bool online);
/* It has room again: what waits is sent before this turn ends. Settling a message implies this. */
void bk_receiver_wake(struct bk_core *core, struct bk_receiver *receiver);

/* From within accept: the groups and attributes of the message's sender, or NULL. No queue keeps
 * them. */
const struct rights *bk_receiver_sender_rights(const struct bk_core *core);

/* From within send: keeps the message in flight, at QoS 1 or 2, until it is settled. */
struct bk_ticket bk_receiver_keep(struct bk_core *core, struct bk_receiver *receiver,
                                  struct bk_handover *handover, uint8_t qos);

struct bk_in_flight {
    uint16_t packet_id; /* 0 if there is no such message */
    uint8_t qos;
    bool released;       /* only its packet id is left */
    uint64_t message_id; /* rises in the order of publishing; 0 once released */
};

struct bk_in_flight bk_receiver_find(const struct bk_receiver *receiver, uint16_t packet_id);
/* Of one that is in flight and not released, with the topic that it was sent under. */
struct bk_content bk_receiver_in_flight_content(const struct bk_receiver *receiver,
                                                uint16_t packet_id);
/* The topic that it was published on, whatever the receiver calls it. */
struct bytes bk_receiver_in_flight_own_topic(const struct bk_receiver *receiver,
                                             uint16_t packet_id);
/* The first that was sent, of those that have not been settled. */
struct bk_in_flight bk_receiver_oldest(const struct bk_receiver *receiver);
/* The first that was released, of those whose packet id is still held; or 0. */
uint16_t bk_receiver_oldest_released(const struct bk_receiver *receiver);
/* Has all that is in flight, and not released, sent again in its order. */
void bk_receiver_rewind(struct bk_core *core, struct bk_receiver *receiver);
/* These two ignore a packet id that is not in flight. With REASON_NONE the message is done, and
 * at QoS 2 released; with any other it is given up. */
void bk_receiver_settle(struct bk_core *core, struct bk_receiver *receiver, uint16_t packet_id,
                        enum reason why);
/* Frees the packet id of one that was released. */
void bk_receiver_complete(struct bk_core *core, struct bk_receiver *receiver, uint16_t packet_id);

/* Counts and reports a message that it has lost by itself. */
void bk_receiver_drop(struct bk_core *core, struct bk_receiver *receiver, enum reason why,
                      struct bytes topic);
void bk_receiver_report(struct bk_core *core, const struct bk_receiver *receiver,
                        enum event_type type, enum reason why);

struct bk_receiver_counts {
    size_t subscriptions;
    size_t waiting;
    size_t to_resend;
    size_t in_flight;  /* since it last came online, or released */
    size_t unanswered; /* of those, the ones that are not released */
    uint64_t dropped;
    bool replaying; /* retained messages are still owed to it */
    uint16_t last_packet_id;
};

struct bk_receiver_counts bk_receiver_counts(const struct bk_receiver *receiver);
/* No message so far has a higher id. */
uint64_t bk_receiver_last_message_id(const struct bk_core *core);
/* The member in_flight alone. */
size_t bk_receiver_in_flight(const struct bk_receiver *receiver);

/* Publishes under its name; content is filled in as for bk_core_publish(). *rates starts as NULL,
 * holds the buckets of its connection, and is released with free(). */
struct bk_publish_result bk_receiver_publish(struct bk_core *core, struct bk_receiver *receiver,
                                             struct bk_content *content, struct bk_rates **rates);

/* Whether it has published this retained message (see messages.h), which may be NULL. */
bool bk_receiver_wrote(const struct bk_receiver *receiver, const struct tree_node *retained);
/* The topic that it would publish under, once rewritten. Valid until the core next runs. */
struct bytes bk_receiver_rewritten(struct bk_core *core, const struct bk_receiver *receiver,
                                   const struct bk_content *content);
/* Whether a message under this topic may have been published under another. */
bool bk_receiver_may_be_rewritten(const struct bk_core *core, struct bytes topic);

/* Notes: what it remembers besides its queue, under keys of its own choosing. They are held in
 * memory, stored if its session is, and end with it. What is read is valid until they change. */

/* Empty if there is no such note. */
struct bytes bk_receiver_note(const struct bk_receiver *receiver, struct bytes key);
/* key is not empty. An empty value deletes the note. */
void bk_receiver_set_note(struct bk_core *core, struct bk_receiver *receiver, struct bytes key,
                          struct bytes value);
/* Moves *key to the next one in the order of bytes, and returns its value; empty after the last. */
struct bytes bk_receiver_next_note(const struct bk_receiver *receiver, struct bytes *key);

/* For one that speaks MQTT. */

/* The packet ids of the QoS 2 messages that it has published and that await their PUBREL; they are
 * stored with its session. */
bool bk_receiver_has_receipt(const struct bk_receiver *receiver, uint16_t packet_id);
void bk_receiver_add_receipt(struct bk_core *core, struct bk_receiver *receiver,
                             uint16_t packet_id);
/* False if there was none. */
bool bk_receiver_remove_receipt(struct bk_core *core, struct bk_receiver *receiver,
                                uint16_t packet_id);
void bk_receiver_clear_receipts(struct bk_core *core, struct bk_receiver *receiver);

/* Whether this broker has bridges, which those of other brokers could form a loop with. Any loop
 * that was found is forgotten. */
void bk_receiver_bridges_changed(struct bk_core *core, bool any);
/* Whether a sender of this name is known to be a bridge, ours or another broker's. */
bool bk_receiver_is_bridge(struct bk_core *core, struct bytes name);
/* Names the loop that is being stopped, or is NULL; see loops/loops.h. */
const char *bk_receiver_loop(const struct bk_core *core);

/* Adds its own connections and input to the broker's figures. */
void bk_receiver_count_traffic(struct bk_core *core, uint64_t sockets, struct bk_traffic received);
/* What the functions of outbox/outbox.h take. */
struct bk_accounts *bk_receiver_accounts(struct bk_core *core);
