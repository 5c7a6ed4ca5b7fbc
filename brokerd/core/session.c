#include "brokerd/core/session.h"

#include <stdlib.h>

#include "brokerd/core/client.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/will.h"

int bk_session_compare(const void *key, const struct tree_node *node)
{
    return bytes_compare(*(const struct bytes *)key,
                         bk_session_name(CONTAINER_OF(node, struct bk_session, by_name)));
}

struct bk_session *bk_session_find(const struct bk_core *core, enum bk_session_kind kind,
                                   struct bytes name)
{
    struct tree_node *node = tree_find(&core->sessions[kind], &name);
    return node ? CONTAINER_OF(node, struct bk_session, by_name) : NULL;
}

void bk_session_each_of(struct bk_core *core, enum bk_session_kind kind, bk_session_visit_fn *visit)
{
    for (struct tree_node *node = tree_at(&core->sessions[kind], 0); node;) {
        struct bk_session *session = CONTAINER_OF(node, struct bk_session, by_name);
        struct bytes name = bk_session_name(session);
        node = tree_after(&core->sessions[kind], &name);
        visit(core, session);
    }
}

void bk_session_each(struct bk_core *core, bk_session_visit_fn *visit)
{
    for (enum bk_session_kind kind = 0; kind < BK_SESSION_KIND_COUNT; kind++)
        bk_session_each_of(core, kind, visit);
}

struct bk_session *bk_session_new(struct bk_core *core, enum bk_session_kind kind,
                                  struct bytes name, const struct bk_identity *identity,
                                  uint64_t id)
{
    struct bk_session *session = slab_take(&core->slab, sizeof *session + name.len);
    *session = (struct bk_session){
        .owner = bk_owner_ref(core, identity),
        .acl = identity->source == BK_SOURCE_BROKER ? acl_superuser() : acl_ref(identity->acl),
        .id = id ? id : ++core->last_session_id,
        .since_ms = core->now_ms,
        .expiry_s = BK_SESSION_FOR_EVER,
        .name_len = (uint16_t)name.len,
        .kind = (uint8_t)kind,
    };
    bytes_put(session->name, name);
    core->kept_bytes += sizeof *session + name.len;
    tree_insert(&core->sessions[kind], &name, &session->by_name);
    if (kind == BK_SESSION_CLIENT)
        bk_owner_add(core, session->owner, &session->in_owner, false);
    if (kind == BK_SESSION_WILL)
        list_append(&session->owner->wills, &session->in_owner);
    return session;
}

struct bk_session_extra *bk_session_extra(struct bk_session *session)
{
    if (!session->extra)
        session->extra = mem_zalloc(sizeof *session->extra);
    return session->extra;
}

void bk_session_end(struct bk_core *core, struct bk_session *session, enum reason why)
{
    /* It leaves its groups first, so that what it gives back goes to other members. */
    while (session->subscriptions.first)
        bk_subscription_remove(
            core, CONTAINER_OF(session->subscriptions.first, struct bk_subscription, in_session));
    bk_queue_discard(core, session, why);
    bk_will_fire(core, session);
    bk_persist_set_durable(core, session, false);

    struct bytes name = bk_session_name(session);
    tree_remove(&core->sessions[session->kind], &name);
    heap_remove(&core->session_timers, &session->timer);
    if (session->kind == BK_SESSION_CLIENT)
        bk_owner_remove(core, session->owner, &session->in_owner, false);
    if (session->kind == BK_SESSION_WILL)
        list_remove(&session->owner->wills, &session->in_owner);
    bk_owner_unref(core, session->owner);
    acl_unref(session->acl);
    core->kept_bytes -= sizeof *session + name.len;
    if (session->extra) {
        core->kept_bytes -= session->extra->receipts.cap;
        buf_deinit(&session->extra->receipts);
        buf_deinit(&session->extra->drops);
        free(session->extra->credentials);
        free(session->extra);
    }
    slab_give(&core->slab, session, sizeof *session + session->name_len);
}

void bk_session_erase(struct bk_core *core, struct bk_session *session, enum reason why)
{
    struct bk_session *deferred =
        session->kind == BK_SESSION_CLIENT
            ? bk_session_find(core, BK_SESSION_WILL, bk_session_name(session))
            : NULL;
    if (deferred)
        bk_will_cancel(core, deferred);
    bk_will_cancel(core, session);
    if (session->client) {
        session->expiry_s = BK_SESSION_FOR_EVER; /* so that closing does not free it */
        bk_client_close(core, session->client, why, bk_client_dismissal(why), NULL);
    }
    bk_session_end(core, session, why);
}

