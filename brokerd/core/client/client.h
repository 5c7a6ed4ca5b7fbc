/* One client's connection, from its first byte until its last has been written. While it is open it
 * is the receiver of its session.
 *
 * A stall is a reason not to handle its packets for the moment. Say that a client may send 100
 * messages a second and sends 150 at once. The 101st sets BK_STALL_FLOOD, and it and the rest are
 * copied to the client's stash. The socket is paused, so TCP slows the sender. When the timer lifts
 * the stall, the end of that turn handles the stash, and reading goes on once it is empty. */
#pragma once

#include "brokerd/core/outbox/outbox.h"
#include "brokerd/core/route/router.h"

enum bk_client_state {
    BK_CLIENT_NEW, /* awaits CONNECT */
    BK_CLIENT_LOGGING_IN,
    BK_CLIENT_OPEN,
    BK_CLIENT_CLOSING, /* has left its session, and only finishes writing */
};

enum bk_stall {
    BK_STALL_LOGIN = 1,
    BK_STALL_FLOOD = 2,
    BK_STALL_STORE = 4,
    BK_STALL_OUTPUT = 8, /* it does not read its acknowledgements */
    BK_STALL_TURN = 16,  /* it has had its share of this turn; see base/effort.h */
};

/* What a connection may hold without being charged for it. */
enum { BK_UNCHARGED_BYTES = 16 << 10 };

/* What most connections never need. */
struct bk_client_extra {
    struct bk_handshake *handshake; /* while logging in */
    struct bk_rates *rates;
    struct buf aliases;     /* char *, by alias - 1 */
    uint64_t broker_id;     /* of the peer, if it is one of our brokers */
    int64_t resume_ms;      /* under BK_STALL_FLOOD */
    int64_t expires_utc_ms; /* of its token, or 0 */
    enum reason hang_up;    /* how the connection ended, while its last packets are still handled */
    /* Of one of our brokers; see incoming_bridge.h. */
    enum reason refusing;
    uint16_t last_packet_id;
    bool went_back;
    bool retries;
};

/* A SUBSCRIBE or UNSUBSCRIBE. */
struct bk_filter_request {
    enum mqtt_type type;
    uint16_t packet_id;
    uint32_t identifier;
    struct bytes items; /* that are still to do; once it is put off, they follow it in memory */
    struct buf codes;   /* of those done */
};

/* What a connection holds only while something is under way. */
struct bk_pending {
    struct bk_client *client;
    struct bk_outbox out;
    struct list_node in_dirty;
    struct list_node in_awaiting_store;
    struct buf stash; /* input, of which the first stash_handled bytes have been dealt with */
    size_t stash_handled;
    struct bk_filter_request *request; /* one that takes several turns */
    uint32_t copied_bytes;             /* of that, or of a large CONNECT that waits for its login */
    uint32_t replay_steps;             /* taken in this turn */
    struct bk_account *charged;        /* for all of these, if they are worth it; a reference */
    uint32_t charged_bytes;
    struct heap_node by_size;
    uint64_t resume_mark;    /* that BK_STALL_STORE lasts until, at least */
    uint64_t connack_change; /* that its CONNACK waits for, or 0 */
    uint8_t connect_request; /* enum bk_request */
    bool resumed;
};

struct bk_client {
    struct bk_receiver receiver;
    void *conn;                 /* NULL once it is gone */
    struct bk_pending *pending; /* NULL while it is idle */
    struct bk_client_extra *extra;
    int64_t heard_ms;
    struct heap_node timer;
    uint32_t max_packet_size; /* that it accepts */
    struct address peer;
    uint16_t keep_alive_s;
    uint16_t window;          /* how many messages it accepts in flight */
    uint16_t receive_maximum; /* these two as it was told */
    uint16_t alias_maximum;
    uint16_t unreleased; /* its QoS 2 publishes that await PUBREL */
    uint8_t version;
    uint8_t state;         /* enum bk_client_state */
    uint8_t stalls;        /* enum bk_stall */
    bool bridge_level : 1; /* it connected with protocol level 0x83 or 0x84 */
    bool blocked : 1;      /* the socket is full */
    bool paused : 1;
    uint8_t entrance : 3; /* see bk_connection_open() */
};

