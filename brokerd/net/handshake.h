/* TLS handshakes, on workers. */
#pragma once

#include "brokerd/net/state.h"

/* Queues one step, with a copy of what has arrived. */
void bk_handshake_step(struct bk_conn *conn, struct bytes in);
