#include "brokerd/core/client/connect.h"

#include <inttypes.h>
#include <stdio.h>

#include <openssl/rand.h>

#include "brokerd/core/client/admit.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/route/will.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/topic.h"

void bk_connect_take_back(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_session *session = bk_client_session(client);
    bk_handshake_send_refusal(clients, client, MQTT_SERVER_UNAVAILABLE);
    if (session) {
        bk_will_cancel(clients->router, session);
        if (!client->pending->resumed)
            session->expiry_s = 0;
    }
    bk_close(clients, client, REASON_STORE_FAILING, 0, NULL);
}

void bk_connect_finish(struct bk_clients *clients, struct bk_client *client)
{
    bk_handshake_end(clients, client);
    bk_client_shed_extra(client);
    bk_client_unstall(clients, client, BK_STALL_LOGIN);
}

static void login_done(void *waiter, const struct bk_login_result *result)
{
    struct bk_client *client = waiter;
    struct bk_clients *clients = bk_clients_of(client);
    const struct bk_io *io = &clients->base->io;
    struct bk_handshake *handshake = client->extra->handshake;
    if (handshake->ticket)
        io->wake(io->context);
    handshake->ticket = NULL;
    handshake->shown_name = result->identity.name;
    if (result->refusal != REASON_NONE) {
        bk_close(clients, client, result->refusal, result->code, result->detail);
    } else if (handshake->certificate.len && io->revoked(io->context, handshake->certificate)) {
        bk_close_dismiss(clients, client, REASON_CLIENT_CERTIFICATE_REVOKED);
    } else if (bk_admit(clients, client, handshake, result)) {
        bk_connect_finish(clients, client);
    }
}

void bk_connect_log_in(struct bk_clients *clients, struct bk_client *client)
{
    const struct bk_base *base = clients->base;
    struct bk_handshake *handshake = client->extra->handshake;
    const struct mqtt_connect *connect = &handshake->connect;
    struct bk_login login = {
        connect->client_id,          connect->username, connect->password,
        handshake->certificate_name, client->peer,      handshake->certificate
    };
    void *ticket = base->auth.begin(base->auth.context, &login, login_done, client);
    if (ticket)
        handshake->ticket = ticket;
}

static bool assign_id(struct bk_handshake *handshake)
{
    uint64_t random[2];
    if (RAND_bytes((unsigned char *)random, sizeof random) != 1)
        return false;
    (void)snprintf(handshake->assigned_id, sizeof handshake->assigned_id,
                   "auto-%016" PRIx64 "%08" PRIx32, random[0], (uint32_t)random[1]);
    handshake->connect.client_id = bytes_str(handshake->assigned_id);
    return true;
}

/* Closes the client if its CONNECT, though well formed, asks for what cannot be had. */
static void check_connect(struct bk_clients *clients, struct bk_client *client,
                          struct bk_handshake *handshake)
{
    const struct mqtt_connect *connect = &handshake->connect;
    bool needs_id =
        connect->version == MQTT_V31 || (connect->version == MQTT_V311 && !connect->clean_start);
    if (mqtt_has(&connect->properties, MQTT_PROP_AUTH_METHOD))
        bk_close(clients, client, REASON_BAD_AUTH_METHOD, MQTT_BAD_AUTH_METHOD, NULL);
    else if (connect->has_will && !topic_name_valid(connect->will.topic))
        bk_close(clients, client, REASON_INVALID_TOPIC, MQTT_INVALID_TOPIC,
                 "the will's topic is empty or holds a wildcard");
    else if (!connect->client_id.len && needs_id)
        bk_close(clients, client, REASON_INVALID_CLIENT_ID, MQTT_INVALID_CLIENT_ID, NULL);
    else if (!connect->client_id.len && !assign_id(handshake))
        bk_close(clients, client, REASON_INVALID_CLIENT_ID, MQTT_SERVER_UNAVAILABLE,
                 "no random id could be made");
}

void bk_connect_handle(struct bk_clients *clients, struct bk_client *client,
                       const struct mqtt_frame *frame)
{
    const struct bk_base *base = clients->base;
    base->io.got_connect(client->conn);
    struct bk_handshake *handshake = bk_handshake_begin(clients, client, frame->body);
    struct mqtt_frame copy = *frame;
    copy.body.ptr = handshake->packet;
    const struct mqtt_connect *connect = &handshake->connect;
    struct mqtt_status status = mqtt_decode_connect(&copy, &handshake->connect);
    client->version = connect->version;
    if (!bk_close_unless(clients, client, status))
        return;
    client->max_packet_size =
        mqtt_number(&connect->properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    check_connect(clients, client, handshake);
    if (client->state == BK_CLIENT_CLOSING)
        return;

    client->state = BK_CLIENT_LOGGING_IN;
    client->stalls |= BK_STALL_LOGIN;
    bk_connect_log_in(clients, client);
}

void bk_connect_disconnect(struct bk_clients *clients, struct bk_client *client,
                           const struct mqtt_frame *frame)
{
    struct mqtt_ack disconnect;
    if (!bk_close_unless(clients, client, mqtt_decode_ack(frame, client->version, &disconnect)))
        return;
    struct bk_session *session = bk_client_session(client);
    if (mqtt_has(&disconnect.properties, MQTT_PROP_SESSION_EXPIRY)) {
        uint32_t expiry_s = mqtt_number(&disconnect.properties, MQTT_PROP_SESSION_EXPIRY, 0);
        if (expiry_s && !session->expiry_s) { /* 5.0 section 3.14.2.2.2 */
            bk_close_reject(clients, client, MQTT_PROTOCOL_ERROR,
                            "DISCONNECT gives an expiry to a session that had none");
            return;
        }
        session->expiry_s = bk_admit_expiry_s(clients->base, expiry_s);
    }
    char detail[32];
    (void)snprintf(detail, sizeof detail, "with reason code 0x%02X", disconnect.code);
    if (disconnect.code == MQTT_SUCCESS && clients->base->replication)
        bk_session_replica(session)->will_withdrawn = true;
    else if (disconnect.code == MQTT_SUCCESS) /* MQTT-3.14.4-3 */
        bk_will_cancel(clients->router, session);
    bk_close(clients, client, REASON_CLIENT_DISCONNECTED, 0, disconnect.code ? detail : NULL);
}
