/* For each certificate, an id holds four bytes of its issuer's name hash, and then its serial
 * number in DER. The hash is that of "openssl x509 -issuer_hash", which is the same for all
 * spellings of a name. */
#include "common/tls/revocation.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "common/base/mem.h"

enum { ISSUER_SIZE = 4 };

struct issuer_list {
    uint8_t issuer[ISSUER_SIZE];
    X509_CRL *crl;
};

struct tls_revocations {
    struct buf lists; /* of struct issuer_list */
};

static void put_issuer(uint8_t out[ISSUER_SIZE], const X509_NAME *name)
{
    unsigned long hash = X509_NAME_hash_ex(name, NULL, NULL, NULL);
    for (size_t i = 0; i < ISSUER_SIZE; i++)
        out[i] = (uint8_t)(hash >> 8 * i);
}

void tls_chain_id(const SSL *ssl, struct buf *id)
{
    STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        X509 *certificate = sk_X509_value(chain, i);
        if (i > 0 && X509_get_extension_flags(certificate) & EXFLAG_SS)
            break; /* nobody revokes a root */
        const ASN1_INTEGER *serial = X509_get0_serialNumber(certificate);
        put_issuer(buf_extend(id, ISSUER_SIZE), X509_get_issuer_name(certificate));
        uint8_t *der = buf_extend(id, (size_t)i2d_ASN1_INTEGER(serial, NULL));
        i2d_ASN1_INTEGER(serial, &der);
    }
}

struct tls_revocations *tls_revocations_new(SSL_CTX *context)
{
    struct buf lists = { 0 };
    STACK_OF(X509_OBJECT) *objects = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    for (int i = 0; i < sk_X509_OBJECT_num(objects); i++) {
        X509_CRL *crl = X509_OBJECT_get0_X509_CRL(sk_X509_OBJECT_value(objects, i));
        if (!crl)
            continue;
        struct issuer_list *list = BUF_PUSH(&lists, struct issuer_list);
        put_issuer(list->issuer, X509_CRL_get_issuer(crl));
        list->crl = crl;
        X509_CRL_up_ref(crl);
    }
    if (!lists.len)
        return NULL;
    struct tls_revocations *revocations = mem_alloc(sizeof *revocations);
    revocations->lists = lists;
    return revocations;
}

void tls_revocations_free(struct tls_revocations *revocations)
{
    if (!revocations)
        return;
    for (size_t i = 0; i < BUF_COUNT(&revocations->lists, struct issuer_list); i++)
        X509_CRL_free(BUF_ITEMS(&revocations->lists, struct issuer_list)[i].crl);
    buf_deinit(&revocations->lists);
    free(revocations);
}

static bool is_listed(const struct tls_revocations *revocations, const uint8_t *issuer,
                      const ASN1_INTEGER *serial)
{
    const struct issuer_list *lists = BUF_ITEMS(&revocations->lists, struct issuer_list);
    for (size_t i = 0; i < BUF_COUNT(&revocations->lists, struct issuer_list); i++) {
        if (memcmp(lists[i].issuer, issuer, ISSUER_SIZE) == 0 &&
            X509_CRL_get0_by_serial(lists[i].crl, NULL, serial) == 1)
            return true;
    }
    return false;
}

bool tls_revocations_cover(const struct tls_revocations *revocations, struct bytes id)
{
    bool listed = false;
    while (revocations && !listed && id.len > ISSUER_SIZE) {
        const uint8_t *next = id.ptr + ISSUER_SIZE;
        ASN1_INTEGER *serial = d2i_ASN1_INTEGER(NULL, &next, (long)(id.len - ISSUER_SIZE));
        if (!serial) {
            ERR_clear_error();
            return true; /* a damaged id counts as revoked */
        }
        listed = is_listed(revocations, id.ptr, serial);
        ASN1_INTEGER_free(serial);
        id = bytes_skip(id, (size_t)(next - id.ptr));
    }
    return listed;
}
