/* OpenSSL reads and writes through a BIO of ours that points at the caller's buffers for the length
 * of one call, so that an idle session holds none. */
#include "brokerd/net/wire/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/address.h"
#include "common/base/mem.h"
#include "common/tls/resume.h"

struct bk_tls {
    SSL *ssl;
    struct bytes in;
    struct buf *wire;
    struct bytes peer_id; /* allocated */
    uint8_t *peer_name;   /* OpenSSL's allocation */
    bool spoke;           /* we have sent our part of the handshake */
    bool heard;           /* the peer has sent application data */
    bool failed;
};

static int bio_read(BIO *bio, char *out, size_t size, size_t *count)
{
    struct bk_tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *count = size < tls->in.len ? size : tls->in.len;
    if (!*count) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, tls->in.ptr, *count);
    tls->in = bytes_skip(tls->in, *count);
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *count)
{
    struct bk_tls *tls = BIO_get_data(bio);
    buf_append(tls->wire, bytes_of(data, size));
    tls->spoke = true;
    *count = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void make_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "borrowed buffers");
    if (!bio_method)
        return;
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

static struct bk_tls *session_new(SSL_CTX *context, void (*take_role)(SSL *))
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_bio_method);

    struct bk_tls *tls = mem_zalloc(sizeof *tls);
    tls->ssl = SSL_new(context);
    BIO *bio = tls->ssl && bio_method ? BIO_new(bio_method) : NULL;
    if (!bio) {
        bk_tls_free(tls);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_clear_mode(tls->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    /* Renegotiation would sign on the event loop. */
    SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION);
    /* So that no whole record is left inside OpenSSL once the input is used up. */
    SSL_set_read_ahead(tls->ssl, 0);
    take_role(tls->ssl);
    return tls;
}

struct bk_tls *bk_tls_accept(SSL_CTX *context)
{
    return session_new(context, SSL_set_accept_state);
}

static bool expect_host(SSL *ssl, const char *host)
{
    struct address ip;
    if (address_parse_ip(&ip, host))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host);
}

struct bk_tls *bk_tls_connect(SSL_CTX *context, const char *host)
{
    struct bk_tls *tls = session_new(context, SSL_set_connect_state);
    if (tls && !expect_host(tls->ssl, host)) {
        bk_tls_free(tls);
        return NULL;
    }
    return tls;
}

void bk_tls_free(struct bk_tls *tls)
{
    if (!tls)
        return;
    tls_resume_free_ssl(tls->ssl);
    free((void *)tls->peer_id.ptr);
    OPENSSL_free(tls->peer_name);
    free(tls);
}

static bool is_certificate_alert(int error)
{
    switch (error - SSL_AD_REASON_OFFSET) {
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
        return true;
    default:
        return false;
    }
}

