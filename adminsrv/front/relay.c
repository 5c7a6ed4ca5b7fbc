/* A side is read only while all that came from it has been written on, so a relay holds one
 * buffer each way at most. Idle connections are timed out by whoever serves the plain end. */
#include "adminsrv/front/relay.h"

#include <openssl/err.h>
#include <stdlib.h>

#include "adminsrv/base/allowance.h"
#include "common/text/log.h"
#include "common/tls/resume.h"
#include "common/tls/tls.h"

enum {
    MAX_ESTABLISHED = 4096,
    MAX_SHAKING_HANDS = 1024, /* past it an old one goes, so that silent ones lock nobody out */
    MAX_SPARED = 32,
    STALL_TIMEOUT_MS = 120000, /* for a client that reads nothing */
    LINGER_MS = 5000,
    CROWDED_TIMEOUT_MS = 10000, /* a WebSocket's time to log in while every place is taken */
    WEBSOCKET_BINARY_FRAME = 0x82,
};

struct side {
    uv_tcp_t tcp;
    uv_shutdown_t shutdown;
    bool ended; /* nothing more comes from it */
    bool shut;  /* nothing more goes to it */
};

struct relay {
    struct list_node node;
    struct list_node in_upgraded;
    uint64_t upgraded_ms;
    struct adm_relays *relays;
    struct side client;
    struct side server;
    uv_timer_t timer;
    SSL *ssl;
    unsigned open_handles;
    bool established;
    bool is_websocket;
};

struct pending_write {
    uv_write_t request;
    char data[];
};

static uv_stream_t *stream_of(struct side *side)
{
    return (uv_stream_t *)&side->tcp;
}

static bool is_closed(const struct relay *relay)
{
    return !list_linked(&relay->node);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct relay *relay = handle->data;
    if (--relay->open_handles)
        return;
    tls_resume_free_ssl(relay->ssl);
    free(relay);
}

static void leave_list(struct relay *relay)
{
    struct adm_relays *relays = relay->relays;
    list_remove(relay->established ? &relays->established : &relays->shaking_hands, &relay->node);
    --*(relay->established ? &relays->established_count : &relays->shaking_count);
}

static void relay_close(struct relay *relay)
{
    if (is_closed(relay))
        return;
    leave_list(relay);
    if (list_linked(&relay->in_upgraded))
        list_remove(&relay->relays->upgraded, &relay->in_upgraded);
    uv_close((uv_handle_t *)&relay->client.tcp, on_handle_closed);
    uv_close((uv_handle_t *)&relay->server.tcp, on_handle_closed);
    uv_close((uv_handle_t *)&relay->timer, on_handle_closed);
}

static void on_timeout(uv_timer_t *timer)
{
    relay_close(timer->data);
}

static void settle(struct relay *relay);

static void on_written(uv_write_t *request, int status)
{
    struct relay *relay = request->handle->data;
    bool to_server = request->handle == stream_of(&relay->server);
    free(CONTAINER_OF(request, struct pending_write, request));
    if (status < 0 && to_server)
        relay->server.shut = true; /* its answer, such as 413, may still be there to read */
    else if (status < 0)
        relay_close(relay);
    settle(relay);
}

static void send_to(struct side *side, const char *data, size_t len)
{
    if (side->shut)
        return;
    struct pending_write *pending_write = mem_alloc(sizeof *pending_write + len);
    memcpy(pending_write->data, data, len);
    uv_buf_t part = uv_buf_init(pending_write->data, (unsigned)len);
    if (uv_write(&pending_write->request, stream_of(side), &part, 1, on_written) != 0) {
        free(pending_write);
        side->shut = true;
    }
}

static void send_records(struct relay *relay)
{
    BIO *records = SSL_get_wbio(relay->ssl);
    char *data = NULL;
    long len = BIO_get_mem_data(records, &data);
    if (len > 0)
        send_to(&relay->client, data, (size_t)len);
    (void)BIO_reset(records);
}

static void on_shut(uv_shutdown_t *request, int status)
{
    (void)status;
    settle(request->handle->data);
}

static void shut(struct side *side)
{
    if (!side->shut)
        uv_shutdown(&side->shutdown, stream_of(side), on_shut);
    side->shut = true;
}

/* Those that only wait for their client to hang up are first in the list, and are closed first.
 * Next is the WebSocket that has waited longest for its CONNACK. */
