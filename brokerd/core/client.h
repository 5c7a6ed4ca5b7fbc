/* One connection, from its first byte until its last has been written. */
#pragma once

#include "brokerd/core/outbox.h"
#include "brokerd/core/session.h"
#include "common/mqtt/packet.h"

enum bk_client_state {
    BK_CLIENT_NEW, /* awaits CONNECT or, for a bridge, CONNACK */
    BK_CLIENT_LOGGING_IN,
    BK_CLIENT_OPEN,
    BK_CLIENT_CLOSING, /* has left its session, and only finishes writing */
};

/* Why its packets are not being handled at the moment. */
enum bk_stall {
    BK_STALL_LOGIN = 1,
    BK_STALL_FLOOD = 2,
    BK_STALL_STORE = 4,
    BK_STALL_OUTPUT = 8, /* it does not read its acknowledgements */
    BK_STALL_TURN = 16,  /* it has had its share of this turn; see effort.h */
};

/* What a connection may hold without counting towards the totals of buffers.h. */
enum { BK_UNCOUNTED_BYTES = 16 << 10 };

/* What most connections never need. */
struct bk_client_extra {
    struct bk_handshake *handshake; /* while logging in */
    struct bk_bridging *bridging;   /* for a bridge's own connection */
    struct bk_rates *rates;
    struct buf aliases;     /* char *, by alias - 1 */
    size_t skipping;        /* what is still to come of a packet that is passed over */
    uint64_t peer_id;       /* of the broker at the other end, if it is one of ours */
    int64_t resume_ms;      /* under BK_STALL_FLOOD */
    int64_t expires_utc_ms; /* of its token, or 0 */
    enum reason hang_up;    /* how the connection ended, while its last packets are still handled */
};

/* What a connection holds only while something is under way. */
struct bk_pending {
    struct bk_client *client;
    struct bk_outbox out;
    struct list_node in_dirty;
    struct list_node in_holding;
    struct buf stash; /* input, of which the first stash_handled bytes have been dealt with */
    size_t stash_handled;
    struct bk_filter_request *request; /* a SUBSCRIBE or UNSUBSCRIBE that takes several turns */
    uint32_t copied_bytes;             /* of that, or of a large CONNECT that waits for its login */
    struct heap_node by_size;          /* in core->buffers */
    uint64_t connack_change;           /* that its CONNACK waits for, or 0 */
    uint32_t replay_steps;             /* taken in this turn */
    bool connack_promises : 1;         /* a failing store would have refused the CONNECT */
    bool resumed : 1;
    bool counted_as_known : 1;
};

struct bk_client {
    struct bk_core *core;       /* for the callbacks that are given only the client */
    void *conn;                 /* NULL once it is gone */
    struct bk_session *session; /* while open */
    struct bk_pending *pending; /* NULL while it is idle */
    struct bk_client_extra *extra;
    int64_t heard_ms;
    uint64_t messages_received;
    uint64_t messages_sent;
    struct heap_node timer;
    uint32_t max_packet_size; /* that it accepts */
    struct address peer;
    uint16_t keep_alive_s;
    uint16_t window;          /* how many messages it accepts in flight */
    uint16_t receive_maximum; /* these two as it was told */
    uint16_t alias_maximum;
    uint16_t unreleased; /* its QoS 2 publishes that await PUBREL */
    uint8_t version;
    uint8_t state;  /* enum bk_client_state */
    uint8_t stalls; /* enum bk_stall */
    unsigned max_qos : 2;
    bool no_retain : 1;
    bool bridge_level : 1; /* it connected with protocol level 0x83 or 0x84 */
    bool blocked : 1;      /* the socket is full */
    bool paused : 1;
};

/* What the driver calls. The client is valid until io.close is called or bk_client_lost(). */
struct bk_client *bk_client_open(struct bk_core *core, void *conn, const struct address *peer);
void bk_client_received(struct bk_core *core, struct bk_client *client, struct bytes data);
void bk_client_writable(struct bk_core *core, struct bk_client *client);
void bk_client_lost(struct bk_core *core, struct bk_client *client, enum reason why,
                    const char *detail);

/* Ends the connection and reports why; detail may be NULL. A code other than 0 is sent in
 * DISCONNECT, or in CONNACK if that is still owed. The session may be freed at once, the client
 * not before the end of the turn. Never called while a message is being routed. */
void bk_client_close(struct bk_core *core, struct bk_client *client, enum reason why,
                     enum mqtt_code code, const char *detail);
/* The code for a client that is sent away for a reason from outside MQTT. */
enum mqtt_code bk_client_dismissal(enum reason why);
/* Closes it over a packet that is malformed or out of place. */
void bk_client_reject(struct bk_core *core, struct bk_client *client, enum mqtt_code code,
                      const char *detail);

/* Does that unless the status is good. */
static inline bool bk_client_decoded(struct bk_core *core, struct bk_client *client,
                                     struct mqtt_status status)
{
    if (status.code != MQTT_SUCCESS)
        bk_client_reject(core, client, status.code, status.detail);
    return status.code == MQTT_SUCCESS;
}

/* Made on first use. */
struct bk_client_extra *bk_client_extra(struct bk_client *client);
/* Frees it again if the login was all that needed it. */
void bk_client_shed_extra(struct bk_client *client);
/* Every client, as an array that the caller frees. */
struct buf bk_client_all(const struct bk_core *core);
/* Call after changing anything that its timer depends on. */
void bk_client_schedule(struct bk_core *core, struct bk_client *client);
void bk_client_timeout(struct bk_core *core, struct bk_client *client);
/* Does what the end of the turn owes a client in core->dirty, and takes it out. May free it. */
void bk_client_attend(struct bk_core *core, struct bk_client *client);
void bk_client_free(struct bk_core *core, struct bk_client *client);

static inline bool bk_client_has_stash(const struct bk_client *client)
{
    return client->pending && client->pending->stash.len;
}

static inline struct bk_bridging *bk_client_bridging(const struct bk_client *client)
{
    return client->extra ? client->extra->bridging : NULL;
}

static inline uint64_t bk_client_peer_id(const struct bk_client *client)
{
    return client->extra ? client->extra->peer_id : 0;
}

/* Our own bridge's connection, or that of a bridge of another of our brokers. */
static inline bool bk_client_is_bridge(const struct bk_client *client)
{
    return bk_client_bridging(client) || bk_client_peer_id(client);
}
