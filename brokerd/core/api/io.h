/* What the core asks of the world around it. */
#pragma once

#include "common/base/bytes.h"
#include "common/containers/heap.h"
#include "common/containers/list.h"

struct bk_presence_change;

/* conn is whatever bk_connection_open() was given. */
struct bk_io {
    /* Returns how much was taken. After a short count, bk_connection_writable() is awaited. */
    size_t (*write)(void *conn, const struct bytes *parts, size_t count);
    /* These four are NULL without I/O threads. If borrows() says so, the output is lent instead,
     * until bk_connection_returned(). That and bk_connection_writable() may be called from within
     * borrows(), settle(), pause() and close(). */
    bool (*borrows)(void *conn);
    void (*lend)(void *conn, const struct bytes *parts, size_t count, void *loan, size_t cost);
    /* If so, bk_connection_writable() follows when it has none. */
    bool (*has_loans)(void *conn);
    /* Waits for every loan. */
    void (*settle)(void *context);
    void (*pause)(void *conn, bool paused);
    void (*close)(void *conn);
    /* Its CONNECT has arrived whole. */
    void (*got_connect)(void *conn);
    struct bytes (*certificate_name)(void *conn);
    /* Names its certificate, if it has one, in a way that revoked() understands. */
    struct bytes (*certificate_id)(void *conn);
    bool (*revoked)(void *context, struct bytes certificate_id);
    /* Asks for bk_core_set_time(), when a login that has ended enters the core. */
    void (*wake)(void *context);
    /* Optional. Of the core it may use only the clock, bk_core_has_reader() and bk_core_defer(). */
    void (*presence_changed)(void *context, const struct bk_presence_change *change);
    /* Optional: the memory that all connections take outside the core. */
    uint64_t (*connection_bytes)(void *context);
    bool (*clock_synchronized)(void);
    void *context;
};

/* Work for the end of a turn; see bk_core_defer(). Its owner sets run, and zeroes the rest. */
struct bk_task {
    void (*run)(struct bk_task *task);
    struct heap_node timer;
    struct list_node in_awaiting_store;
};
