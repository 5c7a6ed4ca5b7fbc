/* Tells which sockets are ready, level-triggered. Only on the thread of its loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "common/base/fault.h"

struct bk_poller;

enum { BK_READABLE = 1, BK_WRITABLE = 2 };

struct bk_watch {
    uv_os_sock_t socket;
    uint8_t interest; /* starts as 0, and is then the poller's to change */
};

struct bk_poller_handler {
    void (*begin)(void *context);
    /* An error or a hang-up reads as both events. A watch that is dropped in mid-batch may still
     * be reported, so it must stay in memory until end. */
    void (*ready)(void *context, struct bk_watch *watch, unsigned events);
    void (*end)(void *context);
};

/* Borrows handler. */
struct bk_poller *bk_poller_open(uv_loop_t *loop, const struct bk_poller_handler *handler,
                                 void *context, struct fault *fault);
/* Nothing may be watched any more. It is freed as the loop runs. */
void bk_poller_close(struct bk_poller *poller);

/* With no interest nothing is reported, not even a hang-up, and the socket may be closed. False
 * if the system has no room for another watch. */
bool bk_poller_watch(struct bk_poller *poller, struct bk_watch *watch, unsigned interest);
