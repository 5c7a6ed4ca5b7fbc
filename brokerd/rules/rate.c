#include "brokerd/rules/rate.h"

#include <math.h>

#include "common/base/mem.h"

struct bk_rate bk_rate_of(double per_second, uint64_t burst)
{
    return (struct bk_rate){ per_second, burst ? (double)burst : per_second };
}

int64_t bk_rate_wait_ms(struct bk_rate rate, double bucket, double cost, int64_t now_ms,
                        int64_t slack_ms)
{
    if (rate.per_second == 0)
        return 0;
    /* The microsecond keeps a rounding error from costing a burst its last message. */
    double spare_ms = fmax((rate.burst - cost) * 1000 / rate.per_second, (double)slack_ms) + 1e-3;
    double wait_ms = bucket - (double)now_ms - spare_ms;
    return wait_ms > 0 ? (int64_t)ceil(fmin(wait_ms, INT32_MAX)) : 0;
}

void bk_rate_spend(struct bk_rate rate, double *bucket, double cost, int64_t now_ms)
{
    if (rate.per_second != 0)
        *bucket = fmax(*bucket, (double)now_ms) + cost * 1000 / rate.per_second;
}

struct bk_rates *bk_rates_get(struct bk_rates **rates)
{
    if (!*rates)
        *rates = mem_zalloc(sizeof **rates);
    return *rates;
}

struct bk_rates *bk_rates_for(struct bk_rates **rates, uint64_t rules_serial, size_t count)
{
    if (bk_rates_get(rates)->rules_serial != rules_serial) {
        *rates = mem_realloc(*rates, sizeof **rates + count * sizeof(double));
        (*rates)->rules_serial = rules_serial;
        (*rates)->limit_count = count;
        for (size_t i = 0; i < count; i++)
            (*rates)->limits[i] = 0;
    }
    return *rates;
}

int64_t bk_rates_full_ms(const struct bk_rates *rates)
{
    double full_ms = fmax(rates->messages, rates->bytes);
    for (size_t i = 0; i < rates->limit_count; i++)
        full_ms = fmax(full_ms, rates->limits[i]);
    return (int64_t)ceil(full_ms);
}
