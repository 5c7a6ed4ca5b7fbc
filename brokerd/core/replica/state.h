/* The state of the replica layer, which makes a core one node of a cluster. docs/dev/cluster.md
 * explains the whole. */
#pragma once

#include "brokerd/core/api/node_io.h"
#include "brokerd/core/client/client.h"

enum { BK_RELEASE_SIZE = 32, BK_REMEMBERED_HASHES = 1024 };

/* A node that reads back an entry of its own has read all that the log had when it was written. For
 * this long from then it may trust its users.json, and a change waits as long for a silent node. */
enum { BK_LEASE_MS = 3000 };

/* A node as the log shows it. Its place is free while it has no name. */
struct bk_member {
    /* Equal on all nodes, and stored. */
    char name[BK_NODE_NAME_SIZE];
    char release[BK_RELEASE_SIZE];
    uint64_t incarnation;  /* the position at which it last joined */
    uint64_t changed;      /* at which it last joined or went */
    uint64_t seniority;    /* from which it has been able to lead */
    uint64_t counter;      /* of the last batch of its last whole entry */
    uint64_t partial_from; /* the position of the first batch of an unfinished entry, or 0 */
    bool live;
    bool lost;
    bool draining;

    /* Equal too, and rebuilt at a start. */
    struct buf partial;
    uint64_t partial_count;
    struct list sessions; /* of struct bk_replica */
    uint64_t session_count;

    /* What this node makes of it. */
    int64_t heard_ms;
    unsigned missed;      /* heartbeats of ours that have come back since */
    uint64_t applied;     /* the position that it has last reported */
    uint64_t catch_up_to; /* from which it counts as in step again */
    bool in_step;
    bool disagrees;
    bool awaits_answer;

    /* From its heartbeats. */
    bool watches;
    bool unattended; /* its adminsrv is away */
    uint64_t messages_received;
    uint64_t memory_bytes;
    uint64_t room_bytes;

    /* QoS 0 for it and from it; see direct.h. All count messages. */
    struct buf direct;
    uint64_t direct_sent;
    uint64_t direct_announced;
    uint64_t direct_received;
    uint32_t direct_waiting;
};

/* A stand-in finds the node through its type. */
struct bk_stand_in_type {
    struct bk_receiver_type receiver;
    struct bk_node *node;
};

struct bk_node {
    struct bk_replication replication;
    struct bk_base *base;
    struct bk_sessions *sessions;
    struct bk_router *router;
    struct bk_clients *clients;
    struct bk_node_io io;
    char name[BK_NODE_NAME_SIZE];
    char release[BK_RELEASE_SIZE];
    uint64_t cluster_id;
    enum bk_node_state state;
    enum bk_node_halt halt;
    struct bk_member *self; /* NULL until its own incarnation is live */
    int64_t due_ms;         /* of the next turn */
    bool tell;              /* io.changed() is due */
    bool wake;              /* marks have been committed, or have failed */

    /* Equal on all nodes, and stored. */
    struct bk_member members[BK_MAX_NODES];
    uint64_t position;        /* of the last batch that is wholly applied */
    uint64_t offset;          /* of the next record, in the entry that the next batch ends */
    uint64_t sequence;        /* before that record; 0 until the first node has joined */
    uint64_t hash;            /* of the log so far */
    uint64_t config_sequence; /* of the last users.json */
    uint64_t config_count;    /* of such files so far */
    char digest[BK_NODE_DIGEST_SIZE];

    /* follow.c */
    uint32_t hashes[BK_REMEMBERED_HASHES]; /* by position */
    uint64_t hashes_from;
    uint64_t next_position; /* below position while unfinished entries are gathered again */
    uint64_t messages;      /* that the present record has given rise to */
    bool assembled;         /* the present batch has been added to its member's partial entry */
    bool any_void;          /* a record of ours has had no effect */
    bool skips_receipt;     /* the next record is that of a QoS 2 message that was refused */
    int64_t wait_until_ms;  /* for QoS 0 that must come first, or 0 */

    bool own_entry; /* the present batch has ended one of ours */
    uint64_t effort_before;

    /* holders.c */
    struct bk_stand_in_type stand_in_type;

    /* restart.c */
    uint64_t note_id;
    bool noted;             /* the note exists */
    bool unnoted;           /* and is out of date */
    uint64_t unnoted_bytes; /* of the log */
    int64_t noted_ms;
    uint64_t noted_mark;
    uint64_t needed_by_store; /* the position from which the store can go on */
    uint64_t needed_by_next;  /* the same, once it has written this mark */
    uint64_t next_mark;
    uint64_t needed_by_note; /* the same, by the last note */

