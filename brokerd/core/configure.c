#include "brokerd/core/configure.h"

#include "brokerd/core/account/addresses.h"
#include "brokerd/core/client/close.h"
#include "brokerd/core/client/flood.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/evict.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"
#include "brokerd/rules/rules.h"

static struct bk_session *session_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_session, in_account);
}

/* Holds on to the account, which would otherwise go with its last session. NULL if there is none.
 */
static struct bk_account *hold(struct bk_core *core, struct bk_identity owner)
{
    struct bk_account *account = bk_account_find(&core->accounts, &owner);
    return account ? bk_account_ref(account) : NULL;
}

/* Otherwise what the first to go gives back to its groups would be served to the next. */
static void block_all(struct bk_account *account)
{
    LIST_EACH (node, &account->online)
        bk_group_block(session_of(node));
}

static void dismiss_all(struct bk_core *core, struct bk_account *account, enum reason why)
{
    block_all(account);
    LIST_EACH (node, &account->online) {
        struct bk_client *client = bk_client_of(session_of(node));
        if (client)
            bk_close_dismiss(&core->clients, client, why);
    }
}

static void review_wills(struct bk_core *core, struct bk_account *account)
{
    LIST_EACH (node, &account->offline)
        bk_will_review(&core->router, session_of(node));
    LIST_EACH (node, &account->wills)
        bk_will_review(&core->router, session_of(node));
}

static void erase_all(struct bk_core *core, struct bk_account *account, enum reason why)
{
    review_wills(core, account);
    block_all(account);
    while (account->delayed.first)
        bk_delayed_drop(&core->router.delayed,
                        CONTAINER_OF(account->delayed.first, struct bk_delayed, in_account), why);
    const struct list *lists[] = { &account->wills, &account->online, &account->offline };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        while (lists[i]->first)
            bk_lifetime_erase(&core->router, session_of(lists[i]->first), why);
    }
}

void bk_core_user_changed(struct bk_core *core, uint64_t user_id, struct rights *rights,
                          enum reason why)
{
    struct bk_account *account =
        hold(core, (struct bk_identity){ .source = BK_SOURCE_BUILTIN, .user_id = user_id });
    if (!account)
        return;
    /* The rules change first, so that the wills are checked against the new ones. */
    const struct list *lists[] = { &account->wills, &account->online, &account->offline };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i])
            bk_subscription_set_rights(session_of(node), rights);
    }
    dismiss_all(core, account, why);
    review_wills(core, account);
    bk_account_unref(&core->accounts, account);
}

void bk_core_user_created(struct bk_core *core, struct bytes name, bool enabled)
{
    const struct bk_authenticator *auth = &core->base.auth;
    if (enabled && !auth->source_active(auth->context, BK_SOURCE_BUILTIN))
        return;
    struct bk_account *account =
        hold(core, (struct bk_identity){ .source = BK_SOURCE_CERTIFICATE, .name = name });
    if (!account)
        return;
    dismiss_all(core, account, enabled ? REASON_USER_CHANGED : REASON_USER_DISABLED);
    bk_account_unref(&core->accounts, account);
}

void bk_core_user_deleted(struct bk_core *core, uint64_t user_id)
{
    struct bk_account *account =
        hold(core, (struct bk_identity){ .source = BK_SOURCE_BUILTIN, .user_id = user_id });
    if (!account)
        return;
    erase_all(core, account, REASON_USER_DELETED);
    bk_account_unref(&core->accounts, account);
}

void bk_core_review_certificate(struct bk_core *core, struct bytes name)
{
    struct bk_account *account =
        hold(core, (struct bk_identity){ .source = BK_SOURCE_CERTIFICATE, .name = name });
    if (!account)
        return;
    enum reason refusal =
        core->base.auth.name_refusal(core->base.auth.context, BK_SOURCE_CERTIFICATE, name);
    if (refusal == REASON_USER_DELETED) {
        erase_all(core, account, REASON_USER_DELETED);
    } else if (refusal != REASON_NONE) {
        dismiss_all(core, account, refusal);
        review_wills(core, account);
    }
    bk_account_unref(&core->accounts, account);
}

void bk_core_name_taken(struct bk_core *core, enum bk_source source, struct bytes name)
{
    struct bk_account *account = hold(core, (struct bk_identity){ .source = source, .name = name });
    if (!account)
        return;
    const struct list *lists[] = { &account->wills, &account->online, &account->offline };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        LIST_EACH (node, lists[i]) {
            if (bk_session_will(session_of(node)))
                bk_will_drop(&core->router, session_of(node), REASON_NAME_RESERVED);
        }
    }
    erase_all(core, account, REASON_NAME_RESERVED);
    bk_account_unref(&core->accounts, account);
}

static struct bk_login login_of(const struct bk_session *session)
{
    const struct bk_credentials *kept = bk_session_credentials(session);
    struct bk_login login = { .client_id = bk_session_name(session),
                              .username = bk_account_name(bk_session_account(session)),
                              .certificate_id = bk_credentials_certificate(kept) };
    if (session->online || kept)
        login.peer = session->online ? *bk_session_peer(session) : kept->peer;
    return login;
}

