/* One I/O thread, and the two rings by which the routing thread (threads.c) speaks with it.
 *
 * The thread has a loop and a struct bk_net of its own, so the same code reads, writes and closes
 * its sockets as does so without threads. Only its handler differs: that writes events to a ring.
 *
 * Each thread may wait for the other to make room, so a deadlock is ruled out thus: the I/O thread
 * carries out requests while it waits, and a request is answered in place and needs no room. */
#pragma once

#include "brokerd/net/state.h"
#include "brokerd/net/system/ring.h"
#include "brokerd/net/system/wakeup.h"

enum bk_io_request_type {
    BK_IO_ADOPT,
    BK_IO_WRITE,
    BK_IO_PAUSE,
    BK_IO_RESUME,
    BK_IO_CLOSE, /* the last for its connection */
    BK_IO_SWEEP, /* asks for all that has arrived so far, and then BK_IO_SWEPT */
    BK_IO_STOP,  /* the last of all */
};

/* After a write that fell short, the thread skips that connection's writes up to the next retry. */
struct bk_io_request {
    struct bk_conn *conn;
    void *loan;
    uint32_t len;  /* of the parts together */
    uint32_t cost; /* the memory that they keep */
    uint8_t type;  /* enum bk_io_request_type */
    uint8_t count;
    bool retry;
    bool skipped;    /* these two are the answer */
    uint32_t unsent; /* bytes */
    struct bytes parts[];
};

enum bk_io_event_type {
    BK_IO_RECEIVED,
    BK_IO_WRITABLE,
    BK_IO_ENDED, /* data is the detail with its NUL, or empty; the socket stays until BK_IO_CLOSE */
    BK_IO_GONE,  /* closing has finished, and the connection is the routing thread's to free */
    BK_IO_SWEPT,
};

struct bk_io_event {
    struct bk_conn *conn;
    uint32_t len;
    uint16_t type; /* enum bk_io_event_type */
    uint16_t why;  /* enum reason */
    uint8_t data[];
};

struct bk_io_thread {
    struct bk_ring requests;
    struct bk_ring events;
    struct bk_wakeup wakeup;
    struct bk_wakeup *router;
    uv_thread_t id;
    unsigned number; /* from 1 */
    struct bk_net *net;

    /* The routing thread's own. */
    BK_CACHE_GAP(before_router);
    size_t reclaimed; /* the requests up to here have had their answers read */
    size_t lent_cost;
    size_t unsubmitted_cost;
    size_t conn_count;

    /* The I/O thread's own. */
    BK_CACHE_GAP(before_own);
    size_t known_released; /* of events */
    size_t turn_ends[2];   /* in events: of the last turn that added any, and the one before */
    unsigned polls_to_sweep;
    bool answered; /* since the routing thread was last woken */
    bool stopping;
    uv_loop_t loop;
};

static inline size_t bk_io_request_size(size_t count)
{
    return bk_ring_aligned(sizeof(struct bk_io_request) + count * sizeof(struct bytes));
}

static inline size_t bk_io_event_size(size_t len)
{
    return bk_ring_aligned(sizeof(struct bk_io_event) + len);
}

/* Borrows router, which wakes the routing thread. */
struct bk_io_thread *bk_io_thread_start(unsigned number, struct bk_wakeup *router,
                                        struct fault *fault);
/* Waits for it to end, after BK_IO_STOP and the BK_IO_GONE of its last connection. */
void bk_io_thread_free(struct bk_io_thread *thread);
