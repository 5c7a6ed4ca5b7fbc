#include "brokerd/core/replica/holders.h"

#include "brokerd/core/account/addresses.h"
#include "brokerd/core/api/presence.h"
#include "brokerd/core/base/effort.h"
#include "brokerd/core/client/admit.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/coming.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/restore/load.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/notes.h"

enum { EFFORT_PER_SESSION = 512, DETAIL_SIZE = 256 };

static struct bk_replica *replica_of(const struct bk_receiver *stand_in)
{
    return CONTAINER_OF(stand_in, struct bk_replica, stand_in);
}

static bool has_no_room(struct bk_receiver *receiver, uint8_t qos)
{
    (void)receiver, (void)qos;
    return false;
}

static void ignore_release(struct bk_receiver *receiver, uint16_t packet_id)
{
    (void)receiver, (void)packet_id;
}

static void ignore_wake(struct bk_receiver *receiver)
{
    (void)receiver;
}

static const struct address *peer_of(const struct bk_receiver *receiver)
{
    return &replica_of(receiver)->peer;
}

/* What all nodes must agree on, besides the session's own record. */
static void store(struct bk_node *node, struct bk_session *session)
{
    const struct bk_replica *replica = session->extra->replica;
    struct buf out = { 0 };
    bk_put_number(&out, replica->version);
    if (replica->holder) {
        bk_put_number(&out, (uint64_t)(replica->holder - node->members));
        bk_put_address(&out, &replica->peer);
        bk_put_number(&out, replica->keep_alive_s);
        bk_put_number(&out, replica->window);
        bk_put_number(&out, replica->protocol);
        bk_put_number(&out, replica->tracked);
        bk_put_number(&out, session->relay);
        bk_put_number(&out, (uint64_t)session->since_ms);
    }
    bk_notes_set(node->sessions, session, BK_NODE_NOTE, buf_bytes(&out));
    buf_deinit(&out);
}

/* detail may be NULL. The holder has reported it already. */
static void leave(struct bk_node *node, struct bk_session *session, enum reason why,
                  const char *detail)
{
    struct bk_replica *replica = bk_session_replica(session);
    if (!replica->closed_here)
        bk_session_report(
            node->sessions, session,
            (struct bk_event){ .type = EVENT_DISCONNECTED, .reason = why, .detail = detail });
    if (replica->holder) {
        list_remove(&replica->holder->sessions, &replica->in_holder);
        replica->holder->session_count--;
        bk_addresses_remove(node->sessions->accounts, &replica->peer);
    }
    replica->holder = NULL;
    replica->closed_here = replica->has_receipts_ahead = false;
    buf_deinit(&replica->receipts_ahead);
    bk_coming_clear(session);
    replica->version = bk_node_version(node);
    if (session->expiry_s)
        store(node, session);
    bk_close_leave(node->clients, session, why);
}

/* Every node erases it at this point of the log. */
static void dismiss(struct bk_receiver *receiver, enum reason why)
{
    const struct bk_stand_in_type *type =
        CONTAINER_OF(receiver->type, struct bk_stand_in_type, receiver);
    leave(type->node, receiver->session, why, NULL);
}

struct bk_receiver *bk_holders_stand_in(struct bk_node *node, struct bk_session *session)
{
    static const struct bk_receiver_type type = { .kind = BK_KIND_CLIENT,
                                                  .stands_in = true,
                                                  .has_room = has_no_room,
                                                  .release = ignore_release,
                                                  .peer = peer_of,
                                                  .wake = ignore_wake,
                                                  .dismiss = dismiss };
    if (!node->stand_in_type.node)
        node->stand_in_type = (struct bk_stand_in_type){ type, node };
    struct bk_receiver *stand_in = &bk_session_replica(session)->stand_in;
    stand_in->type = &node->stand_in_type.receiver;
    return stand_in;
}

