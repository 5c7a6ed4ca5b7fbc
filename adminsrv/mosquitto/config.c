/* mosquitto.conf and the files that it includes. Every option is either carried over or noted. */
#include "adminsrv/mosquitto/config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/mosquitto/anonymous.h"
#include "adminsrv/mosquitto/bridges.h"
#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"

enum { DEFAULT_PORT = 1883, MAX_PACKET_BYTES = 268435460, HEADER_ALLOWANCE_BYTES = 1024 };

struct reader {
    struct mosq_import *import;
    size_t includes_read;
    bool in_include;
    bool anonymous; /* as said for all listeners */
    struct mosq_line anonymous_line;
    struct mosq_logins logins;
    bool persistence;
    struct bytes database_directory;
    struct bytes database_name;
    struct mosq_listener standard; /* the one that "port" and "bind_address" describe */
    struct buf listeners;          /* struct mosq_listener: the others */
    size_t listener;               /* the number of this file's latest, from 1; 0 before any */
    struct mosq_bridge bridge;
};

struct option;
typedef void option_fn(struct reader *r, const struct option *option, const struct mosq_line *line);

struct option {
    const char *keys;
    option_fn *read;
    const char *setting; /* of settings.broker */
    int64_t max;
    const char *remark;
    const char *same; /* for warn(): the values that match this broker, if not "false" */
};

static struct mosq_listener *current_listener(struct reader *r)
{
    return r->listener ? &BUF_ITEMS(&r->listeners, struct mosq_listener)[r->listener - 1]
                       : &r->standard;
}

/* listener PORT [HOST] */
static void read_listener(struct reader *r, const struct option *option,
                          const struct mosq_line *line)
{
    (void)option;
    struct mosq_line port = *line;
    struct mosq_listener listener = { .line = *line, .defined = true, .host = line->text };
    port.text = adm_mosq_word(&listener.host);
    adm_mosq_read_number(r->import, &port, 0, UINT16_MAX, &listener.port);
    buf_append(&r->listeners, bytes_of(&listener, sizeof listener));
    r->listener = BUF_COUNT(&r->listeners, struct mosq_listener);
}

static void read_port(struct reader *r, const struct option *option, const struct mosq_line *line)
{
    (void)option;
    r->standard.line = *line;
    r->standard.defined = adm_mosq_read_number(r->import, line, 1, UINT16_MAX, &r->standard.port);
}

static void read_bind_address(struct reader *r, const struct option *option,
                              const struct mosq_line *line)
{
    (void)option;
    r->standard.line = *line;
    r->standard.defined = true;
    r->standard.host = line->text;
}

static void set_number(struct reader *r, const struct option *option, const struct mosq_line *line,
                       int64_t value)
{
    jsonx_set_int(r->import->settings, option->setting, value);
    adm_mosq_note(r->import, option->remark ? MOSQ_CHANGED : MOSQ_IMPORTED, line,
                  "%s is %" PRId64 "%s%s", option->setting, value, option->remark ? "; " : "",
                  option->remark ? option->remark : "");
}

/* Mosquitto writes "no limit" as 0 or as -1. */
static void read_limit(struct reader *r, const struct option *option, const struct mosq_line *line)
{
    int64_t value = 0;
    if (adm_mosq_read_number(r->import, line, -1, INT64_MAX, &value))
        set_number(r, option, line, value < 0 ? 0 : (value < option->max ? value : option->max));
}

static void read_queue_limit(struct reader *r, const struct option *option,
                             const struct mosq_line *line)
{
    read_limit(r, option, line);
    jsonx_set_text(r->import->settings, "queueOverflow", "dropNewest");
}

static void read_payload_limit(struct reader *r, const struct option *option,
                               const struct mosq_line *line)
{
    int64_t bytes = 0;
    if (!adm_mosq_read_number(r->import, line, 0, UINT32_MAX, &bytes))
        return;
    if (jsonx_get(r->import->settings, option->setting))
        adm_mosq_note(r->import, MOSQ_SKIPPED, line,
                      "only whole packets are limited here, and an earlier line does that");
    else
        set_number(r, option, line,
                   bytes && bytes < option->max - HEADER_ALLOWANCE_BYTES
                       ? bytes + HEADER_ALLOWANCE_BYTES
                       : 0);
}

static void read_duration(struct reader *r, const struct option *option,
                          const struct mosq_line *line)
{
    static const char units[] = "shdwmy";
    static const int64_t seconds[] = { 1, 3600, 86400, 604800, 2592000, 31536000 };
    struct mosq_line number = *line;
    const char *unit = strchr(units, number.text.ptr[--number.text.len]);
    int64_t count = 0;
    if (!unit)
        adm_mosq_note(r->import, MOSQ_ERROR, line, "the number must end in h, d, w, m or y");
    else if (adm_mosq_read_number(r->import, &number, 0, option->max / seconds[unit - units],
                                  &count))
        set_number(r, option, line, count * seconds[unit - units]);
}

