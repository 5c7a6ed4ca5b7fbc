#include "brokerd/core/replica/membership.h"

#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/direct.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/replica/returns.h"
#include "brokerd/core/replica/role.h"
#include "common/base/random.h"

enum {
    HEARTBEAT_MS = 1000,
    FATAL_MISSES = 10,
    CUT_OFF_MS = 20000,
    UNATTENDED_MS = 10000, /* longer than adminsrv takes to be restarted */
    PROBE_TIMEOUT_MS = 2000,
    QUIET_PROBES = 3, /* in a row without a sign of a live member of our name, which is then dead */
    BUSY_PROBES = 4,  /* with one, which is then a twin. A dead one's last batches may come late. */
};

static uint64_t new_nonce(void)
{
    return random_u64() >> 8 | 1;
}

static void offer_batch(struct bk_node *node)
{
    bk_codec_end_batch(&node->batch);
    node->io.append(node->io.context, buf_bytes(&node->batch));
}

static void probe(struct bk_node *node)
{
    node->probe_nonce = new_nonce();
    node->probe_ms = bk_node_now_ms(node) + PROBE_TIMEOUT_MS;
    bk_codec_begin_batch(&node->batch, BK_BATCH_PROBE);
    bk_put_number(&node->batch, node->probe_nonce);
    offer_batch(node);
}

static void join(struct bk_node *node)
{
    if (!node->join_nonce)
        node->join_nonce = new_nonce();
    struct buf *out = &node->batch;
    bk_codec_begin_batch(out, BK_BATCH_JOIN);
    bk_put_number(out, node->join_nonce);
    bk_put_number(out, node->position);
    bk_put_number(out, node->first_sequence);
    bk_put_bytes(out, bytes_str(node->name));
    bk_put_bytes(out, bytes_str(node->release));
    offer_batch(node);
}

bool bk_membership_apply_probe(struct bk_node *node, struct bk_decoder *in)
{
    uint64_t nonce = bk_get_number(in, UINT64_MAX);
    if (in->bad || node->self || !nonce || nonce != node->probe_nonce)
        return true;
    node->probe_nonce = 0;
    node->probe_ms = bk_node_now_ms(node) + HEARTBEAT_MS;

    const struct bk_member *twin = bk_node_member(node, bytes_str(node->name));
    if (twin && twin->live && twin->incarnation != node->last_incarnation) {
        uint64_t counter = twin->incarnation + twin->counter + twin->partial_count;
        bool is_busy = counter != node->twin_counter;
        node->twin_counter = counter;
        node->quiet_probes = is_busy ? 0 : node->quiet_probes + 1;
        node->busy_probes += is_busy;
        if (node->busy_probes > BUSY_PROBES)
            bk_role_halt(node, BK_HALT_NAME_TAKEN);
        if (node->quiet_probes < QUIET_PROBES)
            return true;
    }
    if (twin || bk_node_member(node, BYTES("")))
        join(node);
    else
        bk_role_halt(node, BK_HALT_FULL);
    return true;
}

static void report(struct bk_node *node, enum reason what, const struct bk_member *member)
{
    bk_base_report(node->base, &(struct bk_event){
                                   .type = EVENT_SYSTEM, .reason = what, .detail = member->name });
    node->tell = true;
}

/* The limits on what all nodes keep follow the smallest machine. */
static void share_limits(struct bk_node *node)
{
    uint64_t memory = node->own_memory_bytes;
    uint64_t room = node->base->journal->room_bytes;
    node->watchers = 0;
    BK_MEMBER_EACH(member, node)
    {
        if (!member->live || member == node->self)
            continue;
        node->watchers |= (uint32_t)member->watches << (member - node->members);
        if (member->memory_bytes && (!memory || member->memory_bytes < memory))
            memory = member->memory_bytes;
        if (member->room_bytes && (!room || member->room_bytes < room))
            room = member->room_bytes;
    }
    node->base->budget.machine = memory;
    node->replication.log.room_bytes = room;
    bk_accounts_budget(node->sessions->accounts);
}

