/* The state of the routing layer. */
#pragma once

#include "brokerd/core/loops/loops.h"
#include "brokerd/core/route/burst.h"
#include "brokerd/core/route/delayed.h"
#include "brokerd/core/route/retained.h"
#include "brokerd/core/route/seen.h"
#include "brokerd/core/session/plan.h"

struct bk_router {
    struct bk_base *base;
    struct bk_accounts *accounts;
    struct bk_sessions *sessions;
    struct bk_rules *rules; /* NULL for none */
    struct bk_retained_set retained;
    struct bk_delayed_set delayed;
    struct table replays; /* by subscription */
    struct bk_seen seen;
    struct bk_loops *loops; /* NULL until a message crosses a bridge */
    bool offline_warned;

    /* Of the message that is being published. Publishing never nests. */
    struct bk_plan plan;
    struct buf rewritten;
    const struct rights *sender_rights;
    struct bk_burst burst;
};

void bk_router_init(struct bk_router *router, struct bk_sessions *sessions);
/* No session, retained or delayed message is left. */
void bk_router_deinit(struct bk_router *router);
