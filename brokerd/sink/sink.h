/* One sink, as a receiver. A message stays in its stored queue, in flight, until the worker has
 * dealt with its copy. Event-loop thread only. */
#pragma once

#include "brokerd/core/api/receiver_type.h"
#include "brokerd/sink/aside.h"
#include "brokerd/sink/lineage.h"
#include "brokerd/sink/status.h"

struct bk_broker;
struct bk_sink;

extern const struct bk_receiver_type bk_sink_type;

/* Takes aside, and borrows lineages. bk_sink_configure() must follow. */
struct bk_sink *bk_sink_new(struct bk_broker *broker, const char *name, struct bk_aside *aside,
                            struct bk_lineages *lineages);
/* Borrows model, which holds config, until the next call. The same settings disturb nothing. */
void bk_sink_configure(struct bk_sink *sink, const void *model, const struct sink_config *config);
/* This node may have taken or lost the lead of its cluster. Where it does not lead, a sink only
 * retries what it has set aside there. */
void bk_sink_follow_lead(struct bk_sink *sink);

/* Begins nothing more, for the broker is stopping. */
void bk_sink_stop(struct bk_sink *sink);
/* After that: waits until then for a batch under way, and leaves the queue stored. */
void bk_sink_close(struct bk_sink *sink, int64_t monotonic_ms);
/* Ends it for good, with its queue and what it has set aside. */
void bk_sink_erase(struct bk_sink *sink);

const char *bk_sink_name(const struct bk_sink *sink);
struct bk_sink_status bk_sink_status(const struct bk_sink *sink);
struct bk_aside *bk_sink_aside(const struct bk_sink *sink);
/* Some of those are to be retried. */
void bk_sink_wake(struct bk_sink *sink);