static void read_listener_anonymous(struct reader *r, const struct option *option,
                                    const struct mosq_line *line)
{
    (void)option;
    struct mosq_listener *listener = current_listener(r);
    listener->says_anonymous = true;
    r->anonymous_line = *line;
    adm_mosq_read_flag(r->import, line, &listener->anonymous);
}

static void read_anonymous(struct reader *r, const struct option *option,
                           const struct mosq_line *line)
{
    if (r->logins.per_listener)
        read_listener_anonymous(r, option, line);
    else if (adm_mosq_read_flag(r->import, line, &r->anonymous))
        r->anonymous_line = *line;
}

static void read_per_listener(struct reader *r, const struct option *option,
                              const struct mosq_line *line)
{
    if (adm_mosq_read_flag(r->import, line, &r->logins.per_listener) && r->logins.per_listener)
        adm_mosq_note(r->import, MOSQ_WARNING, line, "%s", option->remark);
}

static void read_persistence(struct reader *r, const struct option *option,
                             const struct mosq_line *line)
{
    if (!adm_mosq_read_flag(r->import, line, &r->persistence))
        return;
    if (!r->persistence) {
        adm_mosq_note(r->import, MOSQ_SKIPPED, line,
                      "without persistence, the next restart here would lose the retained messages "
                      "that are copied");
        return;
    }
    jsonx_set_bool(r->import->config_json, "persistence", true);
    adm_mosq_note(r->import, MOSQ_CHANGED, line, "%s", option->remark);
}

static void read_database_directory(struct reader *r, const struct option *option,
                                    const struct mosq_line *line)
{
    r->database_directory = line->text;
    adm_mosq_note(r->import, MOSQ_SKIPPED, line, "%s", option->remark);
}

static void read_database_name(struct reader *r, const struct option *option,
                               const struct mosq_line *line)
{
    r->database_name = line->text;
    adm_mosq_note(r->import, MOSQ_SKIPPED, line, "%s", option->remark);
}

static void skip(struct reader *r, const struct option *option, const struct mosq_line *line)
{
    adm_mosq_note(r->import, MOSQ_SKIPPED, line, "%s", option->remark);
}

/* For an option that decided who got in or what was delivered. */
static void warn(struct reader *r, const struct option *option, const struct mosq_line *line)
{
    if (adm_mosq_is_among(line->text, option->same ? option->same : "false"))
        adm_mosq_note(r->import, MOSQ_IMPORTED, line, "it is the same here");
    else
        adm_mosq_note(r->import, MOSQ_WARNING, line, "does not come over: %s", option->remark);
}

static void read_psk_hint(struct reader *r, const struct option *option,
                          const struct mosq_line *line)
{
    current_listener(r)->pre_shared_keys = true;
    warn(r, option, line);
}

static void read_include_dir(struct reader *r, const struct option *option,
                             const struct mosq_line *line);

#define STORED_AT_ONCE "what is acknowledged is stored at once, in the data directory"
#define LARGEST ((INT64_C(1) << 53) - 1)

