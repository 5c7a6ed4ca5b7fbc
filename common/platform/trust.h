#pragma once

#include <openssl/x509.h>

/* Adds the certificate authorities that the operating system trusts. */
void trust_add_system(X509_STORE *store);
