#include "brokerd/core/client/close.h"

#include "brokerd/core/account/addresses.h"
#include "brokerd/core/api/inbound.h"
#include "brokerd/core/client/aliases.h"
#include "brokerd/core/client/handshake.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/route/lifetime.h"
#include "common/mqtt/encode.h"

static bool is_limit(enum reason why)
{
    return why == REASON_BUFFERS_FULL || why == REASON_TOTAL_QUEUE_FULL ||
           why == REASON_RETAINED_FULL || why == REASON_DELAYED_FULL ||
           why == REASON_SESSIONS_FULL || why == REASON_MEMORY_FULL;
}

void bk_close(struct bk_clients *clients, struct bk_client *client, enum reason why,
              enum mqtt_code code, const char *detail)
{
    if (client->state == BK_CLIENT_CLOSING)
        return;
    struct bk_session *session = bk_client_session(client);
    if (session && code && client->version == MQTT_V5) {
        struct buf packet = { 0 };
        mqtt_encode_bare(&packet, MQTT_DISCONNECT, code);
        bk_writer_packet(clients, client, &packet);
    }
    if (session) {
        bk_session_report(
            clients->sessions, session,
            (struct bk_event){ .type = EVENT_DISCONNECTED, .reason = why, .detail = detail });
        bk_client_announce(clients, client, why, false);
        bk_aliases_clear(clients, client);
    } else {
        bk_handshake_refuse(clients, client, why, code, detail);
    }
    client->state = BK_CLIENT_CLOSING;
    client->heard_ms = clients->base->clock.now_ms;
    bk_client_schedule(clients, client);
    bk_client_touch(clients, client);
    if (!session)
        return;
    struct bk_replication *replication = clients->base->replication;
    if (replication) {
        replication->calls->closed(replication, session, why, detail);
        return;
    }
    bk_addresses_remove(clients->accounts, &client->peer);
    bk_close_leave(clients, session, why);
}

void bk_close_leave(struct bk_clients *clients, struct bk_session *session, enum reason why)
{
    /* A clean session ends here, and its queue with it. */
    clients->sessions->limit_reached = is_limit(why) ? why : REASON_NONE;
    bk_lifetime_leave(clients->router, session);
    clients->sessions->limit_reached = REASON_NONE;
}

static enum mqtt_code dismissal_code(enum reason why)
{
    switch (why) {
    case REASON_SHUTDOWN:
    case REASON_NODE_DRAINING:
        return MQTT_SHUTTING_DOWN;
    case REASON_CLUSTER_UNAVAILABLE:
        return MQTT_SERVER_BUSY;
    case REASON_USER_DISABLED:
    case REASON_USER_DELETED:
    case REASON_NAME_RESERVED:
    case REASON_CLIENT_CERTIFICATE_REVOKED:
    case REASON_ANONYMOUS_NOT_ALLOWED:
        return MQTT_NOT_AUTHORIZED;
    default:
        return MQTT_ADMINISTRATIVE_ACTION;
    }
}

void bk_close_dismiss(struct bk_clients *clients, struct bk_client *client, enum reason why)
{
    bk_close(clients, client, why, dismissal_code(why), NULL);
}

void bk_close_reject(struct bk_clients *clients, struct bk_client *client, enum mqtt_code code,
                     const char *detail)
{
    bk_close(clients, client, bk_inbound_rejection(code), code, detail);
}
