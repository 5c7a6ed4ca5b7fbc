#include "brokerd/control/config/enforce.h"

#include "brokerd/app/broker.h"
#include "brokerd/auth/auth.h"
#include "brokerd/core/configure.h"
#include "brokerd/core/groups.h"
#include "brokerd/core/usage.h"
#include "brokerd/history/history.h"
#include "brokerd/net/net.h"
#include "brokerd/rules/rules.h"
#include "brokerd/store/store.h"
#include "common/base/clock.h"
#include "proto-ipc/model/base/model.h"

/* Whoever an outside source admitted under a built-in user's name would have that user's $u. */
static void reserve_name(const struct user *user, void *context)
{
    struct bk_broker *broker = context;
    struct bk_authenticator auth = bk_auth_authenticator(broker->auth);
    for (enum bk_source source = BK_SOURCE_SQL; source <= BK_SOURCE_HTTP; source++) {
        if (auth.source_active(auth.context, source) &&
            auth.source_active(auth.context, BK_SOURCE_BUILTIN))
            bk_core_name_taken(broker->core, source, user->name);
    }
}

struct source_change {
    const struct bk_auth *auth;
    const struct auth_config *from;
    const struct auth_config *to;
};

static bool is_displaced(void *context, enum bk_source source, const struct bk_login *client)
{
    const struct source_change *change = context;
    return bk_auth_displaces(change->auth, change->from, change->to, source, client->username);
}

size_t bk_enforce_count_displaced(struct bk_broker *broker, const struct auth_config *next)
{
    struct source_change change = { broker->auth, bk_auth_sources(broker->auth), next };
    return bk_core_count_if(broker->core, is_displaced, &change);
}

void bk_enforce_source(struct bk_broker *broker, const struct document *document,
                       const struct auth_section *auth)
{
    struct source_change change = { broker->auth, model_ref(bk_auth_sources(broker->auth)),
                                    auth->config };
    if (bk_auth_set_source(broker->auth, auth->config)) {
        if (auth->config->backend == AUTH_CHAIN)
            user_set_each(&document->users, reserve_name, broker);
        bk_core_dismiss_if(broker->core, is_displaced, &change, REASON_SOURCE_CHANGED);
    }
    model_unref(change.from);
}

void bk_enforce_io(struct bk_broker *broker, const struct document *document)
{
    const struct broker_settings *settings = document->sections[SECTION_BROKER];
    if (broker->store)
        bk_store_set_durability(broker->store, settings->durability);
    if (!broker->net)
        return;
    bk_net_set_connect_timeout(broker->net, (int64_t)settings->connect_timeout_s * 1000);
    bk_net_set_memory_limit(broker->net, bk_core_usage(broker->core).connection_limit_bytes);
}

static void enforce_settings(struct bk_broker *broker, const struct document *document)
{
    const struct broker_settings *settings = document->sections[SECTION_BROKER];
    bk_auth_set_settings(broker->auth, settings);
    bk_core_configure(broker->core, settings);
    bk_enforce_io(broker, document);
}

static void enforce_rules(struct bk_broker *broker, const struct document *document)
{
    bk_core_set_rules(broker->core, bk_rules_new(document->sections[SECTION_REWRITE],
                                                 document->sections[SECTION_AUTOSUBSCRIBE],
                                                 document->sections[SECTION_LIMITS]));
}

static bool is_banned(void *bans, enum bk_source source, const struct bk_login *client)
{
    (void)source;
    return bans_match(bans, client->client_id, client->username, &client->peer, clock_utc_ms());
}

static void enforce_bans(struct bk_broker *broker, const struct bans *bans,
                         const struct bans *before)
{
    bk_auth_set_bans(broker->auth, bans);
    struct bans added = bans_added(bans, before);
    if (added.count)
        bk_core_disconnect_if(broker->core, is_banned, &added, REASON_BANNED);
}

static void enforce_user(struct bk_broker *broker, const struct user_set *users,
                         const struct user *old)
{
    const struct user *user = user_set_find(users, old->name);
    if (!user || user->id != old->id)
        bk_core_user_deleted(broker->core, old->id);
    else if (!user_keeps_connections(old, user))
        bk_core_user_changed(broker->core, user->id, user->rights,
                             user->enabled ? REASON_USER_CHANGED : REASON_USER_DISABLED);
    bk_core_review_certificate(broker->core, old->name);
}

void bk_enforce_document(struct bk_broker *broker, const struct document *document)
{
    bk_auth_set_users(broker->auth, &document->users);
    bk_auth_set_deleted_users(broker->auth, document->sections[SECTION_DELETED_USERS]);
    bk_auth_set_bans(broker->auth, document->sections[SECTION_BANS]);
    bk_core_set_groups(broker->core, document->sections[SECTION_GROUPS], &document->users);
    enforce_settings(broker, document);
    enforce_rules(broker, document);
}

void bk_enforce_names(struct bk_broker *broker, const struct user_set *put)
{
    bk_core_reserve_ids(broker->core, put);
    for (size_t i = 0; i < user_set_count(put); i++) {
        const struct user *user = user_set_at(put, i);
        bk_core_user_created(broker->core, user->name, user->enabled);
        reserve_name(user, broker);
    }
}

void bk_enforce_change(struct bk_broker *broker, const struct document *document,
                       const struct delta *displaced)
{
    const void *const *changed = displaced->sections;
    bk_core_release_ids(broker->core, &displaced->removed);
    if (changed[SECTION_GROUPS])
        bk_core_set_groups(broker->core, document->sections[SECTION_GROUPS], &document->users);
    if (changed[SECTION_BROKER])
        enforce_settings(broker, document);
    if (changed[SECTION_REWRITE] || changed[SECTION_AUTOSUBSCRIBE] || changed[SECTION_LIMITS])
        enforce_rules(broker, document);
    if (changed[SECTION_HISTORY] || changed[SECTION_BROKER])
        bk_history_configure(broker, document->sections[SECTION_HISTORY]);
    if (changed[SECTION_BANS])
        enforce_bans(broker, document->sections[SECTION_BANS], changed[SECTION_BANS]);
    if (changed[SECTION_DELETED_USERS])
        bk_auth_set_deleted_users(broker->auth, document->sections[SECTION_DELETED_USERS]);
    for (size_t i = 0; i < user_set_count(&displaced->removed); i++)
        enforce_user(broker, &document->users, user_set_at(&displaced->removed, i));
}