/* Every waiting will has a timer, and dropping one leaves the timers as they are. */
static void drop_wills_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                          enum reason why)
{
    const struct heap *timers = &core->sessions.timers;
    for (size_t i = 0; i < timers->count; i++) {
        struct bk_session *session = CONTAINER_OF(timers->slots[i].node, struct bk_session, timer);
        struct bk_login login = login_of(session);
        if (bk_session_will(session) && test(context, bk_session_account(session)->source, &login))
            bk_will_refuse(&core->router, session, why);
    }
}

/* The clients that test picks, as an array of pointers. */
static struct buf pick(struct bk_core *core, bk_client_test_fn *test, void *context)
{
    struct buf all = bk_client_all(&core->clients);
    struct bk_client **clients = BUF_ITEMS(&all, struct bk_client *);
    size_t chosen = 0;
    for (size_t i = 0; i < BUF_COUNT(&all, struct bk_client *); i++) {
        const struct bk_session *session = bk_client_session(clients[i]);
        if (!session)
            continue;
        struct bk_login login = login_of(session);
        if (test(context, bk_session_account(session)->source, &login))
            clients[chosen++] = clients[i];
    }
    all.len = chosen * sizeof(struct bk_client *);
    return all;
}

size_t bk_core_count_if(struct bk_core *core, bk_client_test_fn *test, void *context)
{
    struct buf picked = pick(core, test, context);
    size_t count = BUF_COUNT(&picked, struct bk_client *);
    buf_deinit(&picked);
    return count;
}

void bk_core_dismiss_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                        enum reason why)
{
    struct buf picked = pick(core, test, context);
    struct bk_client **clients = BUF_ITEMS(&picked, struct bk_client *);
    for (size_t i = 0; i < BUF_COUNT(&picked, struct bk_client *); i++)
        bk_group_block(bk_client_session(clients[i]));
    for (size_t i = 0; i < BUF_COUNT(&picked, struct bk_client *); i++)
        bk_close_dismiss(&core->clients, clients[i], why);
    buf_deinit(&picked);
}

void bk_core_disconnect_if(struct bk_core *core, bk_client_test_fn *test, void *context,
                           enum reason why)
{
    bk_core_dismiss_if(core, test, context, why);
    drop_wills_if(core, test, context, why);
}

static void recount_addresses(struct bk_core *core)
{
    BK_SESSION_EACH(session, &core->sessions, BK_KIND_CLIENT)
    {
        if (session->online && core->base.settings.max_connections_per_address)
            bk_addresses_add(&core->accounts, bk_session_peer(session));
        else if (session->online)
            bk_addresses_remove(&core->accounts, bk_session_peer(session));
    }
}

static void offer_room(struct bk_core *core)
{
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, &core->sessions, kind)
        {
            if (session->queue.lists)
                bk_queue_rank(&core->sessions.queues, session->queue.lists);
            if (session->queue.lists || session->blocked)
                bk_session_wake(&core->sessions, session);
        }
    }
}

static bool is_unwelcome(void *settings, enum bk_source source, const struct bk_login *client)
{
    return source == BK_SOURCE_ANONYMOUS &&
           !broker_settings_admit_anonymous(settings, &client->peer);
}

void bk_core_configure(struct bk_core *core, const struct broker_settings *settings)
{
    struct broker_settings old = core->base.settings;
    broker_settings_copy(&core->base.settings, settings);
    struct bk_budget before = core->base.budget;
    bk_accounts_budget(&core->accounts);
    bk_subscription_forget_rights(&core->sessions);
    if (!old.max_connections_per_address != !settings->max_connections_per_address)
        recount_addresses(core);
    if (old.max_inflight != settings->max_inflight ||
        old.max_queued_messages != settings->max_queued_messages ||
        old.max_queued_bytes != settings->max_queued_bytes ||
        before.flight != core->base.budget.flight)
        offer_room(core);
    if (old.messages_per_second != settings->messages_per_second ||
        old.bytes_per_second != settings->bytes_per_second ||
        old.message_burst != settings->message_burst || old.byte_burst != settings->byte_burst)
        bk_flood_reset(&core->clients);
    bk_evict_for_totals(&core->sessions.queues);
    broker_settings_deinit(&old);

    if (bk_account_find(&core->accounts, &(struct bk_identity){ .source = BK_SOURCE_ANONYMOUS }) &&
        (!settings->allow_anonymous || settings->anonymous_from.count))
        bk_core_dismiss_if(core, is_unwelcome, &core->base.settings, REASON_ANONYMOUS_NOT_ALLOWED);
}

void bk_core_set_rules(struct bk_core *core, struct bk_rules *rules)
{
    bk_rules_free(core->router.rules);
    core->router.rules = rules;
}

struct bk_rules *bk_core_rules(const struct bk_core *core)
{
    return core->router.rules;
}
