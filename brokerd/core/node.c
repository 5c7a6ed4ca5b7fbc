#include "brokerd/core/node.h"

#include "brokerd/core/layers.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/delivery.h"
#include "brokerd/core/replica/membership.h"
#include "brokerd/core/replica/proposal.h"
#include "brokerd/core/replica/role.h"
#include "brokerd/core/replica/turn.h"

void bk_node_enable(struct bk_core *core, const struct bk_node_io *io, const char *name,
                    const char *release, uint64_t cluster_id)
{
    core->node = bk_replica_new(&core->clients, io, name, release, cluster_id);
}

uint64_t bk_node_first_needed(const struct bk_core *core)
{
    return core->node->next_position;
}

uint64_t bk_node_first_needed_by_store(const struct bk_core *core)
{
    const struct bk_node *node = core->node;
    return core->base.journal->applied >= node->next_mark ? node->needed_by_next
                                                          : node->needed_by_store;
}

void bk_node_receive(struct bk_core *core, struct bytes batch)
{
    if (!core->base.stopping)
        bk_delivery_receive(core->node, batch);
}

bool bk_node_leads(const struct bk_core *core)
{
    return !core->node ||
           (core->node->replication.leads && !core->node->resigning && !core->node->in_doubt);
}

bool bk_node_attend(struct bk_core *core)
{
    core->node->attended_ms = bk_node_now_ms(core->node);
    return bk_membership_administers(core->node);
}

int64_t bk_node_unsure_ms(const struct bk_core *core)
{
    int64_t late_ms = bk_node_now_ms(core->node) - core->node->lease_ends_ms;
    return late_ms < 0 ? 0 : late_ms + 1;
}

void bk_node_halt(struct bk_core *core, enum bk_node_halt why)
{
    bk_role_halt(core->node, why);
}

bool bk_node_drain(struct bk_core *core, uint32_t clients_per_second, uint32_t notice_s)
{
    return bk_role_drain(core->node, clients_per_second, notice_s);
}

void bk_node_leave(struct bk_core *core)
{
    bk_role_leave(core->node);
}

bool bk_node_forget(struct bk_core *core, const char *name)
{
    return bk_membership_forget(core->node, name);
}

bool bk_node_propose(struct bk_core *core, const char *base, const char *digest,
                     struct bytes document)
{
    return bk_proposal_make(core->node, base, digest, document);
}

enum bk_proposal bk_node_proposal(const struct bk_core *core)
{
    return core->node->proposal;
}

enum bk_node_state bk_node_state(const struct bk_core *core)
{
    return core->node->state;
}

void bk_node_view(const struct bk_core *core, struct bk_node_view *out)
{
    struct bk_node *node = core->node;
    const struct bk_journal *log = &node->replication.log;
    *out = (struct bk_node_view){ .state = node->state,
                                  .halt = node->halt,
                                  .position = node->position,
                                  .unconfirmed_bytes = log->pending.len + log->writing_bytes,
                                  .waiting_ms = bk_append_waiting_ms(node) };
    BK_MEMBER_EACH(member, node)
    {
        if (!*member->name)
            continue;
        /* It answers only what this node writes, so one that is in step may be further than that.
         */
        bool in_step = member->live && (member == node->self || member->in_step);
        struct bk_member_view *view = &out->members[out->member_count++];
        *view = (struct bk_member_view){
            .live = member->live,
            .lost = member->lost,
            .leads = member == bk_node_leader(node),
            .draining = member->live && member->draining,
            .in_step = in_step,
            .clients = member->session_count,
            .messages_received = member->messages_received,
            .lag = member->live && !in_step
                       ? node->position - bk_least(member->applied, node->position)
                       : 0,
            .silent_ms = bk_node_now_ms(node) - member->heard_ms,
        };
        memcpy(view->name, member->name, sizeof view->name);
        memcpy(view->release, member->release, sizeof view->release);
    }
}
