#include "common/selfsigned.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/file.h"
#include "common/mem.h"
#include "common/tls.h"

#define ORGANISATION "ELX MQTT Broker"

enum {
    KEY_BITS = 2048, /* RSA: some devices accept nothing else */
    SERIAL_BITS = 127,
    VALID_DAYS = 3650,
    CLOCK_SLACK_DAYS = 1, /* for clients whose clocks run behind */
};

static GENERAL_NAMES *alternative_names(const struct text_list *hosts)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    for (size_t i = 0; i < hosts->count; i++) {
        struct address ip;
        int kind = address_parse_ip(&ip, hosts->items[i]) ? GEN_IPADD : GEN_DNS;
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, kind, hosts->items[i], 0);
        if (!name) {
            GENERAL_NAMES_free(names);
            return NULL;
        }
        sk_GENERAL_NAME_push(names, name);
    }
    return names;
}

static bool has_names(const X509 *certificate, const GENERAL_NAMES *wanted)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    bool same = sk_GENERAL_NAME_num(names) == sk_GENERAL_NAME_num(wanted);
    for (int i = 0; same && i < sk_GENERAL_NAME_num(wanted); i++)
        same = !GENERAL_NAME_cmp(sk_GENERAL_NAME_value(names, i), sk_GENERAL_NAME_value(wanted, i));
    GENERAL_NAMES_free(names);
    return same;
}

static bool is_ours(const X509 *certificate)
{
    char issuer[64] = "";
    X509_NAME_get_text_by_NID(X509_get_issuer_name(certificate), NID_organizationName, issuer,
                              sizeof issuer);
    return strcmp(issuer, ORGANISATION) == 0;
}

static bool needs_issuing(const char *path, const EVP_PKEY *key, const GENERAL_NAMES *names)
{
    struct fault ignored;
    X509 *old = tls_read_certificate(path, &ignored);
    bool needed = !old || (is_ours(old) && (!key || X509_check_private_key(old, key) != 1 ||
                                            X509_cmp_current_time(X509_get0_notAfter(old)) <= 0 ||
                                            !has_names(old, names)));
    X509_free(old);
    return needed;
}

static bool set_subject(X509 *certificate, const char *host)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    const char *common_name = strlen(host) <= ub_common_name ? host : "elxmqttbroker";
    return X509_NAME_add_entry_by_NID(name, NID_organizationName, MBSTRING_UTF8,
                                      (const uint8_t *)ORGANISATION, -1, -1, 0) &&
           X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_UTF8,
                                      (const uint8_t *)common_name, -1, -1, 0) &&
           X509_set_issuer_name(certificate, name);
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool ok = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
              BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return ok;
}

/* It is no CA, so whoever trusts it trusts these hosts and nothing more. */
static bool add_extensions(X509 *certificate, GENERAL_NAMES *names)
{
    static const struct {
        int nid;
        const char *value;
    } extensions[] = {
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid:always" },
    };
    X509V3_CTX context;
    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    bool ok = X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0) == 1;
    for (size_t i = 0; ok && i < ARRAY_LEN(extensions); i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_conf_nid(NULL, &context, extensions[i].nid, extensions[i].value);
        ok = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return ok;
}

static bool write_certificate(BIO *pem, EVP_PKEY *key, const char *host, GENERAL_NAMES *names)
{
    X509 *certificate = X509_new();
    bool ok = certificate && X509_set_version(certificate, X509_VERSION_3) &&
              set_serial(certificate) && set_subject(certificate, host) &&
              X509_time_adj_ex(X509_getm_notBefore(certificate), -CLOCK_SLACK_DAYS, 0, NULL) &&
              X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
              X509_set_pubkey(certificate, key) && add_extensions(certificate, names) &&
              X509_sign(certificate, key, EVP_sha256()) && PEM_write_bio_X509(pem, certificate);
    X509_free(certificate);
    return ok;
}

static bool openssl_failed(struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "cannot make the self-signed certificate: %s",
                     tls_last_error());
}

/* Saves what pem holds, and empties it. */
static bool save(BIO *pem, const char *path, struct fault *fault)
{
    char *text = NULL;
    long len = BIO_get_mem_data(pem, &text);
    bool ok = file_replace(path, bytes_of(text, (size_t)len), fault);
    (void)BIO_reset(pem);
    return ok;
}

static bool issue(const struct config_tls *config, EVP_PKEY **key, GENERAL_NAMES *names,
                  struct fault *fault)
{
    BIO *pem = BIO_new(BIO_s_mem());
    bool ok = true;
    if (!*key) {
        *key = EVP_RSA_gen(KEY_BITS);
        ok = *key && PEM_write_bio_PrivateKey(pem, *key, NULL, NULL, 0, NULL, NULL)
                 ? save(pem, config->key, fault)
                 : openssl_failed(fault);
    }
    if (ok) {
        ok = write_certificate(pem, *key, config->hosts.items[0], names)
                 ? save(pem, config->cert, fault)
                 : openssl_failed(fault);
    }
    BIO_free(pem);
    if (ok)
        log_info("made the self-signed certificate %s", config->cert);
    return ok;
}

/* *key stays NULL if the file is missing or damaged. One that cannot be read is a failure, since
 * replacing it would break every client that trusts it. */
static bool read_key(const char *path, EVP_PKEY **key, struct fault *fault)
{
    struct buf text = { 0 };
    bool found = file_read(path, 1 << 20, &text, fault);
    if (found) {
        BIO *pem = BIO_new_mem_buf(text.ptr, (int)text.len);
        *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, "");
        BIO_free(pem);
    }
    buf_deinit(&text);
    return found || fault->code == FAULT_NOT_FOUND;
}

bool selfsigned_ensure(const struct config_tls *config, struct fault *fault)
{
    GENERAL_NAMES *names = alternative_names(&config->hosts);
    if (!names)
        return openssl_failed(fault);
    EVP_PKEY *key = NULL;
    bool ok = read_key(config->key, &key, fault);
    if (ok && needs_issuing(config->cert, key, names)) {
        ERR_clear_error();
        ok = issue(config, &key, names, fault);
    }
    ERR_clear_error();
    EVP_PKEY_free(key);
    GENERAL_NAMES_free(names);
    return ok;
}
