#include "common/tls/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/tls/resume.h"
#include "common/tls/revocation.h"

struct tls_server {
    const struct config_tls *config;
    bool verify_clients;
    SSL_CTX *context;
    struct tls_revocations *revocations; /* of context; NULL for none */
    struct hash128 stamp; /* of the files as last tried, whether or not they loaded */
};

const char *tls_last_error(void)
{
    /* The earliest error is the cause; the later ones are its callers giving up. */
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return uv_strerror(uv_translate_sys_error(ERR_GET_REASON(error)));
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "unknown TLS error";
}

void tls_strip_error_code(char *message)
{
    static const char mark[] = "error:";
    enum { CODE_DIGITS = 8 };
    for (char *at = message; (at = strstr(at, mark)); at++) {
        char *code = at + strlen(mark);
        char *reason = strspn(code, "0123456789ABCDEF") == CODE_DIGITS ? strstr(code, "::") : NULL;
        if (!reason)
            continue;
        /* This is how OpenSSL describes a plain answer. The new words are the shorter. */
        const char *words = strcmp(reason, "::wrong version number") == 0
                                ? "the server does not speak TLS there"
                                : reason + strlen("::");
        memmove(at, words, strlen(words) + 1);
        return;
    }
}

static bool unusable(struct fault *fault, const char *key, const char *path, const char *expected)
{
    if (ERR_SYSTEM_ERROR(ERR_peek_error())) {
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: cannot read %s: %s", key, path,
                         tls_last_error());
    }
    return fault_set(fault, FAULT_INVALID_INPUT, "%s: %s is not a usable %s (%s)", key, path,
                     expected, tls_last_error());
}

/* The key goes first: a certificate that does not match then displaces it, and every kind of
 * mismatch shows in the last step. */
static bool load_identity(SSL_CTX *context, const struct config_tls *config, struct fault *fault)
{
    /* Without a pass phrase of its own, OpenSSL would prompt on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_PrivateKey_file(context, config->key, SSL_FILETYPE_PEM) != 1)
        return unusable(fault, "tls.key", config->key, "PEM key without a pass phrase");
    if (SSL_CTX_use_certificate_chain_file(context, config->cert) != 1)
        return unusable(fault, "tls.cert", config->cert, "PEM certificate");
    if (SSL_CTX_check_private_key(context) == 1)
        return true;
    ERR_clear_error();
    return fault_set(fault, FAULT_INVALID_INPUT, "tls.key: %s does not match the certificate %s",
                     config->key, config->cert);
}

/* OpenSSL holds only the client's own certificate to the lists. Its check of the whole chain would
 * demand a list from every authority, and passes over those that tls.clientCa names. */
static int check_authority(int verified, X509_STORE_CTX *chain)
{
    X509 *authority = X509_STORE_CTX_get_current_cert(chain);
    if (!verified || X509_STORE_CTX_get_error_depth(chain) == 0 ||
        X509_get_extension_flags(authority) & EXFLAG_SS)
        return verified;
    STACK_OF(X509_CRL) *lists = X509_STORE_CTX_get1_crls(chain, X509_get_issuer_name(authority));
    bool revoked = false;
    for (int i = 0; i < sk_X509_CRL_num(lists); i++)
        revoked |= X509_CRL_get0_by_cert(sk_X509_CRL_value(lists, i), NULL, authority) == 1;
    sk_X509_CRL_pop_free(lists, X509_CRL_free);
    if (revoked)
        X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_REVOKED);
    return !revoked;
}

static bool load_client_trust(SSL_CTX *context, const struct config_tls *config,
                              struct fault *fault)
{
    STACK_OF(X509_NAME) *issuers = NULL;
    if (SSL_CTX_load_verify_file(context, config->client_ca) == 1)
        issuers = SSL_load_client_CA_file(config->client_ca);
    if (!issuers)
        return unusable(fault, "tls.clientCa", config->client_ca, "PEM certificate");
    SSL_CTX_set_client_CA_list(context, issuers);

