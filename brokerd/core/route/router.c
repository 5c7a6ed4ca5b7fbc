#include "brokerd/core/route/router.h"

#include "brokerd/core/route/group.h"
#include "brokerd/rules/rules.h"

void bk_router_init(struct bk_router *router, struct bk_sessions *sessions)
{
    *router = (struct bk_router){ .base = sessions->base,
                                  .accounts = sessions->accounts,
                                  .sessions = sessions };
    sessions->queues.payer = bk_group_payer;
    sessions->queues.deserted_since_ms = bk_group_deserted_since_ms;
    sessions->queues.give_back = bk_group_take_back;
    bk_retained_init(&router->retained, sessions->accounts);
    bk_delayed_init(&router->delayed, sessions->accounts);
}

void bk_router_deinit(struct bk_router *router)
{
    bk_rules_free(router->rules);
    table_deinit(&router->replays);
    bk_seen_deinit(&router->seen);
    bk_loops_free(router->loops);
    bk_plan_deinit(&router->plan);
    buf_deinit(&router->rewritten);
}
