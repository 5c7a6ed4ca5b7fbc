#include "proto-ipc/model/auth/dsn.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/address.h"
#include "common/base/mem.h"

enum { DEFAULT_PORT = 3306, MAX_TIMEOUT_S = 3600 };

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

/* Returns what stands before the first separator, and leaves what follows it in *rest; without
 * one, rest->ptr becomes NULL. */
static struct bytes take_until(struct bytes *rest, char separator)
{
    struct bytes whole = *rest;
    const uint8_t *found = whole.len ? memchr(whole.ptr, separator, whole.len) : NULL;
    size_t len = found ? (size_t)(found - whole.ptr) : whole.len;
    *rest = found ? bytes_skip(whole, len + 1) : bytes_of(NULL, 0);
    return bytes_of(whole.ptr, len);
}

/* The last '/' and the last '@' divide it, so a password may hold both. */
bool dsn_split(const char *text, struct dsn_parts *parts)
{
    const char *slash = strrchr(text, '/');
    /* An '@' after it means that it was the password's, and that the real one is missing. */
    if (!slash || strchr(slash, '@'))
        return false;
    const char *server = slash;
    while (server > text && server[-1] != '@')
        server--;

    *parts = (struct dsn_parts){ .server = bytes_of(server, (size_t)(slash - server)) };
    if (server > text) {
        parts->password = bytes_of(text, (size_t)(server - 1 - text));
        parts->user = take_until(&parts->password, ':');
    }
    parts->parameters = bytes_str(slash + 1);
    parts->database = take_until(&parts->parameters, '?');
    return true;
}

/* NULL for a broken escape, or an escaped NUL. */
static char *percent_decode(struct bytes encoded)
{
    char *text = bytes_dup(encoded);
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        *out = *in;
        if (*in != '%')
            continue;
        bool whole = isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        *out = (char)(whole ? strtol((char[]){ in[1], in[2], 0 }, NULL, 16) : 0);
        if (!*out) {
            free(text);
            return NULL;
        }
        in += 2;
    }
    *out = 0;
    return text;
}

static bool read_host_and_port(struct dsn *dsn, struct bytes rest, struct fault *fault)
{
    struct bytes host = { 0 };
    if (bytes_starts_with(rest, BYTES("["))) {
        host = bytes_skip(take_until(&rest, ']'), 1);
        if (!rest.ptr || take_until(&rest, ':').len)
            return invalid(fault, "an IPv6 address must be written [address]:port");
    } else {
        host = take_until(&rest, ':');
    }
    dsn->host = bytes_dup(host.len ? host : BYTES("127.0.0.1"));
    dsn->port = DEFAULT_PORT;
    dsn->tls = dsn_host_is_local(dsn->host) ? DSN_TLS_OFF : DSN_TLS_VERIFIED;
    if (!rest.ptr)
        return true;

    /* The ')' that follows in the text ends the number. */
    const char *digits = (const char *)rest.ptr;
    unsigned long port = strtoul(digits, NULL, 10);
    if (strspn(digits, "0123456789") != rest.len || port < 1 || port > UINT16_MAX)
        return invalid(fault, "the port must be a number from 1 to 65535");
    dsn->port = (uint16_t)port;
    return true;
}

static bool read_server(struct dsn *dsn, struct bytes address, struct fault *fault)
{
    struct bytes network = take_until(&address, '(');
    if (address.ptr) {
        if (!address.len || address.ptr[address.len - 1] != ')')
            return invalid(fault,
                           "the address must end with \")/\"; in a parameter, write / as %%2F");
        address.len--;
    }
    if (!network.len || bytes_equal(network, BYTES("tcp")))
        return read_host_and_port(dsn, address, fault);
    if (!bytes_equal(network, BYTES("unix")) || !address.len)
        return invalid(fault, "the server must be written tcp(host:port) or unix(path)");
    dsn->socket = bytes_dup(address);
    return true;
}

/* A duration as Go writes it, such as "5s" or "1m30s". */
static bool read_duration(const char *text, unsigned *out_s)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = { { "ns", 1e-9 }, { "us", 1e-6 }, { "ms", 1e-3 },
                  { "s", 1 },     { "m", 60 },    { "h", 3600 } };
    double total = 0;
    while (*text && strcmp(text, "0") != 0) {
        char *end = NULL;
        double amount = strtod(text, &end);
        size_t unit = 0;
        while (unit < ARRAY_LEN(units) &&
               !bytes_starts_with(bytes_str(end), bytes_str(units[unit].name)))
            unit++;
        if (!isdigit((unsigned char)*text) || unit == ARRAY_LEN(units))
            return false;
        total += amount * units[unit].seconds;
        text = end + strlen(units[unit].name);
    }
    *out_s = (unsigned)ceil(fmin(total, MAX_TIMEOUT_S));
    return true;
}

