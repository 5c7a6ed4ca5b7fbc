/* Several cores over one log in memory. The test says when a batch reaches the log, when a node
 * reads on, and when its store commits. Each node's state is compared with the others' at every
 * position. */
#pragma once

#include "brokerd/core/node.h"
#include "brokerd/core/replica/state.h"
#include "brokerd/core/session/subscription.h"
#include "brokerd/core/test_rig.h"
#include "common/base/mem.h"
#include "common/testing/test_random.h"

enum { NODES = 3, CLUSTER_ID = 77 };

struct sim_node {
    struct rig rig;
    char name[BK_NODE_NAME_SIZE];
    bool up;
    bool cut_off; /* nothing of its own gets anywhere, and it reads nothing */
    bool paused;
    size_t readable;
    size_t next;        /* index in the log */
    struct buf appends; /* struct buf, on their way to the log */
    struct buf inbox;   /* struct buf, from the other nodes */
    char digest[BK_NODE_DIGEST_SIZE];
};

struct logged {
    struct buf batch;
    uint64_t state; /* as the first node to apply it had it, or 0 */
};

static struct {
    struct sim_node nodes[NODES];
    struct buf log; /* struct logged */
    int64_t now_ms;
    uint64_t window_bytes; /* queueWindowBytes, or 0 for the default */
    bool alone;            /* there is one node, which is not compared with its earlier self */
    size_t comparisons;
    void (*started)(struct sim_node *node); /* these three are optional */
    void (*changed)(struct sim_node *node);
    void (*stopping)(struct sim_node *node);
} sim;

static inline size_t sim_log_length(void)
{
    return BUF_COUNT(&sim.log, struct logged);
}

static inline void sim_enqueue(struct buf *queue, struct bytes batch)
{
    struct buf *copy = BUF_PUSH(queue, struct buf);
    *copy = (struct buf){ 0 };
    assert_in_range(batch.len, 1, BK_BATCH_MAX_BYTES);
    buf_append(copy, batch);
}

/* The caller frees it. */
static inline struct buf sim_dequeue(struct buf *queue, size_t index)
{
    struct buf *items = BUF_ITEMS(queue, struct buf);
    struct buf taken = items[index];
    queue->len -= sizeof taken;
    memmove(items + index, items + index + 1, queue->len - index * sizeof taken);
    return taken;
}

static inline void sim_clear(struct buf *queue)
{
    for (size_t i = 0; i < BUF_COUNT(queue, struct buf); i++)
        buf_deinit(&BUF_ITEMS(queue, struct buf)[i]);
    buf_deinit(queue);
}

static inline uint64_t sim_mix(uint64_t hash, uint64_t number)
{
    return bytes_hash(bytes_of(&number, sizeof number), hash);
}

static inline uint64_t sim_hash_session(const struct bk_node *node, struct bk_session *session)
{
    uint64_t hash = bytes_hash(bk_session_name(session), session->kind);
    const struct bk_will *will = bk_session_will(session);
    hash = sim_mix(hash, will ? 1 + bk_message_content(will->message).sequence : 0);
    if (session->kind == BK_KIND_CLIENT) {
        const struct bk_replica *replica = bk_session_replica(session);
        hash = sim_mix(sim_mix(hash, replica->version),
                       (uint64_t)session->expiry_s << 1 | session->online);
        hash = sim_mix(hash, replica->holder ? (uint64_t)(replica->holder - node->members)
                                             : BK_MAX_NODES);
        hash = bytes_hash(buf_bytes(&session->extra->receipts), hash);
    }
    struct buf text = { 0 };
    uint64_t subscriptions = 0;
    LIST_EACH (at, &session->subscriptions) {
        const struct bk_subscription *sub = CONTAINER_OF(at, struct bk_subscription, in_session);
        text.len = 0;
        bk_subscription_text(sub, &text);
        subscriptions += bytes_hash(buf_bytes(&text), sub->options);
    }
    buf_deinit(&text);
    return sim_mix(hash, subscriptions);
}

/* Of all that follows from the log alone; 0 while a dead node's sessions are being ended. */
static inline uint64_t sim_hash_state(struct bk_core *core)
{
    struct bk_node *node = core->node;
    uint64_t hash = bytes_hash(bytes_str(node->digest), node->sequence);
    BK_MEMBER_EACH(member, node)
    {
        if (!member->live && member->sessions.first)
            return 0;
        hash = sim_mix(sim_mix(hash, member->counter),
                       member->incarnation << 2 | member->live << 1 | member->draining);
    }
    for (unsigned kind = 0; kind < BK_KIND_COUNT; kind++) {
        BK_SESSION_EACH(session, &core->sessions, kind)
        hash = kind == BK_KIND_RETURNS ? hash : sim_mix(hash, sim_hash_session(node, session));
    }
    const struct tree *retained = &core->router.retained.topics;
    for (size_t i = 0; i < tree_count(retained); i++)
        hash = sim_mix(hash, bk_message_sequence(bk_retained_of(tree_at(retained, i))->message));
    const struct tree *delayed = &core->router.delayed.by_id;
    for (size_t i = 0; i < tree_count(delayed); i++)
        hash = sim_mix(hash,
                       bk_delayed_id(CONTAINER_OF(tree_at(delayed, i), struct bk_delayed, by_id)));
    return hash;
}

static inline void sim_append(void *context, struct bytes batch)
{
    struct sim_node *node = context;
    if (!node->cut_off)
        sim_enqueue(&node->appends, batch);
}

static inline bool sim_peek(void *context, uint64_t *position, struct bytes *batch)
{
    const struct sim_node *node = context;
    if (node->next >= node->readable)
        return false;
    *position = node->next + 1;
    *batch = buf_bytes(&BUF_ITEMS(&sim.log, struct logged)[node->next].batch);
    return true;
}

