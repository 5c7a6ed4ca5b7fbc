/* Bytes go down through send_frame, send_secure and send_raw, and up through on_read,
 * receive_secure and receive_plain. The links of a thread share their buffers. */
#include "tests/bench/src/link.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/tls/tls.h"
#include "tests/bench/src/websocket.h"

enum { READ_SIZE = 1 << 18, TLS_RECORD_SIZE = 1 << 14 };

struct link {
    uv_tcp_t tcp;
    uv_connect_t connecting;
    const struct endpoint *endpoint;
    const struct link_handler *handler; /* NULL once closed */
    void *context;
    SSL *tls;
    struct websocket_reader websocket;
    struct buf frame;
};

struct write {
    uv_write_t request;
    uint8_t data[];
};

static void on_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    SSL_free(link->tls);
    buf_deinit(&link->websocket.held);
    buf_deinit(&link->frame);
    free(link);
}

void link_close(struct link *link)
{
    link->handler = NULL;
    uv_close((uv_handle_t *)&link->tcp, on_closed);
}

static void end(struct link *link, const char *why, bool by_peer)
{
    const struct link_handler *handler = link->handler;
    if (!handler)
        return;
    link_close(link);
    handler->ended(link->context, why, by_peer);
}

static void end_with_error(struct link *link, int error)
{
    bool by_peer = error == UV_EOF || error == UV_ECONNRESET || error == UV_EPIPE;
    end(link, by_peer ? "the broker closed the connection" : uv_strerror(error), by_peer);
}

static void on_written(uv_write_t *request, int error)
{
    if (error)
        end_with_error(request->handle->data, error);
    free(request);
}

/* An error here shows again on reading, after whatever the broker said last. */
static void send_raw(struct link *link, struct bytes data)
{
    uv_stream_t *stream = (uv_stream_t *)&link->tcp;
    uv_buf_t piece = uv_buf_init((char *)data.ptr, (unsigned)data.len);
    int sent = uv_try_write(stream, &piece, 1);
    if (sent == (int)data.len || (sent < 0 && sent != UV_EAGAIN))
        return;
    data = bytes_skip(data, sent > 0 ? (size_t)sent : 0);
    struct write *write = mem_alloc(sizeof *write + data.len);
    bytes_put(write->data, data);
    piece = uv_buf_init((char *)write->data, (unsigned)data.len);
    if (uv_write(&write->request, stream, &piece, 1, on_written))
        free(write);
}

static void flush_tls(struct link *link)
{
    BIO *out = SSL_get_wbio(link->tls);
    char *data = NULL;
    long length = BIO_get_mem_data(out, &data);
    if (length <= 0)
        return;
    send_raw(link, bytes_of(data, (size_t)length));
    (void)BIO_reset(out);
}

static void send_secure(struct link *link, struct bytes data)
{
    if (!link->tls) {
        send_raw(link, data);
        return;
    }
    SSL_write(link->tls, data.ptr, (int)data.len);
    flush_tls(link);
}

static void send_frame(struct link *link, enum websocket_opcode opcode, struct bytes data)
{
    link->frame.len = 0;
    websocket_write_frame(&link->frame, opcode, data);
    send_secure(link, buf_bytes(&link->frame));
}

void link_send(struct link *link, struct bytes data)
{
    if (link->endpoint->path)
        send_frame(link, WEBSOCKET_OP_BINARY, data);
    else
        send_secure(link, data);
}

size_t link_backlog(const struct link *link)
{
    return uv_stream_get_write_queue_size((const uv_stream_t *)&link->tcp);
}

static void begin_plain(struct link *link)
{
    if (!link->endpoint->path) {
        link->handler->opened(link->context);
        return;
    }
    websocket_write_request(&link->frame, link->endpoint->authority, link->endpoint->path);
    send_secure(link, buf_bytes(&link->frame));
}

static void refuse_upgrade(struct link *link, struct bytes status)
{
    char line[80];
    bytes_copy_text(line, sizeof line, status);
    char *why = mem_printf("no WebSocket there: %s", line);
    end(link, why, false);
    free(why);
}

