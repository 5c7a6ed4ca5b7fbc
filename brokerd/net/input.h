/* Reads a socket, and passes what came through the layers to the handler. */
#pragma once

#include "brokerd/net/state.h"

void bk_net_input_read(struct bk_conn *conn);
/* Handles len bytes as if they had just been read, and may overwrite them. */
void bk_net_input_feed(struct bk_conn *conn, uint8_t *data, size_t len);
