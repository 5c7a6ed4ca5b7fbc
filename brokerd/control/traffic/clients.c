#include "brokerd/control/traffic/clients.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/listing.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/core/sessions.h"
#include "brokerd/net/net.h"
#include "common/access/acl_json.h"
#include "common/access/rights_json.h"
#include "common/mqtt/mqtt.h"

enum {
    MAX_DETAIL_SUBSCRIPTIONS = 1000,
    MAX_DETAIL_BYTES = 1 << 20,
    SUBSCRIPTIONS_PER_VISIT = 2048,
};

enum presence { PRESENCE_CONNECTED, PRESENCE_OFFLINE, PRESENCE_ANY };

static void session_key(const struct tree_node *node, struct buf *out)
{
    buf_append(out, bk_core_session_names(bk_core_session_at(node)).client_id);
}

static const char *peer_text(const struct address *peer, char out[ADDRESS_TEXT_MAX])
{
    return peer ? address_format(peer, out) : "";
}

static const char *transport_name(const struct bk_conn *conn)
{
    static const char *const names[] = { [BK_TRANSPORT_TCP] = "tcp",
                                         [BK_TRANSPORT_TLS] = "tls",
                                         [BK_TRANSPORT_WS] = "ws",
                                         [BK_TRANSPORT_WSS] = "wss" };
    return conn ? names[bk_conn_transport(conn)] : "";
}

static void add_connection(struct json_object *item, const struct bk_core *core,
                           const struct address *peer, const struct bk_session_view *view)
{
    char text[ADDRESS_TEXT_MAX];
    jsonx_set_bool(item, "connected", peer != NULL);
    jsonx_set_text(item, "address", peer_text(peer, text));
    jsonx_set_text(item, "transport", transport_name(view->conn));
    jsonx_set(item, "protocolVersion", peer ? json_object_new_int(view->version) : NULL);
    jsonx_set(item, "keepAlive", peer ? json_object_new_int(view->keep_alive_s) : NULL);
    bk_set_time(item, "connectedAt", core, peer ? view->since_ms : BK_NEVER);
    bk_set_time(item, "disconnectedAt", core, peer ? BK_NEVER : view->since_ms);
    bk_set_time(item, "expiresAt", core, view->expires_ms);
    /* Only the node that holds a client counts its messages. */
    if (view->was_online && (view->conn || !view->node)) {
        jsonx_set_int(item, "messagesReceived", (int64_t)view->messages_received);
        jsonx_set_int(item, "messagesSent", (int64_t)view->messages_sent);
    }
}

static void add_drops(struct json_object *item, const struct bk_session_view *view)
{
    struct json_object *drops = jsonx_set(item, "drops", json_object_new_object());
    uint64_t dropped = 0;
    for (size_t i = 0; i < view->drop_reasons; i++) {
        jsonx_set_int(drops, reason_name(view->drops[i].reason), (int64_t)view->drops[i].count);
        dropped += view->drops[i].count;
    }
    jsonx_set_int(item, "dropped", (int64_t)dropped);
}

static struct json_object *client_to_json(const struct bk_broker *broker,
                                          const struct bk_session *session)
{
    const struct bk_core *core = broker->core;
    struct bk_session_names names = bk_core_session_names(session);
    struct bk_session_view view = bk_core_session_view(core, session);
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "clientId", names.client_id);
    jsonx_set_bytes(item, "username", names.username);
    add_connection(item, core, names.peer, &view);
    if (broker->cluster)
        jsonx_set_text(item, "node", view.node);
    jsonx_set_bool(item, "persistent", view.expiry_s > 0);
    jsonx_set_int(item, "subscriptionCount", (int64_t)view.subscriptions);
    jsonx_set_int(item, "queued", (int64_t)view.queued);
    jsonx_set_int(item, "queuedBytes", (int64_t)view.queued_bytes);
    jsonx_set_int(item, "inflight", (int64_t)view.in_flight);
    add_drops(item, &view);
    return item;
}

static struct bytes filter_text(const struct bk_subscription *sub, struct buf *scratch)
{
    scratch->len = 0;
    bk_core_subscription_text(sub, scratch);
    return buf_bytes(scratch);
}

static struct json_object *
subscription_to_json(struct bytes client_id, const struct bk_subscription *sub, struct bytes filter)
{
    struct bk_subscription_view view = bk_core_subscription_view(sub);
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "clientId", client_id);
    jsonx_set_bytes(item, "filter", filter);
    jsonx_set_int(item, "qos", view.options & MQTT_OPTION_QOS);
    jsonx_set_bool(item, "noLocal", view.options & MQTT_OPTION_NO_LOCAL);
    jsonx_set_bool(item, "retainAsPublished", view.options & MQTT_OPTION_RETAIN_AS_PUBLISHED);
    jsonx_set_int(item, "retainHandling", view.options >> 4);
    jsonx_set(item, "identifier", view.identifier ? json_object_new_int64(view.identifier) : NULL);
    return item;
}

/* clients.list */

