/* A bucket's index is a small floating-point number: how far the value was shifted, then the
 * leading bits that were left. */
#include "tests/bench/src/histogram.h"

#include "common/base/mem.h"

enum { BITS = HISTOGRAM_PRECISION_BITS };

void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63U - (unsigned)__builtin_clzll(value | 1U << BITS) - BITS;
    histogram->buckets[((size_t)shift << BITS) + (value >> shift)]++;
    histogram->count++;
    if (value > histogram->max)
        histogram->max = value;
}

void histogram_merge(struct histogram *sum, const struct histogram *other)
{
    for (size_t i = 0; i < ARRAY_LEN(sum->buckets); i++)
        sum->buckets[i] += other->buckets[i];
    sum->count += other->count;
    if (other->max > sum->max)
        sum->max = other->max;
}

static uint64_t bucket_top(size_t index)
{
    size_t shift = index >> BITS ? (index >> BITS) - 1 : 0;
    return ((uint64_t)(index - (shift << BITS) + 1) << shift) - 1;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < ARRAY_LEN(histogram->buckets); i++) {
        seen += histogram->buckets[i];
        if (seen && (double)seen >= share * (double)histogram->count)
            return bucket_top(i) < histogram->max ? bucket_top(i) : histogram->max;
    }
    return 0;
}
