#include "brokerd/core/replica/edits.h"

#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/coming.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/receipts.h"

static struct buf *begin(struct bk_node *node, enum bk_log_record kind,
                         const struct bk_session *session)
{
    struct buf *out = bk_append_begin(node, kind);
    bk_put_session(out, session);
    return out;
}

void bk_edits_subscribe(struct bk_replication *replication, struct bk_session *session,
                        struct bytes text, uint8_t options, uint32_t identifier)
{
    struct bk_node *node = bk_node_of(replication);
    struct bk_replica *replica = bk_session_replica(session);
    struct buf *out = begin(node, BK_LOG_SUBSCRIBE, session);
    bk_put_bytes(out, text);
    bk_put_number(out, options);
    bk_put_number(out, identifier);
    replica->mark = bk_append_end(node);
    bk_coming_add(session, text, true);
    replica->coming_subscriptions++;
    replica->coming_bytes += bk_subscription_cost(text, false);
}

bool bk_edits_apply_subscribe(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    struct bytes text = bk_get_filter(in);
    uint8_t options = (uint8_t)bk_get_number(in, UINT8_MAX);
    uint32_t identifier = (uint32_t)bk_get_number(in, MQTT_MAX_REMAINING);
    in->bad |= named.kind != BK_KIND_CLIENT || (options & MQTT_OPTION_QOS) > 2;
    if (in->bad || !bk_progress_is_held_by(node, &named, from))
        return true;

    struct bk_session *session = named.session;
    struct bk_replica *replica = session->extra->replica;
    bk_subscribe(node->router, session, text, options, identifier);
    if (from == node->self && replica->coming_subscriptions) {
        bk_coming_remove(session, text);
        replica->coming_subscriptions--;
        replica->coming_bytes -= bk_least(bk_subscription_cost(text, false), replica->coming_bytes);
        bk_progress_note(&node->replication, &session->queue, 0);
    }
    if (bk_session_is_remote(session) && !replica->tracked)
        bk_replay_end_unfollowed(node->router, session);
    if (session->blocked)
        bk_group_unblock(session);
    bk_session_wake(node->sessions, session);
    return true;
}

void bk_edits_unsubscribe(struct bk_replication *replication, struct bk_session *session,
                          struct bytes text)
{
    struct bk_node *node = bk_node_of(replication);
    bk_put_bytes(begin(node, BK_LOG_UNSUBSCRIBE, session), text);
    bk_session_replica(session)->mark = bk_append_end(node);
    bk_coming_add(session, text, false);
}

bool bk_edits_apply_unsubscribe(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    struct bytes text = bk_get_filter(in);
    in->bad |= named.kind != BK_KIND_CLIENT;
    if (in->bad || !bk_progress_is_held_by(node, &named, from))
        return true;
    bk_coming_remove(named.session, text);
    struct bk_subscription *sub = bk_subscribe_find(node->router, named.session, text);
    if (sub)
        bk_subscribe_remove(node->router, sub);
    bk_session_wake(node->sessions, named.session); /* messages may have waited for its replay */
    return true;
}

void bk_edits_receipt(struct bk_replication *replication, struct bk_session *session,
                      uint16_t packet_id, bool present)
{
    struct bk_node *node = bk_node_of(replication);
    struct buf *out = begin(node, BK_LOG_RECEIPT, session);
    bk_put_number(out, packet_id);
    bk_put_number(out, present);
    bk_append_end(node);
}

bool bk_edits_apply_receipt(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    uint16_t packet_id = (uint16_t)bk_get_number(in, UINT16_MAX);
    bool present = bk_get_number(in, 1);
    in->bad |= !packet_id;
    if (!in->bad && bk_progress_is_held_by(node, &named, from) && named.session)
        bk_receipts_set(node->sessions, named.session, packet_id, present);
    return true;
}

void bk_edits_note(struct bk_node *node, const struct bk_session *session, struct bytes key,
                   struct bytes value)
{
    const struct bk_note *old = bk_notes_find(session, key);
    if (bytes_equal(old ? bk_note_value(old) : BYTES(""), value))
        return;
    struct buf *out = begin(node, BK_LOG_NOTE, session);
    bk_put_bytes(out, key);
    bk_put_bytes(out, value);
    bk_append_end(node);
}

bool bk_edits_apply_note(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    struct bytes key = bk_get_bytes(in);
    struct bytes value = bk_get_bytes(in);
    in->bad |= !key.len || named.kind <= BK_KIND_GROUP;
    if (!in->bad && named.session && from != node->self &&
        bk_progress_is_held_by(node, &named, from))
        bk_notes_set(node->sessions, named.session, key, value);
    return true;
}

void bk_edits_erase(struct bk_node *node, const struct bk_session *session)
{
    begin(node, BK_LOG_ERASE, session);
    bk_append_end(node);
}

bool bk_edits_apply_erase(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)from;
    struct bk_named named = bk_get_session(in, node->sessions);
    in->bad |= named.kind != BK_KIND_CLIENT;
    if (!in->bad && named.session)
        bk_lifetime_erase(node->router, named.session, REASON_ERASED);
    return true;
}

void bk_edits_delete_retained(struct bk_node *node, const struct bk_message *message)
{
    struct buf *out = bk_append_begin(node, BK_LOG_DELETE_RETAINED);
    bk_put_bytes(out, bk_message_topic(message));
    bk_put_number(out, bk_message_sequence(message));
    bk_append_end(node);
}

bool bk_edits_apply_delete_retained(struct bk_node *node, struct bk_member *from,
                                    struct bk_decoder *in)
{
    (void)from;
    struct bk_retained_set *set = &node->router->retained;
    struct bk_retained *retained = bk_retained_find(set, bk_get_bytes(in));
    uint64_t sequence = bk_get_number(in, BK_ANY_NUMBER);
    if (!in->bad && retained && bk_message_sequence(retained->message) == sequence)
        bk_retained_remove(set, retained);
    return true;
}

void bk_edits_cancel_delayed(struct bk_node *node, uint64_t id)
{
    bk_put_number(bk_append_begin(node, BK_LOG_CANCEL_DELAYED), id);
    bk_append_end(node);
}

bool bk_edits_apply_cancel_delayed(struct bk_node *node, struct bk_member *from,
                                   struct bk_decoder *in)
{
    (void)from;
    struct bk_delayed_set *set = &node->router->delayed;
    struct bk_delayed *delayed = bk_delayed_find(set, bk_get_number(in, BK_ANY_NUMBER));
    if (delayed)
        bk_delayed_remove(set, delayed);
    return true;
}

void bk_edits_hold(struct bk_replication *replication, struct bk_session *session, bool held)
{
    struct bk_node *node = bk_node_of(replication);
    bk_put_number(begin(node, BK_LOG_HOLD, session), held);
    bk_append_end(node);
}

static void set_held(struct bk_node *node, struct bk_session *session, bool held)
{
    if (session->held && !held)
        bk_session_wake(node->sessions, session);
    session->held = held;
}

bool bk_edits_apply_hold(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_named named = bk_get_session(in, node->sessions);
    bool held = bk_get_number(in, 1);
    if (!in->bad && named.session && from != node->self) {
        set_held(node, named.session, held);
        node->any_held |= held;
    }
    return true;
}

void bk_edits_end_holds(struct bk_node *node)
{
    for (unsigned kind = 0; node->any_held && kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, node->sessions, kind)
        set_held(node, session, false);
    }
    node->any_held = false;
}
