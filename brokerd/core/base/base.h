/* What every layer of the core needs: the time, the settings, counts and events, the journal and
 * memory. */
#pragma once

#include "brokerd/base/events.h"
#include "brokerd/core/api/content.h"
#include "brokerd/core/api/io.h"
#include "brokerd/core/api/login.h"
#include "brokerd/core/api/stats.h"
#include "brokerd/core/base/budget.h"
#include "brokerd/core/base/clock.h"
#include "brokerd/core/base/freelist.h"
#include "brokerd/core/base/replication.h"
#include "brokerd/store/journal.h"
#include "common/access/groups.h"
#include "common/access/reserved_ids.h"
#include "common/containers/slab.h"
#include "proto-ipc/model/settings.h"

/* The payloads that are large enough to be paged out; see message/paging.h. */
struct bk_bodies {
    struct list resident;  /* and not locked; the oldest first */
    struct list cold;      /* likewise, and not expected to be needed soon */
    uint64_t bytes;        /* in memory, locked or not */
    uint64_t listed_bytes; /* of those, in the two lists */
    struct buf wanted;     /* struct bk_message *, each with a reference */
};

struct bk_base {
    struct bk_journal *journal;  /* NULL without persistence */
    struct bk_journal *promised; /* what acknowledgements wait for: that, or a cluster's log */
    struct bk_replication *replication; /* NULL outside a cluster */
    uint64_t last_id;                   /* of messages, deliveries and subscriptions */
    uint64_t effort;                    /* of this turn; see effort.h */
    uint64_t broker_id;                 /* see api/path.h */
    bool stopping;
    bool events_folding;
    struct bk_clock clock;
    struct broker_settings settings;
    struct bk_budget budget;
    struct bk_bodies bodies;
    struct bk_io io;
    struct bk_authenticator auth;
    struct bk_events *events;    /* NULL while nothing is to be reported */
    struct bk_freelist freelist; /* for what comes and goes with each message */
    struct slab slab;            /* for clients, sessions and subscriptions */
    struct bk_stats stats;
    const struct groups *groups; /* a model, or NULL */
    struct group_table groups_by_name;
    struct reserved_ids ids_of_users; /* the built-in ones */
    struct reserved_ids ids_of_groups;
};

void bk_base_init(struct bk_base *base, const struct bk_io *io, const struct bk_authenticator *auth,
                  struct bk_events *events, uint64_t broker_id);
void bk_base_deinit(struct bk_base *base);

void bk_base_report(struct bk_base *base, const struct bk_event *event);

static inline bool bk_base_applies_log(const struct bk_base *base)
{
    return base->replication && base->replication->applying;
}

static inline void bk_base_count_drops(struct bk_base *base, enum reason why, uint64_t count)
{
    base->stats.dropped += count;
    base->stats.drops[why] += count;
}

static inline bool bk_base_expired(const struct bk_base *base, int64_t expires_ms)
{
    return expires_ms < base->clock.now_ms;
}
