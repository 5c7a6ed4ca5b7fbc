/* A connection's way through its phases, from bk_conn_new() to bk_conn_free(). */
#pragma once

#include "brokerd/net/state.h"

struct bk_conn *bk_conn_new(struct bk_net *net, uv_os_sock_t socket, enum bk_transport transport,
                            enum bk_phase phase);
/* Only at the end of a batch, for a connection that was destroyed. */
void bk_conn_free(struct bk_conn *conn);

/* Why a new client may not stay, or REASON_NONE. *socket may be replaced by a copy with a lower
 * number. */
enum reason bk_conn_find_room(struct bk_net *net, uv_os_sock_t *socket);
/* Starts a client on its handshakes, at phase. Until bk_conn_end_arrival() it may be closed to make
 * room for another. */
void bk_conn_arrive(struct bk_conn *conn, enum bk_phase phase);
void bk_conn_end_arrival(struct bk_conn *conn);
/* Ends that too, and lists it as one that is to move to an I/O thread. */
void bk_conn_prepare_to_leave(struct bk_conn *conn);
/* Moves on to phase, or to the first after it that the transport has. */
void bk_conn_advance(struct bk_conn *conn, enum bk_phase phase);
/* A worker has finished with the connection. False if it was destroyed meanwhile. */
bool bk_conn_worker_done(struct bk_conn *conn);

/* Closes in order, and tells nobody. The second is due whenever the backlog has shrunk. */
void bk_conn_begin_closing(struct bk_conn *conn);
void bk_conn_continue_closing(struct bk_conn *conn);
/* Closes, and tells the user, or records the refusal where there is no user yet. */
void bk_conn_fail(struct bk_conn *conn, struct bk_ending ending);
/* Closes at once and tells nobody. */
void bk_conn_destroy(struct bk_conn *conn);

/* Passes an event to the handler, unless net is closing. */
void bk_net_report(struct bk_net *net, enum event_type type, enum reason why,
                   const struct address *peer, const char *detail);
