#include "brokerd/core/rights.h"

#include "brokerd/core/addresses.h"
#include "brokerd/core/client.h"
#include "brokerd/core/delayed.h"
#include "brokerd/core/flood.h"
#include "brokerd/core/group.h"
#include "brokerd/core/output.h"
#include "brokerd/core/queue.h"
#include "brokerd/core/will.h"

static void dismiss(struct bk_core *core, struct bk_client *client, enum reason why)
{
    bk_client_close(core, client, why, bk_client_dismissal(why), NULL);
}

static struct bk_session *session_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_session, in_owner);
}

/* Holds on to the owner, which would otherwise go with its last session. NULL if there is none. */
static struct bk_owner *hold_owner(struct bk_core *core, enum bk_source source, uint64_t user_id)
{
    struct bk_identity identity = { .source = source, .user_id = user_id };
    return bk_owner_find(core, &identity) ? bk_owner_ref(core, &identity) : NULL;
}

/* Otherwise what the first to go gives back to its groups would be served to the next. */
static void rest_all(struct bk_owner *owner)
{
    LIST_EACH (node, &owner->online)
        bk_group_rest(session_of(node));
}

static void dismiss_all(struct bk_core *core, struct bk_owner *owner, enum reason why)
{
    rest_all(owner);
    while (owner->online.first)
        dismiss(core, session_of(owner->online.first)->client, why);
}

static void review_wills(struct bk_core *core, struct bk_owner *owner)
{
    LIST_EACH (node, &owner->offline)
        bk_will_review(core, session_of(node));
    LIST_EACH (node, &owner->wills)
        bk_will_review(core, session_of(node));
}

void bk_core_user_changed(struct bk_core *core, uint64_t user_id, struct acl *acl, enum reason why)
{
    struct bk_owner *owner = hold_owner(core, BK_SOURCE_BUILTIN, user_id);
    if (!owner)
        return;
    /* The rules change first, so that the wills are checked against the new ones. */
    LIST_EACH (node, &owner->online)
        bk_session_set_acl(session_of(node), acl);
    LIST_EACH (node, &owner->offline)
        bk_session_set_acl(session_of(node), acl);
    LIST_EACH (node, &owner->wills)
        bk_session_set_acl(session_of(node), acl);
    dismiss_all(core, owner, why);
    review_wills(core, owner);
    bk_owner_unref(core, owner);
}

void bk_core_user_created(struct bk_core *core, struct bytes name, bool enabled)
{
    struct bk_identity identity = { .source = BK_SOURCE_CERTIFICATE, .name = name };
    if (!bk_owner_find(core, &identity) ||
        (enabled && !core->auth.source_active(core->auth.context, BK_SOURCE_BUILTIN)))
        return;
    struct bk_owner *owner = bk_owner_ref(core, &identity);
    dismiss_all(core, owner, enabled ? REASON_USER_CHANGED : REASON_USER_DISABLED);
    bk_owner_unref(core, owner);
}

static void erase_all(struct bk_core *core, struct bk_owner *owner)
{
    review_wills(core, owner);
    rest_all(owner);
    while (owner->delayed.first)
        bk_delayed_drop(core, CONTAINER_OF(owner->delayed.first, struct bk_delayed, in_owner),
                        REASON_USER_DELETED);
    while (owner->wills.first)
        bk_session_erase(core, session_of(owner->wills.first), REASON_USER_DELETED);
    while (owner->online.first)
        bk_session_erase(core, session_of(owner->online.first), REASON_USER_DELETED);
    while (owner->offline.first)
        bk_session_erase(core, session_of(owner->offline.first), REASON_USER_DELETED);
}

void bk_core_user_deleted(struct bk_core *core, uint64_t user_id)
{
    struct bk_owner *owner = hold_owner(core, BK_SOURCE_BUILTIN, user_id);
    if (!owner)
        return;
    erase_all(core, owner);
    bk_owner_unref(core, owner);
}

