/* Clients are given the certificate itself to trust, so a new one locks them all out. Its dates are
 * therefore fixed, and whatever the clock says it stays valid.
 *
 * Version 1.0.0 dated it from the day before it was made, for ten years. Such a one is replaced
 * only while it is invalid. Since the clock may be what is wrong, it is set aside for a day, and
 * comes back if a corrected clock finds it valid. */
#include "common/tls/selfsigned.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/tls/tls.h"

#define ORGANISATION "ELX MQTT Broker"
#define VALID_FROM "19700101000000Z"
#define VALID_UNTIL "99991231235959Z" /* no end: RFC 5280, 4.1.2.5 */
#define ASIDE_SUFFIX ".replaced"
/* 2026 began. A clock that says less has not been set. */
#define KNOWN_PAST_MS INT64_C(1767225600000)

enum {
    KEY_BITS = 2048, /* RSA: some devices accept nothing else */
    SERIAL_BITS = 127,
    DAY_MS = 24 * 60 * 60 * 1000,
    MAX_FILE_SIZE = 1 << 20,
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

static bool fits(const X509 *certificate, const EVP_PKEY *key, const GENERAL_NAMES *names)
{
    return key && X509_check_private_key(certificate, key) == 1 && has_names(certificate, names);
}

struct dates {
    int64_t from_ms;
    int64_t until_ms;
};

static struct dates dates_of(const X509 *certificate)
{
    struct dates dates = { 0 };
    clock_from_asn1(X509_get0_notBefore(certificate), &dates.from_ms);
    clock_from_asn1(X509_get0_notAfter(certificate), &dates.until_ms);
    return dates;
}

static bool is_out_of_date(const X509 *certificate)
{
    struct dates dates = dates_of(certificate);
    int64_t now_ms = clock_utc_ms();
    if (now_ms < KNOWN_PAST_MS)
        return dates.until_ms < KNOWN_PAST_MS;
    return now_ms < dates.from_ms || now_ms >= dates.until_ms;
}

/* Not on its first day, which passed before it was made: one that was dated ahead must not come
 * back merely because its time has come. */
static bool was_dated_rightly(const X509 *certificate)
{
    struct dates dates = dates_of(certificate);
    int64_t now_ms = clock_utc_ms();
    return now_ms >= KNOWN_PAST_MS && now_ms >= dates.from_ms + DAY_MS && now_ms < dates.until_ms;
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
              ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), VALID_FROM) &&
              ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), VALID_UNTIL) &&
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
    bool found = file_read(path, MAX_FILE_SIZE, &text, fault);
    if (found) {
        BIO *pem = BIO_new_mem_buf(text.ptr, (int)text.len);
        *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, "");
        BIO_free(pem);
    }
    buf_deinit(&text);
    return found || fault->code == FAULT_NOT_FOUND;
}

static char *aside_path(const struct config_tls *config)
{
    return mem_printf("%s" ASIDE_SUFFIX, config->cert);
}

static bool copy_file(const char *from, const char *to, struct fault *fault)
{
    struct buf text = { 0 };
    bool ok =
        file_read(from, MAX_FILE_SIZE, &text, fault) && file_replace(to, buf_bytes(&text), fault);
    buf_deinit(&text);
    return ok;
}

static void remove_file(const char *path)
{
    uv_fs_t request;
    uv_fs_unlink(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
}

/* For a certificate of ours that fits the key and the names. */
static bool mend_dates(const struct config_tls *config, const X509 *current, EVP_PKEY **key,
                       GENERAL_NAMES *names, struct fault *fault)
{
    char *aside = aside_path(config);
    struct fault ignored;
    X509 *replaced = tls_read_certificate(aside, &ignored);
    bool ok = true;
    if (replaced && fits(replaced, *key, names) && was_dated_rightly(replaced)) {
        ok = copy_file(aside, config->cert, fault);
        if (ok) {
            remove_file(aside);
            log_info("the clock was corrected, so the earlier %s is back in use", config->cert);
        }
    } else if (is_out_of_date(current)) {
        ok = copy_file(config->cert, aside, fault) && issue(config, key, names, fault);
        if (ok)
            log_warn("%s was not valid at this date; give clients the new one", config->cert);
    }
    X509_free(replaced);
    free(aside);
    return ok;
}

/* At a start, dates that cannot be mended stop nothing: selfsigned_review() tries again. */
static bool provide(const struct config_tls *config, bool starting, struct fault *fault)
{
    GENERAL_NAMES *names = alternative_names(&config->hosts);
    if (!names)
        return openssl_failed(fault);
    struct fault ignored;
    X509 *current = tls_read_certificate(config->cert, &ignored);
    EVP_PKEY *key = NULL;
    bool ok = read_key(config->key, &key, fault);
    if (ok && (!current || is_ours(current))) {
        bool usable = current && fits(current, key, names);
        ERR_clear_error();
        if (usable)
            ok = mend_dates(config, current, &key, names, fault) || starting;
        else if (starting)
            ok = issue(config, &key, names, fault);
    }
    ERR_clear_error();
    X509_free(current);
    EVP_PKEY_free(key);
    GENERAL_NAMES_free(names);
    return ok;
}

bool selfsigned_ensure(const struct config_tls *config, struct fault *fault)
{
    return provide(config, true, fault);
}

void selfsigned_review(struct selfsigned_review *review, const struct config *config,
                       const struct tls_server *server)
{
    if (!config->tls.self_signed)
        return;
    char *aside = aside_path(&config->tls);
    int64_t now_ms = clock_monotonic_ms();
    bool has_aside = file_exists(aside);
    if (!has_aside || !review->aside_until_ms)
        review->aside_until_ms = has_aside ? now_ms + DAY_MS : 0;
    else if (now_ms >= review->aside_until_ms)
        remove_file(aside);
    free(aside);

    const X509 *in_use = SSL_CTX_get0_certificate(tls_server_context(server));
    if (!has_aside && !(is_out_of_date(in_use) && is_ours(in_use)))
        return;
    struct fault fault;
    struct os_lock *lock = os_lock_directory(config->data_dir, &fault);
    bool ok = lock && provide(&config->tls, false, &fault);
    os_unlock(lock);
    if (!ok && !review->failing)
        log_warn("cannot renew the self-signed certificate: %s", fault.message);
    review->failing = !ok;
}
