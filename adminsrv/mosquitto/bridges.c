/* "connection" and the options that follow it. A bridge that lacks anything but a topic line is
 * left out whole: it might otherwise connect with less protection than it had. */
#include "adminsrv/mosquitto/bridges.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/bridge.h"

struct option;
typedef bool option_fn(struct mosq_import *import, struct json_object *bridge,
                       const struct option *option, const struct mosq_line *line);

struct option {
    const char *keys;
    option_fn *read;
    const char *target; /* our key, or the text of a note */
    bool aside;         /* the key is one of mosq_bridge.aside */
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
    jsonx_set_bool(bridge, option->target, adm_mosq_is(line->text, "manual"));
    if (!adm_mosq_is(line->text, "automatic"))
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "a bridge here is either disabled, as a manual one stays, or keeps itself "
                      "connected");
    return true;
}

static bool read_outgoing_retain(struct mosq_import *import, struct json_object *bridge,
                                 const struct option *option, const struct mosq_line *line)
{
    if (adm_mosq_is_among(line->text, "false 0"))
        adm_mosq_note(import, MOSQ_CHANGED, line,
                      "forwardRetain is false, which also clears the flag on incoming messages");
    return read_flag(import, bridge, option, line);
}

static bool read_session_expiry(struct mosq_import *import, struct json_object *bridge,
                                const struct option *option, const struct mosq_line *line)
{
    int64_t seconds = 0;
    if (!adm_mosq_read_number(import, line, 0, UINT32_MAX, &seconds))
        return false;
    jsonx_set_bool(bridge, option->target, seconds > 0);
    adm_mosq_note(import, MOSQ_CHANGED, line,
                  "the bridge asks the peer to keep its session for 30 days, unless it is clean");
    return true;
}

static bool read_try_private(struct mosq_import *import, struct json_object *bridge,
                             const struct option *option, const struct mosq_line *line)
{
    (void)bridge, (void)option;
    bool tries = true;
    if (!adm_mosq_read_flag(import, line, &tries))
        return false;
    adm_mosq_note(import, tries ? MOSQ_IMPORTED : MOSQ_CHANGED, line,
                  "the bridge tells a 3.1.1 peer that it is one, and connects as a plain client if "
                  "that is refused");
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
    jsonx_set_int(rule, "qos",
                  adm_mosq_is(qos, "\"\"") ? 0 : (qos.len == 1 ? qos.ptr[0] - '0' : -1));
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
    { "address addresses", read_address, .target = "address" },
    { "topic", read_topic, .target = "rules" },
    { "remote_username username", read_text, .target = "username" },
    { "remote_password password", read_text, .target = "password" },
    { "remote_clientid clientid", read_text, .target = "clientId" },
    { "keepalive_interval", read_keep_alive, .target = "keepAlive" },
    { "bridge_protocol_version", read_version, .target = "protocolVersion" },
    { "bridge_outgoing_retain", read_outgoing_retain, .target = "forwardRetain" },
    { "cleansession", read_flag, .target = "cleanSession" },
    { "bridge_alpn", read_text, .target = "alpn" },
    { "try_private", .read = read_try_private },
    { "start_type", read_start, .target = "manual", .aside = true },
    { "local_clientid", read_text, .target = "localClientId", .aside = true },
    { "bridge_session_expiry_interval", read_session_expiry, .target = "sessionLasts",
      .aside = true },
    { "notifications", read_flag, .target = "notifications", .aside = true },
    { "notifications_local_only", read_flag, .target = "localOnly", .aside = true },
    { "notification_topic", read_text, .target = "stateTopic", .aside = true },
    { "bridge_insecure", read_insecure, .target = "insecure" },
    { "bridge_cafile", read_pem, .target = "ca" },
    { "bridge_certfile", read_pem, .target = "cert" },
    { "bridge_keyfile", read_pem, .target = "key" },
    { "bridge_capath bridge_tls_use_os_certs", read_authorities, .target = "tls" },
    { "bridge_identity bridge_psk", refuse,
      .target = "bridges with a pre-shared key are not supported" },
    { "local_cleansession", skip, .target = "a bridge here always keeps its own queue" },
    { "local_username local_password", skip,
      .target = "a bridge here runs inside the broker, and does not log in to it" },
    { "restart_timeout idle_timeout threshold round_robin", skip,
      .target = "a bridge here reconnects by itself, with back-off" },
    { "bridge_attempt_unsubscribe bridge_bind_address bridge_ciphers "
      "bridge_ciphers_tls1.3 "
      "bridge_max_packet_size bridge_max_topic_alias bridge_receive_maximum bridge_reload_type "
      "bridge_require_ocsp bridge_tcp_keepalive bridge_tcp_user_timeout bridge_tls_version",
      skip, .target = "bridges here have no such setting" },
};

