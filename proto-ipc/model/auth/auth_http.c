#include "proto-ipc/model/auth/auth_http.h"

#include <ctype.h>
#include <strings.h>

#include "proto-ipc/model/auth/auth_fields.h"
#include "proto-ipc/model/auth/auth_mask.h"
#include "proto-ipc/model/base/checks.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

/* Whether text has a control character, or one of those listed. */
static bool has_any(const char *text, const char *listed)
{
    while (*text && !iscntrl((unsigned char)*text) && !strchr(listed, *text))
        text++;
    return *text != 0;
}

bool auth_http_check_url(const char *url, struct fault *fault)
{
    if ((strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0) ||
        strcspn(strstr(url, "://") + 3, "/?#") == 0 || has_any(url, " "))
        return invalid(fault, "must be an http:// or https:// address without blanks");
    return !auth_url_has_unescaped_password(url) ||
           invalid(fault, "a /, ? or # in its password must be percent-encoded");
}

bool auth_http_check_headers(const struct auth_pairs *headers, struct fault *fault)
{
    for (size_t i = 0; i < headers->count; i++) {
        const struct auth_pair *header = &headers->items[i];
        if (!header->name[0] || has_any(header->name, " :;") || has_any(header->value, ""))
            return invalid(fault, "headers.%s: is not a valid HTTP header", header->name);
    }
    return true;
}

static bool finish(void *value, struct fault *fault)
{
    const struct auth_http *http = &((struct auth_config *)value)->http;
    if (!auth_http_check_url(http->url, fault))
        return fault_within(fault, "url: ");
    return auth_http_check_headers(&http->headers, fault);
}

static const struct field fields[] = {
    { AUTH_FIELD("url", STRING, http.url), .required = true },
    { AUTH_FIELD("headers", PAIRS, http.headers) },
    { AUTH_FIELD("ca", STRING, http.ca), .check = check_no_private_key },
    { AUTH_CACHE_FIELD },
    { AUTH_TIMEOUT_FIELD },
    { 0 },
};

const struct schema auth_http_schema = {
    .fields = fields,
    .size = sizeof(struct auth_config),
    .finish = finish,
};
