#include "brokerd/core/replica/claims.h"

#include "brokerd/core/account/addresses.h"
#include "brokerd/core/client/admit.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/connect.h"
#include "brokerd/core/client/filters.h"
#include "brokerd/core/client/incoming_bridge.h"
#include "brokerd/core/client/writer.h"
#include "brokerd/core/queue/refill.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/session/dispatch.h"
#include "common/access/rights_json.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

enum { CHECK_MS = 100, HOLDER_TIMEOUT_MS = 10000 };

enum stage {
    WAITING, /* for the holder to let go */
    LOGGED,  /* in the order of their records */
    DUE,     /* to be checked again */
};

struct bk_claim_in_log {
    struct list_node in_stage;
    struct table_node by_name; /* while it waits */
    struct bk_client *client;  /* NULL once that has closed */
    enum stage stage;
    struct bk_login_result login; /* with a reference to its rights */
    uint64_t config_sequence;     /* under which it logged in */
    int64_t deadline_ms;          /* for the holder, or 0 */
    struct buf connack;
    uint8_t texts[];
};

static struct bk_claim_in_log *claim_of(struct list_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_claim_in_log, in_stage) : NULL;
}

static struct bytes name_of(const struct bk_claim_in_log *claim)
{
    return claim->client->extra->handshake->connect.client_id;
}

static void unlist(struct bk_node *node, struct bk_claim_in_log *claim)
{
    if (!list_linked(&claim->in_stage))
        return;
    if (claim->stage == WAITING)
        table_remove(&node->claims_by_name, &claim->by_name);
    list_remove(&node->claims[claim->stage], &claim->in_stage);
}

static void move(struct bk_node *node, struct bk_claim_in_log *claim, enum stage stage)
{
    unlist(node, claim);
    claim->stage = stage;
    list_append(&node->claims[stage], &claim->in_stage);
    if (stage == WAITING)
        table_insert(&node->claims_by_name, &claim->by_name, bytes_hash(name_of(claim), 0));
    if (stage != LOGGED)
        bk_node_due(node, bk_node_now_ms(node) + (stage == WAITING ? CHECK_MS : 0));
}

static struct bk_claim_in_log *claim_new(const struct bk_node *node, struct bk_client *client,
                                         const struct bk_login_result *login)
{
    struct bytes name = login->identity.name;
    struct bk_claim_in_log *claim = mem_alloc(sizeof *claim + name.len + login->binding.len);
    *claim = (struct bk_claim_in_log){ .client = client,
                                       .login = *login,
                                       .config_sequence = node->config_sequence };
    bytes_put(bytes_put(claim->texts, name), login->binding);
    claim->login.detail = NULL;
    claim->login.identity.name.ptr = claim->texts;
    claim->login.binding.ptr = claim->texts + name.len;
    rights_ref(login->identity.rights);
    client->extra->handshake->claim = claim;
    client->extra->handshake->shown_name = claim->login.identity.name;
    return claim;
}

static void claim_free(struct bk_node *node, struct bk_claim_in_log *claim)
{
    unlist(node, claim);
    rights_unref(claim->login.identity.rights);
    buf_deinit(&claim->connack);
    free(claim);
}

void bk_claims_drop(struct bk_replication *replication, struct bk_claim_in_log *claim)
{
    if (claim->stage == LOGGED && list_linked(&claim->in_stage))
        claim->client = NULL;
    else
        claim_free(bk_node_of(replication), claim);
}

void bk_claims_discard(struct bk_node *node)
{
    for (struct bk_claim_in_log *claim; (claim = claim_of(list_shift(&node->claims[LOGGED])));)
        claim_free(node, claim);
    table_deinit(&node->claims_by_name);
    node->claims_by_name = (struct table){ 0 };
}

