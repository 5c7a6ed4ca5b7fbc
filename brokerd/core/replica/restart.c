#include "brokerd/core/replica/restart.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/holders.h"
#include "brokerd/core/restore/catch_up.h"

/* Heartbeats change nothing else, and a write for each would wear out flash. But the log can be
 * trimmed only as far as the note has got. */
enum { IDLE_INTERVAL_MS = 30000, IDLE_BYTES = 256 << 10 };

static void put_state(struct buf *out, struct bk_node *node)
{
    bk_put_number(out, node->sequence); /* first; see restore/load.c */
    bk_put_number(out, node->cluster_id);
    bk_put_number(out, node->position);
    bk_put_number(out, node->offset);
    bk_put_number(out, node->hash);
    bk_put_number(out, node->config_sequence);
    bk_put_number(out, node->config_count);
    bk_put_bytes(out, bytes_str(node->digest));
    BK_MEMBER_EACH(member, node)
    {
        bk_put_bytes(out, bytes_str(member->name));
        if (!*member->name)
            continue;
        bk_put_bytes(out, bytes_str(member->release));
        bk_put_number(out, member->incarnation);
        bk_put_number(out, member->changed);
        bk_put_number(out, member->seniority);
        bk_put_number(out, member->counter);
        bk_put_number(out, member->partial_from);
        bk_put_number(out, member->live);
        bk_put_number(out, member->lost);
        bk_put_number(out, member->draining);
    }
}

/* False if the store is not this cluster's, and so seeds it. */
static bool read_state(struct bk_decoder *in, struct bk_node *node)
{
    uint64_t sequence = bk_get_number(in, BK_ANY_NUMBER);
    if (bk_get_number(in, UINT64_MAX) != node->cluster_id || in->bad)
        return false;
    node->sequence = sequence;
    node->position = bk_get_number(in, BK_ANY_NUMBER);
    node->offset = bk_get_number(in, BK_ANY_NUMBER);
    node->hash = bk_get_number(in, UINT64_MAX);
    node->config_sequence = bk_get_number(in, BK_ANY_NUMBER);
    node->config_count = bk_get_number(in, BK_ANY_NUMBER);
    bk_get_name(in, node->digest, sizeof node->digest);
    BK_MEMBER_EACH(member, node)
    {
        bk_get_name(in, member->name, sizeof member->name);
        if (!*member->name)
            continue;
        bk_get_name(in, member->release, sizeof member->release);
        member->incarnation = bk_get_number(in, BK_ANY_NUMBER);
        member->changed = bk_get_number(in, BK_ANY_NUMBER);
        member->seniority = bk_get_number(in, BK_ANY_NUMBER);
        member->counter = bk_get_number(in, BK_ANY_NUMBER);
        member->partial_from = bk_get_number(in, node->position);
        member->live = bk_get_number(in, 1);
        member->lost = bk_get_number(in, 1);
        member->draining = bk_get_number(in, 1);
        member->heard_ms = bk_node_now_ms(node);
    }
    if (in->bad) {
        node->state = BK_NODE_HALTED;
        node->halt = BK_HALT_DISAGREES;
        node->tell = true;
    }
    return true;
}

/* The first position that is needed to go on from the present state. */
static uint64_t first_needed(const struct bk_node *node)
{
    uint64_t first = node->position + 1;
    for (size_t i = 0; i < BK_MAX_NODES; i++) {
        if (node->members[i].partial_from)
            first = bk_least(first, node->members[i].partial_from);
    }
    return first;
}

void bk_restart(struct bk_node *node, struct bk_load *load)
{
    bool goes_on = read_state(&(struct bk_decoder){ .rest = buf_bytes(&load->node) }, node);
    buf_deinit(&load->node);
    node->noted = load->node_id;
    node->note_id = node->noted ? load->node_id : ++node->base->last_id;
    node->first_sequence = node->base->last_id + BK_SEQUENCES_PER_RECORD;
    node->next_position = node->needed_by_store = node->needed_by_next = first_needed(node);
    node->returned_at = bk_node_version(node);
    node->hashes_from = node->position + 1;

    node->replication.applying = true;
    bk_catch_up(load);
    BK_SESSION_EACH(session, node->sessions, BK_KIND_CLIENT)
    bk_holders_restore(node, session, goes_on);
    node->replication.applying = false;
    bk_restart_store(node);
}

void bk_restart_store(struct bk_node *node)
{
    struct bk_journal *journal = node->base->journal;
    struct buf state = { 0 };
    put_state(&state, node);
    struct bk_record record = { .kind = BK_RECORD_NOTE, .id = node->note_id };
    record.note = (struct bk_note_record){ BK_STORED_BROKER_ID, BK_NODE_NOTE, buf_bytes(&state) };
    bk_storage_put(node->base, &record, !node->noted);
    buf_deinit(&state);
    node->noted = true;
    node->unnoted = false;
    node->noted_ms = bk_node_now_ms(node);
    node->noted_mark = journal->written;
    node->unnoted_bytes = 0;
    node->needed_by_note = first_needed(node);
}

static void follow_store(struct bk_node *node)
{
    const struct bk_journal *journal = node->base->journal;
    if (journal->applied < node->next_mark)
        return;
    node->needed_by_store = node->needed_by_next;
    node->needed_by_next = node->needed_by_note;
    node->next_mark = journal->written;
}

void bk_restart_keep_up(struct bk_node *node)
{
    uint64_t written = bk_storage_written(node->base);
    if (node->unnoted && (written != node->noted_mark || node->unnoted_bytes >= IDLE_BYTES ||
                          bk_node_now_ms(node) - node->noted_ms >= IDLE_INTERVAL_MS))
        bk_restart_store(node);
    else
        node->noted_mark = written;
    follow_store(node);
}
