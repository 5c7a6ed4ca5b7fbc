#include "brokerd/auth/jwt/token.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/text/base64.h"
#include "common/text/jsonx.h"

struct bytes bk_token_of(const struct auth_config *config, const struct bk_login *login)
{
    return config->jwt.from == AUTH_TOKEN_IN_USERNAME ? login->username : login->password;
}

/* The length of the string that opens at text; 0 if it holds a NUL, at which json-c would cut a
 * key short, or has no end. */
static size_t string_length(const char *text)
{
    for (const char *at = text + 1; *at; at++) {
        if (*at == '"')
            return (size_t)(at + 1 - text);
        if (strncmp(at, "\\u0000", 6) == 0)
            return 0;
        at += *at == '\\' && at[1];
    }
    return 0;
}

/* Whether the len characters at text are one number, and more than json-c can hold. */
static bool is_too_large(const char *text, size_t len)
{
    char *end = NULL;
    errno = 0;
    (void)strtoll(text, &end, 10);
    if (end == text + len)
        return errno == ERANGE;
    return isinf(strtod(text, &end)) && end == text + len;
}

/* json-c reads every integer past 64 bits as the same one, which would give two subjects one name.
 */
static bool quote_large_numbers(const char *text, struct buf *out)
{
    while (*text) {
        bool is_number = *text == '-' || isdigit((unsigned char)*text);
        size_t len = is_number ? strspn(text, "0123456789+-.eE") : 1;
        if (*text == '"')
            len = string_length(text);
        if (!len)
            return false;
        struct bytes quote = is_number && is_too_large(text, len) ? BYTES("\"") : BYTES("");
        buf_append(out, quote);
        buf_append(out, bytes_of(text, len));
        buf_append(out, quote);
        text += len;
    }
    return true;
}

static struct json_object *read_object(struct bytes encoded)
{
    struct buf text = { 0 };
    struct buf exact = { 0 };
    struct fault fault;
    struct json_object *object = NULL;
    if (base64_decode_url(encoded, &text) && bytes_is_text(buf_bytes(&text))) {
        *BUF_PUSH(&text, char) = 0;
        if (quote_large_numbers((const char *)text.ptr, &exact))
            object = jsonx_parse(buf_bytes(&exact), &fault);
    }
    buf_deinit(&text);
    buf_deinit(&exact);
    if (json_object_is_type(object, json_type_object))
        return object;
    json_object_put(object);
    return NULL;
}

/* Takes what comes before the next dot off *rest. False if there is no dot. */
static bool take_part(struct bytes *rest, struct bytes *part)
{
    const uint8_t *dot = rest->len ? memchr(rest->ptr, '.', rest->len) : NULL;
    if (!dot)
        return false;
    *part = bytes_of(rest->ptr, (size_t)(dot - rest->ptr));
    *rest = bytes_skip(*rest, part->len + 1);
    return true;
}

struct json_object *bk_token_header(struct bytes token)
{
    struct bytes header;
    return take_part(&token, &header) ? read_object(header) : NULL;
}

/* RFC 7515, 5.2: libjwt would pass a signature with anything after it. Some issuers pad. */
static bool is_base64url(struct bytes part)
{
    for (int i = 0; i < 2 && part.len && part.ptr[part.len - 1] == '='; i++)
        part.len--;
    for (size_t i = 0; i < part.len; i++) {
        if (!isalnum(part.ptr[i]) && part.ptr[i] != '-' && part.ptr[i] != '_')
            return false;
    }
    return true;
}

struct json_object *bk_token_claims(struct bytes token)
{
    struct bytes header;
    struct bytes claims;
    bool is_whole = take_part(&token, &header) && take_part(&token, &claims) &&
                    is_base64url(header) && is_base64url(claims) && is_base64url(token);
    return is_whole ? read_object(claims) : NULL;
}
