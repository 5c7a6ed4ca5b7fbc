/* Which published rows stem from earlier ones. An MQTT 3.1.1 bridge strips the property that says
 * so, but not the payload: a message with the payload of a recent row may be that row come back,
 * and what is made of it gets the same lineage. That is only a suspicion, since a sensor may happen
 * to send the same; the core seeks the proof. All sinks share one. Event-loop thread only. */
#pragma once

#include "common/base/bytes.h"

/* A zeroed one is empty. */
struct bk_lineages {
    struct bk_lineage_slot *slots; /* released with free() */
    uint64_t latest;
};

/* Of the recent row with this payload, or 0. */
uint64_t bk_lineage_find(struct bk_lineages *lineages, struct bytes payload);
/* A row is being published. Returns its lineage, which is a new one if inherited is 0. */
uint64_t bk_lineage_add(struct bk_lineages *lineages, struct bytes payload, uint64_t inherited,
                        int64_t now_ms);