static void enlist(struct bk_node *node, struct bk_replica *replica, struct bk_member *holder)
{
    replica->holder = holder;
    replica->expiry_s = replica->session->expiry_s;
    list_append(&holder->sessions, &replica->in_holder);
    holder->session_count++;
    bk_addresses_add(node->sessions->accounts, &replica->peer);
}

void bk_holders_hold(struct bk_node *node, struct bk_session *session, struct bk_member *holder)
{
    struct bk_replica *replica = bk_session_replica(session);
    replica->version = bk_node_version(node);
    replica->will_withdrawn = false;
    replica->coming_subscriptions = 0;
    replica->coming_bytes = replica->mark = replica->qos0_mark = 0;
    enlist(node, replica, holder);
    store(node, session);
}

void bk_holders_closed(struct bk_replication *replication, struct bk_session *session,
                       enum reason why, const char *detail)
{
    struct bk_node *node = bk_node_of(replication);
    struct bk_replica *replica = bk_session_replica(session);
    char shown[DETAIL_SIZE];
    bk_progress_log(node, session);
    struct buf *out = bk_append_begin(node, BK_LOG_LEAVE);
    bk_put_session(out, session);
    bk_put_reason(out, why);
    bk_put_bytes(out, bytes_of(shown, bytes_copy_text(shown, sizeof shown, bytes_str(detail))));
    bk_put_number(out, session->expiry_s);
    bk_put_number(out, replica->will_withdrawn);
    bk_append_end(node);

    session->expiry_s = replica->expiry_s; /* what DISCONNECT says holds once the log has it */
    replica->closed_here = true;
    bk_session_set_receiver(session, bk_holders_stand_in(node, session));
}

/* Its client is not to blame, and most are back on another node within seconds. */
static void defer_will(struct bk_node *node, struct bk_session *session)
{
    struct bytes name = bk_session_name(session);
    if (!bk_session_will(session) || bk_session_find(node->sessions, BK_KIND_WILL, name))
        return;
    session->since_ms = bk_node_now_ms(node);
    bk_will_defer(node->router, session, bk_node_version(node));
    struct bk_session *holder = bk_session_find(node->sessions, BK_KIND_WILL, name);
    bk_session_will(holder)->not_before_ms =
        session->since_ms + (int64_t)node->base->settings.will_grace_s * 1000;
    bk_lifetime_schedule(node->router, holder);
}

bool bk_holders_apply_leave(struct bk_node *node, struct bk_member *from, struct bk_decoder *in,
                            struct bytes *name)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    enum reason why = bk_get_reason(in, REASON_CONNECTION_CLOSED);
    char detail[DETAIL_SIZE];
    bk_get_name(in, detail, sizeof detail);
    uint32_t expiry_s = (uint32_t)bk_get_number(in, UINT32_MAX);
    bool will_withdrawn = bk_get_number(in, 1);
    struct bk_session *session = named.session;
    in->bad |= named.kind != BK_KIND_CLIENT;
    if (in->bad || !session || !bk_session_is_remote(session) ||
        session->extra->replica->holder != from)
        return true;

    session->expiry_s = expiry_s;
    if (will_withdrawn)
        bk_will_cancel(node->router, session);
    const struct bk_will *will = bk_session_will(session);
    if (why == REASON_CLIENT_CERTIFICATE_REVOKED && will && will->delay_s && expiry_s)
        bk_will_drop(node->router, session, why); /* only its holder may know of that */
    if (why == REASON_SHUTDOWN || why == REASON_NODE_DRAINING)
        defer_will(node, session);
    leave(node, session, why, *detail ? detail : NULL);
    *name = named.name;
    return true;
}

void bk_holders_evict(struct bk_node *node, const struct bk_session *session, enum reason why,
                      const struct address *by)
{
    struct buf *out = bk_append_begin(node, BK_LOG_EVICT);
    bk_put_session(out, session);
    bk_put_number(out, node->sequence);
    bk_put_number(out, why == REASON_KICKED);
    bk_put_address(out, by);
    bk_append_end(node);
}

