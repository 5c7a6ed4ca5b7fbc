#include "brokerd/core/admit.h"

#include <stdio.h>

#include "brokerd/core/addresses.h"
#include "brokerd/core/connect.h"
#include "brokerd/core/delivery.h"
#include "brokerd/core/output.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/quota.h"
#include "brokerd/core/subscribe.h"
#include "brokerd/core/will.h"

enum { MAX_SHOWN_NAME = 128 };

/* What a CONNECT comes to. */
struct admission {
    const struct mqtt_connect *connect;
    const struct bk_login_result *login;
    const struct bk_identity *identity;
    struct bk_session *old; /* that has the client id now */
    bool foreign;           /* old has another owner */
    bool resumes;
    uint32_t asked_expiry_s;
    uint32_t expiry_s;
};

uint32_t bk_admit_expiry_s(const struct bk_core *core, uint32_t asked_s)
{
    uint64_t limit = core->settings.max_session_expiry_s;
    return bk_exceeds(asked_s, limit) ? (uint32_t)limit : asked_s;
}

/* Tokens without a name share an owner, but not their sessions. A session that was stored without
 * a binding goes to the first that asks. */
static bool is_own(const struct bk_core *core, const struct bk_session *session,
                   const struct bk_login_result *login)
{
    struct bytes binding = bk_credentials_binding(bk_session_credentials(session));
    return session->owner == bk_owner_find(core, &login->identity) &&
           (!binding.len || login->bound_to_client_id || bytes_equal(binding, login->binding));
}

static struct admission assess(struct bk_core *core, const struct mqtt_connect *connect,
                               const struct bk_login_result *login)
{
    const struct bk_identity *identity = &login->identity;
    struct admission a = { .connect = connect, .login = login, .identity = identity };
    a.old = bk_session_find(core, BK_SESSION_CLIENT, connect->client_id);
    if (a.old && !a.old->client) {
        bk_session_timeout(core, a.old); /* its timer may be due in this very turn */
        a.old = bk_session_find(core, BK_SESSION_CLIENT, connect->client_id);
    }
    a.foreign = a.old && a.old->owner != bk_owner_find(core, identity);
    a.resumes = a.old && !connect->clean_start && a.old->expiry_s && is_own(core, a.old, login);
    if (connect->version == MQTT_V5)
        a.asked_expiry_s = mqtt_number(&connect->properties, MQTT_PROP_SESSION_EXPIRY, 0);
    else
        a.asked_expiry_s = connect->clean_start ? 0 : BK_SESSION_FOR_EVER;
    a.expiry_s = bk_admit_expiry_s(core, a.asked_expiry_s);
    return a;
}

/* A session that is only taken up again is let in while the store fails: emptying its queue is
 * what frees the disk. */
static bool needs_store(const struct bk_core *core, const struct admission *a)
{
    if (a->resumes)
        return a->expiry_s != a->old->expiry_s || bk_persist_behind(core);
    return a->expiry_s || (a->old && a->old->durable);
}

static void refuse_owned(struct bk_core *core, struct bk_client *client,
                         const struct bk_owner *owner)
{
    char name[MAX_SHOWN_NAME];
    char detail[MAX_SHOWN_NAME + 64];
    bytes_copy_text(name, sizeof name, bk_owner_name(owner));
    (void)snprintf(detail, sizeof detail, "the session belongs to %s (%s)",
                   *name ? name : "a client without a name", bk_source_name(owner->source));
    bk_client_close(core, client, REASON_SESSION_OWNED, MQTT_INVALID_CLIENT_ID, detail);
}

static bool is_unstorable(const struct bk_core *core, const struct admission *a)
{
    if (bk_persist_failing(core))
        return needs_store(core, a);
    return bk_persist_swamped(core) && (needs_store(core, a) || a->connect->has_will);
}

/* A certificate's name that has since become a user's has lost its sessions, like an old source. */
static bool is_guarded(const struct bk_core *core, const struct admission *a)
{
    const struct bk_owner *owner = a->old->owner;
    if (owner->source == BK_SOURCE_CERTIFICATE && a->identity->source == BK_SOURCE_BUILTIN &&
        bytes_equal(bk_owner_name(owner), a->identity->name))
        return false;
    return core->auth.source_active(core->auth.context, owner->source);
}

