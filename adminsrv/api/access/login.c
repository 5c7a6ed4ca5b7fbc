/* An administrator's own login and password. */
#include "adminsrv/account/account.h"
#include "adminsrv/api/access/routes.h"
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/credentials.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/caller.h"
#include "adminsrv/http/reply.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/text/jsonx.h"

/* Without a Path the browser takes the directory of the login's URL, so the cookie goes to the
 * API alone, under whatever prefix a proxy has given it. */
static void set_cookie(const struct adm_request *request, struct adm_reply *reply,
                       const char *value)
{
    reply->cookie = mem_printf("%s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s",
                               request->app->cookie_name, value, *value ? ADM_LOGIN_LIFETIME_S : 0,
                               request->caller.secure ? "; Secure" : "");
}

static bool profile_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    const struct adm_caller *caller = &request->caller;
    struct json_object *profile = json_object_new_object();
    jsonx_set_text(profile, "username",
                   caller->listed ? caller->name : request->app->config->auth.username);
    jsonx_set_bool(profile, "passwordChangeRequired",
                   !caller->listed && adm_account_is_default(request->app->account));
    return adm_reply_json(reply, 200, profile);
}

static bool read_required(struct json_object *body, const char *key, const char **out,
                          struct fault *fault)
{
    return jsonx_expect(body, json_type_object, "body", fault) && jsonx_require(body, key, fault) &&
           jsonx_read_text(body, key, out, fault);
}

static bool login(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    const char *username = NULL;
    const char *password = NULL;
    const char *setup_code = NULL;
    if (!read_required(request->body, "username", &username, fault) ||
        !read_required(request->body, "password", &password, fault) ||
        !jsonx_read_text(request->body, "setupCode", &setup_code, fault))
        return false;

    struct adm_attempt attempt = { .caller = &request->caller,
                                   .password = bytes_str(password),
                                   .setup_code = setup_code };
    char cookie[PASSWORD_SECRET_SIZE];
    bool ok = adm_account_log_in(request->app->account, &attempt, username, cookie, fault);
    reply->retry_after_s = attempt.retry_after_s;
    if (!ok) {
        if (fault->code != FAULT_RATE_LIMITED)
            adm_audit(request, REASON_ADMIN_LOGIN_FAILED, "dashboard: %s", fault->message);
        return false;
    }
    adm_audit(request, REASON_ADMIN_LOGIN, "%s", "");
    set_cookie(request, reply, cookie);
    return profile_get(request, reply, fault);
}

static bool logout(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    if (request->caller.way != ADM_WAY_COOKIE)
        return true;
    adm_account_log_out(request->app->account, request->caller.credential);
    adm_audit(request, REASON_ADMIN_LOGOUT, "%s", "");
    set_cookie(request, reply, "");
    return true;
}

static bool session_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    const struct adm_caller *caller = &request->caller;
    struct json_object *session = json_object_new_object();
    jsonx_set_bool(session, "authenticated", caller->way != ADM_WAY_NONE);
    jsonx_set_text(session, "username", caller->name);
    jsonx_set_text(session, "role", caller->role ? adm_role_name(caller->role) : "");
    jsonx_set_bool(session, "readOnly", caller->role && caller->role < ADM_ROLE_OPERATOR);
    jsonx_set_bool(session, "passwordChangeRequired",
                   adm_account_must_change(request->app->account, caller));
    jsonx_set_bool(session, "setupCodeRequired",
                   !caller->local && adm_account_setup_code(request->app->account));
    return adm_reply_json(reply, 200, session);
}

static bool setup_code_get(struct adm_request *request, struct adm_reply *reply,
                           struct fault *fault)
{
    const char *code = adm_account_setup_code(request->app->account);
    if (!code)
        return fault_set(fault, FAULT_NOT_FOUND,
                         "there is no setup code, as the default password has been changed");
    adm_reply_json(reply, 200, json_object_new_object());
    jsonx_set_text(reply->json, "setupCode", code);
    return true;
}

static bool profile_patch(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "currentPassword", "password", NULL };
    const char *current = NULL;
    const char *password = NULL;
    if (!read_required(request->body, "currentPassword", &current, fault) ||
        !read_required(request->body, "password", &password, fault) ||
        !jsonx_check_keys(request->body, keys, fault) ||
        !adm_check_password(password, ADM_MIN_ADMIN_PASSWORD_LENGTH, fault))
        return false;

    struct adm_attempt attempt = { .caller = &request->caller, .password = bytes_str(current) };
    if (!adm_account_change_password(request->app->account, &attempt, bytes_str(password), fault)) {
        reply->retry_after_s = attempt.retry_after_s;
        /* Not a 401, since the caller's login is still valid. */
        if (fault->code == FAULT_UNAUTHORIZED)
            fault_format(fault, FAULT_INVALID_INPUT, "currentPassword: is wrong");
        return false;
    }
    adm_audit(request, REASON_ADMIN_PASSWORD_CHANGED, "%s", "");
    return profile_get(request, reply, fault);
}

const struct adm_route adm_login_routes[] = {
    { "POST", "/api/login", ADM_ROLE_ANYONE, ADM_BODY_SMALL, login },
    { "POST", "/api/logout", ADM_ROLE_NEWCOMER, ADM_BODY_NONE, logout },
    { "GET", "/api/session", ADM_ROLE_ANYONE, ADM_BODY_NONE, session_get },
    { "GET", "/api/setup-code", ADM_ROLE_ADMIN, ADM_BODY_NONE, setup_code_get },
    { "GET", "/api/profile", ADM_ROLE_NEWCOMER, ADM_BODY_NONE, profile_get },
    { "PATCH", "/api/profile", ADM_ROLE_NEWCOMER, ADM_BODY_SMALL, profile_patch },
    { 0 },
};
