#include "common/config/config_keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/config/config.h"

static void free_text(const struct field *field, void *place)
{
    FIELD_TEXT.release(field, place);
}

static bool read_path(const struct field *field, struct json_object *object, void *place,
                      struct fault *fault)
{
    if (!FIELD_TEXT.read(field, object, place, fault))
        return false;
    /* "D:\temp\new" is valid JSON, with a tab and a line break in it. */
    return !strpbrk(*(char **)place, "\b\f\n\r\t") ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "%s: has a control character; write a backslash as \\\\", field->key);
}

/* A choice in any letter case. */
static bool read_keyword(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    struct json_object *value = jsonx_get(object, field->key);
    char *text = bytes_dup(jsonx_bytes(value));
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    struct json_object *lowered = json_object_new_object();
    jsonx_set_text(lowered, field->key, value ? text : NULL);
    bool ok = FIELD_CHOICE.read(field, lowered, place, fault);
    json_object_put(lowered);
    free(text);
    return ok;
}

static bool read_object(const struct field *field, struct json_object *object, void *place,
                        struct fault *fault)
{
    struct json_object *value = NULL;
    bool ok = jsonx_read_object(object, field->key, &value, fault);
    *(struct json_object **)place = json_object_get(value);
    return ok;
}

static void free_object(const struct field *field, void *place)
{
    (void)field;
    json_object_put(*(struct json_object **)place);
}

/* An IP address or a DNS name. Digits and dots that make no address are a typing error. */
static bool is_host(const char *text)
{
    struct address ip;
    if (address_parse_ip(&ip, text))
        return true;
    for (const char *c = text; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("-_.", *c))
            return false;
    }
    return text[strspn(text, "0123456789.")] != 0;
}

static bool split_address(struct listen_address *address)
{
    const char *colon = strrchr(address->text, ':');
    if (!colon)
        return false;
    size_t digits = strspn(colon + 1, "0123456789");
    unsigned long port = strtoul(colon + 1, NULL, 10);
    if (digits == 0 || colon[1 + digits] || port > UINT16_MAX)
        return false;
    address->port = (uint16_t)port;

    struct bytes host = bytes_of(address->text, (size_t)(colon - address->text));
    if (host.len > 2 && host.ptr[0] == '[' && host.ptr[host.len - 1] == ']')
        host = bytes_of(host.ptr + 1, host.len - 2);
    else if (bytes_has(host, ':'))
        return false;
    free(address->host);
    address->host = bytes_dup(host);
    return !host.len || is_host(address->host);
}

static bool read_address(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    struct listen_address *address = place;
    /* The first read, of the defaults, has the table's key; a later one may have a flag's name. */
    if (!address->key)
        address->key = field->key;
    address->host = mem_strdup("");
    if (!FIELD_TEXT.read(field, object, &address->text, fault))
        return false;
    return !listen_address_on(address) || split_address(address) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "%s: \"%.100s\" is not an address such as :1883, 127.0.0.1:1883 or [::1]:1883",
                     field->key, address->text);
}

static void free_address(const struct field *field, void *place)
{
    struct listen_address *address = place;
    free_text(field, &address->text);
    free_text(field, &address->host);
}

/* Passes each string of an array to add, which says whether it is what expected describes. */
static bool read_each(const struct field *field, struct json_object *object, void *place,
                      bool (*add)(void *, const char *), const char *expected, struct fault *fault)
{
    struct json_object *array = NULL;
    if (!jsonx_read_array(object, field->key, &array, fault))
        return false;
    for (size_t i = 0; array && i < json_object_array_length(array); i++) {
        struct bytes item = jsonx_bytes(json_object_array_get_idx(array, i));
        if (!bytes_is_text(item) || !add(place, (const char *)item.ptr))
            return fault_set(fault, FAULT_INVALID_INPUT, "%s[%zu]: must be %s", field->key, i,
                             expected);
    }
    return true;
}

static bool add_host(void *place, const char *text)
{
    text_list_add(place, mem_strdup(text));
    return is_host(strncmp(text, "*.", 2) == 0 ? text + 2 : text);
}