static bool has_room(const struct bk_core *core, const struct admission *a)
{
    const struct mqtt_publish *will = &a->connect->will;
    struct bk_claim claim = { 0 };
    if (a->connect->has_will)
        claim.bytes = will->topic.len + will->properties.encoded.len + will->payload.len;
    if (!a->old)
        claim.bytes += a->connect->client_id.len;
    if (a->expiry_s && !(a->old && a->old->expiry_s))
        claim.lasting_owner = bk_owner_find(core, a->identity);
    return bk_quota_admits(core, claim);
}

/* Closes the client if it may not come in. A takeover adds no connection. */
static void check(struct bk_core *core, struct bk_client *client, const struct admission *a)
{
    const struct broker_settings *s = &core->settings;
    const struct bk_client *rival = a->old ? a->old->client : NULL;
    bool same_ip = rival && memcmp(rival->peer.ip, client->peer.ip, sizeof client->peer.ip) == 0;
    if (a->foreign && s->takeover == TAKEOVER_SAME_USER && is_guarded(core, a))
        refuse_owned(core, client, a->old->owner);
    else if (!rival && bk_exceeds(core->stats.connected + 1, s->max_connections))
        bk_client_close(core, client, REASON_TOO_MANY_CONNECTIONS, MQTT_QUOTA_EXCEEDED, NULL);
    else if (!same_ip && bk_exceeds(bk_addresses_count(core, &client->peer) + 1,
                                    s->max_connections_per_address))
        bk_client_close(core, client, REASON_TOO_MANY_FROM_ADDRESS, MQTT_QUOTA_EXCEEDED, NULL);
    else if (!has_room(core, a))
        bk_client_close(core, client, REASON_SESSIONS_FULL, MQTT_QUOTA_EXCEEDED, NULL);
    else if (is_unstorable(core, a))
        bk_client_close(core, client, REASON_STORE_FAILING, MQTT_SERVER_UNAVAILABLE, NULL);
}

static void negotiate(struct bk_core *core, struct bk_client *client,
                      const struct mqtt_connect *connect)
{
    const struct broker_settings *s = &core->settings;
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
    bk_client_extra(client)->peer_id = bk_path_peer(&connect->properties);
}

static void encode_connack(struct bk_core *core, const struct bk_client *client,
                           const struct admission *a, bool assigned)
{
    struct buf *p = &core->properties;
    p->len = 0;
    if (a->expiry_s != a->asked_expiry_s)
        mqtt_add_number(p, MQTT_PROP_SESSION_EXPIRY, a->expiry_s);
    if (client->receive_maximum)
        mqtt_add_number(p, MQTT_PROP_RECEIVE_MAXIMUM, client->receive_maximum);
    /* The standard allows five bytes more, but Paho throws at them. */
    uint64_t max_size = core->settings.max_packet_size;
    if (max_size)
        mqtt_add_number(p, MQTT_PROP_MAXIMUM_PACKET_SIZE,
                        max_size < MQTT_MAX_REMAINING ? (uint32_t)max_size : MQTT_MAX_REMAINING);
    if (client->alias_maximum)
        mqtt_add_number(p, MQTT_PROP_TOPIC_ALIAS_MAXIMUM, client->alias_maximum);
    if (client->keep_alive_s != a->connect->keep_alive_s)
        mqtt_add_number(p, MQTT_PROP_SERVER_KEEP_ALIVE, client->keep_alive_s);
    if (assigned)
        mqtt_add_value(p, MQTT_PROP_ASSIGNED_CLIENT_ID, a->connect->client_id);
    if (bk_client_peer_id(client))
        bk_path_announce(core, p);
    struct mqtt_connack connack = { .session_present = a->resumes,
                                    .properties.encoded = buf_bytes(p) };
    mqtt_encode_connack(&core->packet, client->version, &connack);
}

static bool connack_fits(struct bk_core *core, const struct bk_client *client,
                         const struct admission *a, bool assigned)
{
    encode_connack(core, client, a, assigned);
    size_t size = core->packet.len;
    core->packet.len = 0;
    return size <= client->max_packet_size;
}

