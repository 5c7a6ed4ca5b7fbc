/* Numbers in seven bits a byte, lowest first, with the top bit set on all but the last. */
#pragma once

#include "common/base/bytes.h"

enum { BK_VARINT_MAX = 10 };

/* Returns the end of what it wrote. */
static inline uint8_t *bk_varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline bool bk_varint_take(struct bytes *in, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < in->len && i < BK_VARINT_MAX; i++) {
        value |= (uint64_t)(in->ptr[i] & 0x7f) << (7 * i);
        if (in->ptr[i] < 0x80) {
            *in = bytes_skip(*in, i + 1);
            *out = value;
            return true;
        }
    }
    return false;
}
