/* These come first: OpenSSL takes back the names that wincrypt.h defines, such as X509_NAME. */
#include <winsock2.h>

#include <wincrypt.h>

#include "common/platform/trust.h"

void trust_add_system(X509_STORE *store)
{
    HCERTSTORE roots = CertOpenSystemStoreW(0, L"ROOT");
    if (!roots)
        return;
    for (const CERT_CONTEXT *root = NULL; (root = CertEnumCertificatesInStore(roots, root));) {
        const unsigned char *der = root->pbCertEncoded;
        X509 *certificate = d2i_X509(NULL, &der, (long)root->cbCertEncoded);
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    CertCloseStore(roots, 0);
}
