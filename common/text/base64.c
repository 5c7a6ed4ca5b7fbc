#include "common/text/base64.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>

#include "common/base/mem.h"

char *base64_encode(struct bytes data)
{
    uint8_t *text = mem_alloc((data.len + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, data.ptr, (int)data.len);
    return (char *)text;
}

/* OpenSSL reads a misplaced '=' as zero bits and stops quietly at '-', so it is given nothing but
 * digits. Line breaks, which the base64 command writes, are dropped. */
static bool collect_digits(struct bytes text, struct buf *digits)
{
    size_t padding = 0;
    uint8_t *next = buf_reserve(digits, text.len + 3);
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (c == '=')
            padding++;
        else if (!padding && (isalnum(c) || c == '+' || c == '/'))
            next[digits->len++] = c;
        else if (c != '\r' && c != '\n')
            return false;
    }
    return digits->len % 4 != 1 && (!padding || padding == (4 - digits->len % 4) % 4);
}

bool base64_decode(struct bytes text, struct buf *out)
{
    struct buf digits = { 0 };
    bool ok = text.len < INT_MAX - 3 && collect_digits(text, &digits);
    if (ok && digits.len) {
        size_t len = digits.len * 3 / 4;
        buf_append(&digits, bytes_of("==", (4 - digits.len % 4) % 4));
        ok = EVP_DecodeBlock(buf_reserve(out, len + 2), digits.ptr, (int)digits.len) >= 0;
        out->len += ok ? len : 0;
    }
    buf_deinit(&digits);
    return ok;
}

bool base64_decode_url(struct bytes text, struct buf *out)
{
    struct buf standard = { 0 };
    buf_append(&standard, text);
    for (size_t i = 0; i < standard.len; i++) {
        if (standard.ptr[i] == '-' || standard.ptr[i] == '_')
            standard.ptr[i] = standard.ptr[i] == '-' ? '+' : '/';
    }
    bool ok = base64_decode(buf_bytes(&standard), out);
    buf_deinit(&standard);
    return ok;
}
