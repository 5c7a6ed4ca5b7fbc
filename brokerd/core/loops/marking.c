#include "brokerd/core/loops/marking.h"

#include <stdio.h>

#include "common/mqtt/properties.h"

#define MARK_PROPERTY BYTES("elx-loop")

/* It differs for each run, so that a stored copy proves nothing later. */
static uint64_t mark_of(const struct bk_loops *loops, const struct bk_run *run)
{
    return loops->hold.sessions->base->broker_id ^ (uint64_t)run->first_ms;
}

bool bk_marking_test(struct bk_loops *loops, const struct bk_run *run, struct bk_content *content)
{
    char mark[24];
    struct mqtt_property found;
    if (!run || run->count < BK_SUSPECT_REPEATS)
        return false;
    (void)snprintf(mark, sizeof mark, "%llx", (unsigned long long)mark_of(loops, run));
    if (mqtt_find_user_property(content->properties, MARK_PROPERTY, &found))
        return bytes_equal(found.value, bytes_str(mark));
    /* Subscribers see the mark, so it comes ever more rarely: at 50, 100, 200 repeats and so on. */
    uint32_t fifties = run->count / BK_SUSPECT_REPEATS;
    if (run->count % BK_SUSPECT_REPEATS || fifties & (fifties - 1))
        return false;
    loops->properties.len = 0;
    buf_append(&loops->properties, content->properties);
    mqtt_add_user_property(&loops->properties, MARK_PROPERTY, bytes_str(mark));
    content->properties = buf_bytes(&loops->properties);
    return false;
}
