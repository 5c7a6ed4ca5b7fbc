#include "common/base/bytes.h"

/* Most keys are so short that a call into the shared library would cost as much as the hash. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/mem.h"
#include "common/base/random.h"

char *bytes_dup(struct bytes b)
{
    uint8_t *copy = mem_alloc(b.len + 1);
    *bytes_put(copy, b) = 0;
    return (char *)copy;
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

/* And none is NUL. */
static bool eight_are_ascii(const uint8_t *bytes)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !((word | (word - ones)) & ones << 7);
}

bool bytes_is_text(struct bytes b)
{
    while (b.len) {
        size_t step = 1;
        if (b.len >= 8 && eight_are_ascii(b.ptr))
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

/* XXH3 with its built-in secret has inputs that collide under every seed. So the whole secret is
 * ours, and a salt, which a client may be able to choose, is hashed as data and not as a seed. */
static _Alignas(64) uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];

__attribute__((constructor)) static void choose_secret(void)
{
    random_fill(secret, sizeof secret);
}

/* Apart, so that short keys do not pay for its stack frame. */
__attribute__((noinline)) static uint64_t hash_long(struct bytes b)
{
    return XXH3_64bits_withSecret(b.ptr, b.len, secret, sizeof secret);
}

__attribute__((flatten)) uint64_t bytes_hash(struct bytes b, uint64_t salt)
{
    uint64_t hash =
        b.len <= 32 ? XXH3_64bits_withSecret(b.ptr, b.len, secret, sizeof secret) : hash_long(b);
    if (!salt)
        return hash;
    const uint64_t both[] = { hash, salt };
    return XXH3_64bits_withSecret(both, sizeof both, secret, sizeof secret);
}

struct hash128 bytes_hash128(struct bytes b, struct hash128 seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSecret(b.ptr, b.len, secret, sizeof secret);
    if (seed.low || seed.high) {
        const uint64_t both[] = { hash.low64, hash.high64, seed.low, seed.high };
        hash = XXH3_128bits_withSecret(both, sizeof both, secret, sizeof secret);
    }
    return (struct hash128){ hash.low64, hash.high64 };
}
