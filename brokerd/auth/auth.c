#include "brokerd/auth/auth.h"

#include <stdlib.h>

#include "brokerd/auth/attempt.h"
#include "brokerd/auth/state.h"
#include "brokerd/auth/trial.h"
#include "common/base/clock.h"
#include "proto-ipc/model/model.h"

/* Until a real one has been timed. */
enum { ASSUMED_HASH_MS = 100 };

static void close_verifiers(struct bk_auth *auth)
{
    bk_verifier_close(auth->verifier);
    bk_verifier_close(auth->quick_verifier);
    auth->verifier = NULL;
    auth->quick_verifier = NULL;
}

static void use_source(struct bk_auth *auth, const struct auth_config *config)
{
    static const struct bk_source_type *const types[] = {
        [AUTH_BUILTIN] = &bk_hash_source, [AUTH_MYSQL] = &bk_sql_source,
        [AUTH_MARIADB] = &bk_sql_source,  [AUTH_JWT] = &bk_jwt_source,
        [AUTH_HTTP] = &bk_http_source,
    };
    close_verifiers(auth);
    model_unref(auth->config);
    auth->config = model_ref(config);
    auth->type = types[config->backend];
    auth->hash_ms = ASSUMED_HASH_MS;

    /* A built-in verdict is kept under the stored hash, so it cannot go out of date. */
    bool builtin = config->backend == AUTH_BUILTIN;
    int64_t remember_ms = builtin ? BK_REMEMBER_FOR_GOOD : (int64_t)config->cache_s * 1000;
    auth->verifier = bk_verifier_open(auth->loop, auth->type, remember_ms, bk_attempt_called);
    if (builtin)
        auth->quick_verifier =
            bk_verifier_open(auth->loop, &bk_quick_hash_source, remember_ms, bk_attempt_called);
}

struct bk_auth *bk_auth_open(uv_loop_t *loop)
{
    struct bk_auth *auth = mem_zalloc(sizeof *auth);
    auth->loop = loop;
    uv_timer_init(loop, &auth->timer);
    auth->timer.data = auth;

    const struct auth_config *builtin = auth_config_from_json(NULL, NULL);
    use_source(auth, builtin);
    model_unref(builtin);
    return auth;
}

static void on_closed(uv_handle_t *timer)
{
    struct bk_auth *auth = timer->data;
    model_unref(auth->config);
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
    close_verifiers(auth);
    uv_close((uv_handle_t *)&auth->timer, on_closed);
}

static bool source_active(void *context, enum bk_source source)
{
    const struct bk_auth *auth = context;
    if (source == BK_SOURCE_ANONYMOUS)
        return auth->settings.allow_anonymous;
    /* A database is asked for a certificate's rules, so those logins count as its own. */
    if (source == BK_SOURCE_CERTIFICATE)
        return auth->type->source != BK_SOURCE_SQL;
    return source == BK_SOURCE_BROKER || source == auth->type->source;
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

static uint64_t find_user_id(void *context, struct bytes name)
{
    const struct bk_auth *auth = context;
    bool in_use = auth->users && auth->config->backend == AUTH_BUILTIN;
    const struct user *user = in_use ? user_set_find(auth->users, name) : NULL;
    return user ? user->id : 0;
}

static bool banned(void *context, const struct bk_login *who)
{
    const struct bk_auth *auth = context;
    return auth->bans &&
           bans_match(auth->bans, who->client_id, who->username, &who->peer, clock_utc_ms());
}

enum reason bk_auth_certificate_refusal(const struct bk_auth *auth, struct bytes name)
{
    const struct user *user = auth->users ? user_set_find(auth->users, name) : NULL;
    if (user)
        return user->enabled ? REASON_NONE : REASON_USER_DISABLED;
    return deleted_users_cover(auth->deleted_users, name) ? REASON_USER_DELETED : REASON_NONE;
}

static enum reason certificate_refusal(void *context, struct bytes name)
{
    return bk_auth_certificate_refusal(context, name);
}

struct bk_authenticator bk_auth_authenticator(struct bk_auth *auth)
{
    return (struct bk_authenticator){
        .begin = bk_attempt_begin,
        .cancel = bk_attempt_cancel,
        .source_active = source_active,
        .find_user = find_user,
        .find_user_id = find_user_id,
        .certificate_refusal = certificate_refusal,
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

bool bk_auth_set_source(struct bk_auth *auth, const struct auth_config *config)
{
    if (auth_config_equal(auth->config, config))
        return false;
    use_source(auth, config);
    return true;
}
