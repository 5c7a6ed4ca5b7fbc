#include "brokerd/core/client/admit.h"

#include <stdio.h>

#include "brokerd/core/account/addresses.h"
#include "brokerd/core/account/limits.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/filters.h"
#include "brokerd/core/client/ids.h"
#include "brokerd/core/client/incoming_bridge.h"
#include "brokerd/core/client/outgoing.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/dispatch.h"
#include "brokerd/core/session/persist.h"
#include "common/mqtt/encode.h"

enum { MAX_SHOWN_NAME = 128 };

uint32_t bk_admit_expiry_s(const struct bk_base *base, uint32_t asked_s)
{
    uint64_t limit = base->settings.max_session_expiry_s;
    return bk_exceeds(asked_s, limit) ? (uint32_t)limit : asked_s;
}

static enum bk_request request_of(const struct bk_admission *a)
{
    if (a->arrival.resumes)
        return a->arrival.expiry_s == a->old->expiry_s ? BK_REQUEST_CONNECT_RESUME
                                                       : BK_REQUEST_CONNECT_CHANGE;
    if (a->arrival.expiry_s || (a->old && bk_session_durable(a->old)))
        return BK_REQUEST_CONNECT_CHANGE;
    return a->connect->has_will ? BK_REQUEST_CONNECT_WILL : BK_REQUEST_CONNECT_CLEAN;
}

static void assess(struct bk_clients *clients, struct bk_admission *a)
{
    const struct mqtt_connect *connect = a->connect;
    a->old = bk_session_find(clients->sessions, BK_KIND_CLIENT, connect->client_id);
    if (a->old && !a->old->online && !clients->base->replication) {
        bk_lifetime_timeout(clients->router, a->old); /* its timer may be due in this very turn */
        a->old = bk_session_find(clients->sessions, BK_KIND_CLIENT, connect->client_id);
    }
    a->arrival.resumes =
        a->old && !connect->clean_start && a->old->expiry_s &&
        bk_arrival_owns(&a->arrival, a->old) &&
        (a->old->online || bk_session_expires_ms(a->old) > clients->base->clock.now_ms);
    if (connect->version == MQTT_V5)
        a->asked_expiry_s = mqtt_number(&connect->properties, MQTT_PROP_SESSION_EXPIRY, 0);
    else
        a->asked_expiry_s = connect->clean_start ? 0 : BK_SESSION_FOR_EVER;
    a->arrival.expiry_s = bk_admit_expiry_s(clients->base, a->asked_expiry_s);
    a->request = request_of(a);
}

static void refuse_owned(struct bk_clients *clients, struct bk_client *client,
                         const struct bk_account *owner)
{
    char name[MAX_SHOWN_NAME];
    char detail[MAX_SHOWN_NAME + 64];
    bytes_copy_text(name, sizeof name, bk_account_name(owner));
    (void)snprintf(detail, sizeof detail, "the session belongs to %s (%s)",
                   *name ? name : "a client without a name", bk_source_name(owner->source));
    bk_close(clients, client, REASON_SESSION_OWNED, MQTT_INVALID_CLIENT_ID, detail);
}

static struct acl_subject subject_of(const struct bk_base *base, const struct bk_admission *a)
{
    return (struct acl_subject){ .username = a->login->identity.name,
                                 .client_id = a->connect->client_id,
                                 .rights = a->login->identity.rights,
                                 .groups = &base->groups_by_name };
}

/* Whether the client id is another owner's, and is kept for that one. An owner that can no longer
 * log in keeps nothing: its source is off, or it is a certificate's name that is now a user's. */
static bool is_reserved(const struct bk_base *base, const struct bk_admission *a)
{
    if (!a->old || bk_arrival_owns(&a->arrival, a->old))
        return false;
    const struct bk_account *owner = bk_session_account(a->old);
    if (owner->source == BK_SOURCE_CERTIFICATE && a->arrival.account->source == BK_SOURCE_BUILTIN &&
        bytes_equal(bk_account_name(owner), a->login->identity.name))
        return false;
    struct acl_subject who = subject_of(base, a);
    return base->auth.source_active(base->auth.context, owner->source) &&
           bk_ids_keeps(base, a->old, a->arrival.account->source, &who,
                        owner != a->arrival.account &&
                            base->settings.takeover == TAKEOVER_SAME_USER);
}

