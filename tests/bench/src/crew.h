/* The threads of a run. Each has a share of the clients, and takes the same steps as the others.
 * They meet wherever a step concerns them all, such as taking a sample or adding up a count. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "common/base/buf.h"
#include "common/base/fault.h"

struct crew {
    uint32_t size;
    uint32_t tag; /* in client ids, to keep runs apart */
    atomic_bool failed;
    struct fault fault; /* the first; to be read once all have ended */

    uv_mutex_t lock;
    uint32_t arrived;
    atomic_uint meetings; /* that are over */
    struct buf gathered;  /* in the current one */
    struct buf outcome;   /* of the last */
    struct buf waiting;   /* uv_async_t * */
};

void crew_init(struct crew *crew, uint32_t size);
void crew_deinit(struct crew *crew);
void crew_fail(struct crew *crew, const struct fault *fault);

/* Brings size bytes to a meeting. The first to come are copied; merge adds each later one to that.
 * Returns a ticket for crew_leave(); wake is sent when the last has come. */
unsigned crew_arrive(struct crew *crew, const void *own, size_t size,
                     void (*merge)(void *sum, const void *own), uv_async_t *wake);
/* False until all have come. Then own is replaced with the sum. */
bool crew_leave(struct crew *crew, unsigned ticket, void *own);
