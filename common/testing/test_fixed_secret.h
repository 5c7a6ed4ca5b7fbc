/* Takes the place of common/base/random.c in a test program, so that the secret of bytes_hash(),
 * and all that is drawn by it, is the same in every run. */
#pragma once

#include "common/base/random.h"
#include "common/testing/test_random.h"

void random_fill(void *out, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)test_random_below(256);
}

uint64_t random_u64(void)
{
    uint64_t number;
    random_fill(&number, sizeof number);
    return number;
}
