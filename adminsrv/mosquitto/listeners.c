/* Listeners and their certificates belong in config.json, which no request changes: the report
 * gives the keys to put there. */
#include "adminsrv/mosquitto/listeners.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/networks.h"
#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"

#define OPTION(key, member)                         \
    {                                               \
        key, offsetof(struct mosq_listener, member) \
    }

struct option {
    const char *key;
    size_t offset;
};

static const struct option texts[] = {
    OPTION("certfile", cert), OPTION("keyfile", key),           OPTION("cafile", ca),
    OPTION("crlfile", crl),   OPTION("bind_interface", device),
};

static const struct option flags[] = {
    OPTION("require_certificate", require_certificate),
    OPTION("use_identity_as_username", name_from_certificate),
};

bool adm_mosq_listener_option(struct mosq_import *import, struct mosq_listener *listener,
                              struct bytes key, const struct mosq_line *line)
{
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (adm_mosq_is(key, texts[i].key)) {
            memcpy((char *)listener + texts[i].offset, &line->text, sizeof line->text);
            return true;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        if (adm_mosq_is(key, flags[i].key)) {
            adm_mosq_read_flag(import, line, (bool *)listener + flags[i].offset);
            return true;
        }
    }
    if (!adm_mosq_is(key, "protocol"))
        return false;
    listener->websockets = adm_mosq_is(line->text, "websockets");
    listener->not_mqtt = !listener->websockets && !adm_mosq_is(line->text, "mqtt");
    return true;
}

static struct json_object *group(struct mosq_import *import, const char *key)
{
    struct json_object *found = jsonx_get(import->config_json, key);
    return found ? found : jsonx_set(import->config_json, key, json_object_new_object());
}

static void set_tls(struct mosq_import *import, const struct mosq_listener *listener)
{
    struct json_object *tls = json_object_new_object();
    jsonx_set_bytes(tls, "cert", listener->cert);
    jsonx_set_bytes(tls, "key", listener->key);
    if (listener->require_certificate) {
        jsonx_set_text(tls, "clientAuth", "require");
        jsonx_set_bytes(tls, "clientCa", listener->ca);
        if (listener->crl.len)
            jsonx_set_bytes(tls, "clientCrl", listener->crl);
        jsonx_set_bool(tls, "usernameFromCn", listener->name_from_certificate);
    }
    struct json_object *earlier = jsonx_get(import->config_json, "tls");
    if (!earlier) {
        import->names_from_certificates =
            listener->require_certificate && listener->name_from_certificate;
        jsonx_set(import->config_json, "tls", json_object_get(tls));
    } else if (!json_object_equal(earlier, tls)) {
        adm_mosq_note(import, MOSQ_CHANGED, &listener->line,
                      "all TLS listeners here share one certificate and one demand for client "
                      "certificates: those of the first");
    }
    json_object_put(tls);
}

/* Released with free(). A WebSocket listener may name an interface in place of an address. */
static char *address_of(struct mosq_import *import, const struct mosq_listener *listener)
{
    char ip[ADDRESS_TEXT_MAX];
    struct bytes host = listener->host;
    if (adm_mosq_interface_address(listener->device.len ? listener->device : host, ip))
        host = bytes_str(ip);
    else if (listener->device.len)
        adm_mosq_note(import, MOSQ_WARNING, &listener->line,
                      "this machine has no interface %.*s; put the address of the right one into "
                      "config.json, or all are listened on",
                      BYTES_ARG(listener->device));
    bool is_ipv6 = bytes_has(host, ':');
    return mem_printf("%s%.*s%s:%d", is_ipv6 ? "[" : "", BYTES_ARG(host), is_ipv6 ? "]" : "",
                      (int)listener->port);
}

static void place(struct mosq_import *import, const struct mosq_listener *listener)
{
    static const char *const keys[2][2] = { { "tcp", "tls" }, { "ws", "wss" } };
    const char *key = keys[listener->websockets][listener->cert.len > 0];
    struct json_object *mqtt = group(import, "mqtt");
    if (listener->not_mqtt || listener->port == 0 ||
        (listener->pre_shared_keys && !listener->cert.len)) {
        adm_mosq_note(import, MOSQ_SKIPPED, &listener->line,
                      "only MQTT and WebSocket listeners on a TCP port, plain or with a "
                      "certificate, have a counterpart");
        return;
    }
    if (jsonx_get(mqtt, key)) {
        adm_mosq_note(
            import, MOSQ_SKIPPED, &listener->line,
            "there is one mqtt.%s listener here, \"%s\"; this one's clients must use that", key,
            json_object_get_string(jsonx_get(mqtt, key)));
        return;
    }
    char *address = address_of(import, listener);
    jsonx_set_text(mqtt, key, address);
    adm_mosq_note(import, MOSQ_CHANGED, &listener->line,
                  "takes effect once config.json has mqtt.%s \"%s\"", key, address);
    free(address);
    if (listener->cert.len)
        set_tls(import, listener);
}

void adm_mosq_place_listeners(struct mosq_import *import, const struct mosq_listener *listeners,
                              size_t count)
{
    /* A program on this machine is easier to point elsewhere than a device, so those come last. */
    for (int local = 0; local <= 1; local++) {
        for (size_t i = 0; i < count; i++) {
            if (adm_mosq_is_loopback(listeners[i].host) == local)
                place(import, &listeners[i]);
        }
    }
    /* These two are on unless config.json turns them off. */
    struct json_object *mqtt = group(import, "mqtt");
    if (!jsonx_get(mqtt, "tcp"))
        jsonx_set_text(mqtt, "tcp", "");
    if (!jsonx_get(mqtt, "tls"))
        jsonx_set_text(mqtt, "tls", "");
}
