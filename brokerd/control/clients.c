/* Clients' sessions and their subscriptions, in the order of the client ids. */
#include <stdlib.h>

#include "brokerd/broker.h"
#include "brokerd/control/listing.h"
#include "brokerd/control/message_json.h"
#include "brokerd/control/operations.h"
#include "brokerd/core/client.h"
#include "brokerd/core/queue.h"
#include "brokerd/core/subscription.h"
#include "brokerd/net/net.h"

enum {
    MAX_DETAIL_SUBSCRIPTIONS = 1000,
    MAX_DETAIL_BYTES = 1 << 20,
    SUBSCRIPTIONS_PER_VISIT = 2048,
};

enum presence { PRESENCE_CONNECTED, PRESENCE_OFFLINE, PRESENCE_ANY };

static struct bk_session *session_of(const struct tree_node *node)
{
    return CONTAINER_OF(node, struct bk_session, by_name);
}

static const struct bk_subscription *subscription_of(const struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_subscription, in_session);
}

static void session_key(const struct tree_node *node, struct buf *out)
{
    buf_append(out, bk_session_name(session_of(node)));
}

static const char *peer_text(const struct bk_client *client, char out[ADDRESS_TEXT_MAX])
{
    return client ? address_format(&client->peer, out) : "";
}

static const char *transport_name(const struct bk_client *client)
{
    static const char *const names[] = { [BK_TRANSPORT_TCP] = "tcp",
                                         [BK_TRANSPORT_TLS] = "tls",
                                         [BK_TRANSPORT_WS] = "ws",
                                         [BK_TRANSPORT_WSS] = "wss" };
    return client && client->conn ? names[bk_conn_transport(client->conn)] : "";
}

static void add_connection(struct json_object *item, const struct bk_core *core,
                           const struct bk_session *session)
{
    const struct bk_client *client = session->client;
    char peer[ADDRESS_TEXT_MAX];
    jsonx_set_bool(item, "connected", client != NULL);
    jsonx_set_text(item, "address", peer_text(client, peer));
    jsonx_set_text(item, "transport", transport_name(client));
    jsonx_set(item, "protocolVersion", client ? json_object_new_int(client->version) : NULL);
    jsonx_set(item, "keepAlive", client ? json_object_new_int(client->keep_alive_s) : NULL);
    bk_set_time(item, "connectedAt", core, client ? session->since_ms : BK_NEVER);
    bk_set_time(item, "disconnectedAt", core, client ? BK_NEVER : session->since_ms);
    bk_set_time(item, "expiresAt", core, client ? BK_NEVER : bk_session_expires_ms(session));
    if (client) {
        jsonx_set_int(item, "messagesReceived", (int64_t)client->messages_received);
        jsonx_set_int(item, "messagesSent", (int64_t)client->messages_sent);
    }
}

static void add_drops(struct json_object *item, const struct bk_session *session)
{
    struct json_object *drops = jsonx_set(item, "drops", json_object_new_object());
    struct bytes counts = session->extra ? buf_bytes(&session->extra->drops) : BYTES("");
    uint64_t dropped = 0;
    for (size_t i = 0; i < counts.len / sizeof(struct bk_drop_count); i++) {
        const struct bk_drop_count *drop = (const struct bk_drop_count *)counts.ptr + i;
        jsonx_set_int(drops, reason_name(drop->reason), (int64_t)drop->count);
        dropped += drop->count;
    }
    jsonx_set_int(item, "dropped", (int64_t)dropped);
}

static struct json_object *client_to_json(const struct bk_core *core,
                                          const struct bk_session *session)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "clientId", bk_session_name(session));
    jsonx_set_bytes(item, "username", bk_owner_name(session->owner));
    add_connection(item, core, session);
    jsonx_set_bool(item, "persistent", session->expiry_s > 0);
    jsonx_set_int(item, "subscriptionCount", session->subscription_count);
    jsonx_set_int(item, "queued", (int64_t)bk_queue_count(session, BK_STAGE_WAITING));
    jsonx_set_int(item, "queuedBytes", (int64_t)bk_queue_bytes(session, BK_STAGE_WAITING));
    jsonx_set_int(item, "inflight", (int64_t)bk_queue_flight_count(session));
    add_drops(item, session);
    return item;
}

static struct bytes filter_text(const struct bk_subscription *sub, struct buf *scratch)
{
    scratch->len = 0;
    bk_subscription_text(sub, scratch);
    return buf_bytes(scratch);
}

