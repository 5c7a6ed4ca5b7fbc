#include "brokerd/sql/mariadb.h"

#include <errmsg.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <uv.h>

#include "brokerd/sql/unix_socket.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/library.h"

#define FUNCTIONS(X)        \
    X(mysql_close)          \
    X(mysql_errno)          \
    X(mysql_error)          \
    X(mysql_get_ssl_cipher) \
    X(mysql_init)           \
    X(mysql_options)        \
    X(mysql_real_connect)   \
    X(mysql_server_init)
LIBRARY(libmariadb, FUNCTIONS);

static void init_connector(void)
{
    libmariadb.mysql_server_init(0, NULL, NULL);
}

/* Returns the time-out that it set. */
static unsigned set_timeout(MYSQL *mysql, enum mysql_option option, unsigned given_s,
                            uint32_t timeout_ms)
{
    unsigned longest_s = (timeout_ms + 999) / 1000;
    unsigned seconds = given_s && given_s < longest_s ? given_s : longest_s;
    libmariadb.mysql_options(mysql, option, &seconds);
    return seconds;
}

/* From 3.4 on, the connector can accept a certificate that no authority signed, unless authorities
 * are named. These are the ones that OpenSSL would take by itself. */
static void name_authorities(MYSQL *mysql)
{
    const char *file = getenv(X509_get_default_cert_file_env());
    const char *directory = getenv(X509_get_default_cert_dir_env());
    file = file ? file : X509_get_default_cert_file();
    if (file_exists(file))
        libmariadb.mysql_options(mysql, MYSQL_OPT_SSL_CA, file);
    libmariadb.mysql_options(mysql, MYSQL_OPT_SSL_CAPATH,
                             directory && *directory ? directory : X509_get_default_cert_dir());
}

static void set_options(MYSQL *mysql, const struct dsn *dsn, size_t max_packet)
{
    const my_bool yes = 1;
    const unsigned no = 0;
    /* Left to itself, the connector takes the host "localhost" to mean its default socket. */
    const unsigned protocol = dsn->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    libmariadb.mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    libmariadb.mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE,
                             &no); /* or the server could read our files */
    libmariadb.mysql_options(mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &max_packet);
    libmariadb.mysql_options(mysql, MYSQL_SET_CHARSET_NAME,
                             dsn->charset ? dsn->charset : "utf8mb4");
    if (dsn->tls != DSN_TLS_OFF)
        libmariadb.mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &yes);
    if (dsn->tls == DSN_TLS_VERIFIED)
        libmariadb.mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &yes);
    if (dsn->tls == DSN_TLS_VERIFIED && MARIADB_PACKAGE_VERSION_ID >= 30400)
        name_authorities(mysql);
    /* Otherwise the password could be asked for in clear, and cross the network so. */
    if (dsn->tls != DSN_TLS_VERIFIED && !dsn->socket)
        libmariadb.mysql_options(
            mysql, MARIADB_OPT_RESTRICTED_AUTH,
            "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519");

    /* In one long transaction, logins would see old tables, and no insert would last. */
    char *setup =
        mem_printf("SET autocommit = 1%s%s", dsn->collation ? ", collation_connection = " : "",
                   dsn->collation ? dsn->collation : "");
    libmariadb.mysql_options(mysql, MYSQL_INIT_COMMAND, setup);
    free(setup);
}

static bool connect_failed(const struct bk_mariadb *link, const struct dsn *dsn,
                           struct fault *fault)
{
    const char *message = libmariadb.mysql_error(link->mysql);
    /* The connector's own words for a restricted plugin hold rubbish in place of its name. */
    if (link->error == CR_PLUGIN_NOT_ALLOWED)
        message = "the server wants the password in clear, which needs tls=true or a Unix socket";
    bool unverified = link->error == CR_SSL_CONNECTION_ERROR && dsn->tls == DSN_TLS_VERIFIED;
    return fault_set(fault, FAULT_UNAVAILABLE, "%s%s",
                     unverified ? "the server needs a trusted certificate, or the DSN tls=false: "
                                : "",
                     message);
}

static bool log_in(struct bk_mariadb *link, const struct dsn *dsn, uint32_t timeout_ms,
                   struct fault *fault)
{
    MYSQL *mysql = link->mysql;
    set_timeout(mysql, MYSQL_OPT_WRITE_TIMEOUT, dsn->write_timeout_s, timeout_ms);
    unsigned read_s = set_timeout(mysql, MYSQL_OPT_READ_TIMEOUT, dsn->read_timeout_s, timeout_ms);
    link->timeout_s =
        set_timeout(mysql, MYSQL_OPT_CONNECT_TIMEOUT, dsn->connect_timeout_s, timeout_ms);
    if (!libmariadb.mysql_real_connect(mysql, dsn->host, dsn->user, dsn->password,
                                       *dsn->database ? dsn->database : NULL, dsn->port,
                                       dsn->socket, 0)) {
        link->error = libmariadb.mysql_errno(mysql);
        return connect_failed(link, dsn, fault);
    }
    link->timeout_s = read_s;

    /* "Enforce" alone still falls back to plain text. */
    bool needs_tls = dsn->tls == DSN_TLS_UNVERIFIED || dsn->tls == DSN_TLS_VERIFIED;
    return !needs_tls || libmariadb.mysql_get_ssl_cipher(mysql) ||
           fault_set(fault, FAULT_UNAVAILABLE, "the server does not offer TLS");
}

bool bk_mariadb_connect(struct bk_mariadb *link, const struct dsn *dsn, uint32_t timeout_ms,
                        size_t max_packet_bytes, struct fault *fault)
{
    static uv_once_t once = UV_ONCE_INIT;
    *link = (struct bk_mariadb){ 0 };
    if ((dsn->socket && !bk_mariadb_check_unix_socket(fault)) ||
        !library_load(&libmariadb.library, fault))
        return false;
    uv_once(&once, init_connector);
    link->mysql = mem_checked(libmariadb.mysql_init(NULL));
    set_options(link->mysql, dsn, max_packet_bytes);
    if (log_in(link, dsn, timeout_ms, fault))
        return true;
    libmariadb.mysql_close(link->mysql);
    link->mysql = NULL;
    return false;
}
