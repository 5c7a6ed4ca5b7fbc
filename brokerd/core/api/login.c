#include "brokerd/core/api/login.h"

#include "common/base/mem.h"

const char *bk_source_name(enum bk_source source)
{
    static const char *const names[] = {
        [BK_SOURCE_ANONYMOUS] = "anonymous",
        [BK_SOURCE_BUILTIN] = "builtin",
        [BK_SOURCE_SQL] = "sql",
        [BK_SOURCE_JWT] = "jwt",
        [BK_SOURCE_HTTP] = "http",
        [BK_SOURCE_CERTIFICATE] = "certificate",
        [BK_SOURCE_BROKER] = "broker",
    };
    return (size_t)source < ARRAY_LEN(names) ? names[source] : "unknown";
}
