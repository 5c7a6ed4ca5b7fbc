/* A borrowed run of bytes. It is not NUL-terminated; an empty one may have a NULL pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *ptr;
    size_t len;
};

#define BYTES(literal) ((struct bytes){ (const uint8_t *)("" literal), sizeof(literal) - 1 })
/* The arguments for printf's "%.*s". */
#define BYTES_ARG(b) (int)(b).len, (b).len ? (const char *)(b).ptr : ""

static inline struct bytes bytes_of(const void *ptr, size_t len)
{
    return (struct bytes){ ptr, len };
}

/* NULL reads as empty. */
static inline struct bytes bytes_str(const char *text)
{
    return bytes_of(text, text ? strlen(text) : 0);
}

/* Drops the first count bytes, which must be there. */
static inline struct bytes bytes_skip(struct bytes b, size_t count)
{
    return count ? bytes_of(b.ptr + count, b.len - count) : b;
}

static inline bool bytes_starts_with(struct bytes b, struct bytes prefix)
{
    return b.len >= prefix.len && (prefix.len == 0 || memcmp(b.ptr, prefix.ptr, prefix.len) == 0);
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.len == b.len && bytes_starts_with(a, b);
}

static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* How many bytes at their starts are the same. */
static inline size_t bytes_common_prefix(struct bytes a, struct bytes b)
{
    size_t most = a.len < b.len ? a.len : b.len;
    size_t len = 0;
    while (len + 8 <= most && memcmp(a.ptr + len, b.ptr + len, 8) == 0)
        len += 8;
    if (most >= 8 && len + 8 > most && memcmp(a.ptr + most - 8, b.ptr + most - 8, 8) == 0)
        return most;
    while (len < most && a.ptr[len] == b.ptr[len])
        len++;
    return len;
}

static inline bool bytes_has(struct bytes b, uint8_t byte)
{
    return b.len && memchr(b.ptr, byte, b.len);
}

/* Copies b to out and returns the end of the copy. */
static inline uint8_t *bytes_put(uint8_t *out, struct bytes b)
{
    if (b.len)
        memcpy(out, b.ptr, b.len);
    return out + b.len;
}

/* A NUL-terminated copy, released with free(). */
char *bytes_dup(struct bytes b);

/* Well-formed UTF-8 without U+0000, as MQTT requires of its strings. */
bool bytes_is_text(struct bytes b);

/* Copies as much of b as fits in size bytes with a NUL, cutting between characters and writing
 * '?' for a byte that is not text. Returns the length. */
size_t bytes_copy_text(char *out, size_t size, struct bytes b);

/* Both hashes are XXH3 under a secret that each process draws at its start, so a client cannot
 * choose keys that collide, and no result may be stored or sent. To hash several fields, pass each
 * result to the next call. */

/* For tables, which then compare the keys. */
uint64_t bytes_hash(struct bytes b, uint64_t salt);

struct hash128 {
    uint64_t low;
    uint64_t high;
};

#define HASH128_START ((struct hash128){ 0, 0 })

/* Wide enough to stand in for a key that is not kept. */
struct hash128 bytes_hash128(struct bytes b, struct hash128 seed);

static inline bool hash128_equal(struct hash128 a, struct hash128 b)
{
    return a.low == b.low && a.high == b.high;
}
