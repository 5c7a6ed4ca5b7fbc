#include "brokerd/bridge/pace.h"

enum {
    WIDEST = UINT16_MAX,
    SLACK_MS = 5,      /* how late a timer may be without costing any of the rate */
    GROWTH_MS = 1500,  /* longer than the second by which peers count */
    EASING_MS = 30000, /* doubled for each easing in a row that has overloaded the peer */
    MAX_FAILED_EASINGS = 6,
    FORGET_MS = 600000,
    LOWEST_LEARNED_RATE = 10,
};

void bk_pace_init(struct bk_pace *pace, double set_rate)
{
    *pace = (struct bk_pace){ .set_rate = set_rate, .window = WIDEST, .ceiling = WIDEST };
}

void bk_pace_connected(struct bk_pace *pace)
{
    pace->in_second = pace->busiest_second = 0;
}

void bk_pace_sent(struct bk_pace *pace, int64_t now_ms)
{
    double rate = pace->set_rate;
    if (pace->learned_rate && (!rate || pace->learned_rate < rate))
        rate = pace->learned_rate;
    if (!rate)
        return;
    double earliest_ms = (double)(now_ms - SLACK_MS);
    if (pace->next_ms < earliest_ms)
        pace->next_ms = earliest_ms;
    /* The second is stretched by the slack, so that none holds more than the rate. */
    pace->next_ms += (1000 + 2 * SLACK_MS) / rate;
}

static void count(struct bk_pace *pace, int64_t now_ms)
{
    if (!pace->in_second || now_ms - pace->second_ms >= 1000) {
        pace->second_ms = now_ms;
        pace->in_second = 0;
    }
    if (++pace->in_second > pace->busiest_second)
        pace->busiest_second = pace->in_second;
}

static size_t doubled(size_t value, size_t limit)
{
    return value * 2 < limit ? value * 2 : limit;
}

static void ease(struct bk_pace *pace, int64_t now_ms)
{
    bool was_eased = pace->eased_ms > pace->troubled_ms;
    int64_t calm_ms = now_ms - (was_eased ? pace->eased_ms : pace->troubled_ms);
    if (calm_ms < (was_eased ? EASING_MS : (int64_t)EASING_MS << pace->failed_easings))
        return;
    if (was_eased)
        pace->failed_easings = 0;
    pace->eased_ms = now_ms;
    pace->ceiling = doubled(pace->ceiling, WIDEST);
    pace->learned_rate *= 1.25;
    if (!pace->failed_easings && now_ms - pace->troubled_ms >= FORGET_MS)
        bk_pace_init(pace, pace->set_rate);
}

void bk_pace_taken(struct bk_pace *pace, bool more_wait, int64_t now_ms)
{
    count(pace, now_ms);
    if (pace->window == WIDEST)
        return;
    ease(pace, now_ms);
    if (!more_wait || !pace->grows_ms)
        pace->grows_ms = now_ms + pace->growth_ms;
    if (++pace->taken < pace->window || now_ms < pace->grows_ms)
        return;
    pace->window = doubled(pace->window, pace->ceiling);
    pace->taken = 0;
    pace->grows_ms = now_ms + pace->growth_ms;
}

void bk_pace_narrow(struct bk_pace *pace)
{
    pace->window = 1;
    pace->taken = 0;
    pace->grows_ms = 0;
}

void bk_pace_overloaded(struct bk_pace *pace, size_t in_flight, bool silently, int64_t now_ms)
{
    bk_pace_narrow(pace);
    pace->growth_ms = GROWTH_MS;
    if (in_flight > 1 && in_flight / 2 < pace->ceiling)
        pace->ceiling = in_flight / 2;
    if (silently && pace->busiest_second >= LOWEST_LEARNED_RATE) {
        double busiest = (double)pace->busiest_second;
        bool slower = !pace->learned_rate || busiest < pace->learned_rate;
        pace->learned_rate = 0.8 * (slower ? busiest : pace->learned_rate);
    }
    if (pace->eased_ms > pace->troubled_ms && now_ms - pace->eased_ms < EASING_MS)
        pace->failed_easings += pace->failed_easings < MAX_FAILED_EASINGS;
    pace->troubled_ms = now_ms;
}
