#include "brokerd/core/loops/repeats.h"

#include <string.h>

#include "brokerd/core/loops/laps.h"

enum {
    TOLERATED_REPEATS = 8,
    SENSORS_GAP_MS = 20, /* a real sender that feeds a loop seems quicker than this */
};

static const struct bk_looping_topic *find_topic(const struct bk_repeats *repeats,
                                                 uint64_t topic_key, int64_t now_ms)
{
    if (now_ms >= repeats->topics_until_ms)
        return NULL;
    const struct bk_looping_topic *topic = &repeats->topics[topic_key % BK_REPEATS_TOPICS];
    return topic->key == topic_key && now_ms < topic->guard.until_ms ? topic : NULL;
}

/* A slot stays with its message while that keeps coming, or many at once would hide each other. */
struct bk_run *bk_repeats_count(struct bk_repeats *repeats, uint64_t key, uint64_t topic_key,
                                int64_t now_ms)
{
    struct bk_run *run = &repeats->runs[key % BK_REPEATS_SLOTS];
    const struct bk_looping_topic *topic = find_topic(repeats, topic_key, now_ms);
    const struct bk_guard *guard = topic ? &topic->guard : NULL;
    int64_t gap_ms = now_ms - run->last_ms;
    bool displaces = guard && !run->on_looping_topic && run->key != key;
    if (!run->count || now_ms > run->expires_ms || displaces) {
        *run = (struct bk_run){ .key = key, .first_ms = now_ms, .testable_ms = now_ms };
    } else if (run->key != key) {
        return NULL;
    } else if (gap_ms > run->max_gap_ms) {
        run->max_gap_ms = (uint32_t)gap_ms;
        /* Another broker on the loop may be holding it, and our test would spoil that one. */
        run->testable_ms = now_ms + 3 * gap_ms;
    }
    int64_t limit_ms = now_ms < repeats->slow.until_ms ? repeats->slow.gap_ms : BK_LAPS_QUICK_MS;
    run->expires_ms = now_ms + (guard && guard->gap_ms > limit_ms ? guard->gap_ms : limit_ms);
    run->on_looping_topic = topic;
    run->is_firmly_guarded = topic && topic->is_firm;
    run->last_ms = now_ms;
    run->count += run->count < UINT32_MAX;
    return run;
}

bool bk_repeats_forbid(const struct bk_repeats *repeats, const struct bk_run *run,
                       bool between_bridges, uint8_t qos, int64_t now_ms)
{
    if (!run || run->count < TOLERATED_REPEATS)
        return false;
    bool is_sensor = run->cleared && now_ms - run->first_ms >= (int64_t)run->count * SENSORS_GAP_MS;
    int64_t until_ms = qos ? repeats->firm_until_ms : repeats->bridges_until_ms;
    return (qos ? run->is_firmly_guarded : run->on_looping_topic) ||
           (between_bridges && now_ms < until_ms && !is_sensor);
}

void bk_repeats_guard_topic(struct bk_repeats *repeats, uint64_t topic_key, struct bk_guard guard,
                            bool is_firm, int64_t now_ms)
{
    const struct bk_looping_topic *known = find_topic(repeats, topic_key, now_ms);
    is_firm |= known && known->is_firm;
    repeats->topics[topic_key % BK_REPEATS_TOPICS] =
        (struct bk_looping_topic){ topic_key, guard, is_firm };
    if (repeats->topics_until_ms < guard.until_ms)
        repeats->topics_until_ms = guard.until_ms;
}

void bk_repeats_end_guards(struct bk_repeats *repeats)
{
    if (repeats->topics_until_ms)
        memset(repeats->topics, 0, sizeof repeats->topics);
    repeats->bridges_until_ms = repeats->firm_until_ms = 0;
    repeats->slow.until_ms = repeats->topics_until_ms = 0;
}
