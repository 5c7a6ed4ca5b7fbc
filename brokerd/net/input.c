/* From the socket to the handler: PROXY, TLS, the upgrade, WebSocket frames. One read is unwrapped
 * whole and delivered in one call, so no layer holds back anything that a pause would strand. */
#include "brokerd/net/input.h"

#include "brokerd/net/handshake.h"
#include "brokerd/net/output.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/wait.h"
#include "brokerd/net/wire/proxy.h"
#include "brokerd/net/wire/upgrade.h"
#include "proto-ipc/websocket/handover.h"

enum {
    MAX_HEAD = 16 * 1024,            /* of a PROXY header or an upgrade request */
    HANDSHAKE_READ_SIZE = 16 * 1024, /* bounds the copies that wait for a worker */
    MAX_BACKLOG_FOR_REPLIES = 128 * 1024,
};

/* Bytes on their way up, which a layer may change in place. */
struct chunk {
    uint8_t *ptr;
    size_t len;
};

static void fail(struct bk_conn *conn, enum reason why, const char *detail)
{
    bk_conn_fail(conn, (struct bk_ending){ .why = why, .detail = detail });
}

/* Adds what fits of chunk to the head, and returns all of that so far. */
static struct bytes extend_head(struct bk_conn *conn, struct chunk chunk)
{
    struct buf *head = &conn->layers->head;
    size_t room = MAX_HEAD - head->len;
    buf_append(head, bytes_of(chunk.ptr, chunk.len < room ? chunk.len : room));
    return buf_bytes(head);
}

/* The head ended size bytes into chunk. */
static void finish_head(struct bk_conn *conn, struct chunk *chunk, size_t size, enum bk_phase next)
{
    *chunk = (struct chunk){ chunk->ptr + size, chunk->len - size };
    buf_deinit(&conn->layers->head);
    bk_conn_advance(conn, next);
}

static void read_proxy_header(struct bk_conn *conn, struct chunk *chunk)
{
    size_t earlier = conn->layers->head.len;
    struct bytes head = extend_head(conn, *chunk);
    size_t size = 0;
    enum bk_parse result = bk_proxy_parse(head, &conn->layers->peer, &size);
    if (result == BK_PARSE_DONE) {
        conn->heard = chunk->len > size - earlier; /* the header is the proxy's, not the client's */
        finish_head(conn, chunk, size - earlier, BK_PHASE_TLS);
    } else if (result == BK_PARSE_BAD || head.len == MAX_HEAD) {
        fail(conn, REASON_BAD_PROXY_HEADER, bk_proxy_announced(head) ? NULL : "it sent none");
    }
}

static void read_upgrade_request(struct bk_conn *conn, struct chunk *chunk)
{
    size_t earlier = conn->layers->head.len;
    struct bytes head = extend_head(conn, *chunk);
    if (head.ptr[0] == BK_OPENS_MQTT || head.ptr[0] == BK_OPENS_TLS) {
        fail(conn,
             head.ptr[0] == BK_OPENS_MQTT ? REASON_MQTT_ON_WEBSOCKET_PORT
                                          : REASON_TLS_ON_PLAIN_PORT,
             NULL);
        return;
    }
    size_t size = 0;
    struct buf reply = { 0 };
    struct fault fault;
    enum bk_parse result = bk_upgrade_parse(head, &size, &reply, &fault);
    bk_net_output_secured(conn, buf_bytes(&reply));
    buf_deinit(&reply);

    if (result == BK_PARSE_DONE)
        finish_head(conn, chunk, size - earlier, BK_PHASE_OPEN);
    else if (result == BK_PARSE_BAD)
        fail(conn, REASON_BAD_UPGRADE, fault.message);
    else if (head.len == MAX_HEAD)
        fail(conn, REASON_BAD_UPGRADE, "the request is longer than 16 KiB");
}

/* A peer that asks for replies and reads none must not grow the backlog without end. */
static void check_backlog(const struct bk_conn *conn, struct bk_ending *ending)
{
    if (bk_conn_backlog(conn) > MAX_BACKLOG_FOR_REPLIES && !ending->why)
        *ending = (struct bk_ending){ .why = REASON_CONNECTION_ERROR,
                                      .detail = "the peer does not read what it asks for" };
}

static struct chunk decrypt(struct bk_conn *conn, struct chunk chunk, struct bk_ending *ending)
{
    struct bk_net *net = conn->net;
    net->decrypted.len = 0;
    net->wire.len = 0;
    bk_tls_decrypt(conn->layers->tls, bytes_of(chunk.ptr, chunk.len), &net->decrypted, &net->wire,
                   ending);
    if (net->wire.len) {
        bk_net_output_raw(conn, buf_bytes(&net->wire));
        check_backlog(conn, ending);
    }
    return (struct chunk){ net->decrypted.ptr, net->decrypted.len };
}

