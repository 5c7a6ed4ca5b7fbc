#include "adminsrv/http/etag.h"

#include <stdio.h>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/state/state.h"
#include "common/text/jsonx.h"

enum { TAG_BYTES = 16 };

struct adm_etag adm_etag_of(const struct adm_request *request, struct json_object *stored)
{
    char key[PASSWORD_SECRET_SIZE];
    adm_state_etag_key(request->app->state, key);
    struct bytes text = jsonx_print(stored);
    unsigned char mac[EVP_MAX_MD_SIZE] = { 0 };
    HMAC(EVP_sha256(), key, (int)strlen(key), text.ptr, text.len, mac, NULL);
    json_object_put(stored);

    char hex[2 * TAG_BYTES + 1];
    struct adm_etag tag;
    OPENSSL_buf2hexstr_ex(hex, sizeof hex, NULL, mac, TAG_BYTES, '\0');
    (void)snprintf(tag.text, sizeof tag.text, "\"%s\"", hex);
    return tag;
}

/* A tag counts even as W/"...", which is what a proxy that compresses makes of it. */
bool adm_etag_check(const struct adm_request *request, struct adm_etag tag, struct fault *fault)
{
    const char *tags = adm_header(request, "If-Match");
    return !tags || strcmp(tags, "*") == 0 || strstr(tags, tag.text) ||
           fault_set(fault, FAULT_CHANGED, "If-Match: this has been changed since it was read");
}

void adm_etag_reply(struct adm_reply *reply, struct adm_etag tag)
{
    bytes_copy_text(reply->etag, sizeof reply->etag, bytes_str(tag.text));
}
