#include "adminsrv/mosquitto/anonymous.h"

#include "adminsrv/mosquitto/networks.h"
#include "adminsrv/mosquitto/text.h"

/* The listeners, by what a client without a login meets there. */
struct survey {
    size_t open;     /* to any address */
    size_t guarded;  /* it needs a certificate, a key or access to a socket's file */
    size_t unplaced; /* open, on a network that is not known */
    size_t closed;
    struct json_object *ranges; /* its keys are the networks of the other open ones */
};

static void examine(struct mosq_import *import, const struct mosq_listener *listener,
                    struct survey *survey)
{
    struct bytes host = listener->device.len ? listener->device : listener->host;
    if (!listener->anonymous) {
        survey->closed++;
    } else if (listener->pre_shared_keys || listener->port == 0 ||
               (listener->cert.len && listener->require_certificate)) {
        survey->guarded++;
    } else if (!host.len || adm_mosq_is_among(host, "0.0.0.0 ::")) {
        survey->open++;
    } else if (!adm_mosq_add_networks(survey->ranges, host)) {
        survey->unplaced++;
        adm_mosq_note(import, MOSQ_WARNING, &listener->line,
                      "the network of %.*s is not known, so this listener's anonymous clients are "
                      "refused; admit them with allowAnonymous, anonymousFrom and anonymousAcl",
                      BYTES_ARG(host));
    }
}

static void admit(struct mosq_import *import, const struct survey *survey, bool from_anywhere,
                  const struct mosq_line *line)
{
    struct json_object *from =
        jsonx_set(import->settings, "anonymousFrom", json_object_new_array());
    if (from_anywhere) {
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "allowAnonymous is true, at once and on every address that this broker "
                      "listens on, /mqtt on web.addr included");
        return;
    }
    struct buf text = { 0 };
    json_object_object_foreach (survey->ranges, range, unused) {
        (void)unused;
        json_object_array_add(from, json_object_new_string(range));
        buf_printf(&text, "%s%s", text.len ? ", " : "", range);
    }
    adm_mosq_note(import, MOSQ_CHANGED, line,
                  "allowAnonymous is true only for clients from %.*s, where Mosquitto listened for "
                  "them. Add any network that is routed there to anonymousFrom, and list any proxy "
                  "there as trusted, or its clients count as local",
                  BYTES_ARG(buf_bytes(&text)));
    buf_deinit(&text);
}

static void explain_refusal(struct mosq_import *import, const struct survey *survey,
                            const struct mosq_line *line)
{
    if (survey->guarded)
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "anonymous clients needed a certificate, a key or a socket's file, so "
                      "allowAnonymous is false; if clients with a certificate have no name, set it "
                      "and anonymousAcl once config.json demands certificates on every listener");
    else if (!survey->open && !survey->unplaced)
        adm_mosq_note(import, MOSQ_IMPORTED, line, "allowAnonymous is false");
}

static void decide_names(struct mosq_import *import, const struct mosq_logins *logins,
                         const struct mosq_line *line)
{
    import->takes_any_name =
        !logins->password_file.number && !import->password_file && !import->dynamic_security;
    jsonx_set_text(import->settings, "unknownUsers",
                   import->takes_any_name ? "anonymous" : "refuse");
    if (import->takes_any_name)
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "unknownUsers is anonymous: Mosquitto took any name and password, and here a "
                      "name that is no user's counts as none, and gets nothing from patterns with "
                      "%%u");
}

void adm_mosq_decide_anonymous(struct mosq_import *import, const struct mosq_logins *logins,
                               const struct mosq_listener *listeners, size_t count,
                               const struct mosq_line *line)
{
    struct survey survey = { .ranges = json_object_new_object() };
    for (size_t i = 0; i < count; i++) {
        if (!listeners[i].not_mqtt)
            examine(import, &listeners[i], &survey);
    }
    /* A firewall may have been all that stood between the open port and the closed one. */
    bool from_anywhere = survey.open && !survey.closed;
    if (survey.open && survey.closed)
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "of the listeners on all addresses, only some admitted anonymous clients. "
                      "Here it would be every port, so those clients are refused; admit their "
                      "networks with allowAnonymous, anonymousFrom and anonymousAcl");
    bool admitted = from_anywhere || json_object_object_length(survey.ranges) > 0;
    import->anonymous = admitted && !adm_mosq_unread_plugin(import, logins);
    jsonx_set_bool(import->settings, "allowAnonymous", import->anonymous);
    if (import->anonymous) {
        admit(import, &survey, from_anywhere, line);
        decide_names(import, logins, line);
    } else if (admitted) {
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "allowAnonymous is false, as a plugin decided what anonymous clients could "
                      "do; if you need them, set it together with anonymousAcl");
    } else {
        explain_refusal(import, &survey, line);
    }
    json_object_put(survey.ranges);
}
