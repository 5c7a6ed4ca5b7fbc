#include "common/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"

void buf_deinit(struct buf *b)
{
    free(b->ptr);
    *b = (struct buf){ 0 };
}

uint8_t *buf_reserve(struct buf *b, size_t count)
{
    if (!b->ptr || count > b->cap - b->len) {
        size_t needed = b->len + count;
        size_t grown = b->cap + b->cap / 2 + 64;
        b->cap = needed > grown ? needed : grown;
        b->ptr = mem_realloc(b->ptr, b->cap);
    }
    return b->ptr + b->len;
}

void buf_append(struct buf *b, struct bytes data)
{
    bytes_put(buf_reserve(b, data.len), data);
    b->len += data.len;
}

void buf_printf(struct buf *b, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len < 0)
        return;
    va_start(args, format);
    (void)vsnprintf((char *)buf_reserve(b, (size_t)len + 1), (size_t)len + 1, format, args);
    va_end(args);
    b->len += (size_t)len;
}

void buf_consume(struct buf *b, size_t count)
{
    b->len -= count;
    if (count && b->len)
        memmove(b->ptr, b->ptr + count, b->len);
}