bool bk_holders_apply_evict(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)from;
    struct bk_named named = bk_get_session(in, node->sessions);
    uint64_t seen = bk_get_number(in, BK_ANY_NUMBER);
    bool kicks = bk_get_number(in, 1);
    struct address by = bk_get_address(in);
    in->bad |= named.kind != BK_KIND_CLIENT;
    struct bk_client *client = !in->bad && named.session ? bk_client_of(named.session) : NULL;
    if (!client || named.session->extra->replica->version > seen)
        return true;
    if (kicks)
        bk_close_dismiss(node->clients, client, REASON_KICKED);
    else
        bk_admit_take_over(node->clients, client, &by);
    return true;
}

/* Its holder cannot say that it has gone, so the leader does. */
static void announce_loss(struct bk_node *node, const struct bk_session *session, enum reason why)
{
    const struct bk_replica *replica = session->extra->replica;
    const struct bk_io *io = &node->base->io;
    if (!io->presence_changed || !bk_node_serves(node) || bk_node_leader(node) != node->self)
        return;
    io->presence_changed(io->context, &(struct bk_presence_change){
                                          .left = why,
                                          .client_id = bk_session_name(session),
                                          .username = bk_account_name(bk_session_account(session)),
                                          .peer = &replica->peer,
                                          .connected_ms = session->since_ms,
                                          .version = replica->protocol,
                                      });
}

void bk_holders_lose(struct bk_node *node, struct bk_session *session, enum reason why)
{
    if (why == REASON_NODE_LOST)
        announce_loss(node, session, why);
    defer_will(node, session);
    leave(node, session, why, NULL);
}

bool bk_holders_lose_orphans(struct bk_node *node)
{
    uint64_t start = node->base->effort;
    BK_MEMBER_EACH(member, node)
    {
        while (!member->live && member->sessions.first) {
            if (bk_effort_spent(node->base, start)) {
                bk_node_due(node, bk_node_now_ms(node));
                return false;
            }
            node->base->effort += EFFORT_PER_SESSION;
            bk_holders_lose(
                node, CONTAINER_OF(member->sessions.first, struct bk_replica, in_holder)->session,
                REASON_NODE_LOST);
        }
    }
    return true;
}

void bk_holders_restore(struct bk_node *node, struct bk_session *session, bool trusts)
{
    if (!trusts)
        bk_notes_clear(node->sessions, session);
    const struct bk_note *note = bk_notes_find(session, BK_NODE_NOTE);
    struct bk_decoder in = { .rest = note ? bk_note_value(note) : BYTES("") };
    struct bk_replica *replica = bk_session_replica(session);
    replica->version = bk_get_number(&in, BK_ANY_NUMBER);
    if (session->since_ms)
        return;

    struct bk_member *holder = &node->members[bk_get_number(&in, BK_MAX_NODES - 1)];
    replica->peer = bk_get_address(&in);
    replica->keep_alive_s = (uint16_t)bk_get_number(&in, UINT16_MAX);
    replica->window = (uint16_t)bk_get_number(&in, UINT16_MAX);
    replica->protocol = (uint8_t)bk_get_number(&in, UINT8_MAX);
    replica->tracked = bk_get_number(&in, 1);
    session->relay = (uint8_t)bk_get_number(&in, BK_RELAY_YES);
    int64_t since_ms = (int64_t)bk_get_number(&in, BK_ANY_NUMBER);
    bk_session_set_receiver(session, bk_holders_stand_in(node, session));
    bk_session_set_online(node->sessions, session, true);
    session->was_online = false;
    if (in.bad) {
        replica->closed_here = true;
        bk_holders_lose(node, session, REASON_SHUTDOWN);
        return;
    }
    session->since_ms = since_ms;
    enlist(node, replica, holder);
}
