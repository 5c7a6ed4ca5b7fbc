/* An epoll set of our own, which libuv polls as one descriptor. A watch then costs no memory here,
 * and events arrive in batches. */
#include "brokerd/net/system/poller.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/base/mem.h"

enum { BATCH_SIZE = 256 };

struct bk_poller {
    uv_poll_t handle;
    int epoll;
    const struct bk_poller_handler *handler;
    void *context;
};

static unsigned events_of(uint32_t epoll_events)
{
    if (epoll_events & (EPOLLERR | EPOLLHUP))
        return BK_READABLE | BK_WRITABLE;
    return (epoll_events & EPOLLIN ? BK_READABLE : 0) | (epoll_events & EPOLLOUT ? BK_WRITABLE : 0);
}

static void on_ready(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    struct bk_poller *poller = CONTAINER_OF(handle, struct bk_poller, handle);
    struct epoll_event batch[BATCH_SIZE];
    int count = epoll_wait(poller->epoll, batch, BATCH_SIZE, 0);

    poller->handler->begin(poller->context);
    for (int i = 0; i < count; i++)
        poller->handler->ready(poller->context, batch[i].data.ptr, events_of(batch[i].events));
    poller->handler->end(poller->context);
}

struct bk_poller *bk_poller_open(uv_loop_t *loop, const struct bk_poller_handler *handler,
                                 void *context, struct fault *fault)
{
    struct bk_poller *poller = mem_alloc(sizeof *poller);
    poller->handler = handler;
    poller->context = context;
    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    int error = poller->epoll < 0 ? uv_translate_sys_error(errno)
                                  : uv_poll_init(loop, &poller->handle, poller->epoll);
    if (error) {
        fault_format(fault, FAULT_UNAVAILABLE, "cannot create an epoll set: %s",
                     uv_strerror(error));
        if (poller->epoll >= 0)
            close(poller->epoll);
        free(poller);
        return NULL;
    }
    uv_poll_start(&poller->handle, UV_READABLE, on_ready);
    return poller;
}

static void on_closed(uv_handle_t *handle)
{
    struct bk_poller *poller = CONTAINER_OF(handle, struct bk_poller, handle);
    close(poller->epoll);
    free(poller);
}

void bk_poller_close(struct bk_poller *poller)
{
    uv_close((uv_handle_t *)&poller->handle, on_closed);
}

bool bk_poller_watch(struct bk_poller *poller, struct bk_watch *watch, unsigned interest)
{
    if (interest == watch->interest)
        return true;
    /* epoll reports hang-ups whatever it is asked, so a socket without interest leaves the set. */
    int operation = EPOLL_CTL_MOD;
    if (!interest)
        operation = EPOLL_CTL_DEL;
    else if (!watch->interest)
        operation = EPOLL_CTL_ADD;

    struct epoll_event event = {
        .events = (interest & BK_READABLE ? EPOLLIN : 0) | (interest & BK_WRITABLE ? EPOLLOUT : 0),
        .data.ptr = watch,
    };
    if (epoll_ctl(poller->epoll, operation, watch->socket, &event) != 0)
        return false;
    watch->interest = (uint8_t)interest;
    return true;
}
