#include "brokerd/core/usage.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/evict.h"

_Static_assert((int)BK_USAGE_MAX <= BK_MOST_RANKED && BK_USAGE_MAX == BK_LOSS_ENTRIES - 1,
               "the lists fit");

static const enum bk_resource resources[BK_TOTAL_COUNT] = {
    [BK_TOTAL_QUEUED] = BK_QUEUED_BYTES,
    [BK_TOTAL_QOS0] = BK_QOS0_BYTES,
    [BK_TOTAL_IN_FLIGHT] = BK_FLIGHT_BYTES,
    [BK_TOTAL_RETAINED] = BK_RETAINED_BYTES,
    [BK_TOTAL_RETAINED_MEMORY] = BK_RETAINED_MEMORY,
    [BK_TOTAL_DELAYED] = BK_DELAYED_BYTES,
    [BK_TOTAL_DELAYED_MEMORY] = BK_DELAYED_MEMORY,
    [BK_TOTAL_DELAYED_MESSAGES] = BK_DELAYED_MESSAGES,
    [BK_TOTAL_SESSIONS] = BK_SESSION_BYTES,
    [BK_TOTAL_OFFLINE_SESSIONS] = BK_OFFLINE_SESSIONS,
    [BK_TOTAL_BUFFERS] = BK_BUFFER_BYTES,
};

struct bk_usage bk_core_usage(const struct bk_core *core)
{
    const struct bk_budget *budget = &core->base.budget;
    const struct bk_queues *queues = &core->sessions.queues;
    struct bk_usage usage = { .memory_limit_bytes = budget->memory,
                              .connection_limit_bytes = budget->connections,
                              .queued_on_disk_bytes = queues->disk_bytes };
    for (size_t i = 0; i < BK_TOTAL_COUNT; i++)
        usage.totals[i] = (struct bk_usage_total){ core->accounts.total[resources[i]],
                                                   bk_limits_of(&core->accounts, resources[i]) };
    usage.totals[BK_TOTAL_WINDOW] =
        (struct bk_usage_total){ queues->window_bytes, budget->spills ? budget->window : 0 };
    usage.totals[BK_TOTAL_PAYLOADS] =
        (struct bk_usage_total){ core->base.bodies.listed_bytes,
                                 budget->spills ? budget->bodies : 0 };
    for (size_t i = 0; i < BK_TOTAL_COUNT; i++) {
        if (usage.totals[i].limit >= BK_NO_MEMORY_LIMIT / 128)
            usage.totals[i].limit = 0;
    }
    return usage;
}

static struct bk_usage_queue describe(const struct bk_queues *queues,
                                      const struct bk_queue_lists *lists)
{
    const struct bk_session *session = CONTAINER_OF(lists->queue, struct bk_session, queue);
    return (struct bk_usage_queue){
        .kind = session->kind,
        .label = session->receiver ? session->receiver->type->label : NULL,
        .name = bk_session_name(session),
        .username = bk_account_name(lists->account),
        .online = session->online,
        .messages = lists->waiting,
        .bytes = lists->waiting_bytes,
        .messages_on_disk = lists->backlog ? lists->backlog->sum.count : 0,
        .oldest_utc_ms = bk_backlog_oldest(lists->queue).created_utc_ms,
        .fill = bk_queue_fill(queues, lists),
    };
}

static uint64_t weigh_length(const struct heap_node *node, const void *queues)
{
    (void)queues;
    return CONTAINER_OF(node, struct bk_queue_lists, by_length)->waiting_bytes;
}

static uint64_t weigh_fill(const struct heap_node *node, const void *queues)
{
    return bk_queue_fill(queues, CONTAINER_OF(node, struct bk_queue_lists, by_fill));
}

size_t bk_core_longest_queues(struct bk_core *core, struct bk_usage_queue out[BK_USAGE_MAX])
{
    struct bk_queues *queues = &core->sessions.queues;
    struct heap_node *nodes[BK_USAGE_MAX];
    size_t count = bk_ranking_list(&queues->by_length, weigh_length, queues, nodes, BK_USAGE_MAX);
    for (size_t i = 0; i < count; i++)
        out[i] = describe(queues, CONTAINER_OF(nodes[i], struct bk_queue_lists, by_length));
    return count;
}

size_t bk_core_fullest_queues(struct bk_core *core, struct bk_usage_queue out[BK_USAGE_MAX])
{
    struct bk_queues *queues = &core->sessions.queues;
    struct heap_node *nodes[BK_USAGE_MAX];
    size_t count = bk_ranking_list(&queues->by_fill, weigh_fill, queues, nodes, BK_USAGE_MAX);
    for (size_t i = 0; i < count; i++)
        out[i] = describe(queues, CONTAINER_OF(nodes[i], struct bk_queue_lists, by_fill));
    return count;
}

bool bk_core_first_to_lose(struct bk_core *core, struct bk_usage_queue *out)
{
    const struct bk_queue_lists *lists = bk_evict_first_to_pay(&core->sessions.queues);
    if (lists)
        *out = describe(&core->sessions.queues, lists);
    return lists;
}

size_t bk_core_largest_owners(struct bk_core *core, enum bk_total by,
                              struct bk_usage_owner out[BK_USAGE_MAX])
{
    struct bk_account *accounts[BK_USAGE_MAX];
    size_t count = bk_accounts_largest(&core->accounts, resources[by], accounts, BK_USAGE_MAX);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *used = accounts[i]->used;
        out[i] = (struct bk_usage_owner){ .source = accounts[i]->source,
                                          .name = bk_account_name(accounts[i]),
                                          .queued_bytes = used[BK_QUEUED_BYTES],
                                          .retained_bytes = used[BK_RETAINED_BYTES],
                                          .delayed_bytes = used[BK_DELAYED_BYTES],
                                          .session_bytes = used[BK_SESSION_BYTES],
                                          .offline_sessions = used[BK_OFFLINE_SESSIONS] };
    }
    return count;
}

size_t bk_core_losses(const struct bk_core *core, struct bk_loss out[BK_USAGE_MAX],
                      uint64_t *others)
{
    const struct bk_loss *entries = core->sessions.losses.entries;
    size_t count = 0;
    *others = entries ? entries[0].count : 0;
    for (size_t i = 1; entries && i < BK_LOSS_ENTRIES; i++) {
        if (entries[i].count)
            out[count++] = entries[i];
    }
    return count;
}

const char *bk_core_label(const struct bk_core *core, uint8_t kind)
{
    const struct bk_session *session = bk_session_first(&core->sessions, kind);
    return session && session->receiver ? session->receiver->type->label : NULL;
}

void bk_core_clear_losses(struct bk_core *core)
{
    bk_loss_list_clear(&core->sessions.losses, &core->base);
}
