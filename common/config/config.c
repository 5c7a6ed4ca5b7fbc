/* The keys of config.json. Three layers go through one table: the defaults, the file, the flags. */
#include "common/config/config_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"
#include "common/text/text.h"

/* A name this close to a key is taken for a misspelling of it. */
enum { SLIP_DISTANCE = 2 };

/* One member of one layer, on its way into a field of struct config. */
struct member {
    const struct key *key;
    struct json_object *value;
    const char *name;      /* as its author wrote it: "mqtt.tcp" or "-mqtt" */
    const char *directory; /* that relative paths start from */
};

struct kind {
    bool (*read)(const struct member *member, void *field, struct fault *fault);
    void (*init)(const struct key *key, void *field); /* NULL where zeroes will do */
    void (*deinit)(void *field);
};

struct key {
    const char *name;
    const struct kind *kind;
    size_t offset;
    const char *const *choices;
};

#define invalid(member, fault, format, ...) \
    fault_set(fault, FAULT_INVALID_INPUT, "%s: " format, (member)->name, ##__VA_ARGS__)

/* NULL on failure. */
static const char *member_text(const struct member *member, struct fault *fault)
{
    if (!jsonx_expect(member->value, json_type_string, member->name, fault))
        return NULL;
    if (bytes_is_text(jsonx_bytes(member->value)))
        return json_object_get_string(member->value);
    (void)invalid(member, fault, "must be UTF-8 text without NUL");
    return NULL;
}

static void replace_text(char **field, char *text)
{
    free(*field);
    *field = text;
}

static void init_text(const struct key *key, void *field)
{
    (void)key;
    *(char **)field = mem_strdup("");
}

static void deinit_text(void *field)
{
    free(*(char **)field);
}

static bool read_text(const struct member *member, void *field, struct fault *fault)
{
    const char *text = member_text(member, fault);
    if (text)
        replace_text(field, mem_strdup(text));
    return text;
}

static bool read_path(const struct member *member, void *field, struct fault *fault)
{
    const char *text = member_text(member, fault);
    /* "D:\temp\new" is sound JSON, with a tab and a line break in it. */
    if (text && strpbrk(text, "\b\f\n\r\t"))
        return invalid(member, fault, "has a control character; write a backslash as \\\\");
    if (text)
        replace_text(field, *text ? file_path_join(member->directory, text) : mem_strdup(""));
    return text;
}

static bool read_bool(const struct member *member, void *field, struct fault *fault)
{
    *(bool *)field = json_object_get_boolean(member->value);
    return jsonx_expect(member->value, json_type_boolean, member->name, fault);
}

static bool read_choice(const struct member *member, void *field, struct fault *fault)
{
    char *text = bytes_dup(jsonx_bytes(member->value));
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    struct json_object *holder = json_object_new_object();
    jsonx_set_text(holder, member->name, text);
    bool ok = jsonx_read_enum(holder, member->name, member->key->choices, field, fault);
    json_object_put(holder);
    free(text);
    return ok;
}

static void deinit_object(void *field)
{
    json_object_put(*(struct json_object **)field);
}

static bool read_object(const struct member *member, void *field, struct fault *fault)
{
    deinit_object(field);
    *(struct json_object **)field = json_object_get(member->value);
    return jsonx_expect(member->value, json_type_object, member->name, fault);
}

/* An IP address or a DNS name. Digits and dots that make no address are a slip, not a name. */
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

static void init_address(const struct key *key, void *field)
{
    *(struct listen_address *)field =
        (struct listen_address){ .key = key->name, .text = mem_strdup(""), .host = mem_strdup("") };
}

static void deinit_address(void *field)
{
    struct listen_address *address = field;
    free(address->text);
    free(address->host);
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
    replace_text(&address->host, bytes_dup(host));
    return !host.len || is_host(address->host);
}

static bool read_address(const struct member *member, void *field, struct fault *fault)
{
    struct listen_address *address = field;
    if (!read_text(member, &address->text, fault))
        return false;
    return !listen_address_on(address) || split_address(address) ||
           invalid(member, fault,
                   "\"%.100s\" is not an address such as :1883, 127.0.0.1:1883 or [::1]:1883",
                   address->text);
}

static void text_list_add(struct text_list *list, char *item)
{
    list->items = mem_realloc(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = item;
}

static void deinit_text_list(void *field)
{
    struct text_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct text_list){ 0 };
}

/* Passes each string of an array to add, which says whether it is what expected describes. */
static bool read_list(const struct member *member, void *field, bool (*add)(void *, const char *),
                      const char *expected, struct fault *fault)
{
    if (!jsonx_expect(member->value, json_type_array, member->name, fault))
        return false;
    for (size_t i = 0; i < json_object_array_length(member->value); i++) {
        struct bytes item = jsonx_bytes(json_object_array_get_idx(member->value, i));
        if (!bytes_is_text(item) || !add(field, (const char *)item.ptr))
            return fault_set(fault, FAULT_INVALID_INPUT, "%s[%zu]: must be %s", member->name, i,
                             expected);
    }
    return true;
}

static bool add_host(void *field, const char *text)
{
    text_list_add(field, mem_strdup(text));
    return is_host(strncmp(text, "*.", 2) == 0 ? text + 2 : text);
}

static bool read_hosts(const struct member *member, void *field, struct fault *fault)
{
    deinit_text_list(field);
    return read_list(member, field, add_host, "a host name or an IP address", fault);
}

static void deinit_cidrs(void *field)
{
    free(((struct cidr_list *)field)->ranges);
}

static bool add_cidr(void *field, const char *text)
{
    struct cidr_list *list = field;
    list->ranges = mem_realloc(list->ranges, (list->count + 1) * sizeof *list->ranges);
    return cidr_parse(&list->ranges[list->count++], text);
}

static bool read_cidrs(const struct member *member, void *field, struct fault *fault)
{
    return read_list(member, field, add_cidr, "an IP address or a range such as 10.0.0.0/8", fault);
}

static const struct kind text_kind = { read_text, init_text, deinit_text };
static const struct kind path_kind = { read_path, init_text, deinit_text };
static const struct kind bool_kind = { read_bool, NULL, NULL };
static const struct kind choice_kind = { read_choice, NULL, NULL };
static const struct kind object_kind = { read_object, NULL, deinit_object };
static const struct kind address_kind = { read_address, init_address, deinit_address };
static const struct kind hosts_kind = { read_hosts, NULL, deinit_text_list };
static const struct kind cidrs_kind = { read_cidrs, NULL, deinit_cidrs };

static const char *const client_auths[] = { "none", "optional", "require", NULL };
static const char *const log_levels[] = { "debug", "info", "warn", "error", NULL };
static const char *const log_formats[] = { "text", "json", NULL };

#define FIELD(name) offsetof(struct config, name)

static const struct key keys[] = {
    { "dataDir", &path_kind, FIELD(data_dir), NULL },
    { "runDir", &path_kind, FIELD(run_dir), NULL },
    { "auth.username", &text_kind, FIELD(auth.username), NULL },
    { "auth.password", &text_kind, FIELD(auth.password), NULL },
    { "auth.passwordHash", &text_kind, FIELD(auth.password_hash), NULL },
    { "mqtt.tcp", &address_kind, FIELD(mqtt.tcp), NULL },
    { "mqtt.tls", &address_kind, FIELD(mqtt.tls), NULL },
    { "mqtt.ws", &address_kind, FIELD(mqtt.ws), NULL },
    { "mqtt.wss", &address_kind, FIELD(mqtt.wss), NULL },
    { "mqtt.proxyProtocolFrom", &cidrs_kind, FIELD(mqtt.proxy_protocol_from), NULL },
    { "web.addr", &address_kind, FIELD(web.addr), NULL },
    { "web.tlsAddr", &address_kind, FIELD(web.tls_addr), NULL },
    { "web.trustedProxies", &cidrs_kind, FIELD(web.trusted_proxies), NULL },
    { "tls.cert", &path_kind, FIELD(tls.cert), NULL },
    { "tls.key", &path_kind, FIELD(tls.key), NULL },
    { "tls.selfSigned", &bool_kind, FIELD(tls.self_signed), NULL },
    { "tls.hosts", &hosts_kind, FIELD(tls.hosts), NULL },
    { "tls.clientCa", &path_kind, FIELD(tls.client_ca), NULL },
    { "tls.clientCrl", &path_kind, FIELD(tls.client_crl), NULL },
    { "tls.clientAuth", &choice_kind, FIELD(tls.client_auth), client_auths },
    { "tls.usernameFromCn", &bool_kind, FIELD(tls.username_from_cn), NULL },
    { "logLevel", &choice_kind, FIELD(log_level), log_levels },
    { "logFormat", &choice_kind, FIELD(log_format), log_formats },
    { "persistence", &bool_kind, FIELD(persistence), NULL },
    { "mqttAuth", &object_kind, FIELD(mqtt_auth), NULL },
};

static void *field_of(struct config *config, const struct key *key)
{
    return (char *)config + key->offset;
}

/* Letter case does not matter: a mistyped "ClientAuth" must not leave a door open. */
static const struct key *find_key(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (strcasecmp(keys[i].name, name) == 0)
            return &keys[i];
    }
    return NULL;
}

