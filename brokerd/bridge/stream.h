/* A bridge's connection to its peer, on which we are the MQTT client: framing, the outbox and its
 * gate, and the time-outs. It outlives its closing for as long as it has something left to write.
 */
#pragma once

#include "brokerd/core/api/io.h"
#include "brokerd/core/outbox/outbox.h"
#include "brokerd/net/net.h"

struct bk_core;

/* None is called once the stream has closed. */
struct bk_stream_handler {
    /* One that a server may send at this point. May close the stream. */
    void (*packet)(void *user, const struct mqtt_frame *frame);
    /* A PUBLISH larger than maxPacketSize, which is then skipped: closing would only make the peer
     * send it again. packet_id is 0 at QoS 0. */
    void (*oversized)(void *user, struct bytes topic, uint8_t qos, uint16_t packet_id);
    /* It has room for messages again. */
    void (*writable)(void *user);
    /* Reading has paused until the store catches up. */
    void (*slowed)(void *user);
    /* For whatever reason; the stream must not be used afterwards. detail may be NULL. */
    void (*closed)(void *user, enum reason why, const char *detail);
};

struct bk_stream {
    struct bk_core *core;
    struct bk_accounts *accounts;
    const struct bk_stream_handler *handler; /* NULL once it has closed */
    void *user;
    struct bk_conn *conn; /* NULL once it is gone */
    struct address peer;
    uint8_t version;
    bool accepted;         /* the peer has said yes */
    uint16_t keep_alive_s; /* once it has */

    struct bk_outbox out;
    struct buf stash; /* input that is incomplete, or must wait */
    size_t skipping;  /* what is still to come of an oversized packet */
    struct bk_task task;
    int64_t heard_ms;
    bool blocked; /* the socket is full */
    bool paused;
    bool awaits_store; /* reading does */
    bool promised;     /* something was put behind the gate while the store was not failing */
    bool out_of_room;  /* a message has had to wait */
};

/* The user of a connection is its stream. */
extern const struct bk_conn_handler bk_stream_conn_handler;

/* The peer has connectTimeoutSeconds to answer the CONNECT that the caller goes on to send. */
struct bk_stream *bk_stream_open(struct bk_core *core, struct bk_conn *conn, uint8_t version,
                                 const struct bk_stream_handler *handler, void *user);
void bk_stream_accepted(struct bk_stream *stream, uint16_t keep_alive_s);
/* A code other than 0 is sent in DISCONNECT, as far as 5.0 lets a client. */
void bk_stream_close(struct bk_stream *stream, enum reason why, enum mqtt_code code,
                     const char *detail);
/* Closes it over a bad packet, unless the status is good. Returns whether it is. */
bool bk_stream_check(struct bk_stream *stream, struct mqtt_status status);

/* Makes what is queued from now on wait until all changes so far are committed. */
void bk_stream_gate(struct bk_stream *stream);
/* Queues an encoded packet, and frees it. */
void bk_stream_send(struct bk_stream *stream, struct buf *packet);
void bk_stream_ack(struct bk_stream *stream, enum mqtt_type type, uint16_t packet_id,
                   enum mqtt_code code);
/* Whether another message may be queued. May write, to make room. */
bool bk_stream_has_room(struct bk_stream *stream);
void bk_stream_publish(struct bk_stream *stream, struct bk_content *content,
                       const struct bk_outgoing *outgoing);
