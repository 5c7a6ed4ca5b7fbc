#include "proto-ipc/model/auth_http.h"

#include <ctype.h>
#include <strings.h>

#include "proto-ipc/model/auth_fields.h"
#include "proto-ipc/model/auth_mask.h"
#include "proto-ipc/model/checks.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

/* Whether text has a control character, or one of those listed. */
static bool has_any(const char *text, const char *listed)
{
    while (*text && !iscntrl((unsigned char)*text) && !strchr(listed, *text))
        text++;
    return *text != 0;
}

static bool is_web_address(const char *url)
{
    const char *host = strstr(url, "://");
    return (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
           strcspn(host + 3, "/?#") > 0 && !has_any(url, " ");
}

static bool finish(void *value, struct fault *fault)
{
    const struct auth_http *http = &((struct auth_config *)value)->http;
    if (!is_web_address(http->url))
        return invalid(fault, "url: must be an http:// or https:// address without blanks");
    if (auth_url_has_unescaped_password(http->url))
        return invalid(fault, "url: a /, ? or # in its password must be percent-encoded");
    for (size_t i = 0; i < http->headers.count; i++) {
        const struct auth_pair *header = &http->headers.items[i];
        if (!header->name[0] || has_any(header->name, " :;") || has_any(header->value, ""))
            return invalid(fault, "headers.%s: is not a valid HTTP header", header->name);
    }
    return true;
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