static bool is_section(const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (strncasecmp(keys[i].name, name, len) == 0 && keys[i].name[len] == '.')
            return true;
    }
    return false;
}

void config_add_warning(struct config *config, char *warning)
{
    text_list_add(&config->warnings, warning);
}

bool config_is_note(const char *key)
{
    return strspn(key, "_/#$") > 0;
}

struct suggestion {
    struct bytes name;
    size_t distance;
};

/* Takes name if written is nearer to spelling than to any before. */
static void consider(struct suggestion *best, const char *written, struct bytes spelling,
                     struct bytes name)
{
    char *text = bytes_dup(spelling);
    size_t distance = text_distance(written, text);
    free(text);
    if (distance < best->distance)
        *best = (struct suggestion){ name, distance };
}

/* Among the keys and the sections. The last part is also compared alone, as a key may stand in the
 * wrong section. */
static struct suggestion find_nearest(const char *name, const char *own_name, bool is_object)
{
    struct suggestion best = { .distance = SIZE_MAX };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        struct bytes key = bytes_str(keys[i].name);
        struct bytes section = bytes_of(key.ptr, strcspn(keys[i].name, "."));
        consider(&best, name, is_object ? section : key, is_object ? section : key);
    }
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *dot = strchr(keys[i].name, '.');
        struct suggestion moved = { .distance = SLIP_DISTANCE };
        consider(&moved, own_name, bytes_str(dot ? dot + 1 : keys[i].name),
                 bytes_str(keys[i].name));
        if (moved.name.len && moved.distance < best.distance)
            best = moved;
    }
    return best;
}

