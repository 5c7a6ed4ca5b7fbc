/* "connection" and the options that follow it. A bridge that lacks anything but a topic line is
 * left out whole: it might otherwise connect with less protection than it had. */
#include "adminsrv/mosquitto/bridges.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "proto-ipc/model/bridge.h"

struct option;
typedef bool option_fn(struct mosq_import *import, struct json_object *bridge,
                       const struct option *option, const struct mosq_line *line);

struct option {
    const char *keys;
    option_fn *read;
    const char *target; /* our key, or the text of a note */
};

static bool read_text(struct mosq_import *import, struct json_object *bridge,
                      const struct option *option, const struct mosq_line *line)
{
    (void)import;
    jsonx_set_bytes(bridge, option->target, line->text);
    return true;
}

static bool read_flag(struct mosq_import *import, struct json_object *bridge,
                      const struct option *option, const struct mosq_line *line)
{
    bool value = false;
    if (!adm_mosq_read_flag(import, line, &value))
        return false;
    jsonx_set_bool(bridge, option->target, value);
    return true;
}

static bool read_insecure(struct mosq_import *import, struct json_object *bridge,
                          const struct option *option, const struct mosq_line *line)
{
    if (adm_mosq_is_among(line->text, "true 1"))
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "Mosquitto left only the host name unchecked; here the certificate is not "
                      "checked at all");
    return read_flag(import, bridge, option, line);
}

static bool read_keep_alive(struct mosq_import *import, struct json_object *bridge,
                            const struct option *option, const struct mosq_line *line)
{
    int64_t seconds = 0;
    if (!adm_mosq_read_number(import, line, 0, UINT16_MAX, &seconds))
        return false;
    jsonx_set_int(bridge, option->target, seconds);
    return true;
}

/* Mosquitto takes what follows the last colon for the port, and 1883 without one, TLS or not. */
static bool read_address(struct mosq_import *import, struct json_object *bridge,
                         const struct option *option, const struct mosq_line *line)
{
    struct bytes others = line->text;
    char *host = bytes_dup(adm_mosq_word(&others));
    char *colon = strrchr(host, ':');
    if (colon)
        *colon = 0;
    bool bare_ipv6 = strchr(host, ':') && *host != '[';
    char *address = mem_printf("%s%s%s:%s", bare_ipv6 ? "[" : "", host, bare_ipv6 ? "]" : "",
                               colon ? colon + 1 : "1883");
    jsonx_set_text(bridge, option->target, address);
    if (others.len)
        adm_mosq_note(import, MOSQ_CHANGED, line, "a bridge here has one address: %s", address);
    free(address);
    free(host);
    return true;
}

static bool read_version(struct mosq_import *import, struct json_object *bridge,
                         const struct option *option, const struct mosq_line *line)
{
    if (!adm_mosq_is_among(line->text, "mqttv31 mqttv311 mqttv50")) {
        adm_mosq_note(import, MOSQ_ERROR, line, "the version must be mqttv31, mqttv311 or mqttv50");
        return false;
    }
    if (adm_mosq_is(line->text, "mqttv31"))
        adm_mosq_note(import, MOSQ_CHANGED, line, "the bridge speaks 3.1.1 instead");
    jsonx_set_int(bridge, option->target, adm_mosq_is(line->text, "mqttv50") ? 5 : 4);
    return true;
}

static bool read_start(struct mosq_import *import, struct json_object *bridge,
                       const struct option *option, const struct mosq_line *line)
{
    jsonx_set_bool(bridge, option->target, !adm_mosq_is(line->text, "manual"));
    if (!adm_mosq_is(line->text, "automatic"))
        adm_mosq_note(
            import, MOSQ_CHANGED, line,
            "a bridge here is either disabled, as a manual one becomes, or keeps itself connected");
    return true;
}

