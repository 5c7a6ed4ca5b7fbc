/* A change of random bytes seldom leaves JSON readable, and then it tests json-c alone. So most
 * mutations here replace one string, number or literal, and leave the text around it as it is. */
#include <ctype.h>

#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum { GROWTH = 32 };

static const char *const oddities[] = {
    "null",
    "true",
    "false",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e300",
    "NaN",
    "-Infinity",
    "65535",
    "65536",
    "4294967295",
    "4294967296",
    "9007199254740991",
    "9223372036854775807",
    "18446744073709551615",
    "[]",
    "[null]",
    "[0]",
    "[\"\"]",
    "[{}]",
    "{}",
    "\"\"",
    "\"#\"",
    "\"+\"",
    "\"$share/g/#\"",
    "\"\\u0000\"",
    "\"a\\u0000b\"",
    "\"\\ud800\"",
    "\"\xed\xa0\x80\"",
    "\"\\n\"",
    "\"9999-12-31T23:59:59-23:59\"",
    "\"0001-01-01T00:00:00Z\"",
};

/* The first token at or after from; empty if there is none. */
static struct bytes token_at(struct bytes text, size_t from)
{
    while (from < text.len && text.ptr[from] != '"' && !isalnum(text.ptr[from]))
        from++;
    size_t end = from;
    if (from < text.len && text.ptr[from] == '"') {
        for (end++; end < text.len && text.ptr[end] != '"'; end++)
            end += text.ptr[end] == '\\';
        end = end < text.len ? end + 1 : text.len;
    } else {
        while (end < text.len && (isalnum(text.ptr[end]) || text.ptr[end] == '.'))
            end++;
    }
    return bytes_of(text.ptr + from, end - from);
}

static struct bytes any_token(struct bytes text, unsigned *seed)
{
    struct bytes chosen = bytes_of(text.ptr, 0);
    unsigned seen = 0;
    for (struct bytes token = token_at(text, 0); token.len;
         token = token_at(text, (size_t)(token.ptr - text.ptr) + token.len)) {
        if ((unsigned)rand_r(seed) % ++seen == 0)
            chosen = token;
    }
    return chosen;
}

static void append_mutated(struct buf *out, struct bytes token)
{
    size_t quote = token.len >= 2 && token.ptr[0] == '"';
    struct bytes inside = bytes_of(token.ptr + quote, token.len - 2 * quote);
    buf_append(out, bytes_of("\"", quote));
    uint8_t *room = buf_reserve(out, inside.len + GROWTH);
    bytes_put(room, inside);
    out->len += LLVMFuzzerMutate(room, inside.len, inside.len + GROWTH);
    buf_append(out, bytes_of("\"", quote));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct bytes text = bytes_of(data, size);
    struct bytes token = any_token(text, &seed);
    int way = rand_r(&seed) % 6;
    if (way < 2 || !token.len)
        return LLVMFuzzerMutate(data, size, max_size);

    size_t start = (size_t)(token.ptr - data);
    struct buf out = { 0 };
    buf_append(&out, bytes_of(data, start));
    if (way == 2)
        buf_append(&out, bytes_str(oddities[(size_t)rand_r(&seed) % ARRAY_LEN(oddities)]));
    else if (way == 3)
        buf_append(&out, any_token(text, &seed));
    else
        append_mutated(&out, token);
    buf_append(&out, bytes_skip(text, start + token.len));

    size = out.len < max_size ? out.len : max_size;
    bytes_put(data, bytes_of(out.ptr, size));
    buf_deinit(&out);
    return size;
}