/* The old connection goes first, and with it its will (MQTT-3.1.4-3). */
static void take_over(struct bk_core *core, const struct bk_client *client, struct bk_client *rival)
{
    char peer[ADDRESS_TEXT_MAX];
    char detail[ADDRESS_TEXT_MAX + 32];
    (void)snprintf(detail, sizeof detail, "by a connection from %s",
                   address_format(&client->peer, peer));
    bk_client_close(core, rival, REASON_TAKEN_OVER, MQTT_SESSION_TAKEN_OVER, detail);
}

/* A client that is back in time has not died. If another has its id now, it will not be back. */
static void settle_deferred_will(struct bk_core *core, const struct admission *a)
{
    struct bk_session *holder = bk_session_find(core, BK_SESSION_WILL, a->connect->client_id);
    if (!holder)
        return;
    if (is_own(core, holder, a->login) && bk_will_due_ms(holder) > core->now_ms)
        bk_will_cancel(core, holder);
    bk_session_end(core, holder, REASON_SESSION_ENDED);
}

static struct bk_credentials *credentials_of(const struct bk_client *client,
                                             const struct admission *a)
{
    struct bytes certificate = bk_connect_certificate(client);
    return a->connect->has_will || certificate.len || a->login->binding.len
               ? bk_credentials_new(&client->peer, certificate, a->login->binding)
               : NULL;
}

static struct bk_session *open_session(struct bk_core *core, struct bk_client *client,
                                       const struct admission *a)
{
    settle_deferred_will(core, a);
    struct bk_session *session = a->old;
    if (session && session->client) {
        take_over(core, client, session->client);
        session = bk_session_find(core, BK_SESSION_CLIENT, a->connect->client_id);
    }
    if (session && a->resumes) {
        bk_will_cancel(core, session); /* MQTT-3.1.3-9 */
        bk_session_set_acl(session, a->identity->acl);
    } else {
        if (session)
            bk_session_end(core, session, REASON_SESSION_ENDED);
        session = bk_session_new(core, BK_SESSION_CLIENT, a->connect->client_id, a->identity, 0);
    }
    session->expiry_s = a->expiry_s;
    bk_session_set_credentials(session, credentials_of(client, a));
    bk_session_attach(core, session, client);
    if (session->durable && a->expiry_s)
        bk_persist_session(core, session);
    bk_persist_set_durable(core, session, a->expiry_s > 0);
    if (a->connect->has_will)
        bk_will_set(core, session, &a->connect->will);
    return session;
}

bool bk_admit(struct bk_core *core, struct bk_client *client, const struct mqtt_connect *connect,
              bool assigned, const struct bk_login_result *login)
{
    uint64_t mark = bk_persist_mark(core);
    struct admission a = assess(core, connect, login);
    negotiate(core, client, connect);
    if (!connack_fits(core, client, &a, assigned))
        bk_client_close(core, client, REASON_PACKET_TOO_LARGE, MQTT_PACKET_TOO_LARGE,
                        "the client's Maximum Packet Size leaves no room for CONNACK");
    else
        check(core, client, &a);
    if (client->state == BK_CLIENT_CLOSING)
        return false;

    bool promises = needs_store(core, &a);
    struct bk_session *session = open_session(core, client, &a);
    if (login->expires_utc_ms)
        bk_client_extra(client)->expires_utc_ms = login->expires_utc_ms;
    bk_addresses_add(core, &client->peer);
    core->stats.accepted++;
    bk_session_report(core, session, (struct bk_event){ .type = EVENT_CONNECTED });

    if (mark != bk_persist_mark(core) && !bk_persist_failing(core)) {
        bk_output_hold(core, client);
        client->pending->connack_change = bk_persist_mark(core);
        client->pending->connack_promises = promises;
        client->pending->resumed = a.resumes;
    }
    encode_connack(core, client, &a, assigned);
    bk_output_packet(core, client);
    bk_subscribe_automatically(core, session);
    bk_delivery_resume(core, session);
    bk_delivery_pump(core, session);
    return true;
}
