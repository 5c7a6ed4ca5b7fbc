/* Keeps one client's work from holding up the loop. Work that can be far larger than the bytes
 * that caused it is added to base->effort, in units of about one visit to a list's member. */
#pragma once

#include "brokerd/core/base/base.h"

enum {
    BK_EFFORT_PER_TURN = 1 << 20,
    BK_EFFORT_PER_SHARE = 1 << 12, /* what each may still do in a turn that has used that up */
    BK_EFFORT_PER_LOOK_UP = 8,
    BK_EFFORT_PER_FILTER = 256,
    BK_BYTES_PER_EFFORT = 4,
};

/* Whether work that began when base->effort was start should go on in the next turn. */
static inline bool bk_effort_spent(const struct bk_base *base, uint64_t start)
{
    return base->effort > BK_EFFORT_PER_TURN && base->effort - start > BK_EFFORT_PER_SHARE;
}
