/* Unpredictable bits from the system, for any thread. Each call may be a system call. A system that
 * gives none ends the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void random_fill(void *out, size_t size);
uint64_t random_u64(void);
