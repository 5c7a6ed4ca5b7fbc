/* The retained messages that were written since the log began, in the order of their ids. The core
 * keeps one only while there are replays. It borrows the messages. */
#pragma once

#include "brokerd/core/message/message.h"

struct bk_retained_log *bk_retained_log_new(void);
void bk_retained_log_free(struct bk_retained_log *log);

/* message has a higher id than any before it. */
void bk_retained_log_add(struct bk_retained_log *log, struct bk_message *message);
/* Accepts one that is older than the log. */
void bk_retained_log_remove(struct bk_retained_log *log, const struct bk_message *message);

/* Finds the first message from *id on that filter matches, and moves *id as far as it has looked.
 * Each step costs one of *budget, and NULL means the end unless that has run out. */
struct bk_message *bk_retained_log_seek(const struct bk_retained_log *log, struct bytes filter,
                                        uint64_t *id, size_t *budget);

/* Ids differ between the nodes of a cluster, and sequences do not. This is the first message from
 * id on that has at least this sequence, or NULL. */
struct bk_message *bk_retained_log_from(const struct bk_retained_log *log, uint64_t id,
                                        uint64_t sequence);
