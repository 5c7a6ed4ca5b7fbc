/* Fills struct config through the table of config_keys.c: first the defaults, then the file, then
 * the environment, then the flags, each replacing what came before. */
#include "common/config/config.h"

#include <stdlib.h>
#include <strings.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/config/config_keys.h"
#include "common/config/environment.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"
#include "common/text/text.h"

#define DEFAULT_PASSWORD "admin"
#define DEFAULT_CLUSTER "elxmqtt"

/* A name this close to a key is taken for a misspelling of it. */
enum { TYPO_DISTANCE = 2 };

/* One value from the defaults, the file, a variable or a flag. */
struct member {
    const struct field *field;
    struct json_object *value;
    const char *name;      /* as its author wrote it: "mqtt.tcp" or "-mqtt" */
    const char *directory; /* that relative paths start from */
    const char *origin;    /* "default", the file, or the same as name */
};

#define invalid(member, fault, format, ...) \
    fault_set(fault, FAULT_INVALID_INPUT, "%s: " format, (member)->name, ##__VA_ARGS__)

static void replace_text(char **field, char *text)
{
    free(*field);
    *field = text;
}

static void note_origin(struct config *config, const struct member *member)
{
    struct json_object *note =
        jsonx_set(config->origins, member->field->key, json_object_new_object());
    jsonx_set_text(note, "origin", member->origin);
    if (config_key_is_secret(member->field))
        jsonx_set_text(note, "value", "********");
    else
        jsonx_set(note, "value", json_object_get(member->value));
}

static bool set_member(struct config *config, const struct member *member, struct fault *fault)
{
    if (!schema_replace(member->field, member->name, member->value, config, fault))
        return false;
    note_origin(config, member);
    if (member->field->type == &FIELD_PATH) {
        char **path = (void *)((char *)config + member->field->offset);
        if (**path)
            replace_text(path, file_path_join(member->directory, *path));
    }
    return true;
}

/* Letter case does not matter: a mistyped "ClientAuth" must not leave client certificates
 * unchecked. */
static const struct field *find_field(const char *name)
{
    for (const struct field *field = config_schema.fields; field->key; field++) {
        if (strcasecmp(field->key, name) == 0)
            return field;
    }
    return NULL;
}

static bool is_section(const char *name)
{
    size_t len = strlen(name);
    for (const struct field *field = config_schema.fields; field->key; field++) {
        if (strncasecmp(field->key, name, len) == 0 && field->key[len] == '.')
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
    /* A word that is spelt out, as "authentication" is, is nearer than its length suggests. */
    if (distance > TYPO_DISTANCE && bytes_starts_with(bytes_str(written), spelling))
        distance = TYPO_DISTANCE + 1;
    if (distance < best->distance)
        *best = (struct suggestion){ name, distance };
}

/* Among the keys and the sections. The last part is also compared alone, as a key may stand in the
 * wrong section; not the cluster's, which are like the words that people label a file with. */
static struct suggestion find_nearest(const char *name, const char *own_name, bool is_object)
{
    struct suggestion best = { .distance = SIZE_MAX };
    for (const struct field *field = config_schema.fields; field->key; field++) {
        struct bytes key = bytes_str(field->key);
        struct bytes section = bytes_of(key.ptr, strcspn(field->key, "."));
        consider(&best, name, is_object ? section : key, is_object ? section : key);
    }
    for (const struct field *field = config_schema.fields; field->key; field++) {
        const char *dot = strchr(field->key, '.');
        struct suggestion moved = { .distance = TYPO_DISTANCE };
        consider(&moved, own_name, bytes_str(dot ? dot + 1 : field->key), bytes_str(field->key));
        if (moved.name.len && moved.distance < best.distance &&
            !bytes_starts_with(moved.name, BYTES("cluster.")))
            best = moved;
    }
    return best;
}

/* A key that is not read leaves its default in force, such as the password admin or a listener on
 * every address. So only two kinds are passed over: one marked as a note, and a plain value at the
 * top that resembles no key. */
static bool check_unknown_key(struct config *config, const struct member *member,
                              const char *own_name, struct fault *fault)
{
    bool is_object = json_object_is_type(member->value, json_type_object);
    struct suggestion nearest = find_nearest(member->name, own_name, is_object);
    bool is_note = config_is_note(own_name);
    if (!is_note && (is_object || strchr(member->name, '.') || nearest.distance <= TYPO_DISTANCE))
        return invalid(member, fault, "unknown key; the nearest is %.*s", BYTES_ARG(nearest.name));
    if (!is_note)
        config_add_warning(config, mem_printf("%s: unknown key %s", config->path, member->name));
    return true;
}

/* Reads the members of object, whose names continue section. */
static bool read_members(struct config *config, struct json_object *object, const char *section,
                         const char *directory, const char *origin, struct fault *fault)
{
    json_object_object_foreach (object, own_name, value) {
        char *name = mem_printf("%s%s%s", section, *section ? "." : "", own_name);
        const struct member member = { find_field(name), value, name, directory, origin };
        bool ok = true;
        if (strchr(own_name, '.') && member.field)
            ok = invalid(&member, fault, "write it as nested objects, not as one dotted key");
        else if (!member.field && !is_section(name))
            ok = check_unknown_key(config, &member, own_name, fault);
        else if (value && member.field)
            ok = set_member(config, &member, fault);
        else if (value)
            ok = jsonx_expect(value, json_type_object, name, fault) &&
                 read_members(config, value, name, directory, origin, fault);
        free(name);
        if (!ok)
            return false;
    }
    return true;
}

static void forget_password(struct config *config)
{
    replace_text(&config->auth.password, mem_strdup(""));
    replace_text(&config->auth.password_hash, mem_strdup(""));
    json_object_object_del(config->origins, "auth.password");
    json_object_object_del(config->origins, "auth.passwordHash");
}

static bool set_variable(struct config *config, const struct member *member, struct fault *fault)
{
    /* The password and its hash are one value, so a variable for either displaces both. */
    if (bytes_starts_with(bytes_str(member->field->key), BYTES("auth.password"))) {
        if (config->auth.variable[0])
            return invalid(member, fault, "cannot be set together with %s", config->auth.variable);
        /* The first login would insist on changing it, which it then could not. */
        if (bytes_equal(jsonx_bytes(member->value), BYTES(DEFAULT_PASSWORD)))
            return invalid(member, fault, "is the default password; choose another");
        forget_password(config);
        replace_text(&config->auth.variable, mem_strdup(member->name));
    }
    return set_member(config, member, fault);
}

/* *used says whether any variable was set. */
static bool read_environment(struct config *config, bool *used, struct fault *fault)
{
    char *here = file_path_absolute(".");
    bool ok = environment_check_names(fault);
    for (const struct field *field = config_schema.fields; ok && field->key; field++) {
        char *name;
        struct json_object *value;
        ok = environment_read_field(field, &name, &value, fault) &&
             (!name ||
              set_variable(config, &(struct member){ field, value, name, here, name }, fault));
        *used = *used || name;
        json_object_put(value);
        free(name);
    }
    free(here);
    return ok;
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
        struct member member = { schema_find(&config_schema, flags[i].key),
                                 json_object_new_string(flags[i].value), flags[i].flag, here,
                                 flags[i].flag };
        ok = set_member(config, &member, fault);
        json_object_put(member.value);
    }
    free(here);
    return ok;
}

static bool refuse(struct fault *fault, const char *message)
{
    return fault_set(fault, FAULT_INVALID_INPUT, "%s", message);
}

static bool finish_login(struct config *config, struct fault *fault)
{
    if (!config->auth.username[0])
        return refuse(fault, "auth.username: must not be empty");
    if (!config->auth.password[0] && !config->auth.password_hash[0])
        replace_text(&config->auth.password, mem_strdup(DEFAULT_PASSWORD));
    if (!config->auth.password[0] && !password_hash_valid(config->auth.password_hash))
        return refuse(fault, "auth.passwordHash: is not a hash; set auth.password instead");
    if (config->auth.require_password && strcmp(config->auth.password, DEFAULT_PASSWORD) == 0)
        return refuse(fault, "auth.password: there is no default here; choose the administrator's "
                             "password with ELXMQTT_AUTH_PASSWORD or ELXMQTT_AUTH_PASSWORD_FILE");
    return true;
}

static bool finish_certificate(struct config *config, struct fault *fault)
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

static bool finish_cluster(struct config *config, struct fault *fault)
{
    struct config_cluster *cluster = &config->cluster;
    /* Without the address, three nodes would quietly run as three brokers. */
    if (!config_in_cluster(config))
        return (!cluster->node[0] && !cluster->name[0] && !cluster->credentials[0]) ||
               refuse(fault, "cluster.url: is required with the other keys of cluster");
#ifdef _WIN32
    return refuse(fault, "cluster: the Windows version cannot be a node of a cluster");
#else
    if (!cluster->name[0])
        replace_text(&cluster->name, mem_strdup(DEFAULT_CLUSTER));
    if (!cluster->node[0])
        return refuse(fault, "cluster.node: is required; give each node a name of its own");
    return config->persistence || refuse(fault, "persistence: must be true in a cluster");
#endif
}

/* What depends on more than one key. */
static bool finish(struct config *config, struct fault *fault)
{
    if (!config->data_dir[0])
        return refuse(fault, "dataDir: must not be empty");
    if (!config->run_dir[0])
        replace_text(&config->run_dir, file_path_join(config->data_dir, "run"));
    return finish_login(config, fault) && finish_certificate(config, fault) &&
           check_client_auth(config, fault) && check_ports(config, fault) &&
           finish_cluster(config, fault);
}

struct config *config_from_json(struct json_object *defaults, struct json_object *document,
                                const char *path, const struct config_overrides *overrides,
                                struct fault *fault)
{
    struct config *config = mem_zalloc(sizeof *config);
    config->path = mem_strdup(path);
    config->auth.variable = mem_strdup("");
    config->origins = json_object_new_object();
    char *directory = file_path_directory(path);
    bool ok = schema_read(&config_schema, NULL, config, fault) &&
              read_members(config, defaults, "", directory, "default", fault);
    /* The default password is for a file with no hash; finish_login() decides. */
    forget_password(config);
    bool has_variables = false;
    ok = ok &&
         (!document || read_members(config, document, "", directory, "file", fault) ||
          fault_within(fault, "%s: ", path)) &&
         (!overrides || !overrides->environment ||
          read_environment(config, &has_variables, fault)) &&
         (!overrides || read_overrides(config, overrides, fault)) &&
         (finish(config, fault) ||
          fault_within(fault, "%s%s: ", path, has_variables ? " with the environment" : ""));
    free(directory);
    if (ok)
        return config;
    config_free(config);
    return NULL;
}

char *config_describe(const struct config *config)
{
    struct buf out = { 0 };
    for (const struct field *field = config_schema.fields; field->key; field++) {
        struct json_object *note = jsonx_get(config->origins, field->key);
        struct json_object *value = jsonx_get(note, "value");
        const void *place = (const char *)config + field->offset;
        /* A path is shown as it is used: absolute, and perhaps derived from another. */
        const char *text = field->type == &FIELD_PATH   ? *(char *const *)place
                           : value                      ? json_object_get_string(value)
                           : field->type == &FIELD_BOOL ? "false"
                           : field->choices             ? field->choices[field->initial]
                                                        : "";
        if (!note && field->initial == FIELD_AUTOMATIC)
            text = "auto";
        if (strcmp(field->key, "cluster.name") == 0)
            text = config->cluster.name;
        if (!note && strcmp(field->key, "auth.password") == 0 && config->auth.password[0])
            text = "********";
        buf_printf(&out, "%-23s %-32s ", field->key,
                   note ? json_object_get_string(jsonx_get(note, "origin")) : "default");
        text_escape(&out, bytes_str(*text ? text : "-"), false);
        buf_printf(&out, "\n");
    }
    return (char *)out.ptr;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    schema_deinit(&config_schema, config);
    text_list_deinit(&config->warnings);
    json_object_put(config->origins);
    free(config->auth.variable);
    free(config->sockets.ipc);
    free(config->sockets.handover);
    free(config->sockets.ctl);
    free(config->path);
    free(config);
}