/* Mosquitto may be given one file for both the certificate and its key. */
static struct json_object *certificates_in(struct json_object *file)
{
    static const char end[] = "-----END CERTIFICATE-----";
    const char *rest = json_object_get_string(file);
    if (!strstr(rest, "PRIVATE KEY-----"))
        return json_object_get(file);
    struct buf kept = { 0 };
    for (const char *start;
         (start = strstr(rest, "-----BEGIN CERTIFICATE-----")) && (rest = strstr(start, end));)
        buf_printf(&kept, "%.*s%s\n", (int)(rest - start), start, end);
    /* A file without any stays as it is, to be refused: an empty ca would trust the system's. */
    struct json_object *text =
        kept.len ? json_object_new_string((const char *)kept.ptr) : json_object_get(file);
    buf_deinit(&kept);
    return text;
}

static bool read_pem(struct mosq_import *import, struct json_object *bridge,
                     const struct option *option, const struct mosq_line *line)
{
    char *path = bytes_dup(line->text);
    struct json_object *text = jsonx_get(import->files, path);
    free(path);
    if (!text) {
        adm_mosq_note(import, MOSQ_ERROR, line,
                      "the text of this file did not come with the request");
        return false;
    }
    bool is_key = strcmp(option->target, "key") == 0;
    jsonx_set(bridge, option->target, is_key ? json_object_get(text) : certificates_in(text));
    jsonx_set_bool(bridge, "tls", true);
    return true;
}

static bool read_authorities(struct mosq_import *import, struct json_object *bridge,
                             const struct option *option, const struct mosq_line *line)
{
    if (adm_mosq_is_among(line->text, "false 0"))
        return true;
    jsonx_set_bool(bridge, option->target, true);
    adm_mosq_note(import, MOSQ_CHANGED, line,
                  "the bridge trusts the system's authorities, unless bridge_cafile names others");
    return true;
}

/* A word, or what stands between double quotes; "" is the empty one. */
static struct bytes take_quoted(struct bytes *text)
{
    if (!bytes_starts_with(*text, BYTES("\"")))
        return adm_mosq_word(text);
    *text = bytes_skip(*text, 1);
    struct bytes inside = adm_mosq_until(text, '"');
    *text = adm_mosq_trim(*text);
    return inside;
}

/* topic PATTERN [DIRECTION [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]] */
static bool read_topic(struct mosq_import *import, struct json_object *bridge,
                       const struct option *option, const struct mosq_line *line)
{
    struct bytes rest = line->text;
    struct json_object *rule = json_object_new_object();
    jsonx_set_bytes(rule, "filter", take_quoted(&rest));
    rest = adm_mosq_before_remark(rest);
    jsonx_set_bytes(rule, "direction", rest.len ? adm_mosq_word(&rest) : BYTES("out"));
    struct bytes qos = rest.len ? adm_mosq_word(&rest) : BYTES("0");
    jsonx_set_int(rule, "qos", qos.len == 1 ? qos.ptr[0] - '0' : -1);
    jsonx_set_bytes(rule, "localPrefix", take_quoted(&rest));
    jsonx_set_bytes(rule, "remotePrefix", take_quoted(&rest));

    struct fault fault;
    const void *checked = model_read(&bridge_rule_schema, rule, &fault);
    if (checked)
        json_object_array_add(jsonx_get(bridge, option->target), json_object_get(rule));
    else
        adm_mosq_note(import, MOSQ_ERROR, line, "%s", fault.message);
    model_unref(checked);
    json_object_put(rule);
    return true;
}

static bool skip(struct mosq_import *import, struct json_object *bridge,
                 const struct option *option, const struct mosq_line *line)
{
    (void)bridge;
    adm_mosq_note(import, MOSQ_SKIPPED, line, "%s", option->target);
    return true;
}

static bool refuse(struct mosq_import *import, struct json_object *bridge,
                   const struct option *option, const struct mosq_line *line)
{
    (void)bridge;
    adm_mosq_note(import, MOSQ_ERROR, line, "%s", option->target);
    return false;
}

