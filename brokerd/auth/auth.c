#include "brokerd/auth/auth.h"

#include <stdlib.h>

#include "brokerd/auth/attempt.h"
#include "brokerd/auth/state.h"
#include "brokerd/auth/trial.h"
#include "common/base/clock.h"
#include "proto-ipc/model/base/model.h"

/* Until a real one has been timed. */
enum { ASSUMED_HASH_MS = 100 };

struct bk_auth *bk_auth_open(uv_loop_t *loop)
{
    struct bk_auth *auth = mem_zalloc(sizeof *auth);
    auth->loop = loop;
    uv_timer_init(loop, &auth->timer);
    auth->timer.data = auth;
    auth->chain =
        (struct bk_chain){ .loop = loop, .called = bk_attempt_called, .woken = bk_attempt_woken };
    auth->hash_ms = ASSUMED_HASH_MS;

    const struct auth_config *builtin = auth_config_from_json(NULL, NULL);
    bk_chain_set(&auth->chain, builtin);
    model_unref(builtin);
    return auth;
}

static void on_closed(uv_handle_t *timer)
{
    struct bk_auth *auth = timer->data;
    broker_settings_deinit(&auth->settings);
    model_unref(auth->bans);
    model_unref(auth->deleted_users);
    bk_fingerprinter_free(auth->fingerprinter);
    heap_deinit(&auth->deadlines);
    free(auth);
}

void bk_auth_close(struct bk_auth *auth)
{
    if (!auth)
        return;
    bk_trials_end(auth);
    bk_chain_set(&auth->chain, NULL);
    uv_close((uv_handle_t *)&auth->timer, on_closed);
}

static bool source_active(void *context, enum bk_source source)
{
    const struct bk_auth *auth = context;
    if (source == BK_SOURCE_ANONYMOUS)
        return auth->settings.allow_anonymous;
    /* A database is asked for a certificate's rules, so those logins count as its own. */
    if (source == BK_SOURCE_CERTIFICATE)
        return !bk_chain_find(&auth->chain, BK_SOURCE_SQL);
    return source == BK_SOURCE_BROKER || bk_chain_find(&auth->chain, source);
}

static bool find_user(void *context, uint64_t user_id, struct bytes name, struct rights **rights,
                      bool *enabled)
{
    const struct bk_auth *auth = context;
    const struct user *user = auth->users ? user_set_find_id(auth->users, user_id) : NULL;
    if (!user || !bytes_equal(user->name, name))
        return false;
    *rights = user->rights;
    *enabled = user->enabled;
    return true;
}

static const struct user *stored_user(const struct bk_auth *auth, struct bytes name)
{
    return auth->users ? user_set_find(auth->users, name) : NULL;
}

const struct user *bk_auth_user(const struct bk_auth *auth, struct bytes name)
{
    return bk_chain_find(&auth->chain, BK_SOURCE_BUILTIN) ? stored_user(auth, name) : NULL;
}

static uint64_t find_user_id(void *context, struct bytes name)
{
    const struct user *user = bk_auth_user(context, name);
    return user ? user->id : 0;
}

static bool banned(void *context, const struct bk_login *who)
{
    const struct bk_auth *auth = context;
    return auth->bans &&
           bans_match(auth->bans, who->client_id, who->username, &who->peer, clock_utc_ms());
}

enum reason bk_auth_name_refusal(const struct bk_auth *auth, enum bk_source source,
                                 struct bytes name)
{
    if (source != BK_SOURCE_CERTIFICATE) {
        bool is_outside = source != BK_SOURCE_BUILTIN && bk_chain_find(&auth->chain, source);
        return is_outside && bk_auth_user(auth, name) ? REASON_NAME_RESERVED : REASON_NONE;
    }
    const struct user *user = stored_user(auth, name);
    if (user)
        return user->enabled ? REASON_NONE : REASON_USER_DISABLED;
    return deleted_users_cover(auth->deleted_users, name) ? REASON_USER_DELETED : REASON_NONE;
}

static enum reason name_refusal(void *context, enum bk_source source, struct bytes name)
{
    return bk_auth_name_refusal(context, source, name);
}

struct bk_authenticator bk_auth_authenticator(struct bk_auth *auth)
{
    return (struct bk_authenticator){
        .begin = bk_attempt_begin,
        .cancel = bk_attempt_cancel,
        .source_active = source_active,
        .find_user = find_user,
        .find_user_id = find_user_id,
        .name_refusal = name_refusal,
        .banned = banned,
        .context = auth,
    };
}

void bk_auth_set_users(struct bk_auth *auth, const struct user_set *users)
{
    auth->users = users;
}

void bk_auth_set_bans(struct bk_auth *auth, const struct bans *bans)
{
    const struct bans *old = auth->bans;
    auth->bans = model_ref(bans);
    model_unref(old);
}

void bk_auth_set_deleted_users(struct bk_auth *auth, const struct deleted_users *deleted)
{
    const struct deleted_users *old = auth->deleted_users;
    auth->deleted_users = model_ref(deleted);
    model_unref(old);
}

void bk_auth_set_settings(struct bk_auth *auth, const struct broker_settings *settings)
{
    broker_settings_deinit(&auth->settings);
    broker_settings_copy(&auth->settings, settings);
}

bool bk_auth_displaces(const struct bk_auth *auth, const struct auth_config *from,
                       const struct auth_config *to, enum bk_source source, struct bytes name)
{
    if (source == BK_SOURCE_ANONYMOUS || source == BK_SOURCE_BROKER)
        return false;
    if (source != BK_SOURCE_BUILTIN && auth_config_uses(to, AUTH_BUILTIN) &&
        stored_user(auth, name))
        return true;
    if (source == BK_SOURCE_CERTIFICATE)
        return bk_chain_find_config(to, BK_SOURCE_SQL) != NULL;
    const struct auth_config *now = bk_chain_find_config(from, source);
    const struct auth_config *then = bk_chain_find_config(to, source);
    return !now || !then || !auth_config_equal(now, then);
}

const struct auth_config *bk_auth_sources(const struct bk_auth *auth)
{
    return auth->chain.config;
}

bool bk_auth_set_source(struct bk_auth *auth, const struct auth_config *config)
{
    if (auth_config_equal(auth->chain.config, config))
        return false;
    bk_chain_set(&auth->chain, config);
    auth->hash_ms = ASSUMED_HASH_MS;
    return true;
}
