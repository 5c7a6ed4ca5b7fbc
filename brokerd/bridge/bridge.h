/* The bridges to other brokers, as a set that follows users.json. Event-loop thread only. */
#pragma once

#include "brokerd/bridge/status.h"
#include "brokerd/bridge/trial.h"
#include "common/base/fault.h"
#include "proto-ipc/model/bridge.h"

struct bk_bridges;
struct bk_bridges_change;

/* Starts empty. Borrows broker, whose core must have been restored by the first switch, and whose
 * net must be open by the time the loop runs. */
struct bk_bridges *bk_bridges_new(struct bk_broker *broker);
/* Disconnects from every peer, and leaves the queues stored. Call it before bk_core_stop().
 * Accepts NULL. */
void bk_bridges_close(struct bk_bridges *bridges);

/* Takes its own reference to configs, a model. A fault names the bridge. */
struct bk_bridges_change *bk_bridges_prepare(struct bk_bridges *bridges,
                                             const struct bridge_configs *configs,
                                             struct fault *fault);
/* The same for settings that a cluster has agreed on. A bridge whose TLS settings are unusable on
 * this machine tries them again whenever it is to dial. */
struct bk_bridges_change *bk_bridges_accept(struct bk_bridges *bridges,
                                            const struct bridge_configs *configs);
/* Takes change. A bridge whose settings are the same is not disturbed; an edited one reconnects
 * and keeps its queue; one that is gone loses it. */
void bk_bridges_switch(struct bk_bridges *bridges, struct bk_bridges_change *change);
void bk_bridges_discard(struct bk_bridges_change *change); /* accepts NULL */

/* This node may have taken or lost the lead of its cluster. They dial only where it leads. */
void bk_bridges_follow_lead(struct bk_bridges *bridges);

/* See trial.h. After a fault, done is not called. */
bool bk_bridges_try(struct bk_bridges *bridges, const struct bridge_configs *one, bk_trial_fn *done,
                    void *context, struct fault *fault);

/* Describes the bridge at index, in the order of users.json; false past the last. */
bool bk_bridges_status(const struct bk_bridges *bridges, size_t index,
                       struct bk_bridge_status *out);