    /* append.c */
    struct list entries; /* that are not committed yet */
    uint64_t counter;
    uint64_t sealed_mark;
    size_t record_start;
    int64_t changed_ms; /* since when progress has waited, or 0 */
    bool has_qos0;      /* the pending records do */
    uint64_t qos0_position;
    int64_t lease_ends_ms;
    struct buf batch;

    /* membership.c */
    uint64_t first_sequence;
    uint64_t own_memory_bytes;
    uint64_t last_incarnation;
    uint64_t join_nonce;
    uint64_t probe_nonce; /* 0 once it has come back */
    int64_t probe_ms;
    uint64_t twin_counter;
    unsigned quiet_probes;
    unsigned busy_probes;
    int64_t heartbeat_ms;
    uint64_t heartbeat_mark; /* of this incarnation's first */
    bool heartbeat_returned;
    int64_t attended_ms; /* 0 before the first heartbeat */
    bool watches;
    uint32_t watchers; /* a bit for each member that wants all QoS 0 */

    /* role.c */
    uint64_t draining_mark;
    bool resigning;
    bool in_doubt; /* it has not heard the log for so long that another may soon lead */
    bool leaving;
    bool quit_logged;
    uint32_t drain_rate;
    int64_t drained_ms; /* when clients were last closed, or the notice ends */

    /* claims.c */
    struct table claims_by_name;
    struct list claims[3];
    int64_t claims_ms;

    /* returns.c */
    uint64_t returned_at; /* the sequence at which a message was last given back */
    bool unlogged_returns;

    /* edits.c */
    bool any_held; /* by another node */

    /* timeouts.c */
    struct bk_delayed_key released; /* the last that this leader has logged */
    uint64_t evictions_mark;

    /* proposal.c */
    enum bk_proposal proposal;
    enum bk_proposal verdict; /* what it becomes when this mark is committed */
    uint64_t proposal_mark;
    uint64_t proposal_position; /* of its batch, once that is applied */
    int64_t proposal_applied_ms;
    uint64_t config_mark; /* of the store, before a users.json is put in force */
};

static inline struct bk_node *bk_node_of(struct bk_replication *replication)
{
    return CONTAINER_OF(replication, struct bk_node, replication);
}

static inline int64_t bk_node_now_ms(const struct bk_node *node)
{
    return node->base->clock.now_ms;
}

static inline void bk_node_due(struct bk_node *node, int64_t due_ms)
{
    node->due_ms = due_ms < node->due_ms ? due_ms : node->due_ms;
}

static inline bool bk_node_serves(const struct bk_node *node)
{
    return !node->replication.log.failing;
}

/* What a session's version becomes when its client comes or goes in the present record. */
static inline uint64_t bk_node_version(const struct bk_node *node)
{
    return node->sequence + 1;
}

/* For a message that the present record gives rise to. */
static inline uint64_t bk_node_next_sequence(struct bk_node *node)
{
    node->messages += node->messages < BK_SEQUENCES_PER_RECORD - 1;
    return node->sequence + node->messages;
}

/* Whether it is a group's, a bridge's or a sink's: one that the leader holds. */
static inline bool bk_node_shares(const struct bk_session *session)
{
    if (session->kind == BK_KIND_CLIENT || session->kind == BK_KIND_WILL ||
        session->kind == BK_KIND_RETURNS)
        return false;
    return session->kind == BK_KIND_GROUP ||
           (bk_session_durable(session) &&
            !(session->receiver && session->receiver->type->on_every_node));
}

#define BK_MEMBER_EACH(member, node)                                                               \
    for (struct bk_member * (member) = (node)->members; (member) < (node)->members + BK_MAX_NODES; \
         (member)++)

/* The longest-serving node that is not draining, or NULL. With attended, its adminsrv must run. */
static inline struct bk_member *bk_node_senior(struct bk_node *node, bool attended)
{
    struct bk_member *senior = NULL;
    BK_MEMBER_EACH(member, node)
    {
        if (member->live && !member->draining && !(attended && member->unattended) &&
            (!senior || member->seniority < senior->seniority))
            senior = member;
    }
    return senior;
}

/* The live member that has been able to lead for longest, or NULL. */
static inline struct bk_member *bk_node_leader(struct bk_node *node)
{
    return bk_node_senior(node, false);
}

/* NULL unless that incarnation is live. */
static inline struct bk_member *bk_node_incarnation(struct bk_node *node, uint64_t incarnation)
{
    BK_MEMBER_EACH(member, node)
    {
        if (member->live && member->incarnation == incarnation)
            return member;
    }
    return NULL;
}

static inline struct bk_member *bk_node_member(struct bk_node *node, struct bytes name)
{
    BK_MEMBER_EACH(member, node)
    {
        if (bytes_equal(bytes_str(member->name), name))
            return member;
    }
    return NULL;
}
