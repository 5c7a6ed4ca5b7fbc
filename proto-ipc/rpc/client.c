/* One REQ socket with a context for each call. nng's own redialling would leave a gap in which
 * brokerd serves clients and cannot be reached, so a call that finds no connection dials. */
#include "proto-ipc/rpc/client.h"

#include <stdatomic.h>
#include <stdlib.h>

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <uv.h>

#include "common/base/mem.h"
#include "proto-ipc/rpc/access.h"
#include "proto-ipc/rpc/closing.h"
#include "proto-ipc/rpc/message.h"

enum {
    /* A request leaves at once unless the connection has just been lost. */
    SEND_TIMEOUT_MS = 2000,
    REDIAL_MS = 24 * 3600 * 1000,
};

struct ipc_client {
    nng_socket socket;
    char *url;
    atomic_int pipe_id; /* of the connection, or 0 */
    uv_mutex_t lock;
    uv_cond_t dialled;
    bool dialling; /* whoever sets it owns dialer */
    nng_dialer dialer;
};

static void pipe_changed(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    struct ipc_client *client = context;
    int id = nng_pipe_id(pipe);
    if (event == NNG_PIPE_EV_ADD_PRE && !ipc_server_is_trusted(pipe))
        nng_pipe_close(pipe);
    else if (event == NNG_PIPE_EV_ADD_PRE)
        atomic_store(&client->pipe_id, id);
    else
        atomic_compare_exchange_strong(&client->pipe_id, &id, 0);
}

static bool open_socket(struct ipc_client *client, struct fault *fault)
{
    const char *url = client->url;
    if (!ipc_check(nng_req0_open(&client->socket), url, fault))
        return false;
    nng_socket s = client->socket;
    /* Left to itself, REQ repeats a command to whichever brokerd comes next. */
    return ipc_check(nng_socket_set_ms(s, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE), url,
                     fault) &&
           ipc_check(nng_socket_set_ms(s, NNG_OPT_RECONNMINT, REDIAL_MS), url, fault) &&
           ipc_check(nng_socket_set_size(s, NNG_OPT_RECVMAXSZ, IPC_RECEIVE_LIMIT_BYTES), url,
                     fault) &&
           ipc_check(nng_pipe_notify(s, NNG_PIPE_EV_ADD_PRE, pipe_changed, client), url, fault) &&
           ipc_check(nng_pipe_notify(s, NNG_PIPE_EV_REM_POST, pipe_changed, client), url, fault);
}

struct ipc_client *ipc_client_open(const char *path, struct fault *fault)
{
    struct ipc_client *client = mem_zalloc(sizeof *client);
    client->url = ipc_url(path);
    uv_mutex_init(&client->lock);
    uv_cond_init(&client->dialled);
    if (open_socket(client, fault))
        return client;
    ipc_client_close(client);
    return NULL;
}

void ipc_client_close(struct ipc_client *client)
{
    if (!client)
        return;
    if (!ipc_close_socket(client->socket, client))
        return;
    uv_cond_destroy(&client->dialled);
    uv_mutex_destroy(&client->lock);
    free(client->url);
    free(client);
}

/* Dialling a process that hangs takes seconds, so others wait for it no longer than they may. */
static bool ensure_connected(struct ipc_client *client, int timeout_ms)
{
    uv_mutex_lock(&client->lock);
    int timed_out = 0;
    while (client->dialling && !timed_out)
        timed_out =
            uv_cond_timedwait(&client->dialled, &client->lock, timeout_ms * UINT64_C(1000000));
    if (!client->dialling && !atomic_load(&client->pipe_id)) {
        client->dialling = true;
        uv_mutex_unlock(&client->lock);
        nng_dialer_close(client->dialer);
        nng_dial(client->socket, client->url, &client->dialer, 0);
        uv_mutex_lock(&client->lock);
        client->dialling = false;
        uv_cond_broadcast(&client->dialled);
    }
    uv_mutex_unlock(&client->lock);
    return atomic_load(&client->pipe_id) != 0;
}

static int exchange_on(nng_ctx ctx, nng_aio *aio, int timeout_ms)
{
    nng_aio_set_timeout(aio, timeout_ms < SEND_TIMEOUT_MS ? timeout_ms : SEND_TIMEOUT_MS);
    nng_ctx_send(ctx, aio);
    nng_aio_wait(aio);
    if (nng_aio_result(aio))
        return nng_aio_result(aio);
    nng_aio_set_msg(aio, NULL);
    nng_aio_set_timeout(aio, timeout_ms);
    nng_ctx_recv(ctx, aio);
    nng_aio_wait(aio);
    return nng_aio_result(aio);
}

/* *message goes in as the request. Whatever it holds afterwards is the caller's to free. */
static int exchange(struct ipc_client *client, nng_msg **message, int timeout_ms)
{
    nng_aio *aio = NULL;
    nng_ctx ctx = NNG_CTX_INITIALIZER;
    int status = nng_aio_alloc(&aio, NULL, NULL);
    if (status == 0)
        status = nng_ctx_open(&ctx, client->socket);
    if (status == 0) {
        nng_aio_set_msg(aio, *message);
        status = exchange_on(ctx, aio, timeout_ms);
        *message = nng_aio_get_msg(aio);
        nng_ctx_close(ctx);
    }
    nng_aio_free(aio);
    return status;
}

enum ipc_outcome ipc_client_call(struct ipc_client *client, const char *command,
                                 struct json_object *args, int timeout_ms,
                                 struct json_object **result, struct fault *fault)
{
    *result = NULL;
    nng_msg *message = ipc_encode(ipc_request_new(command, args), fault);
    if (!message)
        return IPC_REFUSED;

    enum ipc_outcome outcome = IPC_UNANSWERED;
    if (!ensure_connected(client, timeout_ms)) {
        fault_format(fault, FAULT_UNAVAILABLE, "the broker is down");
    } else if (ipc_check(exchange(client, &message, timeout_ms), "the broker did not answer",
                         fault)) {
        *result = ipc_reply_read(bytes_of(nng_msg_body(message), nng_msg_len(message)), fault);
        outcome = *result ? IPC_ANSWERED : IPC_REFUSED;
    }
    nng_msg_free(message);
    return outcome;
}