static const struct option options[] = {
    { "address addresses", read_address, "address" },
    { "topic", read_topic, "rules" },
    { "remote_username username", read_text, "username" },
    { "remote_password password", read_text, "password" },
    { "remote_clientid clientid", read_text, "clientId" },
    { "keepalive_interval", read_keep_alive, "keepAlive" },
    { "bridge_protocol_version", read_version, "protocolVersion" },
    { "bridge_outgoing_retain", read_flag, "forwardRetain" },
    { "start_type", read_start, "enabled" },
    { "bridge_insecure", read_insecure, "insecure" },
    { "bridge_cafile", read_pem, "ca" },
    { "bridge_certfile", read_pem, "cert" },
    { "bridge_keyfile", read_pem, "key" },
    { "bridge_capath bridge_tls_use_os_certs", read_authorities, "tls" },
    { "bridge_identity bridge_psk", refuse, "bridges with a pre-shared key are not supported" },
    { "cleansession local_cleansession bridge_session_expiry_interval", skip,
      "a bridge here always keeps its session, at both ends" },
    { "local_clientid local_username local_password", skip,
      "a bridge here runs inside the broker, and does not log in to it" },
    { "notifications notifications_local_only notification_topic", skip,
      "the state of a bridge shows in the dashboard, the API and the events" },
    { "restart_timeout idle_timeout threshold round_robin", skip,
      "a bridge here reconnects by itself, with back-off" },
    { "try_private", skip, "a bridge here finds out by itself what the peer supports" },
    { "bridge_attempt_unsubscribe bridge_alpn bridge_bind_address bridge_ciphers "
      "bridge_ciphers_tls1.3 "
      "bridge_max_packet_size bridge_max_topic_alias bridge_receive_maximum bridge_reload_type "
      "bridge_require_ocsp bridge_tcp_keepalive bridge_tcp_user_timeout bridge_tls_version",
      skip, "bridges here have no such setting" },
};

static void begin(struct mosq_bridge *bridge, const struct mosq_line *line)
{
    *bridge = (struct mosq_bridge){ .line = *line, .json = json_object_new_object() };
    jsonx_set_bytes(bridge->json, "name", line->text);
    jsonx_set_int(bridge->json, "protocolVersion", 4);
    jsonx_set(bridge->json, "rules", json_object_new_array());
}

bool adm_mosq_bridge_option(struct mosq_import *import, struct mosq_bridge *bridge,
                            struct bytes key, const struct mosq_line *line)
{
    if (adm_mosq_is(key, "connection")) {
        adm_mosq_bridge_end(import, bridge);
        begin(bridge, line);
        return true;
    }
    for (const struct option *option = options; option < options + ARRAY_LEN(options); option++) {
        if (!adm_mosq_is_among(key, option->keys))
            continue;
        if (!bridge->json)
            adm_mosq_note(import, MOSQ_ERROR, line,
                          "this belongs after a \"connection\" line in the same file");
        else if (!option->read(import, bridge->json, option, line))
            bridge->broken = true;
        return true;
    }
    return false;
}

static void keep(struct mosq_import *import, const struct mosq_bridge *bridge)
{
    struct fault fault;
    const struct bridge_config *config = model_read(&bridge_schema, bridge->json, &fault);
    if (!config) {
        adm_mosq_note(import, MOSQ_ERROR, &bridge->line, "%s", fault.message);
    } else if (jsonx_get(import->bridges, config->name)) {
        adm_mosq_note(import, MOSQ_ERROR, &bridge->line, "an earlier bridge has this name");
    } else {
        struct json_object *entry =
            jsonx_set(import->bridges, config->name, json_object_new_object());
        jsonx_set(entry, "bridge", schema_write_stored(&bridge_schema, config));
        jsonx_set_text(entry, "file", bridge->line.file);
        jsonx_set_int(entry, "line", (int64_t)bridge->line.number);
    }
    model_unref(config);
}

void adm_mosq_bridge_end(struct mosq_import *import, struct mosq_bridge *bridge)
{
    if (bridge->broken)
        adm_mosq_note(import, MOSQ_SKIPPED, &bridge->line,
                      "this bridge is left out, as one of its lines is");
    else if (bridge->json)
        keep(import, bridge);
    json_object_put(bridge->json);
    *bridge = (struct mosq_bridge){ 0 };
}
