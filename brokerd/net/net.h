/* The sockets of brokerd: listeners, and the connections of conn.h. PROXY, TLS, WebSocket and the
 * I/O threads are layers that the user does not see. Routing thread only. */
#pragma once

#include <uv.h>

#include "brokerd/net/conn.h"
#include "common/base/fault.h"

/* The most that an I/O thread's rings and buffers, and the output lent to it, add up to. */
enum { BK_IO_THREAD_BYTES = 4 << 20 };

/* How many I/O threads mqtt.ioThreads stands for in this process. */
unsigned bk_net_threads_for(const struct config *config);
/* The same for its default. memory_bytes is 0 if it is not known. */
unsigned bk_net_default_threads(unsigned cores, uint64_t memory_bytes);

/* Binds the listeners of config, and the socket on which adminsrv hands WebSockets over, and starts
 * that many I/O threads. Borrows config and handler until bk_net_close(). */
struct bk_net *bk_net_open(uv_loop_t *loop, const struct config *config, unsigned threads,
                           const struct bk_net_handler *handler, void *context,
                           struct fault *fault);
/* Gives the I/O threads what this turn has left for them. Call it last before the loop polls. */
void bk_net_flush(struct bk_net *net);
/* Waits until all that was lent has been returned. */
void bk_net_settle(struct bk_net *net);
/* Stops accepting, lets closed connections finish sending for a moment, and frees everything as
 * the loop runs out. Every accepted or dialled connection must have been closed first. */
void bk_net_close(struct bk_net *net);
/* The time for a client's PROXY, TLS and WebSocket handshakes together, from the next client on. */
void bk_net_set_connect_timeout(struct bk_net *net, int64_t ms);
/* New clients are refused while the connections take about this much memory; 0 for no limit. */
void bk_net_set_memory_limit(struct bk_net *net, uint64_t bytes);
/* What counts towards that. */
uint64_t bk_net_memory_bytes(const struct bk_net *net);

/* Whether a revocation list in force names a certificate of a bk_conn_certificate_id().
 * False for an empty id. */
bool bk_net_certificate_revoked(const struct bk_net *net, struct bytes id);

/* Describes the listener at index, counting those that are on; false past the last. */
bool bk_net_listener(const struct bk_net *net, size_t index, struct bk_listener_status *out);
/* When the certificate in use expires, in UTC. False where no listener of ours has one. */
bool bk_net_certificate_expiry(const struct bk_net *net, int64_t *utc_ms);
