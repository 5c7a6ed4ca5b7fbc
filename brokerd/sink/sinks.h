/* The sinks, as a set that follows users.json. Event-loop thread only. */
#pragma once

#include "brokerd/sink/sink.h"

struct bk_sinks;

/* Borrows broker, whose core has been restored. It reads sinks.db, if there is one. Like the next,
 * it takes its own reference to configs, a model. */
struct bk_sinks *bk_sinks_open(struct bk_broker *broker, const struct sink_configs *configs);
/* An edited sink keeps its queue; one that is gone loses it. */
void bk_sinks_switch(struct bk_sinks *sinks, const struct sink_configs *configs);
void bk_sinks_follow_lead(struct bk_sinks *sinks); /* see sink.h */
/* Before bk_core_stop(): they go on queuing, but begin no further batch. Both accept NULL. */
void bk_sinks_stop(struct bk_sinks *sinks);
/* After that: gives batches that are under way a moment to end, and leaves the queues stored. */
void bk_sinks_close(struct bk_sinks *sinks);

/* In the order of users.json; NULL past the last. */
struct bk_sink *bk_sinks_at(const struct bk_sinks *sinks, size_t index);
struct bk_sink *bk_sinks_find(const struct bk_sinks *sinks, const char *name);
