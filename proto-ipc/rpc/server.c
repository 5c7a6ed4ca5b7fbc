/* One REP socket with a fixed number of contexts. Each goes round by itself: it receives on one of
 * nng's threads, waits in `ready`, belongs to the loop until it is answered, sends, and receives
 * again. When all are taken, further requests wait in the socket. */
#include "proto-ipc/rpc/server.h"

#include <stdlib.h>

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>

#include "common/containers/list.h"
#include "common/text/jsonx.h"
#include "proto-ipc/rpc/closing.h"
#include "proto-ipc/rpc/listener.h"
#include "proto-ipc/rpc/message.h"

enum { MAX_CALLS = 128 };

struct ipc_call {
    struct ipc_server *server;
    struct list_node node;
    nng_ctx ctx;
    nng_aio *aio;
    bool sending;
    struct json_object *request;
    const char *command;
    struct json_object *args;
};

struct ipc_server {
    nng_socket socket;
    struct ipc_listener *listener;
    uv_async_t wake;
    ipc_request_fn *requested;
    void *context;
    size_t holders; /* the wake handle, and each call that the loop has yet to end */
    bool closed;
    uv_mutex_t lock;
    struct list ready; /* under lock */
    struct ipc_call calls[MAX_CALLS];
};

static void receive(struct ipc_call *call)
{
    call->sending = false;
    nng_ctx_recv(call->ctx, call->aio);
}

/* Takes message. */
static void send_reply(struct ipc_call *call, struct json_object *message)
{
    struct fault fault;
    nng_msg *encoded = ipc_encode(message, &fault);
    if (!encoded)
        encoded = ipc_encode(ipc_error_new(&fault), &fault);
    if (!encoded) {
        receive(call);
        return;
    }
    call->sending = true;
    nng_aio_set_msg(call->aio, encoded);
    nng_ctx_send(call->ctx, call->aio);
}

static void accept_request(struct ipc_call *call, nng_msg *message)
{
    struct ipc_server *server = call->server;
    struct fault fault;
    call->request = ipc_request_read(bytes_of(nng_msg_body(message), nng_msg_len(message)),
                                     &call->command, &call->args, &fault);
    if (!call->request) {
        send_reply(call, ipc_error_new(&fault));
        return;
    }
    uv_mutex_lock(&server->lock);
    list_append(&server->ready, &call->node);
    uv_mutex_unlock(&server->lock);
    uv_async_send(&server->wake);
}

/* On one of nng's threads. */
static void operation_ended(void *context)
{
    struct ipc_call *call = context;
    int status = nng_aio_result(call->aio);
    /* A message is ours once received, and stays ours if it could not be sent. */
    bool received = !call->sending && status == 0;
    nng_msg *message = received || status != 0 ? nng_aio_get_msg(call->aio) : NULL;
    nng_aio_set_msg(call->aio, NULL);
    if (received)
        accept_request(call, message);
    else if (call->sending || (status != NNG_ECLOSED && status != NNG_ECANCELED))
        receive(call);
    nng_msg_free(message);
}

static struct ipc_call *next_ready(struct ipc_server *server)
{
    uv_mutex_lock(&server->lock);
    struct list_node *node = list_shift(&server->ready);
    uv_mutex_unlock(&server->lock);
    return node ? CONTAINER_OF(node, struct ipc_call, node) : NULL;
}

/* One request a turn, so that a busy caller cannot keep the loop from its clients. */
static void deliver(uv_async_t *wake)
{
    struct ipc_server *server = CONTAINER_OF(wake, struct ipc_server, wake);
    struct ipc_call *call = next_ready(server);
    if (!call)
        return;
    uv_async_send(wake);
    server->holders++;
    server->requested(server->context, call->command, call->args, call);
}

static void release(struct ipc_server *server)
{
    if (--server->holders)
        return;
    uv_mutex_destroy(&server->lock);
    free(server);
}

static void end_call(struct ipc_call *call, struct json_object *message)
{
    struct ipc_server *server = call->server;
    struct json_object *request = call->request;
    if (server->closed)
        json_object_put(message);
    else
        send_reply(call, message);
    json_object_put(request);
    release(server);
}

void ipc_call_reply(struct ipc_call *call, struct json_object *result)
{
    end_call(call, ipc_result_new(result));
}

void ipc_call_fail(struct ipc_call *call, const struct fault *fault)
{
    end_call(call, ipc_error_new(fault));
}

static bool listen_at(struct ipc_server *server, const char *url, struct fault *fault)
{
    if (ipc_check(nng_rep0_open(&server->socket), url, fault) &&
        ipc_check(nng_socket_set_size(server->socket, NNG_OPT_RECVMAXSZ, IPC_RECEIVE_LIMIT_BYTES),
                  url, fault))
        server->listener = ipc_listener_open(server->wake.loop, server->socket, url, fault);
    return server->listener != NULL;
}

static bool start_calls(struct ipc_server *server, const char *url, struct fault *fault)
{
    for (size_t i = 0; i < MAX_CALLS; i++) {
        struct ipc_call *call = &server->calls[i];
        call->server = server;
        if (!ipc_check(nng_aio_alloc(&call->aio, operation_ended, call), url, fault) ||
            !ipc_check(nng_ctx_open(&call->ctx, server->socket), url, fault))
            return false;
        receive(call);
    }
    return true;
}

struct ipc_server *ipc_server_open(uv_loop_t *loop, const char *path, ipc_request_fn *requested,
                                   void *context, struct fault *fault)
{
    struct ipc_server *server = mem_zalloc(sizeof *server);
    server->requested = requested;
    server->context = context;
    server->holders = 1;
    uv_mutex_init(&server->lock);
    uv_async_init(loop, &server->wake, deliver);

    char *url = ipc_url(path);
    bool started = listen_at(server, url, fault) && start_calls(server, url, fault);
    free(url);
    if (started)
        return server;
    ipc_server_close(server);
    return NULL;
}

static void wake_closed(uv_handle_t *wake)
{
    release(CONTAINER_OF(wake, struct ipc_server, wake));
}

void ipc_server_close(struct ipc_server *server)
{
    if (!server)
        return;
    server->closed = true;
    for (size_t i = 0; i < MAX_CALLS && server->calls[i].aio; i++) {
        struct ipc_call *call = &server->calls[i];
        nng_aio_stop(call->aio);
        nng_ctx_close(call->ctx);
        nng_msg_free(nng_aio_get_msg(call->aio));
        nng_aio_free(call->aio);
    }
    ipc_listener_close(server->listener, ipc_close_socket(server->socket, server->listener));
    for (struct ipc_call *call = next_ready(server); call; call = next_ready(server))
        json_object_put(call->request);
    uv_close((uv_handle_t *)&server->wake, wake_closed);
}