static struct bk_ending blame_client(const struct bk_tls *tls, int error, const char *cause)
{
    long verdict = SSL_get_verify_result(tls->ssl);
    if (error == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
        return (struct bk_ending){ .why = REASON_CLIENT_CERTIFICATE_MISSING };
    if (verdict == X509_V_ERR_CERT_REVOKED)
        return (struct bk_ending){ .why = REASON_CLIENT_CERTIFICATE_REVOKED };
    if (verdict != X509_V_OK)
        return (struct bk_ending){ .why = REASON_CLIENT_CERTIFICATE_INVALID,
                                   .cause = X509_verify_cert_error_string(verdict) };
    /* The last two are what clients send for a certificate that is for another name, and for one
     * whose issuer has the name of their CA but another key. */
    bool rejected = is_certificate_alert(error) || error == SSL_R_TLSV1_ALERT_INTERNAL_ERROR ||
                    error == SSL_R_TLSV1_ALERT_DECRYPT_ERROR;
    return (struct bk_ending){ .why = rejected && !tls->heard ? REASON_CERTIFICATE_REJECTED
                                                              : REASON_TLS_ERROR,
                               .cause = cause };
}

static struct bk_ending blame_server(const struct bk_tls *tls, int error, const char *cause)
{
    struct bk_ending ending = { REASON_TLS_ERROR, "TLS failed", cause };
    long verdict = SSL_get_verify_result(tls->ssl);
    if (error == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        bool other_name =
            verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
        ending.detail =
            other_name ? "certificate is for another name" : "certificate is not trusted";
        ending.cause = other_name ? NULL : X509_verify_cert_error_string(verdict);
    } else if (error == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED) {
        ending = (struct bk_ending){ REASON_TLS_ERROR, "peer requires a client certificate", NULL };
    } else if (is_certificate_alert(error)) {
        ending.detail = "peer rejected our client certificate";
    } else if (error == SSL_R_WRONG_VERSION_NUMBER) {
        ending = (struct bk_ending){ REASON_TLS_ERROR, "peer does not speak TLS", NULL };
    }
    return ending;
}

/* After a call that neither succeeded nor wants more input. */
static struct bk_ending explain_failure(struct bk_tls *tls)
{
    unsigned long code = ERR_peek_last_error();
    bool said_goodbye = SSL_get_error(tls->ssl, 0) == SSL_ERROR_ZERO_RETURN;
    ERR_clear_error();
    if (said_goodbye) {
        struct bk_ending ending = bk_tls_explain_hangup(tls);
        return ending.why ? ending : (struct bk_ending){ .why = REASON_CONNECTION_CLOSED };
    }
    tls->failed = true;
    const char *cause = ERR_reason_error_string(code);
    return SSL_is_server(tls->ssl) ? blame_client(tls, ERR_GET_REASON(code), cause)
                                   : blame_server(tls, ERR_GET_REASON(code), cause);
}

/* A certificate with several common names, or one that is not text, names nobody. */
static void read_peer_name(struct bk_tls *tls)
{
    X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    if (!certificate || SSL_get_verify_result(tls->ssl) != X509_V_OK)
        return;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
        return;
    uint8_t *name = NULL;
    int len =
        ASN1_STRING_to_UTF8(&name, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (len > 0 && bytes_is_text(bytes_of(name, (size_t)len)))
        tls->peer_name = name;
    else
        OPENSSL_free(name);
}

static void read_peer_id(struct bk_tls *tls)
{
    struct buf id = { 0 };
    if (SSL_is_server(tls->ssl))
        tls_resume_certificate_id(tls->ssl, &id);
    if (id.len)
        tls->peer_id = bytes_of(bytes_dup(buf_bytes(&id)), id.len);
    buf_deinit(&id);
}

/* Setting a type clears the key. Takes the reference. */
static void clear_key(EVP_PKEY *key)
{
    if (key && !EVP_PKEY_set_type(key, EVP_PKEY_EC))
        ERR_clear_error();
    EVP_PKEY_free(key);
}

/* OpenSSL keeps both halves of the key exchange for as long as the session, which is 4 kB with
 * P-384. Without renegotiation nothing uses them again. */
static void forget_key_exchange(struct bk_tls *tls)
{
    EVP_PKEY *own = NULL;
    EVP_PKEY *peers = NULL;
    (void)SSL_get_tmp_key(tls->ssl, &own);
    (void)SSL_get_peer_tmp_key(tls->ssl, &peers);
    clear_key(own);
    clear_key(peers);
}

enum bk_parse bk_tls_handshake(struct bk_tls *tls, struct bytes *in, struct buf *wire,
                               struct bk_ending *ending)
{
    tls->in = *in;
    tls->wire = wire;
    ERR_clear_error();
    int result = SSL_do_handshake(tls->ssl);
    *in = tls->in;
    if (result == 1) {
        read_peer_name(tls);
        read_peer_id(tls);
        forget_key_exchange(tls);
        return BK_PARSE_DONE;
    }
    if (SSL_get_error(tls->ssl, result) == SSL_ERROR_WANT_READ)
        return BK_PARSE_MORE;
    *ending = explain_failure(tls);
    return BK_PARSE_BAD;
}

bool bk_tls_awaits_hello(const struct bk_tls *tls)
{
    OSSL_HANDSHAKE_STATE state = SSL_get_state(tls->ssl);
    return SSL_is_server(tls->ssl) && (state == TLS_ST_BEFORE || state == TLS_ST_SR_CLNT_HELLO);
}

void bk_tls_decrypt(struct bk_tls *tls, struct bytes in, struct buf *plain, struct buf *wire,
                    struct bk_ending *ending)
{
    tls->in = in;
    tls->wire = wire;
    while (tls->in.len) {
        size_t count = 0;
        uint8_t *room = buf_reserve(plain, SSL3_RT_MAX_PLAIN_LENGTH);
        if (!SSL_read_ex(tls->ssl, room, SSL3_RT_MAX_PLAIN_LENGTH, &count)) {
            /* Unlike SSL_get_error(), this needs no clean error queue, which is expensive to
             * maintain. */
            if (!SSL_want_read(tls->ssl) || tls->in.len)
                *ending = explain_failure(tls);
            return;
        }
        plain->len += count;
        tls->heard = true;
    }
}

bool bk_tls_encrypt(struct bk_tls *tls, struct bytes plain, struct buf *wire)
{
    tls->wire = wire;
    size_t count = 0;
    if (!tls->failed && !SSL_write_ex(tls->ssl, plain.ptr, plain.len, &count)) {
        ERR_clear_error();
        tls->failed = true;
    }
    return !tls->failed;
}

void bk_tls_close_notice(struct bk_tls *tls, struct buf *wire)
{
    tls->in = bytes_of(NULL, 0);
    tls->wire = wire;
    if (!tls->failed && SSL_is_init_finished(tls->ssl) && SSL_shutdown(tls->ssl) < 0)
        ERR_clear_error();
}

struct bk_ending bk_tls_explain_hangup(const struct bk_tls *tls)
{
    bool finished = SSL_is_init_finished(tls->ssl);
    if (!SSL_is_server(tls->ssl) && !finished)
        return (struct bk_ending){ .why = REASON_TLS_ERROR,
                                   .detail = "peer hung up during the TLS handshake; "
                                             "is this its TLS port?" };
    if (!SSL_is_server(tls->ssl) || tls->heard || !tls->spoke)
        return (struct bk_ending){ .why = REASON_NONE };
    if (finished)
        return (struct bk_ending){ .why = REASON_TLS_ABANDONED };
    return (struct bk_ending){ .why = REASON_CERTIFICATE_REJECTED,
                               .detail = "it hung up on seeing the certificate" };
}

struct bytes bk_tls_peer_id(const struct bk_tls *tls)
{
    return tls->peer_id;
}

struct bytes bk_tls_peer_name(const struct bk_tls *tls)
{
    return bytes_str((const char *)tls->peer_name);
}
