/* A growing byte buffer. A zeroed one is empty and holds no memory. */
#pragma once

#include "common/base/bytes.h"

struct buf {
    uint8_t *ptr;
    size_t len;
    size_t cap;
};

/* Leaves b empty and usable. */
void buf_deinit(struct buf *b);

/* Makes room for count more bytes and returns where they go; len is unchanged. */
uint8_t *buf_reserve(struct buf *b, size_t count);
void buf_append(struct buf *b, struct bytes data);
/* Keeps a NUL after the text, outside len. */
void buf_printf(struct buf *b, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Removes the first count bytes. */
void buf_consume(struct buf *b, size_t count);

static inline struct bytes buf_bytes(const struct buf *b)
{
    return bytes_of(b->ptr, b->len);
}

/* Adds count unset bytes and returns them. */
static inline void *buf_extend(struct buf *b, size_t count)
{
    uint8_t *start = b->ptr && count <= b->cap - b->len ? b->ptr + b->len : buf_reserve(b, count);
    b->len += count;
    return start;
}

/* A buffer as an array of one type. */
#define BUF_ITEMS(b, type) ((type *)(void *)(b)->ptr)
#define BUF_COUNT(b, type) ((b)->len / sizeof(type))
#define BUF_PUSH(b, type) ((type *)buf_extend(b, sizeof(type)))