static bool read_hosts(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    return read_each(field, object, place, add_host, "a host name or an IP address", fault);
}

static void free_hosts(const struct field *field, void *place)
{
    (void)field;
    text_list_deinit(place);
}

static bool add_cidr(void *place, const char *text)
{
    struct cidr_list *list = place;
    list->ranges = mem_realloc(list->ranges, (list->count + 1) * sizeof *list->ranges);
    return cidr_parse(&list->ranges[list->count++], text);
}

static bool read_cidrs(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    return read_each(field, object, place, add_cidr, "an IP address or a range such as 10.0.0.0/8",
                     fault);
}

static void free_cidrs(const struct field *field, void *place)
{
    (void)field;
    struct cidr_list *list = place;
    free(list->ranges);
    *list = (struct cidr_list){ 0 };
}

/* A whole number up to field->max, or "auto". A variable gives either as a text. */
static bool read_count(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    struct json_object *value = jsonx_get(object, field->key);
    const char *text = value ? json_object_get_string(value) : "auto";
    uint64_t *count = place;
    *count = FIELD_AUTOMATIC;
    if (strcasecmp(text, "auto") == 0)
        return true;
    *count = strtoull(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && *count <= field->max) ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: must be a whole number from 0 to %u, or auto",
                     field->key, (unsigned)field->max);
}

/* Such a name can stand in a NATS subject, the name of a stream, and a level of an MQTT topic. */
static bool read_label(const struct field *field, struct json_object *object, void *place,
                       struct fault *fault)
{
    if (!FIELD_TEXT.read(field, object, place, fault))
        return false;
    const char *name = *(char **)place;
    size_t len = 0;
    while (isalnum((unsigned char)name[len]) || name[len] == '-' || name[len] == '_')
        len++;
    return (!name[len] && len <= 63) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "%s: must be up to 63 of A-Z, a-z, 0-9, - and _, such as broker-1",
                     field->key);
}

/* Appends nats://HOST:PORT to out. */
static bool add_server(struct buf *out, const char *text)
{
    static const char scheme[] = "nats://";
    text += strncasecmp(text, scheme, strlen(scheme)) == 0 ? strlen(scheme) : 0;
    int len = (int)strcspn(text, "/");
    const char *colon = strrchr(text, ':');
    bool has_port = colon && !strchr(colon, ']');
    struct listen_address address = { 0 };
    address.text = mem_printf("%.*s%s", len, text, has_port ? "" : ":4222");
    bool ok = strlen(text + len) <= 1 && split_address(&address) && *address.host && address.port;
    buf_printf(out, "%s%s%s", out->len ? "," : "", scheme, address.text);
    free(address.text);
    free(address.host);
    return ok;
}

/* No message quotes the text, which may hold a password by mistake. */
static bool read_servers(const struct field *field, struct json_object *object, void *place,
                         struct fault *fault)
{
    static const char separators[] = ", \t\r\n";
    if (!FIELD_TEXT.read(field, object, place, fault))
        return false;
    char **urls = place;
    if (strchr(*urls, '@'))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s: put the user and the password in cluster.credentials", field->key);
    if (strstr(*urls, "tls://"))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s: there is no TLS to NATS; run a NATS server beside each broker, and "
                         "give the servers TLS among themselves",
                         field->key);
    struct buf out = { 0 };
    bool ok = true;
    for (const char *next = *urls; *(next += strspn(next, separators));) {
        char *url = bytes_dup(bytes_of(next, strcspn(next, separators)));
        ok = ok && add_server(&out, url);
        next += strlen(url);
        free(url);
    }
    free(*urls);
    *urls = bytes_dup(buf_bytes(&out));
    buf_deinit(&out);
    return ok || fault_set(fault, FAULT_INVALID_INPUT,
                           "%s: is not an address such as nats://127.0.0.1:4222", field->key);
}

const struct field_type FIELD_PATH = { JSON_TYPE(string), read_path, NULL, free_text };
static const struct field_type FIELD_KEYWORD = { JSON_TYPE(string), read_keyword, NULL, NULL };
static const struct field_type FIELD_OBJECT = { JSON_TYPE(object), read_object, NULL, free_object };
static const struct field_type FIELD_ADDRESS = { JSON_TYPE(string), read_address, NULL,
                                                 free_address };
