/* For property tests: one repeatable stream of numbers for each test program. */
#pragma once

#include <stdint.h>

static uint64_t test_random_state;

static inline void test_random_seed(uint64_t seed)
{
    test_random_state = seed;
}

/* From 0 to limit - 1. */
static inline uint32_t test_random_below(uint64_t limit)
{
    test_random_state = test_random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((test_random_state >> 32) * limit >> 32);
}
