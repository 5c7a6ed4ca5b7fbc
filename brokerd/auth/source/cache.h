/* Verdicts that need not be asked for again. They are kept under a keyed hash of the question, so
 * no password stays in memory, and the key dies with the process. Event-loop thread only. */
#pragma once

#include "brokerd/auth/source/source.h"
#include "common/containers/list.h"
#include "common/containers/table.h"

struct bk_fingerprint {
    uint64_t words[4];
};

/* Makes fingerprints under a random key of its own. */
struct bk_fingerprinter;

struct bk_fingerprinter *bk_fingerprinter_new(void);
void bk_fingerprinter_free(struct bk_fingerprinter *fingerprinter); /* accepts NULL */
struct bk_fingerprint bk_fingerprint_of(struct bk_fingerprinter *fingerprinter,
                                        const struct bytes *fields, size_t count);

static inline bool bk_fingerprint_equal(const struct bk_fingerprint *a,
                                        const struct bk_fingerprint *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* A zeroed one with a limit is empty. Past the limit the least recently used goes. */
struct bk_cache {
    size_t max_bytes;
    size_t bytes;
    struct table entries;
    struct list by_use;
};

/* Leaves it empty and usable. */
void bk_cache_clear(struct bk_cache *cache);
/* Copies verdict. Times are monotonic. */
void bk_cache_put(struct bk_cache *cache, const struct bk_fingerprint *key,
                  const struct bk_verdict *verdict, int64_t until_ms);
/* NULL if there is none. It lasts until the cache is next used. */
const struct bk_verdict *bk_cache_get(struct bk_cache *cache, const struct bk_fingerprint *key,
                                      int64_t now_ms);
