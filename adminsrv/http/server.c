/* A thread for each connection: an idle adminsrv has none, and a handler that blocks holds up
 * nobody else. */
#include "adminsrv/http/server.h"

#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/front/front.h"
#include "adminsrv/http/deadline.h"
#include "adminsrv/http/exchange.h"
#include "adminsrv/http/local.h"
#include "adminsrv/state/state.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/daemon/listen.h"
#include "common/text/log.h"

enum {
    MAX_CONNECTIONS = 4096,
    MAX_CONNECTIONS_PER_ADDRESS = 2048,
    CONNECTION_MEMORY = 64 << 10, /* bounds the request line and the headers */
    THREAD_STACK = 512 << 10,
};

struct adm_server {
    struct adm_app *app;
    struct adm_deadlines *deadlines;
    struct adm_endpoint web, tls, ctl;
    struct adm_front *front;
    struct adm_local *local;
    uv_timer_t retry;
    void (*failed)(void *context, const struct fault *fault);
    void *context;
};

/* The library's messages are about single bad requests, and may quote them. */
__attribute__((format(printf, 2, 0))) static void log_library(void *context, const char *format,
                                                              va_list arguments)
{
    (void)context;
    if (!log_enabled(LOG_LEVEL_DEBUG) || strstr(format, "TCP_") || strstr(format, "push the data"))
        return;
    char line[256];
    (void)vsnprintf(line, sizeof line, format, arguments);
    log_debug("http: %.*s", (int)strcspn(line, "\n"), line);
}

/* The path must be split before it is decoded, so that an id may hold %2F. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static bool endpoint_open(struct adm_endpoint *endpoint, MHD_socket listener, struct fault *fault)
{
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     MHD_ALLOW_UPGRADE | MHD_USE_ERROR_LOG;
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL },
        { MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_ADDRESS, NULL },
        { MHD_OPTION_CONNECTION_TIMEOUT, ADM_IDLE_TIMEOUT_S, NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL },
        { MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK, NULL },
        { listener == MHD_INVALID_SOCKET ? MHD_OPTION_END : MHD_OPTION_LISTEN_SOCKET, listener,
          NULL },
        { MHD_OPTION_END, 0, NULL },
    };
    if (listener == MHD_INVALID_SOCKET)
        flags |= MHD_USE_NO_LISTEN_SOCKET;
    endpoint->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, adm_exchange_advance, endpoint, MHD_OPTION_EXTERNAL_LOGGER,
        log_library, NULL, MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, adm_exchange_end, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        adm_deadlines_notify, endpoint->deadlines, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return endpoint->daemon || fault_set(fault, FAULT_UNAVAILABLE, "cannot start the HTTP server");
}

static void endpoint_close(struct adm_endpoint *endpoint)
{
    if (endpoint->daemon)
        MHD_stop_daemon(endpoint->daemon);
}

static enum listen_result bind_web(struct adm_server *server, struct fault *fault)
{
    const struct listen_address *address = &server->app->config->web.addr;
    uv_os_sock_t listener;
    enum listen_result result = listen_tcp(address, &listener, fault);
    if (result != LISTEN_BOUND)
        return result;
    if (!endpoint_open(&server->web, listener, fault))
        return LISTEN_FAILED;
    server->app->web_listening = true;
    return LISTEN_BOUND;
}

static void retry_web(uv_timer_t *timer)
{
    struct adm_server *server = timer->data;
    struct fault fault;
    enum listen_result result = bind_web(server, &fault);
    if (result != LISTEN_NOT_YET)
        uv_timer_stop(timer);
    if (result == LISTEN_FAILED)
        server->failed(server->context, &fault);
}

static bool open_web(struct adm_server *server, struct fault *fault)
{
    if (!listen_address_on(&server->app->config->web.addr))
        return true;
    enum listen_result result = bind_web(server, fault);
    if (result == LISTEN_NOT_YET) {
        log_warn("%s; waiting for it", fault->message);
        uv_timer_start(&server->retry, retry_web, LISTEN_RETRY_MS, LISTEN_RETRY_MS);
    }
    return result != LISTEN_FAILED;
}

static unsigned connect_timeout_s(void *state)
{
    return adm_state_connect_timeout_s(state);
}

static bool open_tls(struct adm_server *server, struct fault *fault)
{
    const struct config *config = server->app->config;
    if (!listen_address_on(&config->web.tls_addr))
        return true;
    if (endpoint_open(&server->tls, MHD_INVALID_SOCKET, fault))
        server->front = adm_front_open(
            config, (struct adm_front_timeout){ connect_timeout_s, server->app->state },
            server->tls.daemon, fault);
    return server->front != NULL;
}

static bool open_ctl(struct adm_server *server, struct fault *fault)
{
    MHD_socket listener;
    server->local = adm_local_open(server->app->config, &listener, fault);
    return server->local && endpoint_open(&server->ctl, listener, fault) &&
           adm_local_feed(server->local, server->ctl.daemon, fault);
}

struct adm_server *adm_server_open(uv_loop_t *loop, struct adm_app *app,
                                   void (*failed)(void *context, const struct fault *fault),
                                   void *context, struct fault *fault)
{
    struct adm_server *server = mem_alloc(sizeof *server);
    struct adm_deadlines *deadlines = adm_deadlines_new(app->state);
    *server = (struct adm_server){
        .app = app,
        .deadlines = deadlines,
        .web = { .app = app, .deadlines = deadlines, .kind = ADM_ENDPOINT_WEB },
        .tls = { .app = app, .deadlines = deadlines, .kind = ADM_ENDPOINT_TLS },
        .ctl = { .app = app, .deadlines = deadlines, .kind = ADM_ENDPOINT_CTL },
        .failed = failed,
        .context = context,
    };
    uv_timer_init(loop, &server->retry);
    server->retry.data = server;
    if (open_web(server, fault) && open_tls(server, fault) && open_ctl(server, fault))
        return server;
    adm_server_close(server);
    return NULL;
}

static void free_server(uv_handle_t *retry)
{
    free(retry->data);
}

void adm_server_close(struct adm_server *server)
{
    if (!server)
        return;
    server->app->stopping = true;
    adm_local_close(server->local);
    adm_front_close(server->front);
    endpoint_close(&server->tls);
    endpoint_close(&server->web);
    endpoint_close(&server->ctl);
    adm_deadlines_free(server->deadlines);
    uv_close((uv_handle_t *)&server->retry, free_server);
}
