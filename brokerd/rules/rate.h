/* Token buckets, each kept as one number: the time at which it will be full again. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct bk_rate {
    double per_second; /* 0 for no limit */
    double burst;
};

/* The buckets of one connection or one user. */
struct bk_rates {
    double messages; /* flood control */
    double bytes;
    uint64_t rules_serial; /* of the rules that limits belongs to */
    size_t limit_count;
    double limits[];
};

/* A burst of 0 is one second's worth. */
struct bk_rate bk_rate_of(double per_second, uint64_t burst);

/* How long until the bucket holds cost, or is full; 0 if it does now. A caller that is woken
 * late, or reads a coarse clock, names its slack_ms, and loses none of its rate to it. */
int64_t bk_rate_wait_ms(struct bk_rate rate, double bucket, double cost, int64_t now_ms,
                        int64_t slack_ms);
void bk_rate_spend(struct bk_rate rate, double *bucket, double cost, int64_t now_ms);

/* Makes *rates if it is NULL; it is released with free(). */
struct bk_rates *bk_rates_get(struct bk_rates **rates);
/* The same, with a bucket for each of count limits; those of other rules are forgotten. */
struct bk_rates *bk_rates_for(struct bk_rates **rates, uint64_t rules_serial, size_t count);
/* When every bucket will be full again. */
int64_t bk_rates_full_ms(const struct bk_rates *rates);
