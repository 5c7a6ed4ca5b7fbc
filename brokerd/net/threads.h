/* The routing thread's side of the I/O threads. */
#pragma once

#include "brokerd/net/state.h"

/* Sets net->threads, even if only some could be started. */
bool bk_threads_start(struct bk_net *net, unsigned count, struct fault *fault);
/* net is closing. They end, and are freed, as the loop runs on. */
void bk_threads_stop(struct bk_threads *threads);

/* Leaves a new connection unread until the threads have passed on what came before it. */
void bk_threads_hold(struct bk_threads *threads, struct bk_conn *conn);

/* These are what net.h and conn.h describe, for connections that have moved to a thread. */
void bk_threads_flush(struct bk_threads *threads);
void bk_threads_settle(struct bk_threads *threads);
void bk_threads_make_room(struct bk_conn *conn);
void bk_threads_lend(struct bk_conn *conn, const struct bytes *parts, size_t count, void *loan,
                     size_t cost);
void bk_threads_pause(struct bk_conn *conn, bool paused);
void bk_threads_close(struct bk_conn *conn);
