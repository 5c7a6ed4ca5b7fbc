#include "brokerd/core/replica/follow.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/claims.h"
#include "brokerd/core/replica/delivery.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/replica/membership.h"
#include "brokerd/core/replica/progress.h"
#include "brokerd/core/replica/proposal.h"
#include "brokerd/core/replica/returns.h"
#include "brokerd/core/replica/role.h"
#include "brokerd/core/replica/sharing.h"
#include "brokerd/core/replica/timeouts.h"

enum { EFFORT_PER_RECORD = 64 };

/* Each returns false if it must be tried again, and changes nothing if it finds its input bad. */
static bool (*const appliers[BK_LOG_RECORD_COUNT])(struct bk_node *, struct bk_member *from,
                                                   struct bk_decoder *) = {
    [BK_LOG_HEARTBEAT] = bk_membership_apply_heartbeat,
    [BK_LOG_DEAD] = bk_membership_apply_dead,
    [BK_LOG_QUIT] = bk_membership_apply_quit,
    [BK_LOG_DRAINING] = bk_membership_apply_draining,
    [BK_LOG_FORGET] = bk_membership_apply_forget,
    [BK_LOG_ORDER] = bk_direct_apply_order,
    [BK_LOG_CONFIG] = bk_proposal_apply,
    [BK_LOG_CONNECT] = bk_claims_apply_connect,
    [BK_LOG_EVICT] = bk_holders_apply_evict,
    [BK_LOG_LEAVE] = bk_claims_apply_leave,
    [BK_LOG_TIMEOUT] = bk_timeouts_apply,
    [BK_LOG_ERASE] = bk_edits_apply_erase,
    [BK_LOG_SUBSCRIBE] = bk_edits_apply_subscribe,
    [BK_LOG_UNSUBSCRIBE] = bk_edits_apply_unsubscribe,
    [BK_LOG_RECEIPT] = bk_edits_apply_receipt,
    [BK_LOG_NOTE] = bk_edits_apply_note,
    [BK_LOG_PUBLISH] = bk_delivery_apply_publish,
    [BK_LOG_PROGRESS] = bk_progress_apply,
    [BK_LOG_GIVE] = bk_sharing_apply_give,
    [BK_LOG_RETURN] = bk_returns_apply,
    [BK_LOG_RELEASE] = bk_timeouts_apply_release,
    [BK_LOG_CANCEL_DELAYED] = bk_edits_apply_cancel_delayed,
    [BK_LOG_DELETE_RETAINED] = bk_edits_apply_delete_retained,
    [BK_LOG_HOLD] = bk_edits_apply_hold,
};

/* The store wakes the loop when it has caught up. */
static bool may_go_on(struct bk_node *node)
{
    if (node->state >= BK_NODE_LEFT || bk_storage_verdict(node->base, BK_REQUEST_SPILL) != BK_SERVE)
        return false;
    if (node->base->effort <= BK_EFFORT_PER_TURN + node->effort_before)
        return true;
    bk_node_due(node, bk_node_now_ms(node));
    return false;
}

static bool apply_records(struct bk_node *node, struct bk_member *from, struct bytes records)
{
    if (node->offset > records.len) {
        bk_role_halt(node, BK_HALT_DISAGREES);
        return false;
    }
    for (struct bytes rest = bytes_skip(records, node->offset); rest.len;) {
        enum bk_log_record kind;
        struct bk_decoder in = bk_codec_open_record(&rest, &kind);
        node->messages = 0;
        bool skips = node->skips_receipt && kind == BK_LOG_RECEIPT;
        node->skips_receipt = false;
        bool done = in.bad || skips || appliers[kind](node, from, &in);
        if (in.bad)
            bk_role_halt(node, BK_HALT_UNREADABLE);
        if (node->any_void)
            bk_role_cut_closing_clients(node);
        if (in.bad || !done)
            return false;
        node->base->effort += EFFORT_PER_RECORD + (records.len - rest.len - node->offset) / 64;
        node->offset = records.len - rest.len;
        node->sequence += BK_SEQUENCES_PER_RECORD;
        if (rest.len && !node->skips_receipt &&
            (!may_go_on(node) || (kind == BK_LOG_DEAD && !bk_holders_lose_orphans(node))))
            return false;
    }
    node->skips_receipt = false;
    return true;
}

/* A node that catches up applies each entry as of when it was written, or a delay would start
 * anew. Only that depends on the machines' clocks agreeing. */
static bool apply_as_of(struct bk_node *node, struct bk_member *from, struct bytes records,
                        int64_t utc_ms)
{
    struct bk_clock *clock = &node->base->clock;
    int64_t age_ms = node->self || !utc_ms || utc_ms > clock->utc_ms ? 0 : clock->utc_ms - utc_ms;
    age_ms = age_ms < clock->now_ms ? age_ms : 0;
    clock->now_ms -= age_ms;
    clock->utc_ms -= age_ms;
    from->heard_ms = clock->now_ms;
    bool done = apply_records(node, from, records);
    clock->now_ms += age_ms;
    clock->utc_ms += age_ms;
    return done;
}

/* Each batch says what its sender's log was like. If most have read another, ours is the odd one.
 */