static const struct option options[] = {
    { "listener", .read = read_listener },
    { "port", .read = read_port },
    { "bind_address", .read = read_bind_address },
    { "allow_anonymous", .read = read_anonymous },
    { "listener_allow_anonymous", .read = read_listener_anonymous },
    { "include_dir", .read = read_include_dir },
    { "per_listener_settings", read_per_listener,
      .remark = "all listeners here share one set of users and rights" },
    { "persistence retained_persistence", read_persistence,
      .remark = "takes effect through config.json; sessions and their queues come over only with "
                "elxmqttctl's --switch-over" },
    { "max_connections", read_limit, "maxConnections", LARGEST,
      .remark = "it counts all listeners together" },
    { "global_max_connections", read_limit, "maxConnections", .max = LARGEST },
    { "max_packet_size", read_limit, "maxPacketSize", .max = MAX_PACKET_BYTES },
    { "message_size_limit", read_payload_limit, "maxPacketSize", MAX_PACKET_BYTES,
      .remark = "whole packets are limited, with 1024 bytes added for the topic" },
    { "max_inflight_messages", read_limit, "maxInflight", .max = UINT16_MAX },
    { "max_queued_messages", read_queue_limit, "maxQueuedMessages", .max = LARGEST },
    { "max_queued_bytes", read_queue_limit, "maxQueuedBytes", .max = LARGEST },
    { "max_keepalive", read_limit, "maxKeepAlive", UINT16_MAX,
      .remark = "it binds MQTT 5.0 clients only" },
    { "max_topic_alias", read_limit, "maxTopicAliases", .max = UINT16_MAX },
    { "persistent_client_expiration", read_duration, "maxSessionExpiry", .max = UINT32_MAX },
    { "mount_point", warn,
      .remark = "this listener's clients will share topics with all others, unprefixed" },
    { "use_username_as_clientid", warn,
      .remark = "clients keep the ids that they send, and patterns with %c see those" },
    { "clientid_prefixes", warn, .remark = "any client id may connect" },
    { "use_subject_as_username", warn,
      .remark = "only a certificate's common name can be the user name" },
    { "psk_file", warn, .remark = "TLS with pre-shared keys is not supported" },
    { "psk_hint", read_psk_hint, .remark = "TLS with pre-shared keys is not supported" },
    { "queue_qos0_messages", warn, .same = "false 0",
      .remark = "QoS 0 is not queued for a client that is away, nor for a bridge whose link is "
                "down; publish and subscribe at QoS 1" },
    { "upgrade_outgoing_qos", warn, .same = "false 0",
      .remark = "a message is delivered at no higher QoS than it was published with, so one at "
                "QoS 0 is neither repeated nor queued for a client that is away" },
    { "max_qos maximum_qos", warn, .same = "2", .remark = "clients may use every QoS" },
    { "retain_available", warn, .same = "true 1",
      .remark = "clients may retain messages, and later subscribers get them" },
    { "check_retain_source", warn, .same = "false 0",
      .remark = "a retained message is delivered even after its publisher has lost the right" },
    { "allow_zero_length_clientid", warn, .same = "true 1",
      .remark = "a client without an id is given one" },
    { "accept_protocol_versions", warn, .same = "3,4,5",
      .remark = "clients may use MQTT 3.1, 3.1.1 and 5.0" },
    { "auth_plugin_deny_special_chars", skip, .remark = "there is no such setting here" },
    { "persistence_location", read_database_directory, .remark = STORED_AT_ONCE },
    { "persistence_file", read_database_name, .remark = STORED_AT_ONCE },
    { "autosave_interval autosave_on_changes", skip, .remark = STORED_AT_ONCE },
    { "log_dest log_type log_facility log_timestamp log_timestamp_format connection_messages "
      "websockets_log_level",
      skip, .remark = "the log goes to standard error; see logLevel and logFormat in config.json" },
    { "pid_file user", skip, .remark = "the service manager sees to this" },
    { "capath ciphers ciphers_tls1.3 dhparamfile tls_version tls_engine tls_engine_kpass_sha1 "
      "tls_keyform disable_client_cert_date_checks",
      skip,
      .remark = "TLS here is 1.2 or later with OpenSSL's defaults, and the files that config.json "
                "names" },
    { "allow_duplicate_messages auto_id_prefix enable_control_api enable_proxy_protocol "
      "global_max_clients http_dir listener_auto_id_prefix max_inflight_bytes "
      "max_topic_alias_broker memory_limit packet_buffer_size proxy_protocol_v2_require_tls "
      "retain_expiry_interval retry_interval set_tcp_nodelay socket_domain store_clean_interval "
      "sys_interval websockets_headers_size websockets_origin",
      skip, .remark = "there is no such setting here" },
};

static const struct option *find_option(struct bytes key)
{
    for (size_t i = 0; i < ARRAY_LEN(options); i++) {
        if (adm_mosq_is_among(key, options[i].keys))
            return &options[i];
    }
    return NULL;
}

#define FREE_TEXT_KEYS \
    "connection topic clientid username password remote_clientid remote_username remote_password"

static void read_line(struct reader *r, struct mosq_line *line)
{
    struct mosq_import *import = r->import;
    struct bytes key = adm_mosq_word(&line->text);
    bool for_plugin =
        bytes_starts_with(key, BYTES("plugin_opt_")) || bytes_starts_with(key, BYTES("auth_opt_"));
    if (for_plugin || adm_mosq_is_among(key, "password remote_password local_password bridge_psk"))
        line->shown = key;

    if (!adm_mosq_is_among(key, FREE_TEXT_KEYS))
        line->text = adm_mosq_before_remark(line->text);

    const struct option *option = find_option(key);
    if (!line->text.len && !for_plugin) {
        line->shown = option ? key : BYTES(""); /* it may be a password on a line of its own */
        adm_mosq_note(import, MOSQ_ERROR, line, "expected an option and its value");
    } else if (option) {
        option->read(r, option, line);
    } else if (!adm_mosq_login_option(import, &r->logins, current_listener(r), key, line) &&
               !adm_mosq_listener_option(import, current_listener(r), key, line) &&
               !adm_mosq_bridge_option(import, &r->bridge, key, line)) {
        line->shown = key;
        adm_mosq_note(import, MOSQ_ERROR, line,
                      "Mosquitto has no such option; its options are in lower case");
    }
}

