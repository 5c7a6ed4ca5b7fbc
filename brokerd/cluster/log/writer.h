/* The thread that writes batches to NATS, those for the log and the direct ones, in one order. */
#pragma once

#include "brokerd/cluster/base/uplink.h"

struct bk_log_writer;

/* It sends nothing before bk_log_writer_hold(writer, false). */
struct bk_log_writer *bk_log_writer_start(struct bk_uplink *uplink, uint64_t id);
/* After bk_uplink_stop(). */
void bk_log_writer_join(struct bk_log_writer *writer);
/* Once libnats calls back no more. */
void bk_log_writer_free(struct bk_log_writer *writer);

/* For the loop. Copies a batch for that node, or with NULL for the log, unless too much waits. */
void bk_log_writer_add(struct bk_log_writer *writer, const char *node, struct bytes batch);
/* Has the thread send what was added. */
void bk_log_writer_flush(struct bk_log_writer *writer);

/* Any thread. While the log may have lost its end, nothing must be written over the gap: batches
 * for it are dropped, and the core offers them again. */
void bk_log_writer_hold(struct bk_log_writer *writer, bool held);