static void set_client(struct bk_core *core, struct bk_session *session, struct bk_client *client)
{
    if (session->kind == BK_SESSION_CLIENT) {
        bk_owner_remove(core, session->owner, &session->in_owner, !client);
        bk_owner_add(core, session->owner, &session->in_owner, client);
    }
    session->client = client;
    session->since_ms = core->now_ms;
    session->absence_noted = false;
}

void bk_session_attach(struct bk_core *core, struct bk_session *session, struct bk_client *client)
{
    heap_remove(&core->session_timers, &session->timer);
    set_client(core, session, client);
    client->session = session;
    client->state = BK_CLIENT_OPEN;
}

void bk_session_detach(struct bk_core *core, struct bk_session *session)
{
    session->client->session = NULL;
    set_client(core, session, NULL);
    /* Stored wills fire, and sessions begin to expire, at the next start. */
    if (core->stopping && core->journal)
        return;
    if (session->expiry_s == 0) {
        bk_session_end(core, session, REASON_SESSION_ENDED);
        return;
    }
    bk_queue_suspend(core, session);
    if (session->kind == BK_SESSION_CLIENT && session->recorded)
        bk_persist_session(core, session);
    bk_session_timeout(core, session);
}

void bk_session_schedule(struct bk_core *core, struct bk_session *session)
{
    int64_t will_ms = bk_will_due_ms(session);
    int64_t expires_ms =
        session->kind == BK_SESSION_WILL ? BK_NEVER : bk_session_expires_ms(session);
    int64_t due_ms = will_ms < expires_ms ? will_ms : expires_ms;
    if (due_ms != BK_NEVER)
        heap_set(&core->session_timers, &session->timer, due_ms);
}

static void end_absent(struct bk_core *core, struct bk_session *session, enum reason why)
{
    if (session->expiry_s)
        bk_session_report(core, session, (struct bk_event){ .type = EVENT_DROPPED, .reason = why });
    bk_session_end(core, session, REASON_SESSION_ENDED);
}

void bk_session_timeout(struct bk_core *core, struct bk_session *session)
{
    if (session->kind == BK_SESSION_WILL) {
        bk_session_end(core, session, REASON_SESSION_ENDED);
        return;
    }
    if (bk_session_expires_ms(session) <= core->now_ms) {
        core->stats.sessions_expired += session->expiry_s > 0;
        end_absent(core, session, REASON_SESSION_EXPIRED);
        return;
    }
    if (bk_will_due_ms(session) <= core->now_ms)
        bk_will_fire(core, session);
    bk_session_schedule(core, session);
}

void bk_session_enforce_limit(struct bk_core *core)
{
    uint64_t limit = core->settings.max_offline_sessions;
    uint64_t percent = limit ? core->stats.offline * 100 / limit : 0;
    if (percent >= 80 && !core->offline_warned)
        bk_core_report(core, &(struct bk_event){ .type = EVENT_SYSTEM,
                                                 .reason = REASON_OFFLINE_SESSIONS_HIGH });
    core->offline_warned = percent >= (core->offline_warned ? 70 : 80);

    while (bk_exceeds(core->stats.offline, limit)) {
        struct bk_owner *owner =
            CONTAINER_OF(heap_first(&core->largest_owners), struct bk_owner, by_offline_count);
        end_absent(core, CONTAINER_OF(owner->offline.first, struct bk_session, in_owner),
                   REASON_SESSION_EVICTED);
    }
}

void bk_session_set_credentials(struct bk_session *session, struct bk_credentials *credentials)
{
    if (!credentials && !session->extra)
        return;
    free(bk_session_extra(session)->credentials);
    session->extra->credentials = credentials;
}

void bk_session_set_acl(struct bk_session *session, struct acl *acl)
{
    struct acl *old = session->acl;
    if (!acl_equal(old, acl)) {
        LIST_EACH (node, &session->subscriptions)
            CONTAINER_OF(node, struct bk_subscription, in_session)->rights_epoch = 0;
    }
    session->acl = acl_ref(acl);
    acl_unref(old);
}

bool bk_session_may_read(const struct bk_core *core, const struct bk_session *session,
                         struct bytes topic, uint8_t qos)
{
    struct acl_subject subject = bk_session_subject(core, session);
    return acl_check(&subject, &(struct acl_request){ ACL_READ, topic, qos, false }).allowed;
}