static struct json_object *subscription_to_json(const struct bk_subscription *sub,
                                                struct bytes filter)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "clientId", bk_session_name(sub->session));
    jsonx_set_bytes(item, "filter", filter);
    jsonx_set_int(item, "qos", sub->options & MQTT_OPTION_QOS);
    jsonx_set_bool(item, "noLocal", sub->options & MQTT_OPTION_NO_LOCAL);
    jsonx_set_bool(item, "retainAsPublished", sub->options & MQTT_OPTION_RETAIN_AS_PUBLISHED);
    jsonx_set_int(item, "retainHandling", sub->options >> 4);
    jsonx_set(item, "identifier", sub->identifier ? json_object_new_int64(sub->identifier) : NULL);
    return item;
}

/* clients.list */

static bool begin_clients(struct bk_listing *listing, struct json_object *args, struct fault *fault)
{
    static const char *const presences[] = { "connected", "offline", NULL };
    const struct bk_stats *stats = &listing->core->stats;
    listing->tree = &listing->core->sessions[BK_SESSION_CLIENT];
    listing->choice = PRESENCE_ANY;
    if (!jsonx_read_enum(args, "state", presences, &listing->choice, fault) ||
        !jsonx_read_bytes(args, "username", &listing->subject, fault))
        return false;
    listing->total_known = !listing->subject.ptr;
    listing->total = (listing->choice == PRESENCE_OFFLINE ? 0 : stats->connected) +
                     (listing->choice == PRESENCE_CONNECTED ? 0 : stats->offline);
    return true;
}

static bool is_listed(struct bk_listing *listing, const struct bk_session *session)
{
    char peer[ADDRESS_TEXT_MAX];
    if (listing->choice == (session->client ? PRESENCE_OFFLINE : PRESENCE_CONNECTED))
        return false;
    if (listing->subject.ptr && !bytes_equal(listing->subject, bk_owner_name(session->owner)))
        return false;
    return bk_listing_finds(listing, bk_session_name(session)) ||
           bk_listing_finds(listing, bk_owner_name(session->owner)) ||
           bk_listing_finds(listing, bytes_str(peer_text(session->client, peer)));
}

static size_t visit_client(struct bk_listing *listing, struct tree_node *node)
{
    const struct bk_session *session = session_of(node);
    if (is_listed(listing, session) && bk_listing_offer(listing))
        bk_listing_add(listing, client_to_json(listing->core, session));
    return listing->rank + 1;
}

void bk_command_clients_list(struct bk_broker *broker, struct json_object *args,
                             struct ipc_call *call)
{
    static const struct bk_list_kind kind = { begin_clients, session_key, NULL, visit_client,
                                              NULL };
    bk_listing_start(broker, &kind, args, call);
}

/* subscriptions.list */

static bool begin_subscriptions(struct bk_listing *listing, struct json_object *args,
                                struct fault *fault)
{
    struct bytes id = { 0 };
    listing->tree = &listing->core->sessions[BK_SESSION_CLIENT];
    listing->total_known = true;
    listing->total = listing->core->stats.subscriptions;
    if (!jsonx_read_bytes(args, "clientId", &id, fault))
        return false;
    if (id.len) {
        const struct bk_session *session = bk_session_find(listing->core, BK_SESSION_CLIENT, id);
        listing->total = session ? session->subscription_count : 0;
        buf_append(&listing->from, id);
        buf_append(&listing->until, id);
        buf_append(&listing->until, BYTES("\0"));
    }
    return true;
}

struct placed {
    uint64_t place; /* the shared ones, then the others, each from the oldest */
    const struct bk_subscription *sub;
};

static int compare_places(const void *a, const void *b)
{
    uint64_t left = ((const struct placed *)a)->place;
    uint64_t right = ((const struct placed *)b)->place;
    return (left > right) - (left < right);
}

/* Collects, in order, a session's next subscriptions from a place on: all that are left, or more
 * than one visit takes. Its own list has that order, but for the shared ones, which take turns. */
static size_t gather(const struct bk_session *session, uint64_t from, struct buf *out)
{
    size_t count = 0;
    LIST_EACH (member, &session->subscriptions) {
        const struct bk_subscription *sub = subscription_of(member);
        struct placed placed = { sub->shared ? sub->id : INT64_MAX + sub->id, sub };
        if (!sub->shared && count > SUBSCRIPTIONS_PER_VISIT)
            break;
        if (placed.place >= from) {
            buf_append(out, bytes_of(&placed, sizeof placed));
            count++;
        }
    }
    if (count > 1)
        qsort(out->ptr, count, sizeof(struct placed), compare_places);
    return count;
}

