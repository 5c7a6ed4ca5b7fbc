#include "brokerd/core/will.h"

#include "brokerd/core/persist.h"
#include "brokerd/core/publish.h"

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

static bool may_log_in(const struct bk_core *core, const struct bk_owner *owner)
{
    const struct bk_authenticator *auth = &core->auth;
    if (!auth->source_active(auth->context, owner->source))
        return false;
    struct acl *acl;
    bool enabled;
    return owner->source != BK_SOURCE_BUILTIN ||
           (auth->find_user(auth->context, owner->user_id, bk_owner_name(owner), &acl, &enabled) &&
            enabled);
}

void bk_will_fire(struct bk_core *core, struct bk_session *session)
{
    const struct bk_will *will = bk_will_of(session);
    if (!will)
        return;
    struct bk_content content = bk_message_content(will->message);
    content.message = NULL;
    if (will->expiry_s >= 0)
        content.expires_ms = core->now_ms + will->expiry_s * 1000;
    /* Shutting a client out announces its going, but it may not leave a message for later. */
    if (will->delay_s && core->now_ms > session->since_ms && !may_log_in(core, session->owner))
        bk_session_deny(core, session, REASON_PUBLISH_DENIED, content.topic);
    else
        bk_publish_will(core, session, &content);
    bk_will_cancel(core, session);
}

int64_t bk_will_due_ms(const struct bk_session *session)
{
    const struct bk_will *will = bk_will_of(session);
    return will ? session->since_ms + (int64_t)will->delay_s * 1000 : BK_NEVER;
}