static void end(struct bk_node *node, struct bk_member *member, enum reason why)
{
    bool is_self = member == node->self;
    member->live = false;
    member->lost = why == REASON_NODE_LOST;
    member->partial_from = member->partial_count = 0;
    bk_direct_reset(member);
    bk_edits_end_holds(node);
    report(node, why, member);
    share_limits(node);
    if (is_self)
        bk_role_abandon(node);
}

bool bk_membership_apply_join(struct bk_node *node, struct bk_decoder *in)
{
    struct bk_member joined = { .live = true, .in_step = true, .heard_ms = bk_node_now_ms(node) };
    uint64_t nonce = bk_get_number(in, UINT64_MAX);
    uint64_t seen = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t first_sequence = bk_get_number(in, BK_ANY_NUMBER >> 1);
    bk_get_name(in, joined.name, sizeof joined.name);
    bk_get_name(in, joined.release, sizeof joined.release);
    in->bad |= !*joined.name || first_sequence <= BK_SEQUENCE_LOCAL;
    struct bk_member *member = bk_node_member(node, bytes_str(joined.name));
    member = member ? member : bk_node_member(node, BYTES(""));
    if (in->bad || !member || (*member->name && member->changed > seen))
        return true;
    if (member->live)
        end(node, member, REASON_NODE_LOST);
    if (!bk_holders_lose_orphans(node))
        return false;

    buf_deinit(&member->partial);
    buf_deinit(&member->direct);
    joined.incarnation = joined.changed = joined.seniority = node->position + 1;
    joined.applied = node->position;
    *member = joined;
    node->sequence = node->sequence ? node->sequence + BK_SEQUENCES_PER_RECORD : first_sequence;
    report(node, REASON_NODE_JOINED, member);
    if (node->self || !nonce || nonce != node->join_nonce)
        return true;
    node->self = member;
    node->heartbeat_ms = 0;
    BK_MEMBER_EACH(other, node)
    {
        other->in_step = true;
        other->missed = 0;
        other->awaits_answer = other != member;
    }
    return true;
}

/* The dashboard's Watch wants QoS 0 too, and only this node has its subscription. */
static bool has_watch(const struct bk_node *node)
{
    for (unsigned kind = BK_KIND_GROUP + 1; kind < BK_KIND_COUNT; kind++) {
        const struct bk_session *session = node->sessions->by_name[kind].root
                                               ? bk_session_first(node->sessions, (uint8_t)kind)
                                               : NULL;
        if (session && session->receiver && !session->receiver->type->stored)
            return true;
    }
    return false;
}

static void beat(struct bk_node *node)
{
    bool watches = has_watch(node);
    int64_t now_ms = bk_node_now_ms(node);
    /* One at a time, or those that pile up in an election would count against the others. */
    if (node->heartbeat_mark && !node->heartbeat_returned)
        return;
    if (now_ms >= node->heartbeat_ms || watches != node->watches) {
        struct buf *out = bk_append_begin(node, BK_LOG_HEARTBEAT);
        bk_put_number(out, now_ms >= node->heartbeat_ms);
        bk_put_number(out, watches);
        bk_put_number(out, node->base->stats.received.messages);
        bk_put_number(out, node->own_memory_bytes);
        bk_put_number(out, node->base->journal->room_bytes);
        bk_put_number(out, bk_returns_done_through(node));
        node->attended_ms = node->attended_ms ? node->attended_ms : now_ms;
        bk_put_number(out, now_ms - node->attended_ms >= UNATTENDED_MS);
        uint64_t mark = bk_append_end(node);
        node->heartbeat_mark = node->heartbeat_mark ? node->heartbeat_mark : mark;
        node->heartbeat_returned = false;
        node->heartbeat_ms =
            now_ms >= node->heartbeat_ms ? now_ms + HEARTBEAT_MS : node->heartbeat_ms;
        node->watches = watches;
    }
    bk_node_due(node, node->heartbeat_ms);
}