/* As in Mosquitto, a listener's or a bridge's options count only in the file that begins it. */
static void read_file(struct reader *r, const char *name, struct bytes text)
{
    struct mosq_bridge outer_bridge = r->bridge;
    size_t outer_listener = r->listener;
    r->bridge = (struct mosq_bridge){ 0 };
    r->listener = 0;
    struct mosq_line line = { .file = name };
    while (adm_mosq_next_line(r->import, &text, &line))
        read_line(r, &line);
    adm_mosq_bridge_end(r->import, &r->bridge);
    r->bridge = outer_bridge;
    r->listener = outer_listener;
}

/* NULL once all have been read. */
static struct json_object *next_include(const struct reader *r)
{
    struct json_object *includes = r->import->includes;
    return includes ? json_object_array_get_idx(includes, r->includes_read) : NULL;
}

static struct bytes directory_of(struct json_object *file)
{
    struct bytes path = jsonx_bytes(jsonx_get(file, "name"));
    while (path.len && !bytes_has(BYTES("/\\"), path.ptr[path.len - 1]))
        path.len--;
    return path;
}

/* Reads the next include, and those after it that lie in the same directory. */
static void read_directory(struct reader *r)
{
    struct json_object *file = next_include(r);
    struct bytes directory = directory_of(file);
    r->in_include = true;
    for (; file && bytes_equal(directory_of(file), directory); file = next_include(r)) {
        r->includes_read++;
        read_file(r, json_object_get_string(jsonx_get(file, "name")),
                  jsonx_bytes(jsonx_get(file, "text")));
    }
    r->in_include = false;
}

static void read_include_dir(struct reader *r, const struct option *option,
                             const struct mosq_line *line)
{
    (void)option;
    if (r->in_include)
        adm_mosq_note(r->import, MOSQ_SKIPPED, line,
                      "Mosquitto follows include_dir in its main file only");
    else if (!r->import->includes)
        adm_mosq_note(r->import, MOSQ_WARNING, line,
                      "the files of this directory did not come with the request; what they set, "
                      "an acl_file too, is missing");
    else
        read_directory(r);
}

/* Leaves r->listeners with all of them. */
static void end_listeners(struct reader *r)
{
    if (!r->standard.defined && !r->listeners.len) {
        adm_mosq_note(r->import, MOSQ_WARNING, &r->standard.line,
                      "without a listener, Mosquitto 2 serves this machine only, and so does the "
                      "mqtt.tcp of this report. Mosquitto 1.x served every address: if devices "
                      "connect from elsewhere, add \"listener 1883\" to the file and import that");
        if (!r->anonymous_line.number)
            adm_mosq_note(r->import, MOSQ_CHANGED, &r->standard.line,
                          "without a listener, Mosquitto admits anonymous clients by default; here "
                          "they need allowAnonymous");
        r->standard.host = BYTES("127.0.0.1");
        r->standard.defined = true;
    }
    struct buf all = { 0 };
    if (r->standard.defined)
        *BUF_PUSH(&all, struct mosq_listener) = r->standard;
    buf_append(&all, buf_bytes(&r->listeners));
    buf_deinit(&r->listeners);
    r->listeners = all;
    for (size_t i = 0; i < BUF_COUNT(&all, struct mosq_listener); i++) {
        struct mosq_listener *listener = &BUF_ITEMS(&all, struct mosq_listener)[i];
        if (!listener->says_anonymous)
            listener->anonymous = r->anonymous;
    }
}

static void name_database(const struct reader *r)
{
    struct bytes directory = r->database_directory;
    bool ends = !directory.len || bytes_has(BYTES("/\\"), directory.ptr[directory.len - 1]);
    char *path = mem_printf("%.*s%s%.*s", BYTES_ARG(directory), ends ? "" : "/",
                            BYTES_ARG(r->database_name));
    jsonx_set_text(r->import->report, "database", path);
    free(path);
}

void adm_mosq_read_config(struct mosq_import *import)
{
    if (!import->config && !import->includes)
        return;
    struct reader r = { .import = import,
                        .anonymous_line.file = "config",
                        .database_directory = BYTES(""),
                        .database_name = BYTES("mosquitto.db"),
                        .standard = { .line.file = "config", .port = DEFAULT_PORT } };
    read_file(&r, "config", bytes_str(import->config));
    while (next_include(&r))
        read_directory(&r);
    end_listeners(&r);
    const struct mosq_listener *listeners = BUF_ITEMS(&r.listeners, struct mosq_listener);
    size_t count = BUF_COUNT(&r.listeners, struct mosq_listener);
    adm_mosq_place_listeners(import, listeners, count);
    adm_mosq_decide_anonymous(import, &r.logins, listeners, count, &r.anonymous_line);
    adm_mosq_logins_end(import, &r.logins, listeners, count);
    if (r.persistence)
        name_database(&r);
    buf_deinit(&r.listeners);
}
