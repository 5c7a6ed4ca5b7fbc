#include "brokerd/net/listener.h"

#include <stdlib.h>

#include "brokerd/net/batch.h"
#include "brokerd/net/phase.h"
#include "brokerd/net/threads.h"
#include "brokerd/net/wait.h"
#include "common/daemon/listen.h"
#include "proto-ipc/websocket/handover.h"

enum {
    ACCEPTS_PER_TURN = 64, /* so that a storm of connections leaves time for traffic */
    REST_MS = 100,
};

struct listener {
    struct list_node node;
    struct bk_net *net;
    const struct listen_address *address; /* NULL for hand-overs */
    enum bk_transport transport;
    uv_os_sock_t socket; /* BK_NO_SOCKET while the address is waited for */
    uv_poll_t poll;
    uv_timer_t timer; /* for the next attempt to bind, or the end of a rest */
    unsigned users;   /* its open handles, and a running attempt */

    /* An attempt to bind may have to resolve a name, so it runs on a worker. */
    uv_work_t attempt;
    enum listen_result attempt_result;
    uv_os_sock_t attempt_socket;
    struct fault attempt_fault;
};

static void release(struct listener *listener)
{
    if (--listener->users == 0)
        free(listener);
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void admit(struct listener *listener, uv_os_sock_t socket, const struct address *peer)
{
    struct bk_net *net = listener->net;
    enum reason lack = listener->address ? bk_conn_find_room(net, &socket) : REASON_NONE;
    if (lack != REASON_NONE) {
        bk_socket_close(socket);
        bk_net_report(net, EVENT_REFUSED, lack, peer, NULL);
        return;
    }
    const struct cidr_list *proxies = &net->config->mqtt.proxy_protocol_from;
    enum bk_phase phase = BK_PHASE_HANDOVER;
    if (listener->address)
        phase =
            cidr_contains(proxies->ranges, proxies->count, peer) ? BK_PHASE_PROXY : BK_PHASE_TLS;

    struct bk_conn *conn = bk_conn_new(net, socket, listener->transport, phase);
    conn->layers->peer = *peer;
    conn->handed_over = !listener->address;
    if (net->threads)
        bk_threads_hold(net->threads, conn);
    if (listener->address)
        bk_conn_arrive(conn, phase);
    else
        bk_conn_advance(conn, phase);
    bk_conn_watch(conn);
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void on_rested(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
}

/* The client that could not be accepted keeps the socket readable, and polling it would spin. */
static void rest(struct listener *listener, int error)
{
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->timer, on_rested, REST_MS, 0);
    bool out_of_descriptors = error == UV_EMFILE || error == UV_ENFILE;
    bk_net_report(listener->net, EVENT_SYSTEM,
                  out_of_descriptors ? REASON_OUT_OF_DESCRIPTORS : REASON_CONNECTION_ERROR, NULL,
                  uv_strerror(error));
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct listener *listener = poll->data;
    bk_net_begin(listener->net);
    for (int i = 0; i < ACCEPTS_PER_TURN && status == 0; i++) {
        uv_os_sock_t socket;
        struct address peer;
        status = bk_socket_accept(listener->socket, &socket, &peer);
        if (status == 0)
            admit(listener, socket, &peer);
    }
    if (status != 0 && status != UV_EAGAIN && status != UV_ECONNABORTED)
        rest(listener, status);
    bk_net_end(listener->net);
}

/* Takes socket. */
static bool start_accepting(struct listener *listener, uv_os_sock_t socket, struct fault *fault)
{
    int error = uv_poll_init_socket(listener->net->loop, &listener->poll, socket);
    if (error) {
        bk_socket_close(socket);
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot watch a listening socket: %s",
                         uv_strerror(error));
    }
    bk_socket_no_delay(socket);
    listener->socket = socket;
    listener->poll.data = listener;
    listener->users++;
    uv_poll_start(&listener->poll, UV_READABLE, on_connection);
    return true;
}

static void run_attempt(uv_work_t *attempt)
{
    struct listener *listener = attempt->data;
    listener->attempt_result =
        listen_tcp(listener->address, &listener->attempt_socket, &listener->attempt_fault);
}

