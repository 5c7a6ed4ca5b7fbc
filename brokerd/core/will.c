#include "brokerd/core/will.h"

#include "brokerd/core/persist.h"
#include "brokerd/core/publish.h"
#include "brokerd/core/retained.h"

void bk_will_set(struct bk_core *core, struct bk_session *session, const struct mqtt_publish *will)
{
    const struct mqtt_properties *p = &will->properties;
    struct bk_content content = {
        .topic = will->topic,
        .properties = mqtt_message_properties(p, &core->properties),
        .payload = will->payload,
        .id = ++core->last_id,
        .created_utc_ms = core->utc_ms,
        .expires_ms = BK_NEVER,
        .qos = will->qos,
        .retain = will->retain,
    };
    bk_session_extra(session)->will = (struct bk_will){
        .message = bk_message_new(core, &content),
        .expiry_s = mqtt_has(p, MQTT_PROP_MESSAGE_EXPIRY)
                        ? (int64_t)mqtt_number(p, MQTT_PROP_MESSAGE_EXPIRY, 0)
                        : -1,
        .delay_s = mqtt_number(p, MQTT_PROP_WILL_DELAY, 0),
    };
    core->kept_bytes += bk_message_size(session->extra->will.message);
    if (!bk_persist_failing(core))
        bk_persist_will(core, session, true);
}

void bk_will_cancel(struct bk_core *core, struct bk_session *session)
{
    struct bk_will *will = bk_will_of(session);
    if (!will)
        return;
    bk_persist_will(core, session, false);
    core->kept_bytes -= bk_message_size(will->message);
    bk_message_unref(core, will->message);
    will->message = NULL;
}

static enum reason refusal_of(const struct bk_core *core, const struct bk_session *session)
{
    enum reason refusal = bk_credentials_refusal(core, session->owner, bk_session_name(session),
                                                 bk_session_credentials(session));
    if (!refusal && !core->auth.source_active(core->auth.context, session->owner->source))
        return session->owner->source == BK_SOURCE_ANONYMOUS ? REASON_ANONYMOUS_NOT_ALLOWED
                                                             : REASON_SOURCE_CHANGED;
    return refusal;
}

void bk_will_drop(struct bk_core *core, struct bk_session *session, enum reason why)
{
    bk_session_drop(core, session, why, bk_message_topic(bk_will_of(session)->message));
    bk_will_cancel(core, session);
}

void bk_will_review(struct bk_core *core, struct bk_session *session)
{
    enum reason refusal = bk_will_of(session) ? refusal_of(core, session) : REASON_NONE;
    if (refusal != REASON_NONE)
        bk_will_drop(core, session, refusal);
}

/* A device that is back under another client id has said "online", and that must stand. Deferred
 * wills that share a topic replace each other, as they would have without the wait. */
static bool is_superseded(struct bk_core *core, const struct bk_session *session,
                          const struct bk_content *will)
{
    if (!will->deferred_will || !will->retain)
        return false;
    struct acl_subject subject = bk_session_subject(core, session);
    struct bk_publish_check check;
    bk_publish_check(core, core->rules, &subject, will->topic, will->qos, true, &check);
    const struct tree_node *node = check.refusal ? NULL : tree_find(&core->retained, &check.topic);
    const struct bk_message *value =
        node ? CONTAINER_OF(node, struct bk_retained, by_topic)->message : NULL;
    return value && value->id > will->id && !value->deferred_will;
}

void bk_will_fire(struct bk_core *core, struct bk_session *session)
{
    const struct bk_will *will = bk_will_of(session);
    if (!will)
        return;
    /* Shutting a client out announces its going, but it may not leave a message for later. */
    if (session->kind == BK_SESSION_WILL || (will->delay_s && core->now_ms > session->since_ms))
        bk_will_review(core, session);
    if (!will->message)
        return;
    struct bk_content content = bk_message_content(will->message);
    content.message = NULL;
    content.deferred_will = session->kind == BK_SESSION_WILL;
    if (will->expiry_s >= 0)
        content.expires_ms = core->now_ms + will->expiry_s * 1000;
    if (is_superseded(core, session, &content)) {
        bk_will_drop(core, session, REASON_WILL_SUPERSEDED);
        return;
    }
    bk_publish_will(core, session, &content);
    bk_will_cancel(core, session);
}

struct bk_session *bk_will_defer(struct bk_core *core, struct bk_session *session)
{
    const struct bk_owner *owner = session->owner;
    struct bk_identity identity = { owner->source, owner->user_id, bk_owner_name(owner),
                                    session->acl };
    struct bk_session *holder =
        bk_session_new(core, BK_SESSION_WILL, bk_session_name(session), &identity, 0);
    const struct bk_credentials *credentials = bk_session_credentials(session);
    bk_session_set_credentials(holder,
                               bk_credentials_restore(bk_credentials_ip(credentials),
                                                      bk_credentials_certificate(credentials),
                                                      bk_credentials_binding(credentials)));
    holder->expiry_s = 0;
    holder->since_ms = session->since_ms;

    struct bk_will will = *bk_will_of(session);
    /* With a new id, so that the values retained from now on can be told by theirs. */
    struct bk_content content = bk_message_content(will.message);
    content.id = ++core->last_id;
    will.message = bk_message_new(core, &content);
    will.delay_s = will.delay_s < session->expiry_s ? will.delay_s : session->expiry_s;
    will.stored = false;
    bk_session_extra(holder)->will = will;
    core->kept_bytes += bk_message_size(will.message);
    bk_persist_will(core, holder, true);
    bk_will_cancel(core, session);
    return holder;
}

int64_t bk_will_due_ms(const struct bk_session *session)
{
    const struct bk_will *will = bk_will_of(session);
    if (!will)
        return BK_NEVER;
    int64_t due_ms = session->since_ms + (int64_t)will->delay_s * 1000;
    return due_ms > will->not_before_ms ? due_ms : will->not_before_ms;
}
