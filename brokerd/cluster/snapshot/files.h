/* A snapshot as files in the data directory. On its way to or from NATS it is a pair of drafts,
 * beside users.json and broker.db. An empty draft stands for a file that does not exist. The calls
 * block. */
#pragma once

#include "brokerd/cluster/base/marker.h"

enum bk_part { BK_PART_USERS, BK_PART_STORE, BK_PART_COUNT };

/* Released with free(). */
char *bk_draft_path(const struct config *config, enum bk_part part);
void bk_drafts_discard(const struct config *config);

/* Copies the files, and checks the copy. If they are a running node's, it belongs together, and
 * they are only read. */
bool bk_drafts_make(const struct config *config, bool running, struct fault *fault);
/* Whether a single broker's files hold anything that joining a cluster would lose. */
bool bk_files_hold_data(const struct config *config, bool *out, struct fault *fault);

/* Whether a member's files will not do. */
bool bk_files_need_snapshot(const struct config *config, const struct bk_marker *marker);
/* Puts the drafts in the files' place, as those of that cluster. After a kill at any moment, the
 * files are untouched, or whole, or need a snapshot. */
bool bk_drafts_install(const struct config *config, uint64_t id, struct fault *fault);
