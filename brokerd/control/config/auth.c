#include "brokerd/control/config/auth.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/auth/auth.h"
#include "brokerd/auth/trial.h"
#include "brokerd/control/config/enforce.h"
#include "common/access/rights_json.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"

struct test {
    struct ipc_call *call;
    enum auth_backend backend;
    size_t disconnects;
    struct bk_login login; /* borrows from the call's arguments */
};

static struct json_object *describe_login(const struct bk_login_result *result)
{
    struct json_object *login = json_object_new_object();
    jsonx_set_bool(login, "allowed", result->refusal == REASON_NONE);
    jsonx_set_text(login, "reason", reason_name(result->refusal));
    jsonx_set_text(login, "detail",
                   result->detail ? result->detail : reason_meaning(result->refusal));
    jsonx_set_text(login, "source",
                   result->refusal == REASON_NONE ? bk_source_name(result->identity.source) : NULL);
    jsonx_set_bytes(login, "username", result->identity.name);
    jsonx_set_bool(login, "superuser", acl_is_superuser(rights_acl(result->identity.rights)));
    rights_write(result->identity.rights, login);
    jsonx_set_time(login, "expiresAt", result->expires_utc_ms);
    return login;
}

static void on_tested(void *waiter, const char *failure, const char *doubt,
                      const struct bk_login_result *trial)
{
    static const char *const successes[] = {
        [AUTH_BUILTIN] = "the built-in users need no connection",
        [AUTH_MYSQL] = "the database answered, and the queries ran",
        [AUTH_MARIADB] = "the database answered, and the queries ran",
        [AUTH_POSTGRES] = "the database answered, and the queries ran",
        [AUTH_JWT] = "the key is usable",
        [AUTH_HTTP] = "the service answered",
        [AUTH_CHAIN] = "every source works",
    };
    struct test *test = waiter;
    struct json_object *report = json_object_new_object();
    jsonx_set_bool(report, "ok", !failure);
    jsonx_set_bool(report, "conclusive", failure || !doubt);
    const char *finding = doubt ? doubt : successes[test->backend];
    jsonx_set_text(report, "message", failure ? failure : finding);
    jsonx_set_int(report, "disconnects", (int64_t)test->disconnects);
    jsonx_set(report, "login", trial ? describe_login(trial) : NULL);
    ipc_call_reply(test->call, report);
    free(test);
}

/* No longer than a CONNECT could carry. */
static bool read_field(struct json_object *object, const char *key, struct bytes *out,
                       struct fault *fault)
{
    const char *text = "";
    if (!jsonx_read_text(object, key, &text, fault))
        return false;
    *out = bytes_str(text);
    return out->len <= UINT16_MAX ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: is longer than %d bytes", key, UINT16_MAX);
}

static bool read_login(struct json_object *object, struct bk_login *login, struct fault *fault)
{
    static const char *const keys[] = { "username", "password", "clientId", "peerhost", NULL };
    const char *peer = "127.0.0.1";
    if (!jsonx_check_keys(object, keys, fault) ||
        !read_field(object, "username", &login->username, fault) ||
        !read_field(object, "password", &login->password, fault) ||
        !read_field(object, "clientId", &login->client_id, fault) ||
        !jsonx_read_text(object, "peerhost", &peer, fault))
        return false;
    return address_parse_ip(&login->peer, peer) ||
           fault_set(fault, FAULT_INVALID_INPUT, "peerhost: must be an IP address");
}

static const struct auth_config *read_args(struct json_object *args, struct bk_login *login,
                                           struct fault *fault)
{
    struct json_object *given = NULL;
    if (!jsonx_read_object(args, "login", &given, fault))
        return NULL;
    if (given && !read_login(given, login, fault)) {
        fault_prepend(fault, "login.");
        return NULL;
    }
    struct json_object *settings = jsonx_copy(args);
    json_object_object_del(settings, "login");
    const struct auth_config *config = auth_config_from_json(settings, fault);
    json_object_put(settings);
    return config;
}

void bk_command_auth_test(struct bk_broker *broker, struct json_object *args, struct ipc_call *call)
{
    struct fault fault;
    struct bk_login login = { 0 };
    const struct auth_config *config = read_args(args, &login, &fault);
    if (!config) {
        ipc_call_fail(call, &fault);
        return;
    }
    struct test *test = mem_alloc(sizeof *test);
    *test =
        (struct test){ call, config->backend, bk_enforce_count_displaced(broker, config), login };
    bk_auth_test(broker->auth, config, jsonx_get(args, "login") ? &test->login : NULL, on_tested,
                 test);
    model_unref(config);
}
