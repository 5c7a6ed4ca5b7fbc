#include "common/base/bytes.h"

#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"

char *bytes_dup(struct bytes b)
{
    uint8_t *copy = mem_alloc(b.len + 1);
    *bytes_put(copy, b) = 0;
    return (char *)copy;
}

static uint64_t load64(const uint8_t *ptr)
{
    uint64_t word;
    memcpy(&word, ptr, sizeof word);
    return word;
}

/* The length of the well-formed multi-byte sequence that b starts with, or 0. */
static size_t sequence_len(struct bytes b)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    uint8_t lead = b.ptr[0];
    size_t len = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || len > b.len)
        return 0;
    uint32_t point = lead & (0x7FU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((b.ptr[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (b.ptr[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < smallest[len] || point > 0x10FFFF || surrogate ? 0 : len;
}

bool bytes_is_text(struct bytes b)
{
    const uint64_t ones = 0x0101010101010101U;
    while (b.len) {
        size_t step = 1;
        /* Every topic passes through here, so runs of plain ASCII go eight bytes at a time. */
        if (b.len >= 8 && !((load64(b.ptr) | (load64(b.ptr) - ones)) & ones << 7))
            step = 8;
        else if (b.ptr[0] == 0 || b.ptr[0] >= 0x80)
            step = sequence_len(b);
        if (!step)
            return false;
        b = bytes_skip(b, step);
    }
    return true;
}

size_t bytes_copy_text(char *out, size_t size, struct bytes b)
{
    size_t len = 0;
    while (b.len) {
        size_t valid = b.ptr[0] && b.ptr[0] < 0x80 ? 1 : sequence_len(b);
        struct bytes character = valid ? bytes_of(b.ptr, valid) : BYTES("?");
        if (len + character.len >= size)
            break;
        bytes_put((uint8_t *)out + len, character);
        len += character.len;
        b = bytes_skip(b, character.len);
    }
    out[len] = 0;
    return len;
}

static uint64_t hash_seed[3];

__attribute__((constructor)) static void seed_hash(void)
{
    if (uv_random(NULL, NULL, hash_seed, sizeof hash_seed, 0, NULL) != 0)
        abort();
}

static uint64_t fold_product(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ __builtin_bswap64(__builtin_bswap64(a) * __builtin_bswap64(b));
#endif
}

/* Both factors of every product hold a secret, so input cannot be chosen to zero either. */
uint64_t bytes_hash(struct bytes b, uint64_t salt)
{
    uint64_t state = fold_product(salt ^ hash_seed[0], b.len ^ hash_seed[2]);
    for (; b.len > 16; b = bytes_skip(b, 16))
        state = fold_product(load64(b.ptr) ^ hash_seed[1], load64(b.ptr + 8) ^ state);

    uint64_t first = 0;
    uint64_t last = 0;
    if (b.len >= 8) {
        first = load64(b.ptr);
        last = load64(b.ptr + b.len - 8);
    } else {
        for (size_t i = 0; i < b.len; i++)
            first = first << 8 | b.ptr[i];
    }
    return fold_product(fold_product(first ^ hash_seed[1], last ^ state), 0x9E3779B97F4A7C15U);
}
