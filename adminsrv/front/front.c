/* The listener of web.tlsAddr, with a thread and a loop of its own, so that handshakes and relayed
 * traffic never wait for the rest of adminsrv. */
#include "adminsrv/front/front.h"

#include <stdlib.h>

#include "adminsrv/front/relay.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/daemon/listen.h"
#include "common/text/log.h"
#include "common/tls/selfsigned.h"
#include "common/tls/tls.h"

struct adm_front {
    const struct config *config;
    struct adm_front_timeout timeout;
    const struct listen_address *address;
    struct tls_server *tls;
    struct selfsigned_review review;
    uv_thread_t thread;
    uv_loop_t loop;
    uv_async_t stop;
    uv_tcp_t listener;
    uv_timer_t retry;
    uv_timer_t refresh;
    struct adm_relays relays;
};

static void on_connection(uv_stream_t *listener, int status)
{
    struct adm_front *front = listener->loop->data;
    if (status == 0)
        adm_relays_accept(&front->relays, listener, tls_server_context(front->tls),
                          front->timeout.seconds(front->timeout.context));
}

static enum listen_result try_listening(struct adm_front *front, struct fault *fault)
{
    uv_os_sock_t socket;
    enum listen_result result = listen_tcp(front->address, &socket, fault);
    if (result != LISTEN_BOUND)
        return result;
    int error = uv_tcp_open(&front->listener, socket);
    if (!error)
        error = uv_listen((uv_stream_t *)&front->listener, SOMAXCONN, on_connection);
    if (error) {
        fault_format(fault, FAULT_UNAVAILABLE, "%s: %s", front->address->key, uv_strerror(error));
        return LISTEN_FAILED;
    }
    return LISTEN_BOUND;
}

static void on_retry(uv_timer_t *timer)
{
    struct fault fault;
    if (try_listening(timer->loop->data, &fault) == LISTEN_BOUND)
        uv_timer_stop(timer);
}

static void on_refresh(uv_timer_t *timer)
{
    struct adm_front *front = timer->loop->data;
    struct fault fault;
    selfsigned_review(&front->review, front->config, front->tls);
    enum tls_refresh result = tls_server_refresh(front->tls, &fault);
    if (result == TLS_RELOADED)
        log_info("%s: loaded the changed certificate", front->address->key);
    else if (result == TLS_KEPT_OLD)
        log_warn("%s: keeping the old certificate: %s", front->address->key, fault.message);
}

static void on_stop(uv_async_t *stop)
{
    struct adm_front *front = stop->loop->data;
    adm_relays_close(&front->relays);
    uv_close((uv_handle_t *)&front->listener, NULL);
    uv_close((uv_handle_t *)&front->retry, NULL);
    uv_close((uv_handle_t *)&front->refresh, NULL);
    uv_close((uv_handle_t *)stop, NULL);
}

static void run(void *context)
{
    struct adm_front *front = context;
    uv_run(&front->loop, UV_RUN_DEFAULT);
}

static bool start(struct adm_front *front, const struct config *config, struct fault *fault)
{
    front->tls = tls_server_new(&config->tls, false, fault);
    enum listen_result result = front->tls ? try_listening(front, fault) : LISTEN_FAILED;
    if (result == LISTEN_FAILED)
        return false;
    if (result == LISTEN_NOT_YET) {
        log_warn("%s; waiting for it", fault->message);
        uv_timer_start(&front->retry, on_retry, LISTEN_RETRY_MS, LISTEN_RETRY_MS);
    }
    uv_timer_start(&front->refresh, on_refresh, TLS_REFRESH_INTERVAL_MS, TLS_REFRESH_INTERVAL_MS);
    return uv_thread_create(&front->thread, run, front) == 0 ||
           fault_set(fault, FAULT_UNAVAILABLE, "%s: cannot start a thread", front->address->key);
}

static void front_free(struct adm_front *front)
{
    uv_loop_close(&front->loop);
    tls_server_free(front->tls);
    free(front);
}

struct adm_front *adm_front_open(const struct config *config, struct adm_front_timeout timeout,
                                 struct MHD_Daemon *daemon, struct fault *fault)
{
    struct adm_front *front = mem_zalloc(sizeof *front);
    front->config = config;
    front->timeout = timeout;
    front->address = &config->web.tls_addr;
    front->relays.daemon = daemon;
    int error = uv_loop_init(&front->loop);
    if (error) {
        fault_format(fault, FAULT_UNAVAILABLE, "%s: %s", front->address->key, uv_strerror(error));
        free(front);
        return NULL;
    }
    front->loop.data = front;
    uv_async_init(&front->loop, &front->stop, on_stop);
    uv_tcp_init(&front->loop, &front->listener);
    uv_timer_init(&front->loop, &front->retry);
    uv_timer_init(&front->loop, &front->refresh);
    if (start(front, config, fault))
        return front;
    on_stop(&front->stop);
    run(front);
    front_free(front);
    return NULL;
}

void adm_front_close(struct adm_front *front)
{
    if (!front)
        return;
    uv_async_send(&front->stop);
    uv_thread_join(&front->thread);
    front_free(front);
}