static void on_retry(uv_timer_t *timer);

static void conclude_attempt(struct listener *listener)
{
    if (listener->attempt_result != LISTEN_BOUND ||
        !start_accepting(listener, listener->attempt_socket, &listener->attempt_fault)) {
        uv_timer_start(&listener->timer, on_retry, LISTEN_RETRY_MS, 0);
        return;
    }
    bk_net_begin(listener->net);
    bk_net_report(listener->net, EVENT_SYSTEM, REASON_LISTENER_UP, NULL, listener->address->key);
    bk_net_end(listener->net);
}

static void on_attempted(uv_work_t *attempt, int status)
{
    (void)status;
    struct listener *listener = attempt->data;
    if (list_linked(&listener->node))
        conclude_attempt(listener);
    else if (listener->attempt_result == LISTEN_BOUND)
        bk_socket_close(listener->attempt_socket);
    release(listener);
}

static void on_retry(uv_timer_t *timer)
{
    struct listener *listener = timer->data;
    listener->users++;
    uv_queue_work(timer->loop, &listener->attempt, run_attempt, on_attempted);
}

static struct listener *listener_new(struct bk_net *net, const struct listen_address *address,
                                     enum bk_transport transport)
{
    struct listener *listener = mem_alloc(sizeof *listener);
    *listener = (struct listener){
        .net = net, .address = address, .transport = transport, .socket = BK_NO_SOCKET, .users = 1
    };
    uv_timer_init(net->loop, &listener->timer);
    listener->timer.data = listener;
    listener->attempt.data = listener;
    list_append(&net->listeners, &listener->node);
    return listener;
}

static bool open_address(struct bk_net *net, const struct listen_address *address,
                         enum bk_transport transport, struct fault *fault)
{
    if (!listen_address_on(address))
        return true;
    struct listener *listener = listener_new(net, address, transport);
    uv_os_sock_t socket;
    enum listen_result result = listen_tcp(address, &socket, fault);
    if (result != LISTEN_NOT_YET)
        return result == LISTEN_BOUND && start_accepting(listener, socket, fault);
    bk_net_report(net, EVENT_SYSTEM, REASON_LISTENER_WAITING, NULL, fault->message);
    uv_timer_start(&listener->timer, on_retry, LISTEN_RETRY_MS, 0);
    return true;
}

static bool open_handover(struct bk_net *net, struct fault *fault)
{
    uv_os_sock_t socket;
    return handover_listen(net->config->sockets.handover, &socket, fault) &&
           start_accepting(listener_new(net, NULL, BK_TRANSPORT_WS), socket, fault);
}

bool bk_listeners_open(struct bk_net *net, struct fault *fault)
{
    const struct config *config = net->config;
    return open_address(net, &config->mqtt.tcp, BK_TRANSPORT_TCP, fault) &&
           open_address(net, &config->mqtt.tls, BK_TRANSPORT_TLS, fault) &&
           open_address(net, &config->mqtt.ws, BK_TRANSPORT_WS, fault) &&
           open_address(net, &config->mqtt.wss, BK_TRANSPORT_WSS, fault) &&
           open_handover(net, fault);
}

void bk_listeners_close(struct bk_net *net)
{
    for (struct list_node *node; (node = list_shift(&net->listeners));) {
        struct listener *listener = CONTAINER_OF(node, struct listener, node);
        uv_close((uv_handle_t *)&listener->timer, on_handle_closed);
        if (listener->socket != BK_NO_SOCKET) {
            uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
            bk_socket_close(listener->socket);
        }
    }
}

bool bk_listeners_describe(const struct bk_net *net, size_t index, struct bk_listener_status *out)
{
    LIST_EACH (node, &net->listeners) {
        const struct listener *listener = CONTAINER_OF(node, struct listener, node);
        if (listener->address && index-- == 0) {
            *out =
                (struct bk_listener_status){ listener->address, listener->socket != BK_NO_SOCKET };
            return true;
        }
    }
    return false;
}
