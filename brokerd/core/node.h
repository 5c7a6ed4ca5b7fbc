/* The core as one node of a cluster. docs/dev/cluster.md explains how the nodes agree.
 *
 * In a cluster the marks of store.h count changes to the shared log, and one is committed when the
 * log has it. While the node does not serve, the store counts as failing.
 *
 * The node follows the log and writes to it in bk_core_flush(), so whoever drives it only has to
 * turn the loop when something arrives. Apart from bk_node_leads(), these need bk_node_enable(). */
#pragma once

#include "brokerd/core/api/node_io.h"

struct bk_core;

/* Before bk_core_begin_restore(), which must follow. The store is empty, a single broker's that
 * seeds the cluster, or one of this cluster's; every node starts from a copy of the same one, or of
 * a later state of it. cluster_id is positive as an int64_t. release is shown to the others. */
void bk_node_enable(struct bk_core *core, const struct bk_node_io *io, const char *name,
                    const char *release, uint64_t cluster_id);

/* After bk_core_finish_restore(): the position from which to follow the log. */
uint64_t bk_node_first_needed(const struct bk_core *core);

/* A copy of broker.db that is begun from now on needs nothing before this position. */
uint64_t bk_node_first_needed_by_store(const struct bk_core *core);

void bk_node_receive(struct bk_core *core, struct bytes batch);

/* Whether bridges and sinks run here. One node leads at a time; a single broker always does. */
bool bk_node_leads(const struct bk_core *core);

/* This node's adminsrv has called. Says whether it is the one to provision and to mail: the
 * leader's, or while that stays away the next in seniority. */
bool bk_node_attend(struct bk_core *core);

/* For how long a change of users.json may have been answered elsewhere without this node having it;
 * 0 while it reads the log without delay. */
int64_t bk_node_unsure_ms(const struct bk_core *core);

/* The log has proved to be another than before: closes all clients, and follows no further. */
void bk_node_halt(struct bk_core *core, enum bk_node_halt why);

/* Gives up the lead. After the notice, in which a load balancer finds that out, it takes no more
 * clients, and closes this many a second. Their wills get their grace. With 0 it takes clients
 * again. False unless it serves or drains. */
bool bk_node_drain(struct bk_core *core, uint32_t clients_per_second, uint32_t notice_s);

/* Before a stop: closes all clients likewise, and tells the others. BK_NODE_LEFT follows at once if
 * it does not serve, and otherwise when the log has that, or never. */
void bk_node_leave(struct bk_core *core);

/* Has the cluster forget a node that is not live. False if there is no such node. */
bool bk_node_forget(struct bk_core *core, const char *name);

/* Proposes a users.json, which has been checked, in place of the one with the digest base. False if
 * the node does not serve, or a proposal is pending. */
bool bk_node_propose(struct bk_core *core, const char *base, const char *digest,
                     struct bytes document);

/* Of the last one. */
enum bk_proposal bk_node_proposal(const struct bk_core *core);

struct bk_member_view {
    char name[BK_NODE_NAME_SIZE];
    char release[32];
    bool live; /* it has joined, and has neither left nor been declared dead */
    bool lost; /* it is not live, and did not say that it was leaving */
    bool leads;
    bool draining;
    bool in_step; /* acknowledgements wait for it, as it answers within two seconds */
    uint64_t clients;
    uint64_t messages_received; /* since it started, as of its last heartbeat */
    uint64_t lag;               /* batches that it has yet to apply, as far as is known here */
    int64_t silent_ms;          /* since the log last had anything from it */
};

struct bk_node_view {
    enum bk_node_state state;
    enum bk_node_halt halt;
    uint64_t position;          /* of the last batch that it has applied */
    uint64_t unconfirmed_bytes; /* of its own changes, which the log does not have yet */
    int64_t waiting_ms;         /* how long the oldest of those has waited */
    size_t member_count;
    struct bk_member_view members[BK_MAX_NODES]; /* itself too, once it has joined */
};

enum bk_node_state bk_node_state(const struct bk_core *core);
void bk_node_view(const struct bk_core *core, struct bk_node_view *out);
