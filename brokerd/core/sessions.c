#include "brokerd/core/sessions.h"

#include "brokerd/core/client/close.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/session/subscription.h"

const struct tree *bk_core_sessions(const struct bk_core *core)
{
    return &core->sessions.by_name[BK_KIND_CLIENT];
}

struct bk_session *bk_core_session_at(const struct tree_node *node)
{
    return CONTAINER_OF(node, struct bk_session, by_name);
}

struct bk_session *bk_core_find_session(const struct bk_core *core, struct bytes client_id)
{
    return bk_session_find(&core->sessions, BK_KIND_CLIENT, client_id);
}

const struct bk_session *bk_core_session_of_owner(const struct bk_core *core,
                                                  const struct bk_identity *owner,
                                                  const struct bk_session *preferred)
{
    const struct bk_account *account = bk_account_find(&core->accounts, owner);
    if (!account)
        return NULL;
    if (preferred && bk_session_account(preferred) == account)
        return preferred;
    const struct list_node *node =
        account->online.first ? account->online.first : account->offline.first;
    return node ? CONTAINER_OF(node, struct bk_session, in_account) : NULL;
}

struct bk_session_names bk_core_session_names(const struct bk_session *session)
{
    return (struct bk_session_names){ bk_session_name(session),
                                      bk_account_name(bk_session_account(session)),
                                      bk_session_peer(session) };
}

struct bk_session_view bk_core_session_view(const struct bk_core *core,
                                            const struct bk_session *session)
{
    struct bk_session_view view = {
        .source = bk_session_account(session)->source,
        .acl = bk_session_subject(&core->base, session).own,
        .rights = bk_session_subject(&core->base, session).rights,
        .stored = session->recorded,
        .expiry_s = session->expiry_s,
        .since_ms = session->since_ms,
        .expires_ms = session->online ? BK_NEVER : bk_session_expires_ms(session),
        .subscriptions = session->subscription_count,
        .queued = bk_queue_waiting(&session->queue),
        .queued_bytes = bk_queue_waiting_bytes(&session->queue),
        .in_flight = bk_queue_flight_count(&session->queue),
        .was_online = session->was_online,
        .messages_received = session->messages_received,
        .messages_sent = session->messages_sent,
    };
    const struct buf *drops = bk_session_drops(session);
    if (drops) {
        view.drops = BUF_ITEMS(drops, struct bk_drop_count);
        view.drop_reasons = BUF_COUNT(drops, struct bk_drop_count);
    }
    const struct bk_will *will = bk_session_will(session);
    if (will) {
        view.will = bk_message_content(will->message);
        view.will_delay_s = will->delay_s;
    }
    const struct bk_replica *replica = session->extra ? session->extra->replica : NULL;
    if (replica && replica->holder) {
        view.node = replica->holder->name;
        view.version = replica->protocol;
        view.keep_alive_s = replica->keep_alive_s;
    }
    const struct bk_client *client = bk_client_of(session);
    if (client) {
        view.conn = client->conn;
        view.version = client->version;
        view.keep_alive_s = client->keep_alive_s;
    }
    return view;
}

const struct bk_subscription *bk_core_next_subscription(const struct bk_session *session,
                                                        const struct bk_subscription *previous)
{
    const struct list_node *node =
        previous ? previous->in_session.next : session->subscriptions.first;
    return node ? CONTAINER_OF(node, struct bk_subscription, in_session) : NULL;
}

struct bk_subscription_view bk_core_subscription_view(const struct bk_subscription *sub)
{
    return (struct bk_subscription_view){ sub->id, sub->identifier, sub->options, sub->shared };
}

void bk_core_subscription_text(const struct bk_subscription *sub, struct buf *out)
{
    bk_subscription_text(sub, out);
}

void bk_core_kick(struct bk_core *core, struct bk_session *session)
{
    if (bk_session_is_remote(session))
        bk_holders_evict(core->node, session, REASON_KICKED, &(struct address){ 0 });
    else if (session->online)
        bk_close_dismiss(&core->clients, bk_client_of(session), REASON_KICKED);
}

void bk_core_erase_session(struct bk_core *core, struct bk_session *session)
{
    if (core->node)
        bk_edits_erase(core->node, session);
    else
        bk_lifetime_erase(&core->router, session, REASON_ERASED);
}
