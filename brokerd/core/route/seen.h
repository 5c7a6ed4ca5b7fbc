/* The messages that have come in from other brokers of ours, so that each is let in once (see
 * api/path.h). The latest 500,000 at least are remembered, in memory. Zeroed, it is empty. */
#pragma once

#include "brokerd/core/api/content.h"

/* An open-addressed set of digests, at most half full. */
struct bk_seen_set {
    struct hash128 *slots; /* low is 0 in a free one, and in no other */
    size_t size;
    size_t count;
};

/* When the newer set is full, it takes the place of the older. */
struct bk_seen {
    struct bk_seen_set newer;
    struct bk_seen_set older;
};

void bk_seen_deinit(struct bk_seen *seen);
/* content has a path that fits. */
bool bk_seen_has(const struct bk_seen *seen, const struct bk_content *content);
void bk_seen_add(struct bk_seen *seen, const struct bk_content *content);
