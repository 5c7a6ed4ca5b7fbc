#include "brokerd/core/replica/proposal.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/replica/append.h"
#include "brokerd/core/replica/restart.h"

bool bk_proposal_make(struct bk_node *node, const char *base, const char *digest,
                      struct bytes document)
{
    if (!bk_node_serves(node) || node->proposal_mark)
        return false;
    struct buf *out = bk_append_begin(node, BK_LOG_CONFIG);
    bk_put_bytes(out, bytes_str(base));
    bk_put_bytes(out, bytes_str(digest));
    bk_put_bytes(out, document);
    node->proposal_mark = bk_append_end(node);
    node->proposal = BK_PROPOSAL_PENDING;
    node->verdict = BK_PROPOSAL_OUTDATED;
    return true;
}

/* After a crash, no earlier record may be applied again under the new file. */
static bool is_stored_so_far(struct bk_node *node)
{
    struct bk_journal *journal = node->base->journal;
    if (!node->config_mark) {
        bk_restart_store(node);
        node->config_mark = journal->awaited = journal->written;
    }
    return journal->committed >= node->config_mark;
}

bool bk_proposal_apply(struct bk_node *node, struct bk_member *from, struct bk_decoder *in)
{
    struct bytes base = bk_get_bytes(in);
    char digest[BK_NODE_DIGEST_SIZE];
    bk_get_name(in, digest, sizeof digest);
    struct bytes document = bk_get_bytes(in);
    in->bad |= !document.len;
    /* All nodes start with the same file, whose digest the core does not know. */
    if (in->bad || (*node->digest && !bytes_equal(base, bytes_str(node->digest))))
        return true;
    if (!is_stored_so_far(node) || !node->io.configure(node->io.context, digest, document))
        return false;
    memcpy(node->digest, digest, sizeof digest);
    node->config_sequence = bk_node_version(node);
    node->config_count++;
    node->config_mark = 0;
    if (from == node->self) {
        node->verdict = BK_PROPOSAL_ACCEPTED;
        node->proposal_position = node->position + 1;
        node->proposal_applied_ms = bk_node_now_ms(node);
    }
    return true;
}

/* Whether no node can still act on the file before. The lease of one that was found dead has ended.
 */
static bool is_in_force(struct bk_node *node)
{
    int64_t due_ms = node->proposal_applied_ms + BK_LEASE_MS;
    if (node->verdict != BK_PROPOSAL_ACCEPTED || bk_node_now_ms(node) >= due_ms)
        return true;
    BK_MEMBER_EACH(member, node)
    {
        if (member->live && member != node->self && member->applied < node->proposal_position) {
            bk_node_due(node, due_ms);
            return false;
        }
    }
    return true;
}

void bk_proposal_settle(struct bk_node *node)
{
    if (!node->proposal_mark ||
        (bk_node_serves(node) &&
         !(bk_storage_committed(node->base, node->proposal_mark) && is_in_force(node))))
        return;
    node->proposal = bk_node_serves(node) ? node->verdict : BK_PROPOSAL_UNKNOWN;
    node->proposal_mark = 0;
    node->tell = true;
}