/* A client finds the layer's state through its type, which spares each one a pointer. */
struct bk_client_type {
    struct bk_receiver_type receiver;
    struct bk_clients *clients;
};

struct bk_clients {
    struct bk_base *base;
    struct bk_accounts *accounts;
    struct bk_sessions *sessions;
    struct bk_router *router;
    struct bk_client_type types[2]; /* by whether the client is one of our brokers */
    struct heap timers;             /* holds every client, if only at BK_NEVER */
    struct list dirty; /* of struct bk_pending: with something to do as the turn ends */
    struct list awaiting_store;
    struct buf incoming_properties; /* of the PUBLISH that is being handled */
    struct buf outgoing_properties; /* of the one that is being encoded */
    bool invites_bridges;
};

struct bk_client *bk_client_new(struct bk_clients *clients, void *conn, const struct address *peer);
/* It has closed, or its core is being freed. */
void bk_client_free(struct bk_clients *clients, struct bk_client *client);
/* Every client, as an array that the caller frees. */
struct buf bk_client_all(const struct bk_clients *clients);

/* Made on first use. */
struct bk_client_extra *bk_client_extra(struct bk_client *client);
/* Frees it again if the login was all that needed it. */
void bk_client_shed_extra(struct bk_client *client);

struct bk_pending *bk_client_new_pending(struct bk_clients *clients, struct bk_client *client);
/* Discards client->pending with all that it holds. */
void bk_client_free_pending(struct bk_clients *clients, struct bk_client *client);
void bk_client_drop_request(struct bk_pending *pending);
/* Charges what client->pending holds now, in place of what it held. */
void bk_client_charge_buffers(struct bk_clients *clients, struct bk_client *client);

/* These are BK_NEVER where they do not apply. */
int64_t bk_client_silence_deadline_ms(const struct bk_clients *clients,
                                      const struct bk_client *client);
int64_t bk_client_token_deadline_ms(const struct bk_clients *clients,
                                    const struct bk_client *client);
int64_t bk_client_deadline_ms(const struct bk_clients *clients, const struct bk_client *client);
/* Call after changing anything that its deadline depends on. */
void bk_client_schedule(struct bk_clients *clients, struct bk_client *client);
/* Lifts a stall, and has the packets that waited handled at the end of the turn. */
void bk_client_unstall(struct bk_clients *clients, struct bk_client *client, enum bk_stall stall);

/* Has the client looked at when the turn ends; until then it has the result as client->pending. */
static inline struct bk_pending *bk_client_touch(struct bk_clients *clients,
                                                 struct bk_client *client)
{
    struct bk_pending *pending =
        client->pending ? client->pending : bk_client_new_pending(clients, client);
    if (!list_linked(&pending->in_dirty))
        list_append(&clients->dirty, &pending->in_dirty);
    return pending;
}

static inline struct bk_clients *bk_clients_of(const struct bk_client *client)
{
    return CONTAINER_OF(client->receiver.type, struct bk_client_type, receiver)->clients;
}

/* The connection of a client's session, or NULL if it has none here. */
static inline struct bk_client *bk_client_of(const struct bk_session *session)
{
    return session->receiver && !session->receiver->type->stands_in
               ? CONTAINER_OF(session->receiver, struct bk_client, receiver)
               : NULL;
}

/* NULL unless it is open. */
static inline struct bk_session *bk_client_session(const struct bk_client *client)
{
    return client->receiver.session;
}

static inline bool bk_client_has_stash(const struct bk_client *client)
{
    return client->pending && client->pending->stash.len;
}

static inline uint64_t bk_client_broker_id(const struct bk_client *client)
{
    return client->extra ? client->extra->broker_id : 0;
}

/* Tells the world outside the core. Its session is still online. */
void bk_client_announce(const struct bk_clients *clients, const struct bk_client *client,
                        enum reason left, bool clean_start);