static bool read_tls(const char *text, enum dsn_tls *out)
{
    static const char *const names[] = { [DSN_TLS_OFF] = "false",
                                         [DSN_TLS_PREFERRED] = "preferred",
                                         [DSN_TLS_UNVERIFIED] = "skip-verify",
                                         [DSN_TLS_VERIFIED] = "true" };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *out = (enum dsn_tls)i;
            return true;
        }
    }
    return false;
}

/* The first of a list of names. It goes into SQL, so it is held to the letters that names have. */
static bool read_identifier(const char *text, char **out)
{
    size_t len = 0;
    while (isalnum((unsigned char)text[len]) || text[len] == '_')
        len++;
    free(*out);
    *out = bytes_dup(bytes_of(text, len));
    return len > 0 && (text[len] == 0 || text[len] == ',');
}

/* These steer Go's driver alone, and are passed over so that a program's DSN can be reused. */
static bool is_for_go_only(struct bytes name)
{
    static const char *const names[] = {
        "allowNativePasswords", "checkConnLiveness", "clientFoundRows",
        "columnsWithAlias",     "interpolateParams", "loc",
        "maxAllowedPacket",     "multiStatements",   "parseTime",
        "rejectReadOnly",       "timeTruncate",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (bytes_equal(name, bytes_str(names[i])))
            return true;
    }
    return false;
}

static bool read_parameter(struct dsn *dsn, struct bytes name, const char *value,
                           struct fault *fault)
{
    const char *expected = "a duration such as 5s";
    bool valid = false;
    if (bytes_equal(name, BYTES("timeout"))) {
        valid = read_duration(value, &dsn->connect_timeout_s);
    } else if (bytes_equal(name, BYTES("readTimeout"))) {
        valid = read_duration(value, &dsn->read_timeout_s);
    } else if (bytes_equal(name, BYTES("writeTimeout"))) {
        valid = read_duration(value, &dsn->write_timeout_s);
    } else if (bytes_equal(name, BYTES("tls"))) {
        expected = "true, false, skip-verify or preferred";
        valid = read_tls(value, &dsn->tls);
    } else if (bytes_equal(name, BYTES("charset"))) {
        expected = "a name such as utf8mb4";
        valid = read_identifier(value, &dsn->charset);
    } else if (bytes_equal(name, BYTES("collation"))) {
        expected = "a name such as utf8mb4_bin";
        valid = read_identifier(value, &dsn->collation);
    } else {
        return is_for_go_only(name) || invalid(fault, "unknown parameter %.*s", BYTES_ARG(name));
    }
    return valid || invalid(fault, "parameter %.*s must be %s", BYTES_ARG(name), expected);
}

static bool read_parameters(struct dsn *dsn, struct bytes rest, struct fault *fault)
{
    bool valid = true;
    while (valid && rest.len) {
        struct bytes encoded = take_until(&rest, '&');
        struct bytes name = take_until(&encoded, '=');
        char *value = percent_decode(encoded);
        valid = value ? read_parameter(dsn, name, value, fault)
                      : invalid(fault, "parameter %.*s has a broken %% escape", BYTES_ARG(name));
        free(value);
    }
    return valid;
}

bool dsn_parse(struct dsn *dsn, const char *text, struct fault *fault)
{
    struct dsn_parts parts;
    *dsn = (struct dsn){ 0 };
    if (!dsn_split(text, &parts))
        return invalid(fault, "must be written user:password@tcp(host:port)/database");
    dsn->user = bytes_dup(parts.user);
    dsn->password = bytes_dup(parts.password);
    dsn->database = percent_decode(parts.database);
    bool valid = read_server(dsn, parts.server, fault) &&
                 (dsn->database || invalid(fault, "the database name has a broken %% escape")) &&
                 read_parameters(dsn, parts.parameters, fault);
    if (!valid)
        dsn_deinit(dsn);
    return valid;
}

void dsn_deinit(struct dsn *dsn)
{
    free(dsn->user);
    free(dsn->password);
    free(dsn->host);
    free(dsn->socket);
    free(dsn->database);
    free(dsn->charset);
    free(dsn->collation);
    *dsn = (struct dsn){ 0 };
}

bool dsn_host_is_local(const char *host)
{
    struct address ip;
    return address_parse_ip(&ip, host) ? address_is_loopback(&ip)
                                       : strcasecmp(host, "localhost") == 0;
}
