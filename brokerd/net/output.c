/* From the writer to the socket. Plain bytes go straight to it. Otherwise they are gathered in
 * pieces, and each is framed, encrypted and sent at once. A wrapped piece cannot be given back, so
 * what the socket leaves of it waits in the backlog, and no other is taken until that has gone. */
#include "brokerd/net/output.h"

#include "brokerd/net/wait.h"

/* Four full TLS records, a frame's header included. */
enum { PIECE_SIZE = 4 * SSL3_RT_MAX_PLAIN_LENGTH };

_Static_assert(PIECE_SIZE - BK_WS_MAX_HEADER_OUT <= BK_WS_MAX_PAYLOAD_OUT, "a piece is one frame");

/* The reader finds the end of the stream behind what has arrived, and reports it. */
static void mark_broken(struct bk_conn *conn)
{
    conn->broken = true;
    bk_socket_stop_both(conn->watch.socket);
}

static size_t send_parts(struct bk_conn *conn, const struct bytes *parts, size_t count)
{
    ssize_t sent = conn->broken ? 0 : bk_socket_send(conn->watch.socket, parts, count);
    if (sent < 0 && sent != UV_EAGAIN)
        mark_broken(conn);
    return sent < 0 ? 0 : (size_t)sent;
}

void bk_net_output_raw(struct bk_conn *conn, struct bytes wire)
{
    if (wire.len && !bk_conn_backlog(conn))
        wire = bytes_skip(wire, send_parts(conn, &wire, 1));
    if (wire.len && !conn->broken) {
        buf_append(&conn->layers->backlog, wire);
        bk_conn_watch(conn);
    }
}

void bk_net_output_secured(struct bk_conn *conn, struct bytes data)
{
    if (!data.len || !bk_conn_has_tls(conn)) {
        bk_net_output_raw(conn, data);
        return;
    }
    struct buf *wire = &conn->net->wire;
    wire->len = 0;
    if (bk_tls_encrypt(conn->layers->tls, data, wire))
        bk_net_output_raw(conn, buf_bytes(wire));
    else
        mark_broken(conn);
}

void bk_net_output_flush(struct bk_conn *conn)
{
    if (!bk_conn_backlog(conn))
        return;
    struct buf *backlog = &conn->layers->backlog;
    struct bytes waiting = buf_bytes(backlog);
    buf_consume(backlog, send_parts(conn, &waiting, 1));
    if (!backlog->len || conn->broken)
        buf_deinit(backlog);
}

void bk_net_output_close_notice(struct bk_conn *conn)
{
    struct buf notice = { 0 };
    if (conn->phase == BK_PHASE_OPEN && bk_conn_is_websocket(conn)) {
        bk_ws_close_notice(&conn->layers->ws, &notice);
        bk_net_output_secured(conn, buf_bytes(&notice));
    }
    if (bk_conn_has_tls(conn)) {
        notice.len = 0;
        bk_tls_close_notice(conn->layers->tls, &notice);
        bk_net_output_raw(conn, buf_bytes(&notice));
    }
    buf_deinit(&notice);
}

/* A place in the parts of one write. */
struct cursor {
    const struct bytes *part;
    size_t offset;
};

static void gather(struct cursor *from, uint8_t *out, size_t len)
{
    while (len) {
        struct bytes run = bytes_skip(*from->part, from->offset);
        if (run.len > len) {
            run.len = len;
            from->offset += len;
        } else {
            *from = (struct cursor){ from->part + 1, 0 };
        }
        out = bytes_put(out, run);
        len -= run.len;
    }
}

static size_t send_wrapped(struct bk_conn *conn, const struct bytes *parts, size_t total)
{
    size_t headroom = bk_conn_is_websocket(conn) ? BK_WS_MAX_HEADER_OUT : 0;
    uint8_t *piece = buf_reserve(&conn->net->gathered, PIECE_SIZE) + headroom;
    struct cursor from = { parts, 0 };
    size_t taken = 0;
    while (taken < total && !bk_conn_backlog(conn) && !conn->broken) {
        size_t len = total - taken < PIECE_SIZE - headroom ? total - taken : PIECE_SIZE - headroom;
        gather(&from, piece, len);
        bk_net_output_secured(conn, headroom ? bk_ws_frame(piece, len) : bytes_of(piece, len));
        taken += len;
    }
    return taken;
}

size_t bk_net_output_write(struct bk_conn *conn, const struct bytes *parts, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].len;
    size_t taken = conn->transport == BK_TRANSPORT_TCP ? send_parts(conn, parts, count)
                                                       : send_wrapped(conn, parts, total);
    if (taken == total || conn->broken)
        return total;
    conn->writable_pending = true;
    bk_conn_watch(conn);
    return taken;
}