static struct chunk unframe(struct bk_conn *conn, struct chunk chunk, struct bk_ending *ending)
{
    struct buf pongs = { 0 };
    struct bk_ending own = { 0 };
    chunk.len = bk_ws_decode(&conn->layers->ws, chunk.ptr, chunk.len, &pongs, &own);
    if (own.why)
        *ending = own; /* it came earlier in the stream than any of TLS */
    if (pongs.len) {
        bk_net_output_secured(conn, buf_bytes(&pongs));
        buf_deinit(&pongs);
        check_backlog(conn, ending);
    }
    return chunk;
}

static void deliver(struct bk_conn *conn, struct chunk chunk)
{
    struct bk_ending ending = { 0 };
    if (bk_conn_has_tls(conn))
        chunk = decrypt(conn, chunk, &ending);
    if (chunk.len && conn->phase == BK_PHASE_UPGRADE)
        read_upgrade_request(conn, &chunk);
    if (chunk.len && conn->phase == BK_PHASE_OPEN && bk_conn_is_websocket(conn))
        chunk = unframe(conn, chunk, &ending);
    if (chunk.len && conn->phase == BK_PHASE_OPEN)
        bk_conn_handler(conn)->received(bk_conn_user(conn), bytes_of(chunk.ptr, chunk.len));
    if (ending.why && conn->phase < BK_PHASE_CLOSING)
        bk_conn_fail(conn, ending);
}

void bk_net_input_feed(struct bk_conn *conn, uint8_t *data, size_t len)
{
    struct chunk chunk = { data, len };
    if (!conn->heard && len) {
        conn->heard = true;
        if (conn->phase != BK_PHASE_PROXY && bk_proxy_announced(bytes_of(data, len)))
            fail(conn, REASON_UNTRUSTED_PROXY, NULL);
    }
    if (conn->phase == BK_PHASE_PROXY)
        read_proxy_header(conn, &chunk);
    if (!chunk.len)
        return;
    if (conn->phase == BK_PHASE_TLS)
        bk_handshake_step(conn, bytes_of(chunk.ptr, chunk.len));
    else if (conn->phase == BK_PHASE_UPGRADE || conn->phase == BK_PHASE_OPEN)
        deliver(conn, chunk);
}

/* Swaps adminsrv's channel for the client's socket. */
static void receive_handover(struct bk_conn *conn)
{
    struct bk_net *net = conn->net;
    struct handover handover;
    uv_os_sock_t socket;
    int error = handover_receive(
        conn->watch.socket, uv_buf_init((char *)net->received, BK_READ_SIZE), &handover, &socket);
    if (error == UV_EAGAIN)
        return;
    if (error) {
        if (error != UV_EOF)
            bk_net_report(net, EVENT_REFUSED,
                          error == UV_EMFILE ? REASON_OUT_OF_DESCRIPTORS : REASON_CONNECTION_ERROR,
                          NULL, "a WebSocket could not be taken over from adminsrv");
        bk_conn_destroy(conn);
        return;
    }
    bk_conn_drop_socket(conn);
    enum reason lack = bk_conn_find_room(net, &socket);
    conn->watch.socket = socket;
    conn->layers->peer = handover.client;
    conn->heard = true;
    if (lack != REASON_NONE) {
        bk_net_report(net, EVENT_REFUSED, lack, &conn->layers->peer, NULL);
        bk_conn_destroy(conn);
        return;
    }
    conn->transport = handover.over_tls ? BK_TRANSPORT_WSS : BK_TRANSPORT_WS;
    bk_socket_no_delay(socket);
    bk_conn_arrive(conn, BK_PHASE_OPEN);
    bk_net_input_feed(conn, net->received + HANDOVER_HEADER_SIZE, handover.early.len);
}

static void end_of_input(struct bk_conn *conn, int error)
{
    conn->peer_done = true;
    if (conn->phase == BK_PHASE_CLOSING) {
        if (!bk_conn_backlog(conn))
            bk_conn_destroy(conn);
        return;
    }
    struct bk_ending ending = { 0 };
    if (bk_conn_has_tls(conn))
        ending = bk_tls_explain_hangup(conn->layers->tls);
    if (ending.why)
        bk_conn_fail(conn, ending);
    else if (error == UV_EOF)
        fail(conn, REASON_CONNECTION_CLOSED, NULL);
    else
        fail(conn, REASON_CONNECTION_ERROR, uv_strerror(error));
}

void bk_net_input_read(struct bk_conn *conn)
{
    if (conn->phase == BK_PHASE_HANDOVER) {
        receive_handover(conn);
        return;
    }
    size_t size = conn->phase < BK_PHASE_OPEN ? HANDSHAKE_READ_SIZE : BK_READ_SIZE;
    ssize_t got = bk_socket_receive(conn->watch.socket, conn->net->received, size);
    if (got < 0 && got != UV_EAGAIN)
        end_of_input(conn, (int)got);
    else if (got > 0 && conn->phase != BK_PHASE_CLOSING)
        bk_net_input_feed(conn, conn->net->received, (size_t)got);
}
