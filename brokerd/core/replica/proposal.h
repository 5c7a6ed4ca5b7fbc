/* Changes of users.json. Each is a record, so that all nodes switch to it between the same two
 * messages. It names the file that it replaces, and has no effect if another has come first. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

bool bk_proposal_make(struct bk_node *node, const char *base, const char *digest,
                      struct bytes document);
bool bk_proposal_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

/* Ends one that is pending, once its record is committed or the node no longer serves. */
void bk_proposal_settle(struct bk_node *node);
