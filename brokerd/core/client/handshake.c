#include "brokerd/core/client/handshake.h"

#include <openssl/crypto.h>

#include "brokerd/core/client/writer.h"
#include "common/mqtt/encode.h"

struct bk_handshake *bk_handshake_begin(struct bk_clients *clients, struct bk_client *client,
                                        struct bytes body)
{
    struct bytes certificate = clients->base->io.certificate_id(client->conn);
    struct bytes name = clients->base->io.certificate_name(client->conn);
    struct bk_handshake *handshake =
        mem_zalloc(sizeof *handshake + body.len + certificate.len + name.len);
    bk_client_extra(client)->handshake = handshake;
    handshake->size = body.len;
    uint8_t *name_copy = bytes_put(bytes_put(handshake->packet, body), certificate);
    bytes_put(name_copy, name);
    handshake->certificate_name = bytes_of(name.ptr ? name_copy : NULL, name.len);
    handshake->certificate = bytes_of(handshake->packet + body.len, certificate.len);
    if (body.len > BK_UNCHARGED_BYTES)
        bk_client_touch(clients, client)->copied_bytes = (uint32_t)body.len;
    return handshake;
}

static struct bk_handshake *handshake_of(const struct bk_client *client)
{
    return client->extra ? client->extra->handshake : NULL;
}

void bk_handshake_end(struct bk_clients *clients, struct bk_client *client)
{
    const struct bk_authenticator *auth = &clients->base->auth;
    struct bk_handshake *handshake = handshake_of(client);
    if (!handshake)
        return;
    if (handshake->ticket)
        auth->cancel(auth->context, handshake->ticket);
    if (handshake->claim)
        clients->base->replication->calls->drop_claim(clients->base->replication, handshake->claim);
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

void bk_handshake_send_refusal(struct bk_clients *clients, struct bk_client *client,
                               enum mqtt_code code)
{
    struct mqtt_connack connack = { .code = client->version == MQTT_V5 ? code
                                                                       : mqtt_return_code(code) };
    struct buf packet = { 0 };
    mqtt_encode_connack(&packet, client->version, &connack);
    bk_writer_packet(clients, client, &packet);
}

void bk_handshake_refuse(struct bk_clients *clients, struct bk_client *client, enum reason why,
                         enum mqtt_code code, const char *detail)
{
    if (code == MQTT_SHUTTING_DOWN)
        code = MQTT_SERVER_UNAVAILABLE;
    if (is_answerable(client->version, code))
        bk_handshake_send_refusal(clients, client, code);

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
        bk_base_report(clients->base, &event);
    }
    bk_handshake_end(clients, client);
}
