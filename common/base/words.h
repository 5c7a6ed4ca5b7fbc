/* Tests on text that take it eight bytes at a time, for what every message passes through. */
#pragma once

#include "common/base/bytes.h"

#define WORDS_ONES UINT64_C(0x0101010101010101)

/* Whether test, given eight bytes, sets the top bit of any. A byte may be tested twice. */
__attribute__((always_inline)) static inline bool words_any(struct bytes b,
                                                            uint64_t (*test)(uint64_t word))
{
    uint64_t word;
    uint64_t found = 0;
    if (b.len >= sizeof word) {
        for (size_t at = 0; at + sizeof word < b.len; at += sizeof word) {
            memcpy(&word, b.ptr + at, sizeof word);
            found |= test(word);
        }
        memcpy(&word, b.ptr + b.len - sizeof word, sizeof word);
    } else if (b.len >= 4) {
        uint32_t ends[2];
        memcpy(&ends[0], b.ptr, 4);
        memcpy(&ends[1], b.ptr + b.len - 4, 4);
        word = (uint64_t)ends[0] << 32 | ends[1];
    } else if (b.len) {
        word = b.ptr[0] * WORDS_ONES << 16 | (uint64_t)b.ptr[b.len / 2] << 8 | b.ptr[b.len - 1];
    } else {
        return false;
    }
    return (found | test(word)) & WORDS_ONES << 7;
}

/* A test for one byte. */
static inline uint64_t words_equal(uint64_t word, uint8_t byte)
{
    word ^= byte * WORDS_ONES;
    return (word - WORDS_ONES) & ~word;
}

static inline uint64_t words_unprintable(uint64_t word)
{
    return word | (word + WORDS_ONES) | (word - WORDS_ONES * ' ');
}

/* Whether it is all ASCII, without control characters. */
static inline bool words_printable(struct bytes b)
{
    return !words_any(b, words_unprintable);
}