static inline void sim_pop(void *context)
{
    struct sim_node *node = context;
    struct logged *logged = &BUF_ITEMS(&sim.log, struct logged)[node->next++];
    const struct bk_node *core_node = node->rig.core->node;
    uint64_t state = core_node->position == node->next && !core_node->offset
                         ? sim_hash_state(node->rig.core)
                         : 0;
    if (state && logged->state && state != logged->state && !sim.alone)
        fail_msg("%s disagrees at position %zu", node->name, node->next);
    sim.comparisons += state && logged->state;
    logged->state = state ? state : logged->state;
}

static inline void sim_send(void *context, const char *to, struct bytes batch)
{
    const struct sim_node *from = context;
    for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++) {
        if (node->up && !node->cut_off && !from->cut_off && strcmp(node->name, to) == 0)
            sim_enqueue(&node->inbox, batch);
    }
}

/* It takes a turn, as writing the file would. */
static inline bool sim_configure(void *context, const char *digest, struct bytes document)
{
    struct sim_node *node = context;
    assert_true(document.len > 0);
    bool done = strcmp(node->digest, digest) == 0;
    bytes_copy_text(node->digest, sizeof node->digest, bytes_str(digest));
    return done;
}

static inline bool sim_configured(void *context, const char *digest)
{
    return strcmp(((const struct sim_node *)context)->digest, digest) == 0;
}

static inline void sim_changed(void *context)
{
    if (sim.changed)
        sim.changed(context);
}

static inline void sim_enable(struct rig *rig)
{
    struct sim_node *node = CONTAINER_OF(rig, struct sim_node, rig);
    struct bk_node_io io = { sim_append,    sim_peek,       sim_pop,     sim_send,
                             sim_configure, sim_configured, sim_changed, node };
    if (sim.window_bytes)
        rig->core->base.settings.queue_window_bytes = sim.window_bytes;
    bk_node_enable(rig->core, &io, node->name, "test", CLUSTER_ID);
}

static inline void sim_start(struct sim_node *node)
{
    node->rig.enable = sim_enable;
    node->rig.now_ms = sim.now_ms - 1;
    node->readable = node->next = 0;
    node->up = true;
    node->paused = false;
    rig_start(&node->rig);
    node->readable = node->next = bk_node_first_needed(node->rig.core) - 1;
    if (sim.started)
        sim.started(node);
}

/* What it has offered to the log may still get there. */
static inline void sim_crash(struct sim_node *node)
{
    if (sim.stopping)
        sim.stopping(node);
    rig_crash(&node->rig);
    sim_clear(&node->inbox);
    node->up = false;
}

/* As from a snapshot. */
static inline void sim_copy_disk(struct sim_node *to, const struct sim_node *from)
{
    bk_overlay_deinit(&to->rig.disk);
    assert_true(bk_overlay_add(&to->rig.disk, buf_bytes(&from->rig.disk.log)));
    memcpy(to->digest, from->digest, sizeof to->digest);
}

/* Takes batch. */
static inline void sim_log(struct buf batch)
{
    *BUF_PUSH(&sim.log, struct logged) = (struct logged){ .batch = batch };
}

static inline void sim_pass_appends(struct sim_node *node)
{
    while (node->appends.len)
        sim_log(sim_dequeue(&node->appends, 0));
}

static inline void sim_pass_inbox(struct sim_node *node)
{
    while (node->inbox.len) {
        struct buf batch = sim_dequeue(&node->inbox, 0);
        bk_node_receive(node->rig.core, buf_bytes(&batch));
        buf_deinit(&batch);
    }
}

static inline bool sim_runs(const struct sim_node *node)
{
    return node->up && !node->paused;
}

static inline void sim_turn(struct sim_node *node)
{
    rig_pass(&node->rig, sim.now_ms - node->rig.now_ms);
}

/* Everything that is under way gets one step further, without a fault. */
static inline void sim_round(int64_t ms)
{
    sim.now_ms += ms;
    for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++) {
        sim_pass_appends(node);
        if (!sim_runs(node))
            continue;
        node->readable = node->cut_off ? node->readable : sim_log_length();
        sim_pass_inbox(node);
        sim_turn(node);
        rig_commit(&node->rig);
    }
}

static inline bool sim_serves(const struct sim_node *node)
{
    return node->up && bk_node_state(node->rig.core) == BK_NODE_SERVING;
}

static inline void sim_await_serving(const struct sim_node *node)
{
    for (int i = 0; !sim_serves(node); i++) {
        assert_in_range(i, 0, 1000);
        sim_round(50);
    }
}

/* Nodes that have a disk already start on that. */
static inline void sim_begin(void)
{
    sim.now_ms += 1000;
    for (size_t i = 0; i < NODES; i++) {
        (void)snprintf(sim.nodes[i].name, sizeof sim.nodes[i].name, "node%zu", i);
        sim_start(&sim.nodes[i]);
    }
    for (size_t i = 0; i < NODES; i++)
        sim_await_serving(&sim.nodes[i]);
}

static inline void sim_end(void)
{
    for (struct sim_node *node = sim.nodes; node < sim.nodes + NODES; node++) {
        if (node->up)
            sim_crash(node);
        bk_overlay_deinit(&node->rig.disk);
        sim_clear(&node->appends);
    }
    for (size_t i = 0; i < sim_log_length(); i++)
        buf_deinit(&BUF_ITEMS(&sim.log, struct logged)[i].batch);
    buf_deinit(&sim.log);
    memset(&sim, 0, sizeof sim);
}
