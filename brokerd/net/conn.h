/* One connection: bytes out, pause, close. Routing thread only.
 *
 * A handler may call any bk_conn_* function on any connection. From inside one, no handler is
 * called but returned and writable, and those only with I/O threads. */
#pragma once

#include "brokerd/net/handler.h"

struct config;

/* Returns how many bytes were taken, with at most one system call in the usual case. After a
 * short count, the next write must start with the bytes that were left. A broken connection
 * takes everything, and reports closed later. */
size_t bk_conn_write(struct bk_conn *conn, const struct bytes *parts, size_t count);
/* Whether its socket is an I/O thread's, so that output is lent instead of written. If so, this has
 * waited until that thread had room for one more loan. A dialled connection never is. */
bool bk_conn_borrows(struct bk_conn *conn);
/* Right after that. The bytes of at most BK_MAX_LENT_PARTS parts, which keep cost bytes of memory,
 * must stay as they are until the returned handler gets loan. */
void bk_conn_lend(struct bk_conn *conn, const struct bytes *parts, size_t count, void *loan,
                  size_t cost);
/* Whether any loan has yet to be returned. If so, writable follows when none has. */
bool bk_conn_has_loans(struct bk_conn *conn);
/* While paused nothing is read, and a hang-up waits behind the unread data without spinning. What
 * an I/O thread has read already is still delivered. */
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
 * Ask in the turn that brings its CONNECT; the result is valid until the connection ends. */
struct bytes bk_conn_certificate_name(const struct bk_conn *conn);

/* Names the verified client certificate and the authorities above it, in a few dozen bytes that
 * keep their meaning across restarts; empty without one. Asked for and valid likewise. */
struct bytes bk_conn_certificate_id(const struct bk_conn *conn);