static size_t visit_subscriptions(struct bk_listing *listing, struct tree_node *node)
{
    const struct bk_session *session = session_of(node);
    bool all = bk_listing_finds(listing, bk_session_name(session));
    struct buf gathered = { 0 };
    size_t count = gather(session, listing->part, &gathered);
    size_t i = 0;
    for (; i < count && !bk_listing_complete(listing); i++) {
        const struct placed *placed = (const struct placed *)gathered.ptr + i;
        listing->part = placed->place;
        if (i == SUBSCRIPTIONS_PER_VISIT)
            break;
        struct bytes filter = filter_text(placed->sub, &listing->scratch);
        if ((all || bk_listing_finds(listing, filter)) && bk_listing_offer(listing))
            bk_listing_add(listing, subscription_to_json(placed->sub, filter));
    }
    buf_deinit(&gathered);
    listing->effort += count;
    return listing->rank + (i == count);
}

void bk_command_subscriptions_list(struct bk_broker *broker, struct json_object *args,
                                   struct ipc_call *call)
{
    static const struct bk_list_kind kind = { begin_subscriptions, session_key, NULL,
                                              visit_subscriptions, NULL };
    bk_listing_start(broker, &kind, args, call);
}

/* clients.get and clients.delete */

static struct bk_session *find_session(const struct bk_core *core, struct json_object *args,
                                       struct fault *fault)
{
    struct bytes id = { 0 };
    if (!jsonx_require(args, "clientId", fault) || !jsonx_read_bytes(args, "clientId", &id, fault))
        return NULL;
    struct bk_session *session = bk_session_find(core, BK_SESSION_CLIENT, id);
    if (!session)
        fault_format(fault, FAULT_NOT_FOUND, "clientId: there is no such client or session");
    return session;
}

static struct json_object *will_to_json(const struct bk_session *session)
{
    const struct bk_will *will = session->extra ? &session->extra->will : NULL;
    if (!will || !will->message)
        return NULL;
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "topic", bk_message_topic(will->message));
    jsonx_set_int(item, "qos", will->message->qos);
    jsonx_set_bool(item, "retain", will->message->retain);
    jsonx_set_int(item, "delaySeconds", will->delay_s);
    return item;
}

static struct json_object *first_subscriptions(const struct bk_session *session)
{
    struct json_object *items = json_object_new_array();
    struct buf scratch = { 0 };
    size_t size = 0;
    LIST_EACH (member, &session->subscriptions) {
        if (json_object_array_length(items) == MAX_DETAIL_SUBSCRIPTIONS || size > MAX_DETAIL_BYTES)
            break;
        struct bytes filter = filter_text(subscription_of(member), &scratch);
        json_object_array_add(items, subscription_to_json(subscription_of(member), filter));
        size += session->name_len + filter.len;
    }
    buf_deinit(&scratch);
    return items;
}

struct json_object *bk_command_clients_get(struct bk_broker *broker, struct json_object *args,
                                           struct fault *fault)
{
    const struct bk_session *session = find_session(broker->core, args, fault);
    if (!session)
        return NULL;
    struct json_object *item = client_to_json(broker->core, session);
    jsonx_set_text(item, "source", bk_source_name(session->owner->source));
    jsonx_set_int(item, "sessionExpiry", session->expiry_s);
    jsonx_set(item, "will", will_to_json(session));
    jsonx_set(item, "acl", acl_to_json(bk_session_subject(broker->core, session).own));
    jsonx_set(item, "subscriptions", first_subscriptions(session));
    return item;
}

void bk_command_clients_delete(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    struct fault fault;
    bool erase = false;
    struct bk_session *session = find_session(broker->core, args, &fault);
    if (!session || !jsonx_read_bool(args, "session", &erase, &fault) ||
        (erase && session->recorded && !bk_check_store(broker, &fault))) {
        ipc_call_fail(call, &fault);
        return;
    }

    bool stored = erase && session->recorded;
    if (erase)
        bk_session_erase(broker->core, session, REASON_KICKED);
    else if (session->client)
        bk_client_close(broker->core, session->client, REASON_KICKED, MQTT_ADMINISTRATIVE_ACTION,
                        NULL);
    if (stored)
        bk_reply_when_stored(broker, call, NULL);
    else
        ipc_call_reply(call, NULL);
}
