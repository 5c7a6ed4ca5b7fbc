#include "brokerd/core/connect.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/core/admit.h"
#include "brokerd/core/input.h"
#include "brokerd/core/output.h"
#include "brokerd/core/will.h"
#include "common/mqtt/topic.h"

/* A CONNECT that waits for its login. */
struct bk_handshake {
    struct mqtt_connect connect; /* borrows from packet and assigned_id */
    struct bytes shown_name;     /* for the event, once authentication has said what is safe */
    struct bytes certificate;    /* follows packet: the connection may end before the login */
    void *ticket;
    char assigned_id[40];
    size_t size;
    uint8_t packet[];
};

static struct bk_handshake *handshake_of(const struct bk_client *client)
{
    return client->extra ? client->extra->handshake : NULL;
}

struct bytes bk_connect_certificate(const struct bk_client *client)
{
    return handshake_of(client)->certificate;
}

static void end_handshake(struct bk_core *core, struct bk_client *client)
{
    struct bk_handshake *handshake = handshake_of(client);
    if (!handshake)
        return;
    if (handshake->ticket)
        core->auth.cancel(core->auth.context, handshake->ticket);
    OPENSSL_cleanse(handshake->packet, handshake->size);
    free(handshake);
    client->extra->handshake = NULL;
    if (client->pending)
        client->pending->copied_bytes = 0;
}

/* 3.x has return codes only for a CONNECT that is well formed (MQTT-3.1.4-1 in 3.1.1). */
static bool is_answerable(uint8_t version, enum mqtt_code code)
{
    if (code == MQTT_UNSUPPORTED_VERSION || version == MQTT_V5)
        return code != MQTT_SUCCESS;
    return version &&
           ((code >= MQTT_INVALID_CLIENT_ID && code <= MQTT_BANNED) || code == MQTT_QUOTA_EXCEEDED);
}

static void send_refusal(struct bk_core *core, struct bk_client *client, enum mqtt_code code)
{
    struct mqtt_connack connack = { .code = client->version == MQTT_V5 ? code
                                                                       : mqtt_return_code(code) };
    mqtt_encode_connack(&core->packet, client->version, &connack);
    bk_output_packet(core, client);
}

void bk_connect_take_back(struct bk_core *core, struct bk_client *client)
{
    send_refusal(core, client, MQTT_SERVER_UNAVAILABLE);
    if (client->session) {
        bk_will_cancel(core, client->session);
        if (!client->pending->resumed)
            client->session->expiry_s = 0;
    }
    bk_client_close(core, client, REASON_STORE_FAILING, 0, NULL);
}

void bk_connect_refuse(struct bk_core *core, struct bk_client *client, enum reason why,
                       enum mqtt_code code, const char *detail)
{
    if (code == MQTT_SHUTTING_DOWN)
        code = MQTT_SERVER_UNAVAILABLE;
    if (is_answerable(client->version, code))
        send_refusal(core, client, code);

    const struct bk_handshake *handshake = handshake_of(client);
    /* Load balancers check a port by opening and closing it, which is no refusal. */
    bool silent = !handshake && !bk_client_has_stash(client);
    if (why != REASON_SHUTDOWN &&
        !(silent && (why == REASON_CONNECTION_CLOSED || why == REASON_CONNECTION_ERROR))) {
        struct bk_event event = {
            .type = EVENT_REFUSED, .reason = why, .peer = &client->peer, .detail = detail
        };
        if (handshake) {
            /* An assigned id differs every time, and would keep repeats from being folded. */
            event.client_id = *handshake->assigned_id ? BYTES("") : handshake->connect.client_id;
            event.username = handshake->shown_name;
        }
        bk_core_report(core, &event);
    }
    end_handshake(core, client);
}

