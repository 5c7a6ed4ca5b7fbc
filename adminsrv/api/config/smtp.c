/* The test mail. */
#include "adminsrv/api/config/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/monitor/mail.h"
#include "adminsrv/state/secrets.h"
#include "adminsrv/state/state.h"
#include "common/text/jsonx.h"

/* `to` is short for alerts.to, and may be a single address. */
static bool expand_recipients(struct json_object *body, struct fault *fault)
{
    struct json_object *to = jsonx_get(body, "to");
    struct json_object *alerts = NULL;
    if (!jsonx_read_object(body, "alerts", &alerts, fault))
        return false;
    if (to) {
        if (!alerts)
            alerts = jsonx_set(body, "alerts", json_object_new_object());
        if (json_object_is_type(to, json_type_array))
            jsonx_set(alerts, "to", json_object_get(to));
        else
            json_object_array_add(jsonx_set(alerts, "to", json_object_new_array()),
                                  json_object_get(to));
    }
    json_object_object_del(body, "to");
    return true;
}

static bool send_test(struct adm_app *app, const struct smtp_settings *smtp,
                      const struct text_list *to, struct fault *fault)
{
    if (!*smtp->host)
        return fault_set(fault, FAULT_INVALID_INPUT, "smtp.host: is not set");
    if (!to->count)
        return fault_set(fault, FAULT_INVALID_INPUT, "alerts.to: names nobody to send to");
    struct adm_mail mail = { to, "Test", "Mail works: the broker's alerts can reach you.\r\n" };
    return adm_mail_send(smtp, &mail, &app->stopping, fault) == ADM_MAIL_SENT;
}

static bool smtp_test(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const char *const keys[] = { "smtp", "alerts", "to", NULL };
    const struct smtp_settings *smtp;
    const struct alert_settings *alerts;
    if (!jsonx_expect(request->body, json_type_object, "body", fault) ||
        !jsonx_check_keys(request->body, keys, fault) || !expand_recipients(request->body, fault) ||
        !adm_state_try_mail(request->app->state, request->body, &smtp, &alerts, fault))
        return false;
    bool sent = send_test(request->app, smtp, &alerts->to, fault);

    adm_reply_json(reply, 200, json_object_new_object());
    jsonx_set_bool(reply->json, "ok", sent);
    struct json_object *to = jsonx_set(reply->json, "to", json_object_new_array());
    for (size_t i = 0; i < alerts->to.count; i++)
        json_object_array_add(to, json_object_new_string(alerts->to.items[i]));
    model_unref(alerts);
    model_unref(smtp);
    return sent;
}

const struct adm_route adm_smtp_routes[] = {
    { "POST", "/api/settings/smtp/test", ADM_ROLE_ADMIN, ADM_BODY_MEDIUM, smtp_test },
    { 0 },
};
