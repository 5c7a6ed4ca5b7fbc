/* The thread that keeps the log, and the direct batches for this node, coming into the inbox. */
#pragma once

#include "brokerd/cluster/log/inbox.h"
#include "brokerd/cluster/log/writer.h"

struct bk_log_reader;

/* Borrows inbox and writer, which it holds until the log is known to be sound. */
struct bk_log_reader *bk_log_reader_start(struct bk_inbox *inbox, struct bk_log_writer *writer,
                                          uint64_t id, uint64_t first_needed);
/* After bk_uplink_stop(). */
void bk_log_reader_join(struct bk_log_reader *reader);
/* Once libnats calls back no more. */
void bk_log_reader_free(struct bk_log_reader *reader);

/* The inbox is no longer full. */
void bk_log_reader_resume(struct bk_log_reader *reader);