static void login_done(void *waiter, const struct bk_login_result *result)
{
    struct bk_client *client = waiter;
    struct bk_core *core = client->core;
    struct bk_handshake *handshake = handshake_of(client);
    if (handshake->ticket)
        core->io.wake(core);
    handshake->ticket = NULL;
    handshake->shown_name = result->identity.name;
    if (result->refusal != REASON_NONE) {
        bk_client_close(core, client, result->refusal, result->code, result->detail);
        return;
    }
    if (handshake->certificate.len && core->io.revoked(core->io.context, handshake->certificate)) {
        bk_client_close(core, client, REASON_CLIENT_CERTIFICATE_REVOKED, MQTT_NOT_AUTHORIZED, NULL);
        return;
    }
    if (!bk_admit(core, client, &handshake->connect, *handshake->assigned_id, result))
        return;
    end_handshake(core, client);
    bk_client_shed_extra(client);
    bk_input_unstall(core, client, BK_STALL_LOGIN);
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
static void check_connect(struct bk_core *core, struct bk_client *client,
                          struct bk_handshake *handshake)
{
    const struct mqtt_connect *connect = &handshake->connect;
    bool needs_id =
        connect->version == MQTT_V31 || (connect->version == MQTT_V311 && !connect->clean_start);
    if (mqtt_has(&connect->properties, MQTT_PROP_AUTH_METHOD))
        bk_client_close(core, client, REASON_BAD_AUTH_METHOD, MQTT_BAD_AUTH_METHOD, NULL);
    else if (connect->has_will && !topic_name_valid(connect->will.topic))
        bk_client_close(core, client, REASON_INVALID_TOPIC, MQTT_INVALID_TOPIC,
                        "the will's topic is empty or holds a wildcard");
    else if (!connect->client_id.len && needs_id)
        bk_client_close(core, client, REASON_INVALID_CLIENT_ID, MQTT_INVALID_CLIENT_ID, NULL);
    else if (!connect->client_id.len && !assign_id(handshake))
        bk_client_close(core, client, REASON_INVALID_CLIENT_ID, MQTT_SERVER_UNAVAILABLE,
                        "no random id could be made");
}

void bk_connect_handle(struct bk_core *core, struct bk_client *client,
                       const struct mqtt_frame *frame)
{
    core->io.got_connect(client->conn);
    struct bytes certificate = core->io.certificate_id(client->conn);
    struct bk_handshake *handshake =
        mem_zalloc(sizeof *handshake + frame->body.len + certificate.len);
    bk_client_extra(client)->handshake = handshake;
    handshake->size = frame->body.len;
    bytes_put(bytes_put(handshake->packet, frame->body), certificate);
    handshake->certificate = bytes_of(handshake->packet + handshake->size, certificate.len);
    if (handshake->size > BK_UNCOUNTED_BYTES)
        bk_output_touch(core, client)->copied_bytes = (uint32_t)handshake->size;
    struct mqtt_frame copy = *frame;
    copy.body.ptr = handshake->packet;

    const struct mqtt_connect *connect = &handshake->connect;
    struct mqtt_status status = mqtt_decode_connect(&copy, &handshake->connect);
    client->version = connect->version;
    if (!bk_client_decoded(core, client, status))
        return;
    client->max_packet_size =
        mqtt_number(&connect->properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    check_connect(core, client, handshake);
    if (client->state == BK_CLIENT_CLOSING)
        return;

    client->state = BK_CLIENT_LOGGING_IN;
    client->stalls |= BK_STALL_LOGIN;
    struct bk_login login = { connect->client_id, connect->username,
                              connect->password,  core->io.certificate_name(client->conn),
                              client->peer,       handshake->certificate };
    void *ticket = core->auth.begin(core->auth.context, &login, login_done, client);
    if (ticket)
        handshake->ticket = ticket;
}

void bk_disconnect_handle(struct bk_core *core, struct bk_client *client,
                          const struct mqtt_frame *frame)
{
    struct mqtt_ack disconnect;
    if (!bk_client_decoded(core, client, mqtt_decode_ack(frame, client->version, &disconnect)))
        return;
    struct bk_session *session = client->session;
    if (session->kind == BK_SESSION_CLIENT &&
        mqtt_has(&disconnect.properties, MQTT_PROP_SESSION_EXPIRY)) {
        uint32_t expiry_s = mqtt_number(&disconnect.properties, MQTT_PROP_SESSION_EXPIRY, 0);
        if (expiry_s && !session->expiry_s) { /* 5.0 section 3.14.2.2.2 */
            bk_client_reject(core, client, MQTT_PROTOCOL_ERROR,
                             "DISCONNECT gives an expiry to a session that had none");
            return;
        }
        session->expiry_s = bk_admit_expiry_s(core, expiry_s);
    }
    char detail[32];
    (void)snprintf(detail, sizeof detail, "with reason code 0x%02X", disconnect.code);
    if (disconnect.code == MQTT_SUCCESS) /* MQTT-3.14.4-3 */
        bk_will_cancel(core, session);
    bk_client_close(core, client, REASON_CLIENT_DISCONNECTED, 0, disconnect.code ? detail : NULL);
}