static bool make_room(struct adm_relays *relays)
{
    if (relays->established_count < adm_allowance(MAX_ESTABLISHED, 4))
        return true;
    struct relay *relay = CONTAINER_OF(relays->established.first, struct relay, node);
    if (!relay->server.ended) {
        if (!relays->upgraded.first)
            return false;
        relay = CONTAINER_OF(relays->upgraded.first, struct relay, in_upgraded);
        if (uv_now(relay->timer.loop) - relay->upgraded_ms < CROWDED_TIMEOUT_MS)
            return false;
    }
    relay_close(relay);
    return true;
}

static bool join_server(struct relay *relay)
{
    struct adm_relays *relays = relay->relays;
    struct sockaddr_storage peer;
    int size = sizeof peer;
    uv_os_sock_t ends[2];
    if (!make_room(relays) ||
        uv_tcp_getpeername(&relay->client.tcp, (struct sockaddr *)&peer, &size) != 0 ||
        uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) != 0)
        return false;
    uv_tcp_open(&relay->server.tcp, ends[0]);
    /* libmicrohttpd owns its end of the pair even if this fails. */
    if (!MHD_add_connection(relays->daemon, ends[1], (struct sockaddr *)&peer, (socklen_t)size))
        return false;

    leave_list(relay);
    relay->established = true;
    relays->established_count++;
    list_append(&relays->established, &relay->node);
    return true;
}

/* False once the client's side of the session is over. */
static bool decrypt(struct relay *relay)
{
    char *plain = relay->relays->buffer;
    ERR_clear_error();
    int result = relay->established ? 1 : SSL_do_handshake(relay->ssl);
    if (result == 1 && !relay->established && !join_server(relay))
        return false;
    while (result > 0 && (result = SSL_read(relay->ssl, plain, ADM_RELAY_BUFFER_SIZE)) > 0)
        send_to(&relay->server, plain, (size_t)result);

    int error = SSL_get_error(relay->ssl, result);
    if (error == SSL_ERROR_SSL)
        log_debug("web.tlsAddr: TLS failed: %s", tls_last_error());
    return error == SSL_ERROR_WANT_READ;
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out)
{
    (void)suggested;
    struct relay *relay = handle->data;
    *out = uv_buf_init(relay->relays->buffer, ADM_RELAY_BUFFER_SIZE);
}

static void on_client_data(uv_stream_t *stream, ssize_t len, const uv_buf_t *data)
{
    struct relay *relay = stream->data;
    if (len > 0 && relay->server.ended)
        return; /* read only so that closing does not reset the connection */
    if (len > 0)
        BIO_write(SSL_get_rbio(relay->ssl), data->base, (int)len);
    relay->client.ended = len < 0 || !decrypt(relay);
    send_records(relay);
    settle(relay);
}

/* Keeps a WebSocket in relays->upgraded from its 101 to its first MQTT packet, the CONNACK. */
static void follow_upgrade(struct relay *relay, struct bytes from_server)
{
    struct list *upgraded = &relay->relays->upgraded;
    if (bytes_starts_with(from_server, BYTES("HTTP/1.1 101 ")) && !relay->is_websocket) {
        relay->is_websocket = true;
        relay->upgraded_ms = uv_now(relay->timer.loop);
        list_append(upgraded, &relay->in_upgraded);
    }
    if (list_linked(&relay->in_upgraded) && bytes_has(from_server, WEBSOCKET_BINARY_FRAME))
        list_remove(upgraded, &relay->in_upgraded);
}

static void on_server_data(uv_stream_t *stream, ssize_t len, const uv_buf_t *data)
{
    struct relay *relay = stream->data;
    if (len > 0)
        follow_upgrade(relay, bytes_of(data->base, (size_t)len));
    if (len < 0) {
        relay->server.ended = true;
        list_remove(&relay->relays->established, &relay->node);
        list_prepend(&relay->relays->established, &relay->node);
        SSL_shutdown(relay->ssl);
    } else if (len > 0 && SSL_write(relay->ssl, data->base, (int)len) <= 0) {
        relay_close(relay);
        return;
    }
    send_records(relay);
    settle(relay);
}

static void set_reading(struct side *side, bool room, uv_read_cb on_data)
{
    if (room && !side->ended)
        uv_read_start(stream_of(side), lend_buffer, on_data);
    else
        uv_read_stop(stream_of(side));
}

