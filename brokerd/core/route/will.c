#include "brokerd/core/route/will.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/session/persist.h"

void bk_will_attach(struct bk_router *router, struct bk_session *session, struct bk_will will)
{
    bk_session_extra(session)->will = will;
    will.message->will = true;
    bk_message_lock(router->base, will.message);
    bk_account_charge(router->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      bk_message_size(will.message));
}

void bk_will_store(struct bk_router *router, struct bk_session *session)
{
    struct bk_will *will = bk_session_will(session);
    if (!router->base->journal || !will || will->stored)
        return;
    if (!session->recorded)
        bk_persist_session(router->sessions, session);
    struct bk_record record = { .kind = BK_RECORD_WILL, .id = session->queue.id };
    record.will =
        (struct bk_will_record){ (int64_t)will->message->id, will->delay_s, will->expiry_s };
    bk_stored_create(router->base, &record, will->message);
    will->stored = true;
}

void bk_will_set(struct bk_router *router, struct bk_session *session,
                 const struct mqtt_publish *will)
{
    const struct mqtt_properties *p = &will->properties;
    struct buf properties = { 0 };
    struct bk_content content = {
        .topic = will->topic,
        .properties = mqtt_message_properties(p, &properties),
        .payload = will->payload,
        .id = ++router->base->last_id,
        .created_utc_ms = router->base->clock.utc_ms,
        .expires_ms = BK_NEVER,
        .qos = will->qos,
        .retain = will->retain,
    };
    struct bk_will kept = {
        .message = bk_message_new(router->base, &content),
        .expiry_s = mqtt_has(p, MQTT_PROP_MESSAGE_EXPIRY)
                        ? (int64_t)mqtt_number(p, MQTT_PROP_MESSAGE_EXPIRY, 0)
                        : -1,
        .delay_s = mqtt_number(p, MQTT_PROP_WILL_DELAY, 0),
    };
    buf_deinit(&properties);
    bk_will_attach(router, session, kept);
    if (!bk_storage_refuses(router->base, BK_REQUEST_STORE_WILL))
        bk_will_store(router, session);
}

void bk_will_cancel(struct bk_router *router, struct bk_session *session)
{
    struct bk_will *will = bk_session_will(session);
    if (!will)
        return;
    if (will->stored && router->base->journal)
        bk_stored_delete(router->base, BK_RECORD_WILL, session->queue.id, will->message);
    bk_account_refund(router->accounts, bk_session_account(session), BK_SESSION_BYTES,
                      bk_message_size(will->message));
    bk_message_unlock(router->base, will->message);
    bk_message_unref(router->base, will->message);
    will->message = NULL;
    bk_persist_release(router->sessions, session);
}

static enum reason refusal_of(const struct bk_base *base, const struct bk_session *session,
                              const struct bk_credentials *credentials)
{
    if (!bk_session_will(session))
        return REASON_NONE;
    const struct bk_account *account = bk_session_account(session);
    enum reason refusal =
        bk_credentials_refusal(base, account, bk_session_name(session), credentials);
    if (!refusal && !base->auth.source_active(base->auth.context, account->source))
        return account->source == BK_SOURCE_ANONYMOUS ? REASON_ANONYMOUS_NOT_ALLOWED
                                                      : REASON_SOURCE_CHANGED;
    return refusal;
}

enum reason bk_will_refusal(const struct bk_base *base, const struct bk_session *session)
{
    return refusal_of(base, session, bk_session_credentials(session));
}

void bk_will_drop(struct bk_router *router, struct bk_session *session, enum reason why)
{
    bk_session_drop(router->sessions, session, why,
                    bk_message_topic(bk_session_will(session)->message));
    bk_will_cancel(router, session);
}

