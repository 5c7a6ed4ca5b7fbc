/* Allocation that cannot fail: out of memory ends the process, which is then restarted with all
 * that it acknowledged. Callers bound what outside input can make them allocate. */
#pragma once

#include <stddef.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

/* The results are released with free(). */
void *mem_alloc(size_t size) __attribute__((returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((returns_nonnull));
void *mem_realloc(void *old, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* The same policy for what a library has allocated: returns block unless it is NULL. */
void *mem_checked(void *block) __attribute__((returns_nonnull));