static void begin(struct mosq_bridge *bridge, const struct mosq_line *line)
{
    *bridge = (struct mosq_bridge){ .line = *line,
                                    .json = json_object_new_object(),
                                    .aside = json_object_new_object() };
    jsonx_set_bool(bridge->aside, "notifications", true);
    jsonx_set_bool(bridge->json, "enabled", false);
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
        else if (!option->read(import, option->aside ? bridge->aside : bridge->json, option, line))
            bridge->broken = true;
        return true;
    }
    return false;
}

static const char *text_of(struct json_object *object, const char *key)
{
    return json_object_get_string(jsonx_get(object, key));
}

static bool flag_of(struct json_object *object, const char *key)
{
    return json_object_get_boolean(jsonx_get(object, key));
}

/* The peer keeps the session, and what waits in it, under the id that Mosquitto made up. */
static void guess_client_id(struct mosq_import *import, const struct mosq_bridge *bridge)
{
    char host[UV_MAXHOSTNAMESIZE] = "";
    uv_os_gethostname(host, &(size_t){ sizeof host });
    char *id = mem_printf("%s.%s", host, text_of(bridge->json, "name"));
    jsonx_set_text(bridge->json, "clientId", id);
    adm_mosq_note(import, MOSQ_CHANGED, &bridge->line,
                  "the client id is %s, as Mosquitto's was if it ran under this machine's name; "
                  "--switch-over corrects it from mosquitto.db",
                  id);
    free(id);
}

static void set_state_topic(struct mosq_import *import, const struct mosq_bridge *bridge)
{
    const char *chosen = text_of(bridge->aside, "stateTopic");
    char *topic =
        chosen ? mem_strdup(chosen)
               : mem_printf("$SYS/broker/connection/%s/state", text_of(bridge->json, "clientId"));
    bool at_peer = !flag_of(bridge->aside, "localOnly") && topic_name_valid(bytes_str(topic));
    if (at_peer)
        jsonx_set_text(bridge->json, "stateTopic", topic);
    adm_mosq_note(import, MOSQ_CHANGED, &bridge->line,
                  "its state is published %s%s%son this broker as $SYS/broker/connection/%s/state",
                  at_peer ? "at the peer as " : "", at_peer ? topic : "", at_peer ? ", and " : "",
                  text_of(bridge->json, "name"));
    free(topic);
}

/* Mosquitto's 5.0 bridges ask for no lasting session unless they are told to. */
static void warn_of_gap(struct mosq_import *import, const struct mosq_bridge *bridge,
                        const struct bridge_config *config)
{
    bool receives = false;
    for (size_t i = 0; i < config->rules.count; i++)
        receives |= config->rules.items[i].direction != BRIDGE_OUT && config->rules.items[i].qos;
    if (receives && !flag_of(bridge->aside, "manual") &&
        (config->clean_session ||
         (config->protocol_version == 5 && !flag_of(bridge->aside, "sessionLasts"))))
        adm_mosq_note(
            import, MOSQ_WARNING, &bridge->line,
            "the peer keeps no session for Mosquitto's bridge, so what it is sent between "
            "Mosquitto's stop and the switch-over is lost, as at any restart");
}

/* What the report says of it, for elxmqttctl. */
static struct json_object *describe_switch_over(const struct mosq_bridge *bridge,
                                                const struct bridge_config *config, bool guessed)
{
    struct json_object *json = json_object_new_object();
    const char *given = text_of(bridge->aside, "localClientId");
    char *local = given ? mem_strdup(given) : mem_printf("local.%s", config->client_id);
    jsonx_set_text(json, "name", config->name);
    jsonx_set_bool(json, "manual", flag_of(bridge->aside, "manual"));
    jsonx_set_text(json, "localClientId", local);
    if (guessed)
        jsonx_set_text(json, "guessedClientId", config->client_id);
    free(local);
    return json;
}

static void keep(struct mosq_import *import, const struct mosq_bridge *bridge)
{
    bool guessed = !jsonx_get(bridge->json, "clientId");
    if (guessed)
        guess_client_id(import, bridge);
    if (flag_of(bridge->aside, "notifications"))
        set_state_topic(import, bridge);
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
        jsonx_set(entry, "switchOver", describe_switch_over(bridge, config, guessed));
        warn_of_gap(import, bridge, config);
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
    json_object_put(bridge->aside);
    *bridge = (struct mosq_bridge){ 0 };
}
