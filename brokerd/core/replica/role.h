/* What this node does at present: whether it serves clients, drains, or leads. */
#pragma once

#include "brokerd/core/replica/state.h"

/* Takes up whatever the log now allows. */
void bk_role_update(struct bk_node *node);

/* Gives up its incarnation: it is cut off, or taken for dead. Closes all clients, and acknowledges
 * nothing more. The log will show that as a crash. */
void bk_role_abandon(struct bk_node *node);
void bk_role_halt(struct bk_node *node, enum bk_node_halt why);

/* As in core/node.h. */
bool bk_role_drain(struct bk_node *node, uint32_t clients_per_second, uint32_t notice_s);
void bk_role_leave(struct bk_node *node);

/* Clients that have closed are still owed their last acknowledgements. This takes them back. */
void bk_role_cut_closing_clients(struct bk_node *node);
