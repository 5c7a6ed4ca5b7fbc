/* Getting this node's records into the log.
 *
 * The records of one or more turns become an entry, which is applied whole or not at all, and takes
 * as many batches as it needs. Batches are counted, and only the next is accepted, so offering one
 * again does no harm. An entry is committed when it has come back and been applied here, and on the
 * nodes that are in step. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

/* Adds a record; bk_append_end() follows its fields, and returns its mark. It is discarded unless
 * this node is a member. */
struct buf *bk_append_begin(struct bk_node *node, enum bk_log_record kind);
uint64_t bk_append_end(struct bk_node *node);

/* Whether another entry may be on its way. Those that may not yet make the next one larger. */
bool bk_append_has_room(const struct bk_node *node);

/* Makes an entry of the records so far, and offers it. */
void bk_append_seal(struct bk_node *node);

/* Its oldest entry that had not come back has now been applied. */
void bk_append_applied(struct bk_node *node);

/* Commits what can be, and offers again what has not come back. */
void bk_append_confirm(struct bk_node *node);

/* How long the oldest entry has not come back, or 0. */
int64_t bk_append_waiting_ms(const struct bk_node *node);

void bk_append_discard(struct bk_node *node);