static void set_timer(struct relay *relay, bool client_behind)
{
    if (client_behind || (relay->client.ended && !relay->server.ended))
        uv_timer_start(&relay->timer, on_timeout, STALL_TIMEOUT_MS, 0);
    else if (relay->server.ended)
        uv_timer_start(&relay->timer, on_timeout, LINGER_MS, 0);
    else
        uv_timer_stop(&relay->timer);
}

/* After every event: passes endings on, and decides what to wait for. */
static void settle(struct relay *relay)
{
    if (is_closed(relay))
        return;
    bool client_behind = uv_stream_get_write_queue_size(stream_of(&relay->client)) > 0;
    bool server_behind = uv_stream_get_write_queue_size(stream_of(&relay->server)) > 0;
    if (relay->client.ended && (!relay->established || (relay->server.ended && !client_behind))) {
        relay_close(relay);
        return;
    }
    /* Reading can make replies, such as key updates, so it waits for a client far behind too. */
    bool client_far_behind = uv_stream_get_write_queue_size(stream_of(&relay->client)) >
                             2 * (size_t)ADM_RELAY_BUFFER_SIZE;
    set_reading(&relay->client, !server_behind && !client_far_behind, on_client_data);
    if (!relay->established)
        return;
    set_reading(&relay->server, !client_behind, on_server_data);
    set_timer(relay, client_behind);
    if (relay->client.ended)
        shut(&relay->server);
    if (relay->server.ended)
        shut(&relay->client);
}

static bool start_session(struct relay *relay, SSL_CTX *context)
{
    relay->ssl = SSL_new(context);
    if (!relay->ssl)
        return false;
    SSL_set_bio(relay->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_clear_mode(relay->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_accept_state(relay->ssl);
    return SSL_get_rbio(relay->ssl) && SSL_get_wbio(relay->ssl);
}

/* libuv accepts the whole backlog before it reads anything, so a hello may still be waiting. */
static bool has_spoken(struct relay *relay)
{
    uv_os_fd_t socket;
    char byte;
    return !SSL_in_before(relay->ssl) ||
           (uv_fileno((uv_handle_t *)&relay->client.tcp, &socket) == 0 &&
            recv((uv_os_sock_t)(uintptr_t)socket, &byte, 1, MSG_PEEK) > 0);
}

/* The oldest silent one, if it is among the oldest few; otherwise the oldest. */
static struct relay *least_promising(struct adm_relays *relays)
{
    size_t spared = 0;
    LIST_EACH (node, &relays->shaking_hands) {
        struct relay *relay = CONTAINER_OF(node, struct relay, node);
        if (!has_spoken(relay))
            return relay;
        if (++spared == MAX_SPARED)
            break;
    }
    return CONTAINER_OF(relays->shaking_hands.first, struct relay, node);
}

void adm_relays_accept(struct adm_relays *relays, uv_stream_t *listener, SSL_CTX *context,
                       unsigned handshake_timeout_s)
{
    if (relays->shaking_count >= adm_allowance(MAX_SHAKING_HANDS, 8))
        relay_close(least_promising(relays));

    struct relay *relay = mem_zalloc(sizeof *relay);
    relay->relays = relays;
    uv_tcp_init(listener->loop, &relay->client.tcp);
    uv_tcp_init(listener->loop, &relay->server.tcp);
    uv_timer_init(listener->loop, &relay->timer);
    relay->client.tcp.data = relay->server.tcp.data = relay->timer.data = relay;
    relay->open_handles = 3;
    list_append(&relays->shaking_hands, &relay->node);
    relays->shaking_count++;

    if (uv_accept(listener, stream_of(&relay->client)) != 0 || !start_session(relay, context)) {
        relay_close(relay);
        return;
    }
    uv_tcp_nodelay(&relay->client.tcp, 1);
    uv_timer_start(&relay->timer, on_timeout, (uint64_t)handshake_timeout_s * 1000, 0);
    settle(relay);
}

void adm_relays_close(struct adm_relays *relays)
{
    LIST_EACH (node, &relays->shaking_hands)
        relay_close(CONTAINER_OF(node, struct relay, node));
    LIST_EACH (node, &relays->established)
        relay_close(CONTAINER_OF(node, struct relay, node));
}
