#include "brokerd/core/client/incoming_bridge.h"

#include "brokerd/core/api/inbound.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/writer.h"
#include "common/mqtt/encode.h"
#include "common/mqtt/topic.h"

static bool has_our_prefix(const struct bk_session *session)
{
    return bytes_starts_with(bk_session_name(session), BYTES(BK_PATH_CLIENT_ID_PREFIX));
}

static void invite(struct bk_clients *clients, struct bk_client *client)
{
    if (!client->bridge_level || client->version != MQTT_V311)
        return;
    struct buf packet = { 0 };
    mqtt_encode_publish(&packet, client->version,
                        &(struct mqtt_publish){ .topic = BK_PATH_INVITATION_TOPIC });
    bk_writer_packet(clients, client, &packet);
}

void bk_incoming_bridge_invite_all(struct bk_clients *clients, bool invites)
{
    bool begins = invites && !clients->invites_bridges;
    clients->invites_bridges = invites;
    const struct tree_node *first =
        tree_from(&clients->sessions->by_name[BK_KIND_CLIENT], &BYTES(BK_PATH_CLIENT_ID_PREFIX));
    if (!begins || !first)
        return;
    for (const struct bk_session *session = CONTAINER_OF(first, struct bk_session, by_name);
         session && has_our_prefix(session); session = bk_session_next(clients->sessions, session))
        if (bk_client_of(session))
            invite(clients, bk_client_of(session));
}

/* Mosquitto's bridge leaves such a will even when it does not ask for the bridge level. */
bool bk_incoming_bridge_shows(const struct bk_client *client, struct bytes will_topic)
{
    return client->bridge_level || bk_client_broker_id(client) ||
           (will_topic.len && topic_matches(BK_BRIDGE_STATE_FILTER, will_topic));
}

void bk_incoming_bridge_admitted(struct bk_clients *clients, struct bk_client *client)
{
    struct bk_session *session = bk_client_session(client);
    const struct bk_will *will = bk_session_will(session);
    if (bk_incoming_bridge_shows(client,
                                 will ? bk_message_content(will->message).topic : BYTES("")))
        session->relay = BK_RELAY_YES;
    if (clients->invites_bridges && has_our_prefix(session))
        invite(clients, client);
}

enum reason bk_incoming_bridge_refusal(struct bk_clients *clients, struct bk_client *client,
                                       uint16_t packet_id)
{
    struct bk_session *session = bk_client_session(client);
    if (session->store_refused && bk_storage_refuses(clients->base, BK_REQUEST_PUBLISH))
        return REASON_STORE_FAILING;
    session->store_refused = false;
    struct bk_client_extra *extra = client->extra;
    if (!extra || !extra->retries)
        return REASON_NONE;
    /* Its ids rise, until it starts again with the first that was refused, and sends that alone. */
    extra->went_back = (int16_t)(packet_id - extra->last_packet_id) <= 0 && extra->last_packet_id;
    extra->last_packet_id = packet_id;
    if (extra->went_back)
        extra->refusing = REASON_NONE;
    return extra->refusing;
}

void bk_incoming_bridge_refused(struct bk_client *client, enum reason why)
{
    struct bk_client_extra *extra = client->extra;
    if (why == REASON_STORE_FAILING)
        bk_client_session(client)->store_refused = true;
    else if (extra && extra->retries && !extra->went_back &&
             bk_inbound_code(why) == MQTT_QUOTA_EXCEEDED)
        extra->refusing = why;
}
