#include "brokerd/core/loops/origins.h"

#include "brokerd/core/loops/laps.h"

enum { REMEMBERED_MS = 3600000 }; /* the test of a long queue takes many laps */

static void take_up(struct bk_taker *taker, struct bk_sighting seen, int64_t now_ms)
{
    bool is_known = taker->topic_key == seen.topic_key && now_ms < taker->until_ms;
    bool took_two = is_known && (taker->took_two || taker->digest != seen.digest);
    *taker = (struct bk_taker){ seen.topic_key, seen.digest, now_ms + REMEMBERED_MS, took_two };
}

void bk_origins_note(struct bk_origins *origins, struct bk_sighting seen, int64_t now_ms)
{
    struct bk_first_sender *first = &origins->firsts[seen.digest % BK_ORIGINS_SLOTS];
    if (first->digest != seen.digest) {
        if (seen.is_new)
            *first = (struct bk_first_sender){ seen.digest, seen.key, now_ms + BK_LAPS_QUICK_MS };
        return;
    }
    if (seen.is_new && seen.key != first->key && now_ms < first->until_ms)
        take_up(&origins->takers[seen.topic_key % BK_ORIGINS_TAKERS], seen, now_ms);
    first->until_ms = 0;
}

bool bk_origins_takes_up(const struct bk_origins *origins, uint64_t topic_key, int64_t now_ms)
{
    const struct bk_taker *taker = &origins->takers[topic_key % BK_ORIGINS_TAKERS];
    return taker->topic_key == topic_key && now_ms < taker->until_ms && taker->took_two;
}