static void compare_logs(struct bk_node *node, struct bk_member *from, uint64_t position,
                         uint64_t hash)
{
    if (position < node->hashes_from || position > node->position ||
        node->position - position >= BK_REMEMBERED_HASHES)
        return;
    from->disagrees = node->hashes[position % BK_REMEMBERED_HASHES] != hash;
    size_t live = 0;
    size_t against = 0;
    if (!from->disagrees)
        return;
    BK_MEMBER_EACH(member, node)
    {
        live += member->live;
        against += member->live && member->disagrees;
    }
    if (2 * against > live)
        bk_role_halt(node, BK_HALT_DISAGREES);
}

struct part {
    struct bk_member *from; /* NULL unless it is the next of a live member */
    uint64_t flags;
    int64_t utc_ms;
};

static struct part open_part(struct bk_node *node, struct bk_decoder *in, bool compares)
{
    struct bk_member *from = bk_node_incarnation(node, bk_get_number(in, BK_ANY_NUMBER));
    uint64_t counter = bk_get_number(in, BK_ANY_NUMBER);
    struct part part = { .flags = bk_get_number(in, UINT8_MAX) };
    part.utc_ms = (int64_t)bk_get_number(in, BK_ANY_NUMBER);
    uint64_t position = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t hash = bk_get_number(in, UINT32_MAX);
    if (in->bad || !from)
        return part;
    from->applied = bk_most(from->applied, position);
    if (compares)
        compare_logs(node, from, position, hash);
    part.from = counter == from->counter + from->partial_count + 1 ? from : NULL;
    return part;
}

static bool apply_part(struct bk_node *node, struct bk_decoder *in)
{
    struct part part = open_part(node, in, true);
    struct bk_member *from = part.from;
    if (!from || node->state == BK_NODE_HALTED)
        return node->state != BK_NODE_HALTED;
    from->missed = 0;
    from->heard_ms = bk_node_now_ms(node);
    if (part.flags & BK_ENTRY_GOES_ON) {
        from->partial_from = from->partial_from ? from->partial_from : node->position + 1;
        from->partial_count++;
        buf_append(&from->partial, in->rest);
        return true;
    }

    if (from->partial_from && !node->assembled)
        buf_append(&from->partial, in->rest);
    node->assembled = true;
    if (!apply_as_of(node, from, from->partial_from ? buf_bytes(&from->partial) : in->rest,
                     part.utc_ms))
        return false;
    buf_deinit(&from->partial);
    from->counter += from->partial_count + 1;
    from->partial_from = from->partial_count = 0;
    from->awaits_answer |= part.flags & BK_ENTRY_AWAITED && from != node->self;
    node->assembled = false;
    node->own_entry = from == node->self;
    return true;
}

/* After a restart: the parts of entries that were unfinished, from before the stored position. */
static void gather_again(struct bk_node *node, uint64_t position, struct bk_batch *batch)
{
    struct part part =
        batch->kind == BK_BATCH_ENTRY ? open_part(node, &batch->fields, false) : (struct part){ 0 };
    if (!part.from || !part.from->partial_from || position < part.from->partial_from)
        return;
    part.from->partial_count++;
    buf_append(&part.from->partial, batch->fields.rest);
}

static bool apply_batch(struct bk_node *node, struct bk_batch *batch)
{
    struct bk_decoder *in = &batch->fields;
    bool done = true;
    node->unnoted = true;
    node->unnoted_bytes += in->rest.len;
    node->own_entry = false;
    if (!in->bad && batch->kind == BK_BATCH_PROBE)
        done = bk_membership_apply_probe(node, in);
    else if (!in->bad && batch->kind == BK_BATCH_JOIN)
        done = bk_membership_apply_join(node, in);
    else if (!in->bad && batch->kind == BK_BATCH_ENTRY)
        done = apply_part(node, in);
    else
        in->bad = true;
    if (in->bad)
        bk_role_halt(node, batch->format > BK_LOG_FORMAT ? BK_HALT_TOO_OLD : BK_HALT_UNREADABLE);
    if (in->bad || !done)
        return false;

    node->position++;
    node->offset = 0;
    node->hash = (node->hash ^ batch->checksum) * 0x9E3779B97F4A7C15U;
    node->hash ^= node->hash >> 32;
    node->hashes[node->position % BK_REMEMBERED_HASHES] = (uint32_t)node->hash;
    if (node->own_entry)
        bk_append_applied(node);
    return true;
}

static bool apply_next(struct bk_node *node)
{
    uint64_t position;
    struct bytes data;
    if (!may_go_on(node) || !bk_holders_lose_orphans(node) ||
        !node->io.peek(node->io.context, &position, &data))
        return false;
    if (position > node->next_position) {
        bk_role_halt(node, BK_HALT_GAP);
        return false;
    }
    if (position == node->next_position) {
        struct bk_batch batch = bk_codec_open_batch(data);
        if (position <= node->position)
            gather_again(node, position, &batch);
        else if (!apply_batch(node, &batch))
            return false;
        node->next_position++;
    }
    node->base->effort += EFFORT_PER_RECORD;
    node->io.pop(node->io.context);
    return true;
}

void bk_follow(struct bk_node *node)
{
    uint64_t written = bk_storage_written(node->base);
    node->effort_before = node->base->effort;
    node->replication.applying = true;
    while (apply_next(node))
        continue;
    node->replication.applying = false;
    node->unnoted |= written != bk_storage_written(node->base);
}