static bool has_room(const struct bk_accounts *accounts, const struct bk_admission *a)
{
    const struct mqtt_publish *will = &a->connect->will;
    struct bk_claim claim = { 0 };
    if (a->connect->has_will)
        claim.amount = will->topic.len + will->properties.encoded.len + will->payload.len;
    if (!a->old)
        claim.amount += a->connect->client_id.len + 1;
    return bk_limits_admit(accounts, a->arrival.account, BK_SESSION_BYTES, claim);
}

/* Closes the client if it may not come in. A takeover adds no connection. */
static void check(struct bk_clients *clients, struct bk_client *client,
                  const struct bk_admission *a, size_t connack_size)
{
    const struct bk_accounts *accounts = clients->accounts;
    bool adds = !a->old || !a->old->online;
    const struct bk_replication *replication = clients->base->replication;
    struct acl_subject who = subject_of(clients->base, a);
    enum reason wrong_id =
        bk_ids_refusal(clients->base, a->arrival.account->source, &who, *a->handshake->assigned_id);
    if (connack_size > client->max_packet_size)
        bk_close(clients, client, REASON_PACKET_TOO_LARGE, MQTT_PACKET_TOO_LARGE,
                 "the client's Maximum Packet Size leaves no room for CONNACK");
    else if (replication && replication->refusal)
        bk_close(clients, client, replication->refusal, MQTT_SERVER_UNAVAILABLE, NULL);
    else if (wrong_id != REASON_NONE)
        bk_close(clients, client, wrong_id, MQTT_INVALID_CLIENT_ID, NULL);
    else if (is_reserved(clients->base, a))
        refuse_owned(clients, client, bk_session_account(a->old));
    else if (adds && !bk_limits_admit(accounts, a->arrival.account, BK_CONNECTIONS,
                                      (struct bk_claim){ .amount = 1 }))
        bk_close(clients, client, REASON_TOO_MANY_CONNECTIONS, MQTT_QUOTA_EXCEEDED, NULL);
    else if (adds && !bk_limits_admit_connection(accounts, a->arrival.account))
        bk_close(clients, client, REASON_MEMORY_FULL, MQTT_QUOTA_EXCEEDED, NULL);
    else if (!bk_addresses_admit(accounts, &client->peer, adds ? NULL : bk_session_peer(a->old)))
        bk_close(clients, client, REASON_TOO_MANY_FROM_ADDRESS, MQTT_QUOTA_EXCEEDED, NULL);
    else if (!has_room(accounts, a))
        bk_close(clients, client, REASON_SESSIONS_FULL, MQTT_QUOTA_EXCEEDED, NULL);
    else if (bk_storage_refuses(clients->base, a->request))
        bk_close(clients, client, REASON_STORE_FAILING, MQTT_SERVER_UNAVAILABLE, NULL);
}

static void negotiate(struct bk_clients *clients, struct bk_client *client,
                      const struct mqtt_connect *connect)
{
    const struct broker_settings *s = &clients->base->settings;
    client->bridge_level = connect->bridge;
    client->keep_alive_s = connect->keep_alive_s;
    if (connect->version != MQTT_V5)
        return;
    if (s->max_keep_alive_s &&
        (!client->keep_alive_s || client->keep_alive_s > s->max_keep_alive_s))
        client->keep_alive_s = (uint16_t)s->max_keep_alive_s;
    client->window =
        (uint16_t)mqtt_number(&connect->properties, MQTT_PROP_RECEIVE_MAXIMUM, UINT16_MAX);
    client->receive_maximum = (uint16_t)s->receive_maximum;
    client->alias_maximum = (uint16_t)s->max_topic_aliases;
    client->extra->broker_id = bk_path_peer(&connect->properties);
    client->extra->retries = bk_path_peer_repairs(&connect->properties);
    client->receiver.type = &clients->types[client->extra->broker_id != 0].receiver;
}

static struct buf encode_connack(const struct bk_base *base, const struct bk_client *client,
                                 const struct bk_admission *a)
{
    struct buf p = { 0 };
    if (a->arrival.expiry_s != a->asked_expiry_s)
        mqtt_add_number(&p, MQTT_PROP_SESSION_EXPIRY, a->arrival.expiry_s);
    if (client->receive_maximum)
        mqtt_add_number(&p, MQTT_PROP_RECEIVE_MAXIMUM, client->receive_maximum);
    /* The standard allows five bytes more, but Paho throws at them. */
    uint64_t max_size = base->settings.max_packet_size;
    if (max_size)
        mqtt_add_number(&p, MQTT_PROP_MAXIMUM_PACKET_SIZE,
                        max_size < MQTT_MAX_REMAINING ? (uint32_t)max_size : MQTT_MAX_REMAINING);
    if (client->alias_maximum)
        mqtt_add_number(&p, MQTT_PROP_TOPIC_ALIAS_MAXIMUM, client->alias_maximum);
    if (client->keep_alive_s != a->connect->keep_alive_s)
        mqtt_add_number(&p, MQTT_PROP_SERVER_KEEP_ALIVE, client->keep_alive_s);
    if (*a->handshake->assigned_id)
        mqtt_add_value(&p, MQTT_PROP_ASSIGNED_CLIENT_ID, a->connect->client_id);
    if (bk_client_broker_id(client))
        bk_path_announce(base->broker_id, &p);
    struct mqtt_connack connack = { .session_present = a->arrival.resumes,
                                    .properties.encoded = buf_bytes(&p) };
    struct buf packet = { 0 };
    mqtt_encode_connack(&packet, client->version, &connack);
    buf_deinit(&p);
    return packet;
}

