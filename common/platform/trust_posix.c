#include "common/platform/trust.h"

void trust_add_system(X509_STORE *store)
{
    X509_STORE_set_default_paths(store);
}