void bk_core_review_certificate(struct bk_core *core, struct bytes name)
{
    struct bk_identity identity = { .source = BK_SOURCE_CERTIFICATE, .name = name };
    if (!bk_owner_find(core, &identity))
        return;
    struct bk_owner *owner = bk_owner_ref(core, &identity);
    enum reason refusal = core->auth.certificate_refusal(core->auth.context, name);
    if (refusal == REASON_USER_DELETED) {
        erase_all(core, owner);
    } else if (refusal != REASON_NONE) {
        dismiss_all(core, owner, refusal);
        review_wills(core, owner);
    }
    bk_owner_unref(core, owner);
}

static struct bk_login login_of(const struct bk_session *session)
{
    const struct bk_credentials *kept = bk_session_credentials(session);
    struct bk_login login = { .client_id = bk_session_name(session),
                              .username = bk_owner_name(session->owner),
                              .certificate_id = bk_credentials_certificate(kept) };
    if (session->client || kept)
        login.peer = session->client ? session->client->peer : kept->peer;
    return login;
}

/* Every waiting will has a timer, and dropping one leaves the timers as they are. */
static void drop_wills_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                          enum reason why)
{
    for (size_t i = 0; i < core->session_timers.count; i++) {
        struct bk_session *session =
            CONTAINER_OF(core->session_timers.slots[i].node, struct bk_session, timer);
        struct bk_login login = login_of(session);
        if (bk_will_of(session) && test(context, &login))
            bk_will_drop(core, session, why);
    }
}

void bk_core_disconnect_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                           enum reason why)
{
    struct buf all = bk_client_all(core);
    struct bk_client **clients = BUF_ITEMS(&all, struct bk_client *);
    size_t chosen = 0;
    for (size_t i = 0; i < BUF_COUNT(&all, struct bk_client *); i++) {
        struct bk_client *client = clients[i];
        if (!client->session || client->session->kind != BK_SESSION_CLIENT)
            continue;
        struct bk_login login = login_of(client->session);
        if (!test || test(context, &login)) {
            bk_group_rest(client->session);
            clients[chosen++] = client;
        }
    }
    for (size_t i = 0; i < chosen; i++)
        dismiss(core, clients[i], why);
    buf_deinit(&all);
    if (test)
        drop_wills_if(core, test, context, why);
}

static void recount_address(struct bk_core *core, struct bk_session *session)
{
    if (!session->client || session->kind != BK_SESSION_CLIENT)
        return;
    if (core->settings.max_connections_per_address)
        bk_addresses_add(core, &session->client->peer);
    else
        bk_addresses_remove(core, &session->client->peer);
}

static void offer_room(struct bk_core *core, struct bk_session *session)
{
    if (session->client && (session->queue || session->resting))
        bk_output_touch(core, session->client);
}

void bk_core_configure(struct bk_core *core, const struct broker_settings *settings)
{
    struct broker_settings old = core->settings;
    broker_settings_copy(&core->settings, settings);
    bk_core_rights_changed(core);

    if (!old.max_connections_per_address != !settings->max_connections_per_address)
        bk_session_each(core, recount_address);
    if (old.max_inflight != settings->max_inflight ||
        old.max_queued_bytes != settings->max_queued_bytes)
        bk_session_each(core, offer_room);
    if (old.messages_per_second != settings->messages_per_second ||
        old.bytes_per_second != settings->bytes_per_second ||
        old.message_burst != settings->message_burst || old.byte_burst != settings->byte_burst)
        bk_flood_reset(core);
    bk_queue_enforce_total(core);
    broker_settings_deinit(&old);

    struct bk_owner *anonymous =
        settings->allow_anonymous ? NULL : hold_owner(core, BK_SOURCE_ANONYMOUS, 0);
    if (anonymous) {
        dismiss_all(core, anonymous, REASON_ANONYMOUS_NOT_ALLOWED);
        bk_owner_unref(core, anonymous);
    }
}
