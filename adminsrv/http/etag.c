#include "adminsrv/http/etag.h"

#include <stdio.h>

#include "common/jsonx.h"

struct adm_etag adm_etag_of(struct json_object *shown)
{
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    struct adm_etag tag;
    password_hash_token(jsonx_print(shown), hash);
    (void)snprintf(tag.text, sizeof tag.text, "\"%s\"", hash);
    return tag;
}

/* A tag counts even as W/"...", which is what a proxy that compresses makes of it. */
bool adm_etag_check(const struct adm_request *request, struct json_object *shown,
                    struct fault *fault)
{
    const char *tags = adm_header(request, "If-Match");
    bool matches = !tags || strcmp(tags, "*") == 0 || strstr(tags, adm_etag_of(shown).text);
    json_object_put(shown);
    return matches ||
           fault_set(fault, FAULT_CHANGED, "If-Match: this has been changed since it was read");
}
