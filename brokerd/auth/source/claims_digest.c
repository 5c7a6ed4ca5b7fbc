/* The digest is over a form of our own, since a library's way of printing JSON may change. */
#include "brokerd/auth/source/claims_digest.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* A login's own ids, such as sid, last through a refresh and may be all that tells two apart. */
static bool changes_at_refresh(const char *claim)
{
    static const char *const claims[] = {
        "exp", "nbf", "iat", "jti", "nonce", "at_hash", "c_hash"
    };
    for (size_t i = 0; i < ARRAY_LEN(claims); i++) {
        if (strcmp(claim, claims[i]) == 0)
            return true;
    }
    return false;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_text(struct buf *out, struct bytes text)
{
    buf_printf(out, "\"%zu:", text.len);
    buf_append(out, text);
}

static void put_value(struct buf *out, struct json_object *value);

/* NOLINTNEXTLINE(misc-no-recursion): JSONX_MAX_DEPTH bounds it */
static void put_object(struct buf *out, struct json_object *object, bool is_top)
{
    struct buf keys = { 0 };
    json_object_object_foreach (object, key, member) {
        (void)member;
        if (!is_top || !changes_at_refresh(key))
            *BUF_PUSH(&keys, const char *) = key;
    }
    const char **sorted = BUF_ITEMS(&keys, const char *);
    size_t count = BUF_COUNT(&keys, const char *);
    if (count)
        qsort((void *)sorted, count, sizeof *sorted, compare_keys);
    buf_printf(out, "{%zu:", count);
    for (size_t i = 0; i < count; i++) {
        put_text(out, bytes_str(sorted[i]));
        put_value(out, jsonx_get(object, sorted[i]));
    }
    buf_deinit(&keys);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_value(struct buf *out, struct json_object *value)
{
    switch (json_object_get_type(value)) {
    case json_type_null:
        buf_printf(out, "null;");
        break;
    case json_type_boolean:
        buf_printf(out, "%s;", json_object_get_boolean(value) ? "true" : "false");
        break;
    case json_type_int:
        buf_printf(out, "%lld;", (long long)json_object_get_int64(value));
        break;
    case json_type_double:
        buf_printf(out, "%.17g;", json_object_get_double(value));
        break;
    case json_type_string:
        put_text(out, jsonx_bytes(value));
        break;
    case json_type_array:
        buf_printf(out, "[%zu:", json_object_array_length(value));
        for (size_t i = 0; i < json_object_array_length(value); i++)
            put_value(out, json_object_array_get_idx(value, i));
        break;
    case json_type_object:
        put_object(out, value, false);
        break;
    }
}

void bk_claims_digest(struct json_object *claims, uint8_t out[BK_CLAIMS_DIGEST_SIZE])
{
    struct buf form = { 0 };
    put_object(&form, claims, true);
    if (!SHA256(form.ptr, form.len, out))
        abort();
    buf_deinit(&form);
}
