#include "proto-ipc/query/unescape.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ESCAPE_LEN = 6, HIGH = 0xD800, LOW = 0xDC00, SURROGATES = 0x400, REPLACEMENT = 0xFFFD };

static uint32_t unit_at(const char *escape)
{
    char digits[5] = { 0 };
    memcpy(digits, escape + 2, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Takes one \u escape, or a pair of them, off *at. */
static uint32_t take_character(const char **at)
{
    uint32_t first = unit_at(*at);
    *at += ESCAPE_LEN;
    uint32_t second = strncmp(*at, "\\u", 2) == 0 ? unit_at(*at) : 0;
    if (first - HIGH < SURROGATES && second - LOW < SURROGATES) {
        *at += ESCAPE_LEN;
        return 0x10000 + (first - HIGH) * SURROGATES + (second - LOW);
    }
    return first == 0 || first - HIGH < 2 * SURROGATES ? REPLACEMENT : first;
}

static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[] = { 0, 0xC0, 0xE0, 0xF0 };
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3F));
    return out;
}

void query_unescape_json(char *json)
{
    char *out = strchr(json, '\\');
    if (!out)
        return;
    for (const char *at = out; *at;) {
        const char *start = at;
        uint32_t character = 0;
        if (at[0] == '\\' && at[1] == 'u') {
            character = take_character(&at);
        } else {
            character = at[0] == '\\' && at[1] == '/' ? '/' : 0;
            at += *at == '\\' ? 2 : 1;
        }
        if (character >= ' ' && character != '"' && character != '\\')
            out = put_utf8(out, character);
        else
            while (start < at)
                *out++ = *start++;
    }
    *out = 0;
}