/* A key that is not read leaves its default in force, such as the password admin or a listener on
 * every address. So only two kinds are passed over: one marked as a note, and a plain value at the
 * top that resembles no key. */
static bool judge_unknown(struct config *config, const struct member *member, const char *own_name,
                          struct fault *fault)
{
    bool is_object = json_object_is_type(member->value, json_type_object);
    struct suggestion nearest = find_nearest(member->name, own_name, is_object);
    bool is_note = config_is_note(own_name);
    if (!is_note && (is_object || strchr(member->name, '.') || nearest.distance <= SLIP_DISTANCE))
        return invalid(member, fault, "unknown key; the nearest is %.*s", BYTES_ARG(nearest.name));
    if (!is_note)
        config_add_warning(config, mem_printf("%s: unknown key %s", config->path, member->name));
    return true;
}

/* Reads the members of object, whose names continue section. */
static bool read_members(struct config *config, struct json_object *object, const char *section,
                         const char *directory, struct fault *fault)
{
    json_object_object_foreach (object, own_name, value) {
        char *name = mem_printf("%s%s%s", section, *section ? "." : "", own_name);
        const struct member member = { find_key(name), value, name, directory };
        bool ok = true;
        if (strchr(own_name, '.') && member.key)
            ok = invalid(&member, fault, "write it as nested objects, not as one dotted key");
        else if (!member.key && !is_section(name))
            ok = judge_unknown(config, &member, own_name, fault);
        else if (value && member.key)
            ok = member.key->kind->read(&member, field_of(config, member.key), fault);
        else if (value)
            ok = jsonx_expect(value, json_type_object, name, fault) &&
                 read_members(config, value, name, directory, fault);
        free(name);
        if (!ok)
            return false;
    }
    return true;
}

static bool read_overrides(struct config *config, const struct config_overrides *overrides,
                           struct fault *fault)
{
    const struct {
        const char *flag;
        const char *key;
        const char *value;
    } flags[] = {
        { "-data", "dataDir", overrides->data_dir },
        { "-mqtt", "mqtt.tcp", overrides->mqtt },
        { "-mqtts", "mqtt.tls", overrides->mqtts },
        { "-web", "web.addr", overrides->web },
        { "-web-tls", "web.tlsAddr", overrides->web_tls },
        { "-log-level", "logLevel", overrides->log_level },
        { "-log-format", "logFormat", overrides->log_format },
    };
    char *here = file_path_absolute(".");
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LEN(flags); i++) {
        if (!flags[i].value)
            continue;
        const struct key *key = find_key(flags[i].key);
        struct member member = { key, json_object_new_string(flags[i].value), flags[i].flag, here };
        ok = key->kind->read(&member, field_of(config, key), fault);
        json_object_put(member.value);
    }
    free(here);
    return ok;
}

static bool refuse(struct fault *fault, const char *message)
{
    return fault_set(fault, FAULT_INVALID_INPUT, "%s", message);
}