static bool begin_clients(struct bk_listing *listing, struct json_object *args, struct fault *fault)
{
    static const char *const presences[] = { "connected", "offline", NULL };
    const struct bk_stats stats = bk_core_stats(listing->core);
    listing->tree = bk_core_sessions(listing->core);
    listing->choice = PRESENCE_ANY;
    if (!jsonx_read_enum(args, "state", presences, &listing->choice, fault) ||
        !jsonx_read_bytes(args, "username", &listing->subject, fault))
        return false;
    listing->total_known = !listing->subject.ptr;
    listing->total = (listing->choice == PRESENCE_OFFLINE ? 0 : stats.connected) +
                     (listing->choice == PRESENCE_CONNECTED ? 0 : stats.offline);
    return true;
}

static bool is_listed(struct bk_listing *listing, const struct bk_session *session)
{
    char peer[ADDRESS_TEXT_MAX];
    struct bk_session_names names = bk_core_session_names(session);
    if (listing->choice == (names.peer ? PRESENCE_OFFLINE : PRESENCE_CONNECTED))
        return false;
    if (listing->subject.ptr && !bytes_equal(listing->subject, names.username))
        return false;
    return bk_listing_finds(listing, names.client_id) ||
           bk_listing_finds(listing, names.username) ||
           bk_listing_finds(listing, bytes_str(peer_text(names.peer, peer)));
}

static size_t visit_client(struct bk_listing *listing, struct tree_node *node)
{
    const struct bk_session *session = bk_core_session_at(node);
    if (is_listed(listing, session) && bk_listing_offer(listing))
        bk_listing_add(listing, client_to_json(listing->job.broker, session));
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
    listing->tree = bk_core_sessions(listing->core);
    listing->total_known = true;
    listing->total = bk_core_stats(listing->core).subscriptions;
    if (!jsonx_read_bytes(args, "clientId", &id, fault))
        return false;
    if (id.len) {
        const struct bk_session *session = bk_core_find_session(listing->core, id);
        listing->total = session ? bk_core_session_view(listing->core, session).subscriptions : 0;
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
    for (const struct bk_subscription *sub = NULL;
         (sub = bk_core_next_subscription(session, sub));) {
        struct bk_subscription_view view = bk_core_subscription_view(sub);
        struct placed placed = { view.shared ? view.id : INT64_MAX + view.id, sub };
        if (!view.shared && count > SUBSCRIPTIONS_PER_VISIT)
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
    const struct bk_session *session = bk_core_session_at(node);
    struct bytes client_id = bk_core_session_names(session).client_id;
    bool all = bk_listing_finds(listing, client_id);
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
            bk_listing_add(listing, subscription_to_json(client_id, placed->sub, filter));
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
    struct bk_session *session = bk_core_find_session(core, id);
    if (!session)
        fault_format(fault, FAULT_NOT_FOUND, "clientId: there is no such client or session");
    return session;
}

static struct json_object *will_to_json(const struct bk_session_view *view)
{
    if (!view->will.topic.len)
        return NULL;
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "topic", view->will.topic);
    jsonx_set_int(item, "qos", view->will.qos);
    jsonx_set_bool(item, "retain", view->will.retain);
    jsonx_set_int(item, "delaySeconds", view->will_delay_s);
    return item;
}

static struct json_object *first_subscriptions(const struct bk_session *session)
{
    struct bytes client_id = bk_core_session_names(session).client_id;
    struct json_object *items = json_object_new_array();
    struct buf scratch = { 0 };
    size_t size = 0;
    for (const struct bk_subscription *sub = NULL;
         (sub = bk_core_next_subscription(session, sub));) {
        if (json_object_array_length(items) == MAX_DETAIL_SUBSCRIPTIONS || size > MAX_DETAIL_BYTES)
            break;
        struct bytes filter = filter_text(sub, &scratch);
        json_object_array_add(items, subscription_to_json(client_id, sub, filter));
        size += client_id.len + filter.len;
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
    struct bk_session_view view = bk_core_session_view(broker->core, session);
    struct json_object *item = client_to_json(broker, session);
    jsonx_set_text(item, "source", bk_source_name(view.source));
    jsonx_set_int(item, "sessionExpiry", view.expiry_s);
    jsonx_set(item, "will", will_to_json(&view));
    rights_write(view.rights, item);
    jsonx_set(item, "acl", acl_to_json(view.acl)); /* which may be anonymousAcl */
    jsonx_set(item, "subscriptions", first_subscriptions(session));
    return item;
}

void bk_command_clients_delete(struct bk_broker *broker, struct json_object *args,
                               struct ipc_call *call)
{
    struct fault fault;
    bool erase = false;
    struct bk_session *session = find_session(broker->core, args, &fault);
    bool valid = session && jsonx_read_bool(args, "session", &erase, &fault);
    bool stored =
        valid && (broker->cluster || (erase && bk_core_session_view(broker->core, session).stored));
    if (!valid || (stored && !bk_check_store(broker, &fault))) {
        ipc_call_fail(call, &fault);
        return;
    }
    if (erase)
        bk_core_erase_session(broker->core, session);
    else
        bk_core_kick(broker->core, session);
    if (stored)
        bk_reply_when_stored(broker, call, NULL);
    else
        ipc_call_reply(call, NULL);
}
