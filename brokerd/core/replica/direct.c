#include "brokerd/core/replica/direct.h"

enum { ORDER_WAIT_MS = 1000, KEPT_BYTES = 64 << 10 };

static void send_to(struct bk_node *node, struct bk_member *to)
{
    struct buf *out = &node->batch;
    bk_codec_begin_batch(out, BK_BATCH_DIRECT);
    bk_put_number(out, node->self->incarnation);
    bk_put_number(out, to->incarnation);
    bk_put_number(out, node->position);
    bk_put_number(out, node->qos0_position);
    bk_put_number(out, to->direct_sent - to->direct_waiting);
    bk_put_number(out, to->direct_waiting);
    buf_append(out, buf_bytes(&to->direct));
    bk_codec_end_batch(out);
    node->io.send(node->io.context, to->name, buf_bytes(out));
    to->direct.len = to->direct_waiting = 0;
    to->awaits_answer = false;
    if (to->direct.cap > KEPT_BYTES)
        buf_deinit(&to->direct);
}

struct buf *bk_direct_begin(struct bk_node *node, struct bk_member *to, enum bk_log_record kind)
{
    node->record_start = bk_codec_begin_record(&to->direct, kind);
    return &to->direct;
}

void bk_direct_end(struct bk_node *node, struct bk_member *to)
{
    bk_codec_end_record(&to->direct, node->record_start);
    to->direct_sent++;
    to->direct_waiting++;
    if (node->self && to->direct.len >= BK_DIRECT_MAX_BYTES)
        send_to(node, to);
}

void bk_direct_flush(struct bk_node *node)
{
    BK_MEMBER_EACH(member, node)
    {
        if (node->self && member->live && (member->direct_waiting || member->awaits_answer))
            send_to(node, member);
    }
}

/* Those up to this count that have not come never will. */
static void give_up(struct bk_node *node, struct bk_member *from, uint64_t count)
{
    if (count <= from->direct_received)
        return;
    uint64_t lost = count - from->direct_received;
    from->direct_received = count;
    bk_base_count_drops(node->base, REASON_NODE_UNREACHABLE, lost);
    bk_base_report(node->base, &(struct bk_event){ .type = EVENT_DROPPED,
                                                   .reason = REASON_NODE_UNREACHABLE,
                                                   .detail = from->name,
                                                   .count = lost });
}

struct bytes bk_direct_open(struct bk_node *node, struct bytes batch)
{
    struct bk_batch opened = bk_codec_open_batch(batch);
    struct bk_decoder *in = &opened.fields;
    struct bk_member *from = bk_node_incarnation(node, bk_get_number(in, BK_ANY_NUMBER));
    uint64_t to = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t applied = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t needs_position = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t before = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t count = bk_get_number(in, UINT32_MAX);
    if (in->bad || opened.kind != BK_BATCH_DIRECT || !from || !node->self ||
        to != node->self->incarnation)
        return BYTES("");

    from->applied = bk_most(from->applied, applied);
    from->in_step |= from->applied >= from->catch_up_to;
    /* They would overtake what came through the log, or have been overtaken by it. */
    bool misplaced = needs_position > node->position || before < from->direct_received;
    give_up(node, from, misplaced ? before + count : before);
    if (misplaced)
        return BYTES("");
    from->direct_received += count;
    return in->rest;
}

void bk_direct_put_order(struct bk_node *node, struct buf *out)
{
    BK_MEMBER_EACH(member, node)
    {
        if (!member->live || member->direct_announced == member->direct_sent)
            continue;
        size_t start = bk_codec_begin_record(out, BK_LOG_ORDER);
        bk_put_number(out, member->incarnation);
        bk_put_number(out, member->direct_sent);
        bk_codec_end_record(out, start);
        member->direct_announced = member->direct_sent;
    }
}

bool bk_direct_apply_order(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    uint64_t to = bk_get_number(in, BK_ANY_NUMBER);
    uint64_t count = bk_get_number(in, BK_ANY_NUMBER);
    if (node->self && to == node->self->incarnation && count > from->direct_received) {
        if (!node->wait_until_ms)
            node->wait_until_ms = bk_node_now_ms(node) + ORDER_WAIT_MS;
        bk_node_due(node, node->wait_until_ms);
        if (bk_node_now_ms(node) < node->wait_until_ms)
            return false;
        give_up(node, from, count);
    }
    node->wait_until_ms = 0;
    return true;
}

void bk_direct_reset(struct bk_member *member)
{
    buf_deinit(&member->direct);
    member->direct_sent = member->direct_announced = member->direct_received = 0;
    member->direct_waiting = 0;
    member->awaits_answer = false;
}
