/* Listeners and their certificates belong in config.json, which no request changes: the report
 * gives the keys to put there. */
#include "adminsrv/mosquitto/listeners.h"

#include <stdlib.h>
#include <strings.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/address.h"
#include "common/base/mem.h"
#include "common/config/config.h"

#define OPTION(key, member)                         \
    {                                               \
        key, offsetof(struct mosq_listener, member) \
    }

struct option {
    const char *key;
    size_t offset;
};

static const struct option texts[] = {
    OPTION("certfile", cert),
    OPTION("keyfile", key),
    OPTION("cafile", ca),
    OPTION("crlfile", crl),
};

static const struct option flags[] = {
    OPTION("require_certificate", require_certificate),
    OPTION("use_identity_as_username", name_from_certificate),
};

bool adm_mosq_is_loopback(struct bytes host)
{
    char *text = bytes_dup(host);
    struct address ip;
    bool loopback = address_parse_ip(&ip, text) ? address_is_loopback(&ip)
                                                : strcasecmp(text, "localhost") == 0 ||
                                                      strcasecmp(text, "ip6-localhost") == 0;
    free(text);
    return loopback;
}

bool adm_mosq_serves_loopback_only(const struct config *config)
{
    const struct listen_address *all[] = { &config->mqtt.tcp, &config->mqtt.tls,
                                           &config->mqtt.ws,  &config->mqtt.wss,
                                           &config->web.addr, &config->web.tls_addr };
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        if (listen_address_on(all[i]) && !adm_mosq_is_loopback(bytes_str(all[i]->host)))
            return false;
    }
    return true;
}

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

void adm_mosq_listener_end(struct mosq_import *import, const struct mosq_listener *listener)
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
        adm_mosq_note(import, MOSQ_SKIPPED, &listener->line,
                      "there is one mqtt.%s listener here, and an earlier one has it", key);
        return;
    }
    bool is_ipv6 = bytes_has(listener->host, ':');
    char *address = mem_printf("%s%.*s%s:%d", is_ipv6 ? "[" : "", BYTES_ARG(listener->host),
                               is_ipv6 ? "]" : "", (int)listener->port);
    jsonx_set_text(mqtt, key, address);
    adm_mosq_note(import, MOSQ_CHANGED, &listener->line,
                  "takes effect once config.json has mqtt.%s \"%s\"", key, address);
    free(address);
    if (listener->cert.len)
        set_tls(import, listener);
}
