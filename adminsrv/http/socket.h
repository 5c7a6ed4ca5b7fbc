/* What libmicrohttpd cannot do with a connection's socket. On that connection's thread, unless
 * stated. */
#pragma once

#include <stdbool.h>

struct MHD_Connection;

/* Sleeps, but returns false as soon as the client has gone or the server is stopping. Whatever
 * the client sends meanwhile is thrown away. */
bool adm_socket_wait(struct MHD_Connection *connection, int duration_ms);

/* Discards the rest of a refused upload, for a short while. Closing with bytes unread would reset
 * the connection, and the client might never see why it was refused. */
void adm_socket_linger(struct MHD_Connection *connection);
/* Makes the connection's thread see it end. Any thread. */
void adm_socket_cut(struct MHD_Connection *connection);
