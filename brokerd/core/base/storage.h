/* How far the store has got, and what it can take on. Every change to the journal has a number,
 * its mark; whatever promises that change waits until the mark is committed. In a cluster the
 * marks are those of the log, and the store only follows. */
#pragma once

#include "brokerd/core/api/request.h"
#include "brokerd/core/base/base.h"

/* The record, of the kind BK_RECORD_SESSION, whose user_id keeps the broker's id. */
enum { BK_STORED_BROKER_KIND = 100, BK_STORED_BROKER_ID = 1 };

enum bk_verdict bk_storage_verdict(const struct bk_base *base, enum bk_request request);

static inline bool bk_storage_refuses(const struct bk_base *base, enum bk_request request)
{
    return bk_storage_verdict(base, request) == BK_REFUSE;
}

static inline bool bk_storage_failing(const struct bk_base *base)
{
    return base->promised && base->promised->failing && !bk_base_applies_log(base);
}

/* The number of changes to broker.db itself, also in a cluster. */
static inline uint64_t bk_storage_written(const struct bk_base *base)
{
    return base->journal ? base->journal->written : 0;
}

/* Of the latest change. */
static inline uint64_t bk_storage_mark(const struct bk_base *base)
{
    return base->promised ? base->promised->written : 0;
}

static inline bool bk_storage_committed(const struct bk_base *base, uint64_t mark)
{
    return !base->promised || base->promised->committed >= mark;
}

/* Somebody waits for this change, so the store must sync it at once. */
static inline void bk_storage_await(struct bk_base *base, uint64_t mark)
{
    if (base->promised && mark > base->promised->awaited)
        base->promised->awaited = mark;
}

/* These need a journal. */
void bk_storage_put(struct bk_base *base, const struct bk_record *record, bool created);
void bk_storage_put_broker_id(struct bk_base *base);
void bk_storage_put_clock(struct bk_base *base);
