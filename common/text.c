#include "common/text.h"

#include <openssl/asn1.h>

/* DEL, the C1 controls, and the characters that break a line or reorder it on display. */
static bool is_unsafe_point(unsigned long point)
{
    return (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
           (point >= 0x2066 && point <= 0x2069);
}

static void escape_byte(struct buf *out, uint8_t byte)
{
    static const char *const short_forms[] = { ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r" };
    if (byte <= '\r' && short_forms[byte])
        buf_append(out, bytes_str(short_forms[byte]));
    else
        buf_printf(out, "\\x%02x", byte);
}

/* Appends the first character of text, and returns its length. */
static size_t escape_character(struct buf *out, struct bytes text, bool quoted)
{
    unsigned long point = 0;
    int len = UTF8_getc(text.ptr, text.len < 4 ? (int)text.len : 4, &point);
    if (len <= 0 || point < ' ' || !bytes_is_text(bytes_of(text.ptr, len))) {
        escape_byte(out, text.ptr[0]);
        return 1;
    }
    if (quoted && (point == '"' || point == '\\'))
        buf_append(out, BYTES("\\"));
    if (is_unsafe_point(point))
        buf_printf(out, "\\u%04lx", point);
    else
        buf_append(out, bytes_of(text.ptr, len));
    return len;
}

void text_escape(struct buf *out, struct bytes text, bool quoted)
{
    if (quoted)
        buf_append(out, BYTES("\""));
    while (text.len)
        text = bytes_skip(text, escape_character(out, text, quoted));
    if (quoted)
        buf_append(out, BYTES("\""));
}
