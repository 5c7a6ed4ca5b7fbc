/* A struct bk_net on one loop: passes the events of its sockets, and its timeouts, down. */
#pragma once

#include "brokerd/net/state.h"

/* It has no listener, and no buffer to read into. Borrows handler. */
struct bk_net *bk_net_new(uv_loop_t *loop, const struct bk_net_handler *handler, void *context,
                          struct fault *fault);
/* Lets closed connections finish sending for a moment, and drops all others. The batch that ends
 * with no connection left frees net. */
void bk_net_wind_down(struct bk_net *net);