static void put_arrival(struct buf *out, const struct bk_arrival *arrival)
{
    const struct bk_account *account = arrival->account;
    bool outside = account->source != BK_SOURCE_ANONYMOUS && account->source != BK_SOURCE_BUILTIN;
    char *rights = outside ? rights_serialize(arrival->rights) : NULL;
    bk_put_bytes(out, arrival->client_id);
    bk_put_number(out, account->source);
    bk_put_number(out, account->user_id);
    bk_put_bytes(out, bk_account_name(account));
    bk_put_bytes(out, bytes_str(rights));
    free(rights);
    bk_put_address(out, arrival->peer);
    bk_put_bytes(out, arrival->certificate);
    bk_put_bytes(out, arrival->binding);
    bk_put_number(out, arrival->bound_to_client_id);
    bk_put_number(out, arrival->expiry_s);
    bk_put_number(out, arrival->resumes);
    bk_put_number(out, arrival->will != NULL);
    if (!arrival->will)
        return;
    bk_put_bytes(out, arrival->will->topic);
    bk_put_bytes(out, arrival->will->properties.encoded);
    bk_put_bytes(out, arrival->will->payload);
    bk_put_number(out, arrival->will->qos);
    bk_put_number(out, arrival->will->retain);
}

static void log_connect(struct bk_node *node, const struct bk_client *client,
                        const struct bk_arrival *arrival)
{
    struct buf *out = bk_append_begin(node, BK_LOG_CONNECT);
    bk_put_number(out, node->sequence);
    put_arrival(out, arrival);
    bk_put_number(out, client->keep_alive_s);
    bk_put_number(out, client->window);
    bk_put_number(out, client->version);
    bk_put_number(out, bk_filters_implied_options(client));
    struct bytes will_topic = arrival->will ? arrival->will->topic : BYTES("");
    bk_put_number(out, bk_incoming_bridge_shows(client, will_topic) ? BK_RELAY_YES : BK_RELAY_NO);
    bk_append_end(node);
}

/* Whether there is any point in waiting for the holder of a session that is online. */
static bool will_let_go(const struct bk_node *node, const struct bk_claim_in_log *claim,
                        const struct bk_session *session)
{
    const struct bk_member *holder = session->extra->replica->holder;
    return holder == node->self ||
           (holder->live && holder->in_step &&
            (!claim->deadline_ms || bk_node_now_ms(node) < claim->deadline_ms));
}

void bk_claims_make(struct bk_replication *replication, struct bk_client *client,
                    const struct bk_admission *admission, struct buf *connack)
{
    struct bk_node *node = bk_node_of(replication);
    struct bk_claim_in_log *claim = client->extra->handshake->claim;
    if (!claim)
        claim = claim_new(node, client, admission->login);
    buf_deinit(&claim->connack);
    claim->connack = *connack;
    *connack = (struct buf){ 0 };

    struct bk_session *old = admission->old;
    if (!old || !old->online || !will_let_go(node, claim, old)) {
        log_connect(node, client, &admission->arrival);
        move(node, claim, LOGGED);
        return;
    }
    if (bk_client_of(old))
        bk_admit_take_over(node->clients, bk_client_of(old), &client->peer);
    else if (old->extra->replica->holder != node->self)
        bk_holders_evict(node, old, REASON_TAKEN_OVER, &client->peer);
    claim->deadline_ms = bk_node_now_ms(node) + HOLDER_TIMEOUT_MS;
    move(node, claim, WAITING);
}

/* Those that wait for this id find out what has become of it. */
static void wake(struct bk_node *node, struct bytes name)
{
    if (!node->claims_by_name.count)
        return;
    for (struct table_node *n = table_find(&node->claims_by_name, bytes_hash(name, 0)); n;) {
        struct bk_claim_in_log *claim = CONTAINER_OF(n, struct bk_claim_in_log, by_name);
        if (!bytes_equal(name_of(claim), name)) {
            n = table_find_next(n);
            continue;
        }
        claim->deadline_ms = 0;
        move(node, claim, DUE);
        n = table_find(&node->claims_by_name, bytes_hash(name, 0));
    }
}

bool bk_claims_apply_leave(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bytes name = BYTES("");
    bool done = bk_holders_apply_leave(node, from, in, &name);
    wake(node, name);
    return done;
}

/* A CONNECT as the log has it. */
struct connect {
    uint64_t seen;
    struct bk_arrival arrival;
    struct bk_identity identity;
    struct bytes rights;
    struct address peer;
    struct mqtt_publish will;
    uint16_t keep_alive_s;
    uint16_t window;
    uint8_t protocol;
    uint8_t implied_options;
    uint8_t relay;
};

