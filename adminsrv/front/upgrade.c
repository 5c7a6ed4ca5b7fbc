/* GET /mqtt: libmicrohttpd sends our 101 and lends us the socket, and we pass it to brokerd. */
#include "adminsrv/front/upgrade.h"

#include "common/config/config.h"
#include "common/text/log.h"
#include "proto-ipc/websocket/handover.h"
#include "proto-ipc/websocket/upgrade.h"

static enum MHD_Result read_header(void *upgrade, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    upgrade_read_header(upgrade, bytes_str(name), bytes_str(value));
    return MHD_YES;
}

static void hand_over(void *context, struct MHD_Connection *connection, void *exchange,
                      const char *early, size_t early_len, MHD_socket socket,
                      struct MHD_UpgradeResponseHandle *handle)
{
    (void)connection;
    (void)exchange;
    const struct adm_upgrade *request = context;
    struct handover handover = { request->client, request->over_tls, bytes_of(early, early_len) };
    uv_os_sock_t channel;
    int error = handover_connect(request->config->sockets.handover, &channel);
    if (!error) {
        error = handover_send(channel, &handover, socket);
        handover_close(channel);
    }
    if (error)
        log_warn("cannot hand a WebSocket over to brokerd: %s", uv_strerror(error));
    /* This closes our copy of the socket without shutting the connection down. */
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

/* The channel is not kept: hand_over() never runs for a client that leaves before its answer. */
static bool check_brokerd(const struct config *config, struct fault *fault)
{
    uv_os_sock_t channel;
    if (handover_connect(config->sockets.handover, &channel) != 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "the broker is not taking connections");
    handover_close(channel);
    return true;
}

static bool queue_answer(struct adm_upgrade *request, struct MHD_Connection *connection,
                         const struct upgrade *upgrade, struct fault *fault)
{
    struct MHD_Response *response = MHD_create_response_for_upgrade(hand_over, request);
    bool queued =
        response && MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket") &&
        MHD_add_response_header(response, "Sec-WebSocket-Accept", upgrade->accept) &&
        (!upgrade->protocol ||
         MHD_add_response_header(response, "Sec-WebSocket-Protocol", upgrade->protocol)) &&
        MHD_queue_response(connection, MHD_HTTP_SWITCHING_PROTOCOLS, response);
    if (response)
        MHD_destroy_response(response);
    return queued || fault_set(fault, FAULT_INVALID_INPUT, "a WebSocket upgrade needs HTTP/1.1");
}

bool adm_front_upgrade(struct adm_upgrade *request, struct MHD_Connection *connection,
                       struct fault *fault)
{
    if (request->config->tls.client_auth == CLIENT_AUTH_REQUIRE)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "/mqtt is off, because tls.clientAuth requires a client certificate; "
                         "use mqtt.wss");
    struct upgrade upgrade = { 0 };
    MHD_get_connection_values(connection, MHD_HEADER_KIND, read_header, &upgrade);
    return upgrade_check(&upgrade, fault) && check_brokerd(request->config, fault) &&
           queue_answer(request, connection, &upgrade, fault);
}
