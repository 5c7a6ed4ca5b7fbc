/* The settings, and the source that logins are checked against. */
#include <stdlib.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/config/tables.h"
#include "adminsrv/ctl/rest/assignments.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

/* False if there is no such key; its value may be null. */
static bool find_dotted(struct json_object *object, const char *name, struct json_object **value)
{
    size_t len = strcspn(name, ".");
    char *key = bytes_dup(bytes_of(name, len));
    bool found = json_object_object_get_ex(object, key, value);
    free(key);
    return found && (!name[len] || find_dotted(*value, name + len + 1, value));
}

static bool run_show(struct ctl_call *call)
{
    struct json_object *all;
    if (!ctl_request(call, "GET", call->command->path, NULL, &all))
        return false;
    struct json_object *value = all;
    const char *key = ctl_operand(call, 0);
    bool ok = !key || find_dotted(all, key, &value) || ctl_fail(call, "%s: unknown key", key);
    if (ok)
        ctl_print_value(call, value);
    json_object_put(all);
    return ok;
}

static bool run_set(struct ctl_call *call)
{
    return ctl_require_assignments(call, 0) &&
           ctl_read_assignments(call, 0, "Settings", call->fields) &&
           ctl_change(call, "PATCH", call->fields);
}

static bool run_test_mail(struct ctl_call *call)
{
    return ctl_change(call, "POST", call->fields);
}

/* The source in force with the command line's changes. Its masked secrets stand for themselves.
 * The caller's; NULL on failure. */
static struct json_object *changed_source(struct ctl_call *call)
{
    struct json_object *source;
    if (ctl_request(call, "GET", "settings/auth", NULL, &source) &&
        ctl_read_assignments(call, 0, "MqttAuth", source))
        return source;
    json_object_put(source);
    return NULL;
}

static struct json_object *revise_source(struct ctl_call *call, struct json_object *source,
                                         const void *context)
{
    (void)context;
    return ctl_read_assignments(call, 0, "MqttAuth", source) ? json_object_get(source) : NULL;
}

static bool run_auth_set(struct ctl_call *call)
{
    const struct ctl_revision revision = { "PUT", call->command->path, revise_source,
                                           .once = true };
    struct json_object *source = NULL;
    bool ok = ctl_require_assignments(call, 0) && ctl_request_revision(call, &revision, &source);
    if (ok && call->json)
        ctl_print_json(source);
    json_object_put(source);
    return ok;
}

static bool run_auth_test(struct ctl_call *call)
{
    bool with_login = ctl_given(call, "login");
    if (ctl_given(call, "client") && !with_login)
        return ctl_misuse(call, "--client needs --login");
    struct json_object *source = changed_source(call);
    struct json_object *report = NULL;
    bool ok = source && (!with_login || ctl_read_secret(call, call->fields, "password", false));
    if (ok && with_login)
        jsonx_set(source, "login", json_object_get(call->fields));
    ok = ok && ctl_request(call, "POST", call->command->path, source, &report);
    if (ok) {
        ctl_print_value(call, report);
        if (!ctl_true(report, "ok") ||
            (with_login && !ctl_true(jsonx_get(report, "login"), "allowed")))
            call->exit = CTL_EXIT_NO;
    }
    json_object_put(report);
    json_object_put(source);
    return ok;
}

static const struct ctl_option set_options[] = { { CTL_FILE_OPTION }, { 0 } };

static const struct ctl_option mail_options[] = {
    { "--to ADDRESS", CTL_TEXT, "to", "the recipient (default: those of alerts.to)" },
    { 0 },
};

static const struct ctl_option test_options[] = {
    { "--login NAME", CTL_TEXT, "username", "also try this login; its password is asked for" },
    { "--client ID", CTL_TEXT, "clientId", "that login's client id" },
    { CTL_FILE_OPTION },
    { 0 },
};

const struct ctl_command ctl_setting_commands[] = {
    {
        .name = "settings show",
        .operands = "[KEY]",
        .summary = "Show the broker, mail and alert settings, or one of them",
        .example = "settings show broker.maxConnections",
        .run = run_show,
        .path = "settings",
    },
    {
        .name = "settings set",
        .operands = "[KEY=VALUE...]",
        .summary = "Change settings; @FILE is a file's text, and @- a prompt",
        .example = "settings set broker.maxConnections=5000 smtp.password=@-",
        .options = set_options,
        .run = run_set,
        .path = "settings",
    },
    {
        .name = "settings test-mail",
        .summary = "Send a test mail through the stored SMTP settings",
        .example = "settings test-mail --to ops@example.com",
        .options = mail_options,
        .run = run_test_mail,
        .path = "settings/smtp/test",
    },
    {
        .name = "auth show",
        .operands = "[KEY]",
        .summary = "Show the source that MQTT logins are checked against",
        .example = "auth show",
        .run = run_show,
        .path = "settings/auth",
    },
    {
        .name = "auth test",
        .operands = "[KEY=VALUE...]",
        .summary = "Try the source, with any changes given; nothing is stored",
        .example = "auth test --file mariadb.json --login dev",
        .options = test_options,
        .run = run_auth_test,
        .path = "settings/auth/test",
    },
    {
        .name = "auth set",
        .operands = "[KEY=VALUE...]",
        .summary = "Change the sources if they pass the test; changed ones lose their clients",
        .example = "auth set backend=jwt jwt.algorithm=RS256 "
                   "jwt.publicKey=@issuer.pem",
        .options = set_options,
        .run = run_auth_set,
        .path = "settings/auth",
    },
    { 0 },
};
