/* Counts values in buckets less than 1% wide, in constant memory. A zeroed histogram is empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 7 };

struct histogram {
    uint64_t count;
    uint64_t max;
    uint64_t buckets[(64 - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *sum, const struct histogram *other);
/* A value that this share (0 to 1) of all does not exceed; 0 when empty. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);
