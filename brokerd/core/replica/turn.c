#include "brokerd/core/replica/turn.h"

#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/claims.h"
#include "brokerd/core/replica/coming.h"
#include "brokerd/core/replica/delivery.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/replica/follow.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/replica/membership.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/replica/restart.h"
#include "brokerd/core/replica/returns.h"
#include "brokerd/core/replica/role.h"
#include "brokerd/core/replica/sharing.h"
#include "brokerd/core/replica/timeouts.h"
#include "common/base/mem.h"

/* Progress that nobody waits for is gathered. A crash repeats the QoS 1 messages of this long. */
enum { PROGRESS_MS = 20 };

static const struct bk_replication_calls calls = {
    .publish = bk_delivery_publish,
    .subscribe = bk_edits_subscribe,
    .unsubscribe = bk_edits_unsubscribe,
    .will_have = bk_coming_has,
    .receipt = bk_edits_receipt,
    .hold = bk_edits_hold,
    .queue_changed = bk_progress_note,
    .claim = bk_claims_make,
    .drop_claim = bk_claims_drop,
    .closed = bk_holders_closed,
    .refuse_will = bk_timeouts_refuse_will,
    .give = bk_sharing_give,
    .give_back = bk_returns_add,
};

struct bk_node *bk_replica_new(struct bk_clients *clients, const struct bk_node_io *io,
                               const char *name, const char *release, uint64_t cluster_id)
{
    struct bk_node *node = mem_zalloc(sizeof *node);
    node->replication = (struct bk_replication){ .calls = &calls,
                                                 .log.failing = true,
                                                 .refusal = REASON_CLUSTER_UNAVAILABLE };
    node->base = clients->base;
    node->sessions = clients->sessions;
    node->router = clients->router;
    node->clients = clients;
    node->io = *io;
    bytes_copy_text(node->name, sizeof node->name, bytes_str(name));
    bytes_copy_text(node->release, sizeof node->release, bytes_str(release));
    node->cluster_id = cluster_id;
    node->own_memory_bytes = node->base->budget.machine;
    node->base->replication = &node->replication;
    node->base->broker_id = cluster_id; /* to bridges, all nodes are one broker */
    return node;
}

void bk_replica_free(struct bk_node *node)
{
    bk_append_discard(node);
    bk_claims_discard(node);
    BK_MEMBER_EACH(member, node)
    {
        buf_deinit(&member->partial);
        buf_deinit(&member->direct);
    }
    buf_deinit(&node->batch);
    node->base->replication = NULL;
    node->base->promised = node->base->journal;
    free(node);
}

bool bk_replica_begin_turn(struct bk_node *node)
{
    node->due_ms = BK_NEVER;
    bk_follow(node);
    bk_append_confirm(node);
    bk_membership_run(node);
    bk_role_update(node);
    bk_claims_run(node);
    if (node->replication.leads)
        bk_timeouts_run(node);
    bool wakes = node->wake;
    node->wake = false;
    return wakes;
}

static bool is_entry_due(struct bk_node *node)
{
    const struct bk_journal *log = &node->replication.log;
    if (log->written == node->sealed_mark)
        return false;
    if (log->pending.len || log->awaited > node->sealed_mark)
        return true;
    int64_t due_ms = node->changed_ms + PROGRESS_MS;
    if (due_ms > bk_node_now_ms(node))
        bk_node_due(node, due_ms);
    return due_ms <= bk_node_now_ms(node);
}

void bk_replica_end_turn(struct bk_node *node)
{
    bk_returns_log(node);
    bk_direct_flush(node);
    if (bk_append_has_room(node) && !node->quit_logged && is_entry_due(node)) {
        bk_progress_log_all(node);
        bk_append_seal(node);
    }
    bk_restart_keep_up(node);
    if (node->wake || node->tell)
        bk_node_due(node, bk_node_now_ms(node));
}

int64_t bk_replica_due_ms(const struct bk_node *node)
{
    return node->due_ms;
}