static void count_misses(struct bk_node *node)
{
    BK_MEMBER_EACH(member, node)
    {
        if (!member->live || member == node->self)
            continue;
        if (!member->in_step)
            member->catch_up_to = node->position;
        if (++member->missed < FATAL_MISSES)
            continue;
        struct buf *out = bk_append_begin(node, BK_LOG_DEAD);
        bk_put_number(out, member->incarnation);
        bk_put_number(out, member->counter + member->partial_count);
        bk_append_end(node);
    }
}

bool bk_membership_apply_heartbeat(struct bk_node *node, struct bk_member *from,
                                   struct bk_decoder *in)
{
    bool counts = bk_get_number(in, 1);
    from->watches = bk_get_number(in, 1);
    from->messages_received = bk_get_number(in, UINT64_MAX);
    from->memory_bytes = bk_get_number(in, UINT64_MAX);
    from->room_bytes = bk_get_number(in, UINT64_MAX);
    uint64_t returns_done = bk_get_number(in, BK_ANY_NUMBER);
    from->unattended = bk_get_number(in, 1);
    share_limits(node);
    node->heartbeat_returned |= from == node->self;
    if (counts && from == node->self)
        count_misses(node);
    if (from != node->self)
        bk_returns_forget_through(node, returns_done);
    return true;
}

bool bk_membership_apply_dead(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bk_member *member = bk_node_incarnation(node, bk_get_number(in, BK_ANY_NUMBER));
    uint64_t counter = bk_get_number(in, BK_ANY_NUMBER);
    if (in->bad || !member || member == from || member->counter + member->partial_count != counter)
        return true;
    member->changed = node->position + 1;
    end(node, member, REASON_NODE_LOST);
    return true;
}

/* It is the only record of its entry. */
bool bk_membership_apply_quit(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)in;
    from->changed = node->position + 1;
    end(node, from, REASON_NODE_LEFT);
    return true;
}

bool bk_membership_apply_draining(struct bk_node *node, struct bk_member *from,
                                  struct bk_decoder *in)
{
    from->draining = bk_get_number(in, 1);
    from->seniority = node->position + 1;
    node->tell = true;
    return true;
}

bool bk_membership_forget(struct bk_node *node, const char *name)
{
    const struct bk_member *member = *name ? bk_node_member(node, bytes_str(name)) : NULL;
    if (!member || member->live)
        return false;
    bk_put_bytes(bk_append_begin(node, BK_LOG_FORGET), bytes_str(name));
    bk_append_end(node);
    return true;
}

bool bk_membership_apply_forget(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    (void)from;
    struct bk_member *member = bk_node_member(node, bk_get_bytes(in));
    if (member && !member->live) {
        buf_deinit(&member->partial);
        buf_deinit(&member->direct);
        *member = (struct bk_member){ 0 };
        node->tell = true;
    }
    return true;
}

/* Only when all else is committed, so that its clients have had their last acknowledgements. */
static void quit(struct bk_node *node)
{
    if (node->quit_logged || node->entries.first || node->replication.log.pending.len ||
        node->replication.changed.first)
        return;
    bk_append_begin(node, BK_LOG_QUIT);
    bk_append_end(node);
    bk_append_seal(node);
    node->quit_logged = true;
}

void bk_membership_run(struct bk_node *node)
{
    bool store_fails = node->base->journal->failing;
    if (node->self && (store_fails || bk_append_waiting_ms(node) >= CUT_OFF_MS))
        bk_role_abandon(node);
    if (node->self && node->leaving) {
        quit(node);
    } else if (node->self) {
        beat(node);
    } else if (node->state == BK_NODE_JOINING && !store_fails) {
        if (bk_node_now_ms(node) >= node->probe_ms)
            probe(node);
        bk_node_due(node, node->probe_ms);
    }
}

bool bk_membership_administers(struct bk_node *node)
{
    return bk_node_serves(node) && !node->resigning && !node->in_doubt &&
           bk_node_senior(node, true) == node->self;
}
