#include "proto-ipc/model/bridge_tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/base/address.h"
#include "common/platform/trust.h"
#include "common/tls/tls.h"

typedef bool use_certificate_fn(SSL_CTX *context, X509 *certificate, size_t index);

static bool use_as_authority(SSL_CTX *context, X509 *certificate, size_t index)
{
    (void)index;
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
}

static bool use_as_ours(SSL_CTX *context, X509 *certificate, size_t index)
{
    return index == 0 ? SSL_CTX_use_certificate(context, certificate)
                      : SSL_CTX_add1_chain_cert(context, certificate);
}

static bool load_certificates(SSL_CTX *context, const char *pem, use_certificate_fn *use)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    bool used = text != NULL;
    for (X509 *certificate; used && (certificate = PEM_read_bio_X509(text, NULL, NULL, ""));) {
        used = use(context, certificate, count++);
        X509_free(certificate);
    }
    BIO_free(text);
    return used && count;
}

static bool load_key(SSL_CTX *context, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    bool used = key && SSL_CTX_use_PrivateKey(context, key);
    EVP_PKEY_free(key);
    BIO_free(text);
    return used;
}

static bool trust_system(SSL_CTX *context, X509_STORE **store)
{
    if (!*store && (*store = X509_STORE_new()))
        trust_add_system(*store);
    if (*store)
        SSL_CTX_set1_cert_store(context, *store);
    return *store != NULL;
}

static bool common_name_is(X509 *certificate, const char *ip)
{
    char name[ADDRESS_TEXT_MAX];
    struct address named;
    struct address wanted;
    int len = X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name,
                                        sizeof name);
    return len > 0 && (size_t)len == strlen(name) && address_parse_ip(&named, name) &&
           address_parse_ip(&wanted, ip) && memcmp(named.ip, wanted.ip, sizeof named.ip) == 0;
}

/* Private authorities often put an IP address in the CN alone, and Mosquitto accepts that. As with
 * a DNS name, the CN counts only where there is no subjectAltName. */
static int accept_ip_as_common_name(int passed, X509_STORE_CTX *check)
{
    if (passed || X509_STORE_CTX_get_error(check) != X509_V_ERR_IP_ADDRESS_MISMATCH)
        return passed;
    X509 *certificate = X509_STORE_CTX_get0_cert(check);
    char *ip = X509_VERIFY_PARAM_get1_ip_asc(X509_STORE_CTX_get0_param(check));
    bool named = ip && X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1) < 0 &&
                 common_name_is(certificate, ip);
    OPENSSL_free(ip);
    if (named)
        X509_STORE_CTX_set_error(check, X509_V_OK);
    return named;
}

static bool ask_for_protocol(SSL_CTX *context, const char *name)
{
    uint8_t list[1 + UINT8_MAX] = { (uint8_t)strlen(name) };
    bytes_put(list + 1, bytes_of(name, list[0]));
    return SSL_CTX_set_alpn_protos(context, list, 1U + list[0]) == 0;
}

/* Returns the key of the setting that cannot be used, or NULL. */
static const char *configure(SSL_CTX *context, const struct bridge_config *config,
                             X509_STORE **system_store)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, config->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                       *config->ca ? accept_ip_as_common_name : NULL);
    if (*config->alpn && !ask_for_protocol(context, config->alpn))
        return "alpn";
    /* Whatever is in ca is trusted, be it a root, an intermediate or the peer's own. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (!config->insecure &&
        !(*config->ca ? load_certificates(context, config->ca, use_as_authority)
                      : trust_system(context, system_store)))
        return "ca";
    if (*config->cert && !load_certificates(context, config->cert, use_as_ours))
        return "cert";
    if (*config->cert && !load_key(context, config->key))
        return "key";
    return NULL;
}

SSL_CTX *bridge_tls_context(const struct bridge_config *config, X509_STORE **system_store,
                            struct fault *fault)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    const char *unusable = context ? configure(context, config, system_store) : "tls";
    if (unusable) {
        fault_format(fault, FAULT_INVALID_INPUT, "%s: cannot be used: %s", unusable,
                     tls_last_error());
        SSL_CTX_free(context);
        return NULL;
    }
    ERR_clear_error(); /* reading certificates ends with an error at the end of the text */
    return context;
}
