#include "brokerd/core/import.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/client/admit.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/session/dispatch.h"
#include "common/mqtt/properties.h"

/* Whom a login with this name would come in as. */
static enum reason find_owner(const struct bk_base *base, const struct bk_imported_session *given,
                              struct bk_identity *owner)
{
    const struct bk_authenticator *auth = &base->auth;
    struct bytes name = given->username;
    uint64_t user_id = name.len ? auth->find_user_id(auth->context, name) : 0;
    bool enabled;
    *owner = (struct bk_identity){ .source = BK_SOURCE_BUILTIN, .user_id = user_id, .name = name };
    if (user_id && auth->find_user(auth->context, user_id, name, &owner->rights, &enabled))
        return REASON_NONE;
    if (name.len && given->by_certificate) {
        *owner = (struct bk_identity){ .source = BK_SOURCE_CERTIFICATE, .name = name };
        return auth->name_refusal(auth->context, BK_SOURCE_CERTIFICATE, name);
    }
    *owner = (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS, .name = BYTES("") };
    if (name.len && base->settings.unknown_users != UNKNOWN_USERS_ANONYMOUS)
        return REASON_UNKNOWN_USER;
    return base->settings.allow_anonymous ? REASON_NONE : REASON_ANONYMOUS_NOT_ALLOWED;
}

enum reason bk_core_import_session(struct bk_core *core, const struct bk_imported_session *given)
{
    struct bk_identity owner;
    enum reason refusal = find_owner(&core->base, given, &owner);
    if (refusal != REASON_NONE)
        return refusal;
    struct bk_account *account = bk_account_open(&core->accounts, &owner);
    struct bk_claim claim = { .amount = given->client_id.len };
    bool fits = bk_limits_admit(&core->accounts, account, BK_SESSION_BYTES, claim) &&
                !bk_exceeds(core->accounts.total[BK_OFFLINE_SESSIONS] + 1,
                            bk_limits_of(&core->accounts, BK_OFFLINE_SESSIONS));
    if (fits) {
        struct bk_session *session = bk_session_new(&core->sessions, BK_KIND_CLIENT,
                                                    given->client_id, account, owner.rights, 0);
        session->expiry_s = bk_admit_expiry_s(&core->base, given->expiry_s);
        bk_lifetime_set_durable(&core->router, session, true);
        bk_lifetime_schedule(&core->router, session);
    }
    bk_account_unref(&core->accounts, account);
    return fits ? REASON_NONE : REASON_SESSIONS_FULL;
}

enum reason bk_core_import_subscription(struct bk_core *core, struct bk_session *session,
                                        struct bytes text, uint8_t options, uint32_t identifier)
{
    struct acl_subject who = bk_session_subject(&core->base, session);
    struct buf rewritten = { 0 };
    struct bk_subscribe_check check = bk_subscribe_check(
        &core->base, core->router.rules, &who, text, options & MQTT_OPTION_QOS, &rewritten);
    enum reason refusal = check.refusal;
    if (refusal == REASON_NONE)
        refusal = bk_subscribe(&core->router, session, check.text,
                               options | MQTT_OPTION_NO_RETAINED, identifier);
    buf_deinit(&rewritten);
    return refusal == REASON_SUBSCRIBE_DENIED ? REASON_NONE : refusal;
}

struct bk_session *bk_core_find_receiver_session(const struct bk_core *core, uint8_t kind,
                                                 struct bytes name)
{
    struct bk_session *session = bk_session_find(&core->sessions, kind, name);
    return session && session->receiver && session->subscription_count ? session : NULL;
}

enum reason bk_core_import_message(struct bk_core *core, struct bk_session *session,
                                   struct bk_content *content, uint32_t identifier)
{
    struct bk_base *base = &core->base;
    if (!bk_session_may_read(&core->sessions, session, content->topic, content->qos))
        return REASON_READ_DENIED;
    struct buf identifiers = { 0 };
    if (identifier)
        mqtt_add_number(&identifiers, MQTT_PROP_SUBSCRIPTION_ID, identifier);
    struct bk_delivery_options options = { .qos = content->qos,
                                           .granted = content->qos,
                                           .retain = content->retain,
                                           .identifiers = buf_bytes(&identifiers) };
    struct bk_stats before = base->stats;
    content->id = ++base->last_id;
    content->created_utc_ms = base->clock.utc_ms;
    if (bk_dispatch_accepts(session, content, &options))
        bk_dispatch(&core->sessions, session, content, &options);
    bk_evict_for_totals(&core->sessions.queues);
    bk_message_release(base, content);
    buf_deinit(&identifiers);
    for (enum reason why = 0; why < REASON_COUNT; why++) {
        if (base->stats.drops[why] != before.drops[why])
            return why;
    }
    return REASON_NONE;
}
