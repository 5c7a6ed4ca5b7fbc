#include "brokerd/net/conn.h"

#include "brokerd/net/output.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/state.h"
#include "brokerd/net/threads.h"
#include "brokerd/net/wait.h"
#include "common/config/config.h"

size_t bk_conn_write(struct bk_conn *conn, const struct bytes *parts, size_t count)
{
    return bk_net_output_write(conn, parts, count);
}

bool bk_conn_borrows(struct bk_conn *conn)
{
    if (conn->remote.moved)
        bk_threads_make_room(conn);
    return conn->remote.moved;
}

void bk_conn_lend(struct bk_conn *conn, const struct bytes *parts, size_t count, void *loan,
                  size_t cost)
{
    bk_threads_lend(conn, parts, count, loan, cost);
}

bool bk_conn_has_loans(struct bk_conn *conn)
{
    if (conn->lent_bytes)
        conn->remote.owed_writable = true;
    return conn->lent_bytes;
}

void bk_conn_got_connect(struct bk_conn *conn)
{
    if (conn->net->threads)
        bk_conn_prepare_to_leave(conn);
    else
        bk_conn_end_arrival(conn);
}

void bk_conn_close(struct bk_conn *conn)
{
    if (conn->remote.moved) {
        bk_threads_close(conn);
        return;
    }
    bk_conn_begin_closing(conn);
    if (conn->phase == BK_PHASE_DEAD)
        bk_net_wake_by(conn->net, 0); /* to free it, if this is not within a batch */
}

void bk_conn_pause(struct bk_conn *conn, bool paused)
{
    if (conn->remote.moved)
        bk_threads_pause(conn, paused);
    else
        bk_conn_set_paused(conn, paused);
}

const struct address *bk_conn_peer(const struct bk_conn *conn)
{
    return &conn->layers->peer;
}

enum bk_transport bk_conn_transport(const struct bk_conn *conn)
{
    return conn->transport;
}

struct bytes bk_conn_certificate_id(const struct bk_conn *conn)
{
    return bk_conn_has_tls(conn) ? bk_tls_peer_id(conn->layers->tls) : bytes_of(NULL, 0);
}

struct bytes bk_conn_certificate_name(const struct bk_conn *conn)
{
    if (!conn->net->config->tls.username_from_cn || !bk_conn_has_tls(conn))
        return bytes_of(NULL, 0);
    return bk_tls_peer_name(conn->layers->tls);
}

enum { HANDED_OVER = 4 };

uint8_t bk_conn_entrance(const struct bk_conn *conn)
{
    return conn->transport | (conn->handed_over ? HANDED_OVER : 0);
}

uint16_t bk_conn_entrance_port(const struct config *config, uint8_t entrance)
{
    const uint16_t ports[2 * HANDED_OVER] = {
        [BK_TRANSPORT_TCP] = config->mqtt.tcp.port,
        [BK_TRANSPORT_TLS] = config->mqtt.tls.port,
        [BK_TRANSPORT_WS] = config->mqtt.ws.port,
        [BK_TRANSPORT_WSS] = config->mqtt.wss.port,
        [HANDED_OVER | BK_TRANSPORT_WS] = config->web.addr.port,
        [HANDED_OVER | BK_TRANSPORT_WSS] = config->web.tls_addr.port,
    };
    return ports[entrance];
}
