/* The listening sockets: one for each configured address, and one for adminsrv's hand-overs. */
#pragma once

#include "brokerd/net/state.h"

bool bk_listeners_open(struct bk_net *net, struct fault *fault);
void bk_listeners_close(struct bk_net *net);
/* See bk_net_listener(). */
bool bk_listeners_describe(const struct bk_net *net, size_t index, struct bk_listener_status *out);