static bool settle_login(struct config *config, struct fault *fault)
{
    if (!config->auth.username[0])
        return refuse(fault, "auth.username: must not be empty");
    if (config->auth.password[0])
        return true;
    if (!config->auth.password_hash[0])
        replace_text(&config->auth.password, mem_strdup("admin"));
    else if (!password_hash_valid(config->auth.password_hash))
        return refuse(fault, "auth.passwordHash: is not a hash; set auth.password instead");
    return true;
}

static bool settle_certificate(struct config *config, struct fault *fault)
{
    struct config_tls *tls = &config->tls;
    if (tls->cert[0] && !tls->key[0])
        return refuse(fault, "tls.key: is required with tls.cert");
    if (tls->key[0] && !tls->cert[0])
        return refuse(fault, "tls.cert: is required with tls.key");
    tls->self_signed = tls->self_signed && !tls->cert[0];
    if (tls->self_signed) {
        replace_text(&tls->cert, file_path_join(config->data_dir, CONFIG_SELF_SIGNED_CERT));
        replace_text(&tls->key, file_path_join(config->data_dir, CONFIG_SELF_SIGNED_KEY));
    }
    if (config_uses_tls(config) && !tls->cert[0])
        return refuse(fault, "tls.cert: a TLS listener needs a certificate, or tls.selfSigned");
    if (config_uses_tls(config) && tls->self_signed && !tls->hosts.count)
        return refuse(fault, "tls.hosts: the self-signed certificate needs at least one host");
    return true;
}

static bool check_client_auth(struct config *config, struct fault *fault)
{
    const struct config_tls *tls = &config->tls;
    if (tls->client_auth != CLIENT_AUTH_NONE)
        return tls->client_ca[0] || refuse(fault, "tls.clientCa: is required with tls.clientAuth");
    if (tls->client_ca[0] || tls->client_crl[0] || tls->username_from_cn) {
        config_add_warning(config, mem_strdup("tls.clientAuth is none, so no client is asked for "
                                              "a certificate"));
    }
    return true;
}

static bool addresses_collide(const struct listen_address *a, const struct listen_address *b)
{
    return listen_address_on(a) && listen_address_on(b) && a->port && a->port == b->port &&
           (!a->host[0] || !b->host[0] || strcmp(a->host, b->host) == 0);
}

static bool check_ports(const struct config *config, struct fault *fault)
{
    const struct listen_address *const all[] = { &config->mqtt.tcp, &config->mqtt.tls,
                                                 &config->mqtt.ws,  &config->mqtt.wss,
                                                 &config->web.addr, &config->web.tls_addr };
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        for (size_t j = 0; j < i; j++) {
            if (addresses_collide(all[i], all[j]))
                return fault_set(fault, FAULT_INVALID_INPUT, "%s: port %u is already in use by %s",
                                 all[i]->key, all[i]->port, all[j]->key);
        }
    }
    return true;
}

/* What depends on more than one key. */
static bool settle(struct config *config, struct fault *fault)
{
    if (!config->data_dir[0])
        return refuse(fault, "dataDir: must not be empty");
    if (!config->run_dir[0])
        replace_text(&config->run_dir, file_path_join(config->data_dir, "run"));
    return settle_login(config, fault) && settle_certificate(config, fault) &&
           check_client_auth(config, fault) && check_ports(config, fault);
}

struct config *config_from_json(struct json_object *defaults, struct json_object *document,
                                const char *path, const struct config_overrides *overrides,
                                struct fault *fault)
{
    struct config *config = mem_zalloc(sizeof *config);
    config->path = mem_strdup(path);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (keys[i].kind->init)
            keys[i].kind->init(&keys[i], field_of(config, &keys[i]));
    }
    char *directory = file_path_directory(path);
    bool ok = read_members(config, defaults, "", directory, fault);
    /* The default password is for a file with no hash; settle_login() decides. */
    replace_text(&config->auth.password, mem_strdup(""));
    ok = ok &&
         (read_members(config, document, "", directory, fault) ||
          fault_within(fault, "%s: ", path)) &&
         (!overrides || read_overrides(config, overrides, fault)) &&
         (settle(config, fault) || fault_within(fault, "%s: ", path));
    free(directory);
    if (ok)
        return config;
    config_free(config);
    return NULL;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (keys[i].kind->deinit)
            keys[i].kind->deinit(field_of(config, &keys[i]));
    }
    deinit_text_list(&config->warnings);
    free(config->sockets.ipc);
    free(config->sockets.handover);
    free(config->sockets.ctl);
    free(config->path);
    free(config);
}
