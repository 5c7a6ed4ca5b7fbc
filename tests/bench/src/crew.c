#include "tests/bench/src/crew.h"

#include <stdlib.h>

void crew_init(struct crew *crew, uint32_t size)
{
    *crew = (struct crew){ .size = size };
    if (uv_mutex_init(&crew->lock) || uv_random(NULL, NULL, &crew->tag, sizeof crew->tag, 0, NULL))
        abort();
}

void crew_deinit(struct crew *crew)
{
    uv_mutex_destroy(&crew->lock);
    buf_deinit(&crew->gathered);
    buf_deinit(&crew->outcome);
    buf_deinit(&crew->waiting);
}

/* Those who wait see it at their next heartbeat and go, so they must not be woken any more. */
void crew_fail(struct crew *crew, const struct fault *fault)
{
    uv_mutex_lock(&crew->lock);
    if (!crew->failed)
        crew->fault = *fault;
    crew->failed = true;
    uv_mutex_unlock(&crew->lock);
}

static void end_meeting(struct crew *crew)
{
    struct buf spare = crew->outcome;
    crew->outcome = crew->gathered;
    crew->gathered = (struct buf){ spare.ptr, 0, spare.cap };
    crew->arrived = 0;
    crew->meetings++;
    for (size_t i = 0; i < BUF_COUNT(&crew->waiting, uv_async_t *); i++)
        uv_async_send(BUF_ITEMS(&crew->waiting, uv_async_t *)[i]);
    crew->waiting.len = 0;
}

unsigned crew_arrive(struct crew *crew, const void *own, size_t size,
                     void (*merge)(void *sum, const void *own), uv_async_t *wake)
{
    uv_mutex_lock(&crew->lock);
    unsigned ticket = crew->meetings;
    if (!crew->failed) {
        if (crew->arrived++)
            merge(crew->gathered.ptr, own);
        else
            buf_append(&crew->gathered, bytes_of(own, size));
        if (crew->arrived == crew->size)
            end_meeting(crew);
        else
            *BUF_PUSH(&crew->waiting, uv_async_t *) = wake;
    }
    uv_mutex_unlock(&crew->lock);
    return ticket;
}

bool crew_leave(struct crew *crew, unsigned ticket, void *own)
{
    if (crew->meetings == ticket)
        return false;
    uv_mutex_lock(&crew->lock);
    bytes_put(own, buf_bytes(&crew->outcome));
    uv_mutex_unlock(&crew->lock);
    return true;
}
