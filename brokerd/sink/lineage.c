#include "brokerd/sink/lineage.h"

#include "common/base/mem.h"

enum { SLOTS = 4096, AWAITED_MS = 60000 };

struct bk_lineage_slot {
    uint64_t digest;
    uint64_t lineage;
    int64_t awaited_until_ms; /* 0 once it has come back */
    bool inherited;
};

uint64_t bk_lineage_find(struct bk_lineages *lineages, struct bytes payload)
{
    uint64_t digest = bytes_hash(payload, 0);
    struct bk_lineage_slot *slot = lineages->slots ? &lineages->slots[digest % SLOTS] : NULL;
    if (!slot || slot->digest != digest)
        return 0;
    slot->awaited_until_ms = 0;
    return slot->lineage;
}

/* A slot stays with its row while that may come back, or the many rows of a large loop would hide
 * each other. One that has been round already goes first. */
uint64_t bk_lineage_add(struct bk_lineages *lineages, struct bytes payload, uint64_t inherited,
                        int64_t now_ms)
{
    if (!lineages->slots)
        lineages->slots = mem_zalloc(SLOTS * sizeof *lineages->slots);
    uint64_t digest = bytes_hash(payload, 0);
    uint64_t lineage = inherited ? inherited : ++lineages->latest;
    struct bk_lineage_slot *slot = &lineages->slots[digest % SLOTS];
    if (now_ms >= slot->awaited_until_ms || (inherited && !slot->inherited))
        *slot = (struct bk_lineage_slot){ digest, lineage, now_ms + AWAITED_MS, inherited != 0 };
    return lineage;
}
