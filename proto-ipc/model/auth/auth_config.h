/* mqttAuth as brokerd uses it. The tables of the sources fill it in, and auth.h reads it whole. */
#pragma once

#include "common/base/buf.h"
#include "proto-ipc/model/auth/dsn.h"

struct json_object;

enum auth_backend {
    AUTH_BUILTIN,
    AUTH_MYSQL,
    AUTH_MARIADB,
    AUTH_POSTGRES,
    AUTH_JWT,
    AUTH_HTTP,
    AUTH_CHAIN,
};
enum auth_hash {
    AUTH_HASH_PLAIN,
    AUTH_HASH_SHA256,
    AUTH_HASH_SHA512,
    AUTH_HASH_BCRYPT,
    AUTH_HASH_PBKDF2,
};
enum auth_salt { AUTH_SALT_PREFIX, AUTH_SALT_SUFFIX, AUTH_SALT_DISABLE };
enum auth_token_field { AUTH_TOKEN_IN_PASSWORD, AUTH_TOKEN_IN_USERNAME };

struct auth_pair {
    char *name;
    char *value;
};

struct auth_pairs {
    struct auth_pair *items;
    size_t count;
};

enum { AUTH_MAX_PARAMETERS = 16 };
enum auth_parameter { AUTH_PARAMETER_USERNAME, AUTH_PARAMETER_CLIENT_ID };

/* A query with its placeholders turned into parameters. */
struct auth_query {
    char *sql; /* NULL for none */
    enum auth_parameter parameters[AUTH_MAX_PARAMETERS];
    size_t count;
};

struct auth_sql {
    char *dsn_text;
    struct dsn dsn; /* unused for PostgreSQL, whose library reads the text */
    struct auth_query password_query;
    struct auth_query acl_query;
    bool reads_client_id;
    enum auth_hash hash;
    enum auth_salt salt_position;
    uint64_t iterations; /* for a bare PBKDF2 key */
    const char *digest;  /* likewise; OpenSSL's name */
};

/* secretBase64: the secret itself or, as in EMQX, a boolean that says how "secret" is written. */
struct auth_encoded {
    bool is_set;
    char *text; /* NULL for a boolean */
};

struct auth_jwt {
    enum auth_token_field from;
    const char *algorithm; /* with jwks_url, NULL for that of each key */
    char *jwks_url;        /* NULL for a fixed key */
    char *ca;              /* for it, as in struct auth_http */
    char *secret;          /* these three as given; key is made from them */
    struct auth_encoded secret_base64;
    char *public_key;
    struct buf key;       /* the HMAC secret or the PEM public key; empty with jwks_url */
    char *issuer;         /* NULL for any */
    char *audience;       /* NULL for any */
    char *username_claim; /* NULL for "username", then "sub" */
    struct auth_pairs claims;
    char *groups_claim;                 /* NULL for none */
    struct auth_pairs attribute_claims; /* each attribute's name, and its claim */
};

struct auth_http {
    char *url;
    char *ca; /* PEM; NULL for the system's authorities */
    struct auth_pairs headers;
};

/* The built-in users, and one for each section. */
enum { AUTH_MAX_SOURCES = 4 };

struct auth_chain {
    enum auth_backend backends[AUTH_MAX_SOURCES];
    const struct auth_config *sources[AUTH_MAX_SOURCES]; /* only for AUTH_CHAIN */
    size_t count;
};

/* A model (model.h). Only the backend's own section is filled in; a chain has none, but holds a
 * model for each of its sources. */
struct auth_config {
    enum auth_backend backend;
    struct auth_chain chain;
    uint32_t timeout_ms;
    uint64_t cache_s;
    struct auth_sql sql;
    struct auth_jwt jwt;
    struct auth_http http;
    struct json_object *section; /* as given, to tell whether two configurations differ */
};
