#include "brokerd/core/base/base.h"

#include "proto-ipc/model/base/model.h"

void bk_base_init(struct bk_base *base, const struct bk_io *io, const struct bk_authenticator *auth,
                  struct bk_events *events, uint64_t broker_id)
{
    *base = (struct bk_base){ .io = *io, .auth = *auth, .events = events, .broker_id = broker_id };
    broker_settings_init(&base->settings);
    bk_budget_divide(&base->budget, &base->settings, NULL, 0);
}

void bk_base_deinit(struct bk_base *base)
{
    broker_settings_deinit(&base->settings);
    model_unref(base->groups);
    group_table_deinit(&base->groups_by_name);
    reserved_ids_deinit(&base->ids_of_users);
    reserved_ids_deinit(&base->ids_of_groups);
    buf_deinit(&base->bodies.wanted);
    bk_freelist_trim(&base->freelist);
}

void bk_base_report(struct bk_base *base, const struct bk_event *event)
{
    if (!base->events)
        return;
    base->stats.refused += event->type == EVENT_REFUSED;
    bk_events_add(base->events, event, base->clock.utc_ms);
    base->events_folding = true;
}