static void read_will(struct bk_decoder *in, struct mqtt_publish *will)
{
    will->topic = bk_get_text(in, UINT16_MAX);
    will->properties.encoded = bk_get_bytes(in);
    will->payload = bk_get_bytes(in);
    will->qos = (uint8_t)bk_get_number(in, 2);
    will->retain = bk_get_number(in, 1);
    in->bad = in->bad || !topic_name_valid(will->topic) ||
              mqtt_check_properties(&will->properties, MQTT_WILL).code != MQTT_SUCCESS;
}

static void read_connect(struct bk_decoder *in, struct connect *c)
{
    struct bk_arrival *arrival = &c->arrival;
    c->seen = bk_get_number(in, BK_ANY_NUMBER);
    arrival->client_id = bk_get_text(in, UINT16_MAX);
    c->identity.source = bk_get_number(in, BK_SOURCE_CERTIFICATE);
    c->identity.user_id = bk_get_number(in, UINT64_MAX);
    c->identity.name = bk_get_text(in, UINT16_MAX);
    c->rights = bk_get_bytes(in);
    c->peer = bk_get_address(in);
    arrival->peer = &c->peer;
    arrival->certificate = bk_get_bytes(in);
    arrival->binding = bk_get_bytes(in);
    arrival->bound_to_client_id = bk_get_number(in, 1);
    arrival->expiry_s = (uint32_t)bk_get_number(in, UINT32_MAX);
    arrival->resumes = bk_get_number(in, 1);
    arrival->will = bk_get_number(in, 1) ? &c->will : NULL;
    if (arrival->will)
        read_will(in, &c->will);
    c->keep_alive_s = (uint16_t)bk_get_number(in, UINT16_MAX);
    c->window = (uint16_t)bk_get_number(in, UINT16_MAX);
    c->protocol = (uint8_t)bk_get_number(in, MQTT_V5);
    c->implied_options = (uint8_t)bk_get_number(in, UINT8_MAX) & ~MQTT_OPTION_QOS;
    c->relay = (uint8_t)bk_get_number(in, BK_RELAY_YES);
}

/* Returns a reference. */
static struct rights *rights_of(const struct bk_base *base, const struct connect *c)
{
    struct rights *rights = NULL;
    bool enabled;
    if (c->identity.source != BK_SOURCE_BUILTIN)
        return c->rights.len && rights_deserialize(c->rights, &rights) ? rights : NULL;
    bool found = base->auth.find_user(base->auth.context, c->identity.user_id, c->identity.name,
                                      &rights, &enabled);
    return found ? rights_ref(rights) : NULL;
}

/* Whether all that its checks have seen still holds. */
static bool is_current(const struct bk_node *node, const struct connect *c, struct bk_session *old)
{
    const struct bk_accounts *accounts = node->sessions->accounts;
    const struct address *replaced = old && old->online ? bk_session_peer(old) : NULL;
    return node->config_sequence <= c->seen &&
           (old ? bk_session_replica(old)->version <= c->seen : !c->arrival.resumes) &&
           bk_addresses_admit(accounts, &c->peer, replaced) &&
           (replaced ||
            !bk_exceeds(accounts->total[BK_CONNECTIONS] + 1, node->base->settings.max_connections));
}

static struct bk_session *open_session(struct bk_node *node, struct bk_member *from,
                                       struct connect *c, struct bk_client *client)
{
    struct bk_arrival *arrival = &c->arrival;
    struct bk_session *old = bk_session_find(node->sessions, BK_KIND_CLIENT, arrival->client_id);
    if (old && bk_client_of(old))
        bk_admit_take_over(node->clients, bk_client_of(old), &c->peer);
    if (old && old->online)
        bk_holders_lose(node, old, REASON_TAKEN_OVER);

