/* One connection: bytes out, pause, close. Event-loop thread only.
 *
 * No handler is ever called from inside a bk_conn_* function, and a handler may call any of them
 * on any connection. */
#pragma once

#include "brokerd/net/handler.h"

struct config;

/* Returns how many bytes were taken, with at most one system call in the usual case. After a
 * short count, the next write must start with the bytes that were left. A broken connection
 * takes everything, and reports closed later. */
size_t bk_conn_write(struct bk_conn *conn, const struct bytes *parts, size_t count);
/* While paused nothing is read, and a hang-up waits behind the unread data without spinning. */
void bk_conn_pause(struct bk_conn *conn, bool paused);
/* No handler is called afterwards. What was written still reaches a peer that reads, even if it
 * has sent more than was read. */
void bk_conn_close(struct bk_conn *conn);
/* An accepted client's CONNECT has arrived whole. Until then a slow client may be closed to make
 * room for a new one, when descriptors run out. */
void bk_conn_got_connect(struct bk_conn *conn);

/* The peer's real address, after PROXY or a hand-over. Only for the accepted and connected
 * handlers, which copy it. */
const struct address *bk_conn_peer(const struct bk_conn *conn);
enum bk_transport bk_conn_transport(const struct bk_conn *conn);
/* Where an accepted client came in, in three bits; and the port that this stands for. */
uint8_t bk_conn_entrance(const struct bk_conn *conn);
uint16_t bk_conn_entrance_port(const struct config *config, uint8_t entrance);
/* With tls.usernameFromCn, the common name of the verified client certificate; otherwise empty.
 * Valid until the connection ends. */
struct bytes bk_conn_certificate_name(const struct bk_conn *conn);

/* Names the verified client certificate and the authorities above it, in a few dozen bytes that
 * keep their meaning across restarts; empty without one. Valid until the connection ends. */
struct bytes bk_conn_certificate_id(const struct bk_conn *conn);
