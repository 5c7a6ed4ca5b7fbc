/* cluster.json in the data directory: which cluster the files there belong to. The calls block. */
#pragma once

#include "common/base/fault.h"
#include "common/config/config.h"

#define BK_MARKER_FILE "cluster.json"

struct bk_marker {
    char *name;
    uint64_t id; /* 0 while the files are still a single broker's */
    uint64_t
        founder; /* the random number under which those were offered as the first snapshot, or 0 */
    bool reload; /* users.json and broker.db count for nothing until a snapshot is loaded */
    uint64_t set_aside; /* the number of the last corrupt broker.db that a snapshot made good */
};

bool bk_marker_exists(const struct config *config);
/* A missing file reads as all zero. out needs bk_marker_deinit() either way. */
bool bk_marker_read(const struct config *config, struct bk_marker *out, struct fault *fault);
void bk_marker_deinit(struct bk_marker *marker);
/* Durably, and with the configured name. */
bool bk_marker_write(const struct config *config, const struct bk_marker *marker,
                     struct fault *fault);
void bk_marker_remove(const struct config *config);