static void receive_plain(struct link *link, struct bytes in)
{
    if (!link->endpoint->path) {
        link->handler->received(link->context, in);
        return;
    }
    while (in.len && link->handler) {
        struct bytes data;
        switch (websocket_read(&link->websocket, &in, &data)) {
        case WEBSOCKET_NOTHING:
            break;
        case WEBSOCKET_UPGRADED:
            link->handler->opened(link->context);
            break;
        case WEBSOCKET_REFUSED:
            refuse_upgrade(link, data);
            break;
        case WEBSOCKET_DATA:
            link->handler->received(link->context, data);
            break;
        case WEBSOCKET_PING:
            send_frame(link, WEBSOCKET_OP_PONG, data);
            break;
        case WEBSOCKET_CLOSE:
            end_with_error(link, UV_EOF);
            break;
        }
    }
}

/* Deals with an OpenSSL call that made no progress. */
static void pause_tls(struct link *link, int result)
{
    int error = SSL_get_error(link->tls, result);
    long verdict = SSL_get_verify_result(link->tls);
    flush_tls(link);
    if (error == SSL_ERROR_ZERO_RETURN)
        end_with_error(link, UV_EOF);
    else if (error != SSL_ERROR_WANT_READ)
        end(link, verdict == X509_V_OK ? tls_last_error() : X509_verify_cert_error_string(verdict),
            false);
}

static void receive_secure(struct link *link, struct bytes in)
{
    static _Thread_local uint8_t plain[TLS_RECORD_SIZE];
    BIO_write(SSL_get_rbio(link->tls), in.ptr, (int)in.len);
    int result = 1;
    if (!SSL_is_init_finished(link->tls)) {
        result = SSL_connect(link->tls);
        if (result > 0)
            begin_plain(link);
    }
    while (result > 0 && link->handler) {
        result = SSL_read(link->tls, plain, sizeof plain);
        if (result > 0)
            receive_plain(link, bytes_of(plain, (size_t)result));
    }
    if (link->handler)
        pause_tls(link, result);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *out)
{
    static _Thread_local char shared[READ_SIZE];
    (void)handle;
    (void)suggested;
    *out = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct link *link = stream->data;
    if (count < 0)
        end_with_error(link, (int)count);
    else if (link->tls)
        receive_secure(link, bytes_of(buffer->base, (size_t)count));
    else
        receive_plain(link, bytes_of(buffer->base, (size_t)count));
}

static void begin_secure(struct link *link)
{
    char *host = link->endpoint->host;
    link->tls = SSL_new(link->endpoint->tls);
    if (!link->tls || !SSL_set1_host(link->tls, host)) {
        end(link, tls_last_error(), false);
        return;
    }
    SSL_set_tlsext_host_name(link->tls, host);
    SSL_set_bio(link->tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    pause_tls(link, SSL_connect(link->tls));
}

static void on_connected(uv_connect_t *request, int error)
{
    struct link *link = request->handle->data;
    if (!link->handler)
        return;
    if (!error)
        error = uv_read_start(request->handle, on_allocate, on_read);
    if (error)
        end_with_error(link, error);
    else if (link->endpoint->tls)
        begin_secure(link);
    else
        begin_plain(link);
}

/* One address has about 28,000 ports for connections to the same place. */
static int bind_source(struct link *link, uint32_t offset)
{
#ifdef IP_BIND_ADDRESS_NO_PORT
    /* Otherwise bind() searches for a port that is free towards every destination. */
    uv_os_fd_t socket;
    int on = 1;
    if (uv_fileno((uv_handle_t *)&link->tcp, &socket) == 0)
        (void)setsockopt(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
#endif
    const struct sockaddr_in source = { .sin_family = AF_INET,
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK + offset) };
    return uv_tcp_bind(&link->tcp, (const struct sockaddr *)&source, 0);
}

struct link *link_open(uv_loop_t *loop, const struct endpoint *endpoint, uint32_t number,
                       const struct link_handler *handler, void *context, int *error)
{
    struct link *link = mem_alloc(sizeof *link);
    *link = (struct link){
        .tcp.data = link, .endpoint = endpoint, .handler = handler, .context = context
    };
    *error = uv_tcp_init_ex(loop, &link->tcp, endpoint->address.ss_family);
    if (*error) {
        free(link);
        return NULL;
    }
    uv_tcp_nodelay(&link->tcp, 1);
    if (endpoint->sources)
        *error = bind_source(link, number % endpoint->sources);
    if (!*error)
        *error = uv_tcp_connect(&link->connecting, &link->tcp,
                                (const struct sockaddr *)&endpoint->address, on_connected);
    if (!*error)
        return link;
    link_close(link);
    return NULL;
}