/* Each node of a cluster has its own revocation list, so what that says must go through the log. */
void bk_will_review(struct bk_router *router, struct bk_session *session)
{
    const struct bk_credentials *kept = bk_session_credentials(session);
    enum reason refusal =
        router->base->replication && kept
            ? refusal_of(router->base, session, &(struct bk_credentials){ .peer = kept->peer })
            : refusal_of(router->base, session, kept);
    if (refusal != REASON_NONE)
        bk_will_drop(router, session, refusal);
}

void bk_will_refuse(struct bk_router *router, struct bk_session *session, enum reason why)
{
    struct bk_replication *replication = router->base->replication;
    if (replication && why == REASON_CLIENT_CERTIFICATE_REVOKED)
        replication->calls->refuse_will(replication, session, why);
    else
        bk_will_drop(router, session, why);
}

/* A device that is back under another client id has said "online", and that must stand. Deferred
 * wills that share a topic replace each other, as they would have without the wait. */
static bool is_superseded(struct bk_router *router, const struct bk_session *session,
                          const struct bk_content *will)
{
    if (!will->deferred_will || !will->retain)
        return false;
    struct acl_subject subject = bk_session_subject(router->base, session);
    struct bk_publish_check check;
    struct buf rewritten = { 0 };
    bk_publish_check(router->base, router->rules, &subject, will, &rewritten, &check);
    const struct bk_retained *value =
        check.refusal ? NULL : bk_retained_find(&router->retained, check.topic);
    buf_deinit(&rewritten);
    return value && value->message->id > will->id && !value->message->deferred_will;
}

void bk_will_fire(struct bk_router *router, struct bk_session *session)
{
    const struct bk_will *will = bk_session_will(session);
    int64_t now_ms = router->base->clock.now_ms;
    if (!will)
        return;
    /* A client that is shut out has its going announced, but may leave no message for later. */
    if (session->kind == BK_KIND_WILL || (will->delay_s && now_ms > session->since_ms))
        bk_will_review(router, session);
    if (!will->message)
        return;
    struct bk_content content = bk_message_content(will->message);
    content.message = NULL;
    content.sequence = 0;
    content.fired = true;
    content.deferred_will = session->kind == BK_KIND_WILL;
    if (will->expiry_s >= 0)
        content.expires_ms = now_ms + will->expiry_s * 1000;
    if (is_superseded(router, session, &content)) {
        bk_will_drop(router, session, REASON_WILL_SUPERSEDED);
        return;
    }
    bk_publish(router, &(struct bk_publisher){ .session = session, .will = true }, &content);
    bk_will_cancel(router, session);
}

void bk_will_defer(struct bk_router *router, struct bk_session *session, uint64_t sequence)
{
    struct bk_session *holder =
        bk_session_new(router->sessions, BK_KIND_WILL, bk_session_name(session),
                       bk_session_account(session), session->rights, 0);
    const struct bk_credentials *credentials = bk_session_credentials(session);
    bk_session_set_credentials(holder,
                               bk_credentials_restore(bk_credentials_ip(credentials),
                                                      bk_credentials_certificate(credentials),
                                                      bk_credentials_binding(credentials)));
    holder->expiry_s = 0;
    holder->since_ms = session->since_ms;

    struct bk_will will = *bk_session_will(session);
    /* With a new id, so that the values retained from now on can be told by theirs. */
    struct bk_content content = bk_message_content(will.message);
    content.id = ++router->base->last_id;
    content.sequence = sequence;
    will.message = bk_message_new(router->base, &content);
    will.delay_s = will.delay_s < session->expiry_s ? will.delay_s : session->expiry_s;
    will.stored = false;
    bk_will_attach(router, holder, will);
    bk_will_store(router, holder);
    bk_will_cancel(router, session);
}

int64_t bk_will_due_ms(const struct bk_session *session)
{
    const struct bk_will *will = bk_session_will(session);
    if (!will)
        return BK_NEVER;
    int64_t due_ms = session->since_ms + (int64_t)will->delay_s * 1000;
    return due_ms > will->not_before_ms ? due_ms : will->not_before_ms;
}