/* The old connection goes first, and with it its will (MQTT-3.1.4-3). */
void bk_admit_take_over(struct bk_clients *clients, struct bk_client *rival,
                        const struct address *by)
{
    char peer[ADDRESS_TEXT_MAX];
    char detail[ADDRESS_TEXT_MAX + 32];
    (void)snprintf(detail, sizeof detail, "by a connection from %s", address_format(by, peer));
    bk_close(clients, rival, REASON_TAKEN_OVER, MQTT_SESSION_TAKEN_OVER, detail);
}

void bk_admit_welcome(struct bk_clients *clients, struct bk_client *client,
                      const struct bk_login_result *login, struct buf *connack)
{
    struct bk_session *session = bk_client_session(client);
    client->state = BK_CLIENT_OPEN;
    client->extra->expires_utc_ms = login->expires_utc_ms;
    clients->base->stats.accepted++;
    bk_session_report(clients->sessions, session, (struct bk_event){ .type = EVENT_CONNECTED });
    bk_client_announce(clients, client, REASON_NONE, client->extra->handshake->connect.clean_start);
    bk_writer_packet(clients, client, connack);
    bk_incoming_bridge_admitted(clients, client);
    bk_subscribe_automatically(clients->router, session, bk_filters_implied_options(client));
    bk_dispatch_resume(session);
    bk_outgoing_pump(clients, client);
}

/* mark is from before the CONNECT changed anything. */
static void let_in(struct bk_clients *clients, struct bk_client *client,
                   const struct bk_admission *a, uint64_t mark, struct buf *connack)
{
    struct bk_base *base = clients->base;
    struct bk_router *router = clients->router;
    bk_arrival_settle_will(router, &a->arrival);
    if (a->old && a->old->online)
        bk_admit_take_over(clients, bk_client_of(a->old), &client->peer);
    bk_arrival_go_online(router, &a->arrival, bk_arrival_open(router, &a->arrival),
                         &client->receiver);
    bk_addresses_add(clients->accounts, &client->peer);
    if (mark != bk_storage_mark(base) && !bk_storage_failing(base)) {
        bk_writer_gate(clients, client);
        client->pending->connack_change = bk_storage_mark(base);
        client->pending->connect_request = (uint8_t)a->request;
        client->pending->resumed = a->arrival.resumes;
    }
    bk_admit_welcome(clients, client, a->login, connack);
}

bool bk_admit(struct bk_clients *clients, struct bk_client *client,
              const struct bk_handshake *handshake, const struct bk_login_result *login)
{
    uint64_t mark = bk_storage_mark(clients->base);
    struct bk_admission a = {
        .handshake = handshake,
        .connect = &handshake->connect,
        .login = login,
    };
    a.arrival =
        (struct bk_arrival){ .client_id = a.connect->client_id,
                             .account = bk_account_open(clients->accounts, &login->identity),
                             .rights = login->identity.rights,
                             .peer = &client->peer,
                             .certificate = handshake->certificate,
                             .binding = login->binding,
                             .bound_to_client_id = login->bound_to_client_id,
                             .will = a.connect->has_will ? &a.connect->will : NULL };
    assess(clients, &a);
    negotiate(clients, client, a.connect);
    struct buf connack = encode_connack(clients->base, client, &a);
    check(clients, client, &a, connack.len);
    struct bk_replication *replication = clients->base->replication;
    bool admitted = client->state != BK_CLIENT_CLOSING && !replication;
    if (admitted)
        let_in(clients, client, &a, mark, &connack);
    else if (client->state != BK_CLIENT_CLOSING)
        replication->calls->claim(replication, client, &a, &connack);
    buf_deinit(&connack);
    bk_account_unref(clients->accounts, a.arrival.account);
    return admitted;
}
