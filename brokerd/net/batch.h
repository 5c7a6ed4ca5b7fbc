/* Every callback from libuv that can reach a handler is a batch, enclosed by these two. */
#pragma once

#include "brokerd/net/state.h"

void bk_net_begin(struct bk_net *net);
/* Frees the connections that were destroyed, and net itself once it is closed and has none left. */
void bk_net_end(struct bk_net *net);