    X509_STORE *store = SSL_CTX_get_cert_store(context);
    /* Naming an intermediate CA trusts it, and not its siblings under the same root. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    if (config->client_crl[0]) {
        X509_LOOKUP *lookup = X509_STORE_add_lookup(store, X509_LOOKUP_file());
        if (X509_load_crl_file(lookup, config->client_crl, X509_FILETYPE_PEM) <= 0)
            return unusable(fault, "tls.clientCrl", config->client_crl, "PEM revocation list");
        X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK);
    }
    int required = config->client_auth == CLIENT_AUTH_REQUIRE ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, check_authority);
    return true;
}

bool tls_check_client_trust(const struct config_tls *config, struct fault *fault)
{
    if (config->client_auth == CLIENT_AUTH_NONE)
        return true;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    bool ok = load_client_trust(context, config, fault);
    SSL_CTX_free(context);
    return ok;
}

static SSL_CTX *context_new(const struct tls_server *server, struct fault *fault)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || !tls_resume_enable(context)) {
        fault_format(fault, FAULT_UNAVAILABLE, "cannot set up TLS: %s", tls_last_error());
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                     SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);

    if (load_identity(context, server->config, fault) &&
        (!server->verify_clients || load_client_trust(context, server->config, fault)))
        return context;
    SSL_CTX_free(context);
    return NULL;
}

/* Changes when any of the files does. The change time also covers a mended owner or mode. */
static struct hash128 stamp_files(const struct config_tls *config)
{
    const char *const paths[] = { config->cert, config->key, config->client_ca,
                                  config->client_crl };
    struct hash128 stamp = HASH128_START;
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        uv_fs_t request;
        const uv_stat_t *info = &request.statbuf;
        if (uv_fs_stat(NULL, &request, paths[i], NULL) == 0) {
            const uint64_t marks[] = { info->st_ino,         info->st_size,
                                       info->st_ctim.tv_sec, info->st_ctim.tv_nsec,
                                       info->st_mtim.tv_sec, info->st_mtim.tv_nsec };
            stamp = bytes_hash128(bytes_of(marks, sizeof marks), stamp);
        }
        uv_fs_req_cleanup(&request);
    }
    return stamp;
}

/* Takes context, which may be NULL. */
static void use_context(struct tls_server *server, SSL_CTX *context)
{
    tls_revocations_free(server->revocations);
    SSL_CTX_free(server->context);
    server->context = context;
    server->revocations = context ? tls_revocations_new(context) : NULL;
}

struct tls_server *tls_server_new(const struct config_tls *config, bool verify_clients,
                                  struct fault *fault)
{
    struct tls_server *server = mem_zalloc(sizeof *server);
    server->config = config;
    server->verify_clients = verify_clients && config->client_auth != CLIENT_AUTH_NONE;
    server->stamp = stamp_files(config);
    use_context(server, context_new(server, fault));
    if (server->context)
        return server;
    free(server);
    return NULL;
}

void tls_server_free(struct tls_server *server)
{
    if (server)
        use_context(server, NULL);
    free(server);
}

SSL_CTX *tls_server_context(const struct tls_server *server)
{
    return server->context;
}

enum tls_refresh tls_server_refresh(struct tls_server *server, struct fault *fault)
{
    tls_resume_expire(server->context);
    struct hash128 stamp = stamp_files(server->config);
    if (hash128_equal(stamp, server->stamp))
        return TLS_UNCHANGED;
    server->stamp = stamp;
    SSL_CTX *context = context_new(server, fault);
    if (!context)
        return TLS_KEPT_OLD;
    use_context(server, context);
    return TLS_RELOADED;
}

bool tls_server_revoked(const struct tls_server *server, struct bytes certificate_id)
{
    return tls_revocations_cover(server->revocations, certificate_id);
}

int64_t tls_server_expiry_ms(const struct tls_server *server)
{
    int64_t utc_ms = 0;
    clock_from_asn1(X509_get0_notAfter(SSL_CTX_get0_certificate(server->context)), &utc_ms);
    return utc_ms;
}

X509 *tls_read_certificate(const char *path, struct fault *fault)
{
    ERR_clear_error();
    BIO *file = BIO_new_file(path, "r");
    X509 *certificate = file ? PEM_read_bio_X509(file, NULL, NULL, "") : NULL;
    BIO_free(file);
    if (!certificate)
        unusable(fault, "tls.cert", path, "PEM certificate");
    return certificate;
}

bool tls_file_expiry_ms(const char *path, int64_t *utc_ms, struct fault *fault)
{
    X509 *certificate = tls_read_certificate(path, fault);
    if (!certificate)
        return false;
    bool ok = clock_from_asn1(X509_get0_notAfter(certificate), utc_ms) ||
              unusable(fault, "tls.cert", path, "PEM certificate");
    X509_free(certificate);
    return ok;
}