static const struct field_type FIELD_HOSTS = { JSON_TYPE(array), read_hosts, NULL, free_hosts };
static const struct field_type FIELD_CIDRS = { JSON_TYPE(array), read_cidrs, NULL, free_cidrs };
static const struct field_type FIELD_COUNT = { JSON_TYPE(int) | JSON_TYPE(string), read_count, NULL,
                                               NULL };
static const struct field_type FIELD_LABEL = { JSON_TYPE(string), read_label, NULL, free_text };
static const struct field_type FIELD_SERVERS = { JSON_TYPE(string), read_servers, NULL, free_text };

static const char *const client_auths[] = { "none", "optional", "require", NULL };
static const char *const log_levels[] = { "debug", "info", "warn", "error", NULL };
static const char *const log_formats[] = { "text", "json", NULL };

/* Only the size of the file limits the length of a text. */
#define KEY(key, type, member) FIELD(key, type, config, member), .max = UINT64_MAX

static const struct field fields[] = {
    { KEY("dataDir", PATH, data_dir) },
    { KEY("runDir", PATH, run_dir) },
    { KEY("provision", PATH, provision) },
    { KEY("auth.username", TEXT, auth.username) },
    { KEY("auth.password", TEXT, auth.password) },
    { KEY("auth.passwordHash", TEXT, auth.password_hash) },
    { KEY("auth.requirePassword", BOOL, auth.require_password) },
    { KEY("mqtt.tcp", ADDRESS, mqtt.tcp) },
    { KEY("mqtt.tls", ADDRESS, mqtt.tls) },
    { KEY("mqtt.ws", ADDRESS, mqtt.ws) },
    { KEY("mqtt.wss", ADDRESS, mqtt.wss) },
    { KEY("mqtt.proxyProtocolFrom", CIDRS, mqtt.proxy_protocol_from) },
    { FIELD("mqtt.ioThreads", COUNT, config, mqtt.io_threads), .initial = FIELD_AUTOMATIC,
      .max = 64 },
    { KEY("web.addr", ADDRESS, web.addr) },
    { KEY("web.tlsAddr", ADDRESS, web.tls_addr) },
    { KEY("web.trustedProxies", CIDRS, web.trusted_proxies) },
    { KEY("tls.cert", PATH, tls.cert) },
    { KEY("tls.key", PATH, tls.key) },
    { KEY("tls.selfSigned", BOOL, tls.self_signed) },
    { KEY("tls.hosts", HOSTS, tls.hosts) },
    { KEY("tls.clientCa", PATH, tls.client_ca) },
    { KEY("tls.clientCrl", PATH, tls.client_crl) },
    { KEY("tls.clientAuth", KEYWORD, tls.client_auth), .choices = client_auths },
    { KEY("tls.usernameFromCn", BOOL, tls.username_from_cn) },
    { KEY("cluster.url", SERVERS, cluster.url) },
    { KEY("cluster.node", LABEL, cluster.node) },
    { KEY("cluster.name", LABEL, cluster.name) },
    { KEY("cluster.credentials", TEXT, cluster.credentials) },
    { FIELD("cluster.snapshotBytes", COUNT, config, cluster.snapshot_bytes),
      .initial = FIELD_AUTOMATIC, .max = UINT32_MAX },
    { KEY("logLevel", KEYWORD, log_level), .choices = log_levels },
    { KEY("logFormat", KEYWORD, log_format), .choices = log_formats },
    { KEY("persistence", BOOL, persistence) },
    { KEY("mqttAuth", OBJECT, mqtt_auth) },
    { 0 },
};

const struct schema config_schema = { .fields = fields, .size = sizeof(struct config) };

bool config_key_is_secret(const struct field *field)
{
    return field->offset == offsetof(struct config, auth.password) ||
           field->offset == offsetof(struct config, auth.password_hash) ||
           field->offset == offsetof(struct config, cluster.credentials) ||
           field->offset == offsetof(struct config, mqtt_auth);
}
