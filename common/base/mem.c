#include "common/base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *mem_checked(void *block)
{
    if (!block) {
        (void)fputs("out of memory\n", stderr);
        abort();
    }
    return block;
}

void *mem_alloc(size_t size)
{
    return mem_checked(malloc(size ? size : 1));
}

void *mem_zalloc(size_t size)
{
    return mem_checked(calloc(1, size ? size : 1));
}

void *mem_realloc(void *old, size_t size)
{
    return mem_checked(realloc(old, size ? size : 1));
}

char *mem_strdup(const char *text)
{
    return mem_checked(strdup(text));
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return mem_checked(len < 0 ? NULL : text);
}
