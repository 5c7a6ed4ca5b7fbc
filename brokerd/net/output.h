/* Writes to a socket. What the socket does not take goes to the backlog. */
#pragma once

#include "brokerd/net/state.h"

/* Through all layers; see bk_conn_write(). */
size_t bk_net_output_write(struct bk_conn *conn, const struct bytes *parts, size_t count);
/* Through no layer. */
void bk_net_output_raw(struct bk_conn *conn, struct bytes wire);
/* Through TLS where there is any, but not in a WebSocket frame. */
void bk_net_output_secured(struct bk_conn *conn, struct bytes data);
/* The WebSocket close frame and the TLS close_notify, where they apply. */
void bk_net_output_close_notice(struct bk_conn *conn);
/* Sends what it can of the backlog. */
void bk_net_output_flush(struct bk_conn *conn);
