/* Snapshots between the drafts of files.h and NATS. The calls block. */
#pragma once

#include "brokerd/cluster/snapshot/manifest.h"

/* Stores the drafts and then the manifest, in which the caller has filled in what it knows of the
 * cluster and the log. FAULT_CHANGED if another node's snapshot came first. */
bool bk_snapshot_store(struct bk_channel *channel, struct bk_manifest *manifest,
                       struct fault *fault);
/* Makes the drafts, durably. FAULT_NOT_FOUND if a chunk is missing or damaged. */
bool bk_snapshot_fetch(struct bk_channel *channel, const struct bk_manifest *manifest,
                       struct fault *fault);
