#include "brokerd/web/curl.h"

#include <stdlib.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X) X(curl_easy_init) X(curl_easy_setopt) X(curl_slist_append)
LIBRARY(libcurl, FUNCTIONS);

CURL *bk_curl_new(const char *ca, uint32_t timeout_ms, char error[CURL_ERROR_SIZE],
                  struct fault *fault)
{
    if (!library_load(&libcurl.library, fault))
        return NULL;
    CURL *curl = mem_checked(libcurl.curl_easy_init());
    libcurl.curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* secrets do not follow http_proxy */
    libcurl.curl_easy_setopt(curl, CURLOPT_USERAGENT, "elxmqttbroker/" ELX_VERSION);
    libcurl.curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
    if (ca && *ca) {
        struct curl_blob blob = { (void *)ca, strlen(ca), CURL_BLOB_COPY };
        libcurl.curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
        libcurl.curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        libcurl.curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    } else {
        libcurl.curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
    }
    return curl;
}

struct curl_slist *bk_curl_headers(const struct auth_pairs *configured, const char *content_type)
{
    struct curl_slist *list = libcurl.curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; i < configured->count; i++) {
        const struct auth_pair *header = &configured->items[i];
        /* "Name;" is how libcurl spells an empty header. */
        char *line = mem_printf("%s%s%s", header->name, *header->value ? ": " : ";", header->value);
        list = libcurl.curl_slist_append(list, line);
        content_type = strcasecmp(header->name, "Content-Type") == 0 ? NULL : content_type;
        free(line);
    }
    char *type = content_type ? mem_printf("Content-Type: %s", content_type) : NULL;
    list = type ? libcurl.curl_slist_append(list, type) : list;
    free(type);
    return list;
}
