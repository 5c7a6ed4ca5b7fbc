/* config.json with the environment and the command line laid over it. It does not change after
 * start-up, so any thread may read it. Paths are absolute. No string is NULL: one that is not set
 * is empty. */
#pragma once

#include "common/base/address.h"
#include "common/base/fault.h"
#include "common/containers/text_list.h"
#include "common/text/log.h"

struct json_object;

/* The names of the files that this module decides. */
#define CONFIG_FILE_NAME "config.json"
#define CONFIG_SELF_SIGNED_CERT "cert.pem"
#define CONFIG_SELF_SIGNED_KEY "key.pem"
#define CONFIG_CTL_SOCKET "ctl.sock"

struct listen_address {
    const char *key; /* the config key, such as "mqtt.tcp", for messages */
    char *text;      /* as written, such as ":1883"; empty when the listener is off */
    char *host;      /* without brackets; empty for all addresses */
    uint16_t port;
};

struct cidr_list {
    struct cidr *ranges;
    size_t count;
};

enum client_auth { CLIENT_AUTH_NONE, CLIENT_AUTH_OPTIONAL, CLIENT_AUTH_REQUIRE };

struct config_tls {
    char *cert; /* with key, the self-signed pair in the data directory if that is in use */
    char *key;
    bool self_signed; /* whether it is in use */
    struct text_list hosts;
    char *client_ca;
    char *client_crl;
    enum client_auth client_auth;
    bool username_from_cn;
};

struct config_cluster {
    char *url; /* of NATS, or several with commas between; empty on a single broker */
    char *node;
    char *name;
    char *credentials;       /* "user:password", or a token */
    uint64_t snapshot_bytes; /* or FIELD_AUTOMATIC */
};

struct config {
    char *path;
    char *data_dir;
    char *run_dir;
    char *provision; /* a file or a folder */
    struct {
        char *username;
        char *password;      /* plain, until start-up has hashed it */
        char *password_hash; /* as at start-up, whether or not the file could be rewritten */
        char *variable;      /* that gave either of the two, if one did */
        bool require_password;
    } auth;
    struct {
        struct listen_address tcp, tls, ws, wss;
        struct cidr_list proxy_protocol_from;
        uint64_t io_threads; /* or FIELD_AUTOMATIC */
    } mqtt;
    struct {
        struct listen_address addr, tls_addr;
        struct cidr_list trusted_proxies;
    } web;
    struct config_tls tls;
    struct config_cluster cluster;
    enum log_level log_level;
    enum log_format log_format;
    bool persistence;
    struct json_object *mqtt_auth; /* as written, or NULL; json-c values belong to one thread */
    struct text_list warnings;     /* about the file, such as unknown keys */
    struct json_object *origins;   /* for config_describe() */

    /* The sockets in run_dir, spelt so as to fit a socket address in this process. */
    struct {
        char *ipc;      /* broker.ipc */
        char *handover; /* handover.sock */
        char *ctl;      /* ctl.sock */
    } sockets;
};

/* Values from the command line; NULL leaves the file's. */
struct config_overrides {
    const char *data_dir;
    const char *mqtt;
    const char *mqtts;
    const char *web;
    const char *web_tls;
    const char *log_level;
    const char *log_format;
    bool environment; /* whether the variables are read too */
};

/* Checks document, which stands at the absolute path, and lays it over defaults. It is NULL for a
 * missing file. */
struct config *config_from_json(struct json_object *defaults, struct json_object *document,
                                const char *path, const struct config_overrides *overrides,
                                struct fault *fault);
void config_free(struct config *config); /* accepts NULL */
/* A line for each key, with its value and where that came from. Secrets are masked. Released with
 * free(). */
char *config_describe(const struct config *config);
/* Whether a key begins with one of the signs that mark it as a note. */
bool config_is_note(const char *key);
void config_add_warning(struct config *config, char *warning); /* takes warning */

static inline bool listen_address_on(const struct listen_address *address)
{
    return address->text[0] != 0;
}

/* Whether any listener needs the certificate. */
static inline bool config_uses_tls(const struct config *config)
{
    return listen_address_on(&config->mqtt.tls) || listen_address_on(&config->mqtt.wss) ||
           listen_address_on(&config->web.tls_addr);
}

static inline bool config_in_cluster(const struct config *config)
{
    return config->cluster.url[0] != 0;
}
