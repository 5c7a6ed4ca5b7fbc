#include "brokerd/bridge/denials.h"

#include <stdlib.h>

#include "common/base/mem.h"

enum {
    SLOTS = 4096, /* a topic that loses its slot only has to be tried again */
    WAYS = 8,
    PROBE_LASTS_MS = 30000,
};

struct bk_denial {
    uint64_t topic;
    uint64_t witness_above; /* a message that is taken shows nothing unless its id is higher */
    int64_t refused_ms;     /* 0 in a free slot */
    int64_t probed_ms;      /* or 0 */
    unsigned strikes;
};

void bk_denials_deinit(struct bk_denials *denials)
{
    free(denials->slots);
    *denials = (struct bk_denials){ 0 };
}

static bool is_of(const struct bk_denial *denial, uint64_t topic, int64_t now_ms)
{
    return denial->refused_ms && denial->topic == topic &&
           now_ms - denial->refused_ms < BK_DENIALS_MEMORY_MS;
}

/* The topic's slot, or else the one of its set that was used longest ago. */
static struct bk_denial *slot_of(const struct bk_denials *denials, uint64_t topic)
{
    struct bk_denial *set = &denials->slots[topic % (SLOTS / WAYS) * WAYS];
    struct bk_denial *oldest = set;
    for (struct bk_denial *slot = set; slot < set + WAYS; slot++) {
        if (slot->topic == topic)
            return slot;
        oldest = slot->refused_ms < oldest->refused_ms ? slot : oldest;
    }
    return oldest;
}

bool bk_denials_refused(struct bk_denials *denials, uint64_t topic, uint64_t message_id,
                        enum bk_denied how, int64_t now_ms)
{
    if (!denials->slots)
        denials->slots = mem_zalloc(SLOTS * sizeof *denials->slots);
    struct bk_denial *denial = slot_of(denials, topic);
    uint64_t latest = denials->latest_taken;
    if (!is_of(denial, topic, now_ms))
        *denial = (struct bk_denial){ .topic = topic,
                                      .witness_above = message_id > latest ? message_id : latest };
    denial->refused_ms = now_ms;
    if (how == BK_DENIED_AS_PROBE)
        denial->probed_ms = now_ms;
    if (denial->strikes < BK_DENIALS_STRIKES)
        denial->strikes += how == BK_DENIED_ALONE_WITHOUT_RULE ||
                           (how == BK_DENIED_ALONE && latest > denial->witness_above);
    if (denial->strikes < BK_DENIALS_STRIKES)
        return false;
    denials->believed_ms = now_ms;
    return true;
}

void bk_denials_taken(struct bk_denials *denials, uint64_t topic, uint64_t message_id)
{
    struct bk_denial *denial = slot_of(denials, topic);
    if (denial->topic == topic)
        denial->refused_ms = 0;
    if (message_id > denials->latest_taken)
        denials->latest_taken = message_id;
}

bool bk_denials_expect(const struct bk_denials *denials, uint64_t topic, int64_t now_ms)
{
    const struct bk_denial *denial = denials->slots ? slot_of(denials, topic) : NULL;
    return denial && is_of(denial, topic, now_ms) &&
           (denial->strikes >= BK_DENIALS_STRIKES ||
            (denial->probed_ms && now_ms - denial->probed_ms < PROBE_LASTS_MS));
}
