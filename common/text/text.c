#include "common/text/text.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <stdlib.h>

#include "common/base/mem.h"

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

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* row[j] is the distance between the first i bytes of a and the first j of b. */
size_t text_distance(const char *a, const char *b)
{
    size_t width = strlen(b) + 1;
    size_t *rows = mem_zalloc(3 * width * sizeof *rows);
    size_t distance = 0;
    for (size_t i = 0, len = strlen(a); i <= len; i++) {
        size_t *row = rows + i % 3 * width;
        const size_t *above = rows + (i + 2) % 3 * width;
        const size_t *two_above = rows + (i + 1) % 3 * width;
        for (size_t j = 0; j < width; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
        distance = row[width - 1];
    }
    free(rows);
    return distance;
}
