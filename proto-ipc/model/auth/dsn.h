/* A MySQL data source name as Go's driver writes it:
 *
 *     [user[:password]@][tcp(host[:port])|unix(path)]/database[?name=value&...]
 */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

enum dsn_tls { DSN_TLS_OFF, DSN_TLS_PREFERRED, DSN_TLS_UNVERIFIED, DSN_TLS_VERIFIED };

struct dsn {
    char *user;
    char *password;
    char *host;   /* NULL with a socket */
    char *socket; /* NULL with a host */
    uint16_t port;
    char *database;
    char *charset;    /* NULL for utf8mb4 */
    char *collation;  /* NULL for the charset's own */
    enum dsn_tls tls; /* unless given, verified for a server on another machine, and else off */
    /* Rounded up to whole seconds, as the connector counts; 0 where not given. */
    unsigned connect_timeout_s;
    unsigned read_timeout_s;
    unsigned write_timeout_s;
};

/* The parts of the text, still encoded. One that is absent has a NULL pointer. */
struct dsn_parts {
    struct bytes user;
    struct bytes password;
    struct bytes server;
    struct bytes database;
    struct bytes parameters;
};

/* False without the '/' that every DSN has. */
bool dsn_split(const char *text, struct dsn_parts *parts);

/* A fault never quotes the text, which holds a password. On failure there is nothing to release. */
bool dsn_parse(struct dsn *dsn, const char *text, struct fault *fault);
void dsn_deinit(struct dsn *dsn);

/* Whether a database's host needs no verifying by default, being this machine. */
bool dsn_host_is_local(const char *host);