    arrival->account = bk_account_open(node->sessions->accounts, &c->identity);
    arrival->rights = rights_of(node->base, c);
    bk_arrival_settle_will(node->router, arrival);
    struct bk_session *session = bk_arrival_open(node->router, arrival);
    struct bk_replica *replica = bk_session_replica(session);
    replica->peer = c->peer;
    replica->keep_alive_s = c->keep_alive_s;
    replica->window = c->window;
    replica->protocol = c->protocol;
    replica->tracked = arrival->expiry_s || arrival->resumes;
    session->relay = c->relay ? c->relay : session->relay;
    bk_arrival_go_online(node->router, arrival, session,
                         client ? &client->receiver : bk_holders_stand_in(node, session));
    bk_holders_hold(node, session, from);
    rights_unref(arrival->rights);
    bk_account_unref(node->sessions->accounts, arrival->account);
    return session;
}

static void welcome(struct bk_node *node, struct bk_claim_in_log *claim)
{
    struct bk_client *client = claim->client;
    struct bk_queue *queue = &bk_client_session(client)->queue;
    /* This node may have released a packet id when it last held the session, and not logged that.
     */
    if (bk_queue_count(queue, BK_STAGE_RELEASED))
        bk_progress_note(&node->replication, queue, 0);
    bk_writer_gate(node->clients, client);
    bk_client_session(client)->extra->replica->connack_mark = node->replication.log.written;
    bk_admit_welcome(node->clients, client, &claim->login, &claim->connack);
    bk_connect_finish(node->clients, client);
}

bool bk_claims_apply_connect(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct connect c = { 0 };
    read_connect(in, &c);
    if (in->bad)
        return true;
    struct bk_claim_in_log *claim =
        from == node->self ? claim_of(list_shift(&node->claims[LOGGED])) : NULL;
    if (claim && !claim->client) {
        claim_free(node, claim);
        claim = NULL;
    }
    if (!is_current(node, &c,
                    bk_session_find(node->sessions, BK_KIND_CLIENT, c.arrival.client_id))) {
        if (claim) {
            claim->deadline_ms = 0;
            move(node, claim, DUE);
        }
        return true;
    }

    struct bk_session *session = open_session(node, from, &c, claim ? claim->client : NULL);
    if (claim) {
        welcome(node, claim);
    } else {
        bk_session_report(node->sessions, session, (struct bk_event){ .type = EVENT_CONNECTED });
        bk_subscribe_automatically(node->router, session, c.implied_options);
        bk_refill_ahead(&node->sessions->queues, &session->queue);
        bk_group_unblock(session);
    }
    if (!claim && from == node->self) { /* its client has gone, and never got a CONNACK */
        session->extra->replica->will_withdrawn = true;
        bk_holders_closed(&node->replication, session, REASON_CONNECTION_CLOSED, NULL);
        session->extra->replica->closed_here = false;
    }
    wake(node, c.arrival.client_id);
    return true;
}

static void retry(struct bk_node *node, struct bk_claim_in_log *claim)
{
    struct bk_client *client = claim->client;
    struct bk_handshake *handshake = client->extra->handshake;
    if (claim->config_sequence == node->config_sequence) {
        bk_admit(node->clients, client, handshake, &claim->login);
    } else if (!client->conn) {
        bk_close(node->clients, client, REASON_USER_CHANGED, 0,
                 "the users changed while it logged in");
    } else {
        handshake->claim = NULL;
        handshake->shown_name = BYTES("");
        claim_free(node, claim);
        bk_connect_log_in(node->clients, client);
    }
}

void bk_claims_run(struct bk_node *node)
{
    if (node->claims[WAITING].first && node->claims_ms <= bk_node_now_ms(node)) {
        node->claims_ms = bk_node_now_ms(node) + CHECK_MS;
        LIST_EACH (at, &node->claims[WAITING]) {
            struct bk_claim_in_log *claim = claim_of(at);
            const struct bk_session *old =
                bk_session_find(node->sessions, BK_KIND_CLIENT, name_of(claim));
            if (!old || !old->online || !will_let_go(node, claim, old))
                move(node, claim, DUE);
        }
    }
    for (struct bk_claim_in_log *claim; (claim = claim_of(list_shift(&node->claims[DUE])));)
        retry(node, claim);
    if (node->claims[WAITING].first)
        bk_node_due(node, node->claims_ms);
}
