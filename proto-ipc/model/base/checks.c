#include "proto-ipc/model/base/checks.h"

#include <ctype.h>

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/base/address.h"
#include "common/mqtt/topic.h"

bool check_filter(const char *text, struct fault *fault)
{
    if (topic_filter_valid(bytes_str(text)))
        return true;
    for (const char *at = strpbrk(text, "+#"); at; at = strpbrk(at + 1, "+#")) {
        bool starts_level = at == text || at[-1] == '/';
        if (!starts_level || (at[1] && at[1] != '/'))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "'%c' at position %td must fill a whole level", *at, at - text + 1);
        if (*at == '#' && at[1])
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "'#' at position %td must be the last level", at - text + 1);
    }
    return fault_set(fault, FAULT_INVALID_INPUT, "must be 1 to %d bytes long", TOPIC_MAX_LEN);
}

bool check_no_wildcard(const char *text, struct fault *fault)
{
    const char *at = strpbrk(text, "+#");
    return !at || fault_set(fault, FAULT_INVALID_INPUT,
                            "must not hold the wildcard '%c' (position %td)", *at, at - text + 1);
}

bool check_host(const char *text, struct fault *fault)
{
    struct address ip;
    if (address_parse_ip(&ip, text))
        return true;
    if (!*text)
        return fault_set(fault, FAULT_INVALID_INPUT, "the host is missing at position 1");
    for (const char *at = text; *at; at++) {
        bool label_empty = *at == '.' && (at == text || at[-1] == '.');
        if (label_empty || !(isalnum((unsigned char)*at) || strchr("-_.", *at)))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "is not a host name or IP address: see position %td", at - text + 1);
    }
    return true;
}

static X509 *first_certificate(const char *text)
{
    BIO *in = BIO_new_mem_buf(text, -1);
    X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, "");
    BIO_free(in);
    return certificate;
}

bool check_no_private_key(const char *text, struct fault *fault)
{
    return !strstr(text, "PRIVATE KEY-----") ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "must not hold a private key, since it is shown unmasked; take that part out");
}

bool check_certificates(const char *text, struct fault *fault)
{
    if (!check_no_private_key(text, fault))
        return false;
    BIO *in = BIO_new_mem_buf(text, -1);
    size_t count = 0;
    for (X509 *certificate; (certificate = PEM_read_bio_X509(in, NULL, NULL, "")); count++)
        X509_free(certificate);
    /* The end of the text is an error too, and only the reason tells it from damage. */
    bool ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(in);
    if (count && !ended)
        return fault_set(fault, FAULT_INVALID_INPUT, "certificate %zu is damaged", count + 1);
    return count ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "must be the text of a PEM certificate, from -----BEGIN CERTIFICATE-----");
}

bool check_key(const char *text, const char *certificates, struct fault *fault)
{
    BIO *in = BIO_new_mem_buf(text, -1);
    /* The empty pass phrase keeps OpenSSL from asking a terminal for one. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(in, NULL, NULL, "");
    X509 *certificate = first_certificate(certificates);
    bool good = false;
    if (!key)
        fault_format(fault, FAULT_INVALID_INPUT,
                     "must be the text of a PEM private key without a pass phrase");
    else if (!certificate || X509_check_private_key(certificate, key) != 1)
        fault_format(fault, FAULT_INVALID_INPUT, "does not belong to the certificate");
    else
        good = true;
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(in);
    ERR_clear_error();
    return good;
}
