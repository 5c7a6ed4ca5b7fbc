/* The loop's side. Three threads talk to NATS, each over a connection of its own: the keeper
 * (snapshot/), the reader and the writer (log/). They reach the loop through one wake-up. */
#include "brokerd/cluster/cluster.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/cluster/base/marker.h"
#include "brokerd/cluster/log/reader.h"
#include "brokerd/cluster/snapshot/keeper.h"
#include "brokerd/core/node.h"
#include "common/base/mem.h"

enum { LEAVE_MS = 3000, LIBNATS_CLOSE_MS = 2000 };

struct bk_cluster {
    struct bk_broker *broker;
    const struct bk_cluster_handler *handler;
    struct bk_cluster_owner owner;
    struct bk_node_io io;
    struct bk_uplink uplink;
    struct bk_inbox inbox;
    struct bk_keeper *keeper;
    struct bk_log_writer *writer; /* NULL until it is enabled */
    struct bk_log_reader *reader; /* NULL until it follows */
    uv_async_t wake;
    uv_timer_t leave_timer;
    uint64_t id; /* 0 until the owner has been told that the files are prepared */
    enum bk_node_state state;
    bool leaving;
    bool frozen;   /* it takes nothing more from the log */
    bool finished; /* the owner has been told to stop */
};

static void io_append(void *context, struct bytes batch)
{
    const struct bk_cluster *cluster = context;
    if (!cluster->frozen)
        bk_log_writer_add(cluster->writer, NULL, batch);
}

static void io_send(void *context, const char *node, struct bytes batch)
{
    const struct bk_cluster *cluster = context;
    bk_log_writer_add(cluster->writer, node, batch);
}

static bool io_peek(void *context, uint64_t *position, struct bytes *batch)
{
    const struct bk_cluster *cluster = context;
    return !cluster->frozen && bk_inbox_peek(&cluster->inbox, position, batch);
}

static void io_pop(void *context)
{
    struct bk_cluster *cluster = context;
    if (bk_inbox_pop(&cluster->inbox))
        bk_log_reader_resume(cluster->reader);
}

static bool io_configure(void *context, const char *digest, struct bytes document)
{
    const struct bk_cluster *cluster = context;
    return !cluster->frozen && cluster->handler->configure(cluster->broker, digest, document);
}

static bool io_configured(void *context, const char *digest)
{
    const struct bk_cluster *cluster = context;
    return cluster->handler->configured(cluster->broker, digest);
}

static void log_state(const struct bk_cluster *cluster)
{
    if (cluster->state == BK_NODE_SERVING)
        log_info("cluster: this node serves, as %s", cluster->broker->config->cluster.node);
    else if (cluster->state == BK_NODE_DRAINING)
        log_info("cluster: this node drains");
    else if (cluster->state == BK_NODE_JOINING)
        log_warn("cluster: this node is cut off; it has closed its clients, and joins again");
}

static void io_changed(void *context)
{
    struct bk_cluster *cluster = context;
    if (cluster->finished)
        return;
    enum bk_node_state before = cluster->state;
    cluster->state = bk_node_state(cluster->broker->core);
    if (cluster->state != before && !cluster->leaving)
        log_state(cluster);
    cluster->handler->changed(cluster->broker);
    uv_async_send(&cluster->wake); /* a stop cannot begin from within the core */
}

static enum bk_failure explain_halt(const struct bk_cluster *cluster, struct fault *why)
{
    struct bk_node_view view;
    bk_node_view(cluster->broker->core, &view);
    const char *node = cluster->broker->config->cluster.node;
    switch (view.halt) {
    case BK_HALT_NAME_TAKEN:
        fault_format(why, FAULT_DUPLICATE,
                     "a running node is called %s already; give each its own cluster.node", node);
        return BK_FAILURE_FINAL;
    case BK_HALT_FULL:
        fault_format(why, FAULT_TOO_LARGE,
                     "there are %d other nodes, which is the most; have the cluster forget one "
                     "that is gone",
                     BK_MAX_NODES);
        return BK_FAILURE_FINAL;
    case BK_HALT_TOO_OLD:
        fault_format(why, FAULT_UNAVAILABLE, "the log is of a later release; upgrade this node");
        return BK_FAILURE_FINAL;
    case BK_HALT_GAP:
        fault_format(why, FAULT_UNAVAILABLE, "the log no longer has what this node needs next");
        return BK_FAILURE_RELOAD;
    case BK_HALT_DISAGREES:
        fault_format(why, FAULT_UNAVAILABLE, "most nodes have read another log than this one");
        return BK_FAILURE_RELOAD;
    default:
        fault_format(why, FAULT_UNAVAILABLE,
                     "the batch after position %llu of the log makes no sense; found a new "
                     "cluster from the data of one node",
                     (unsigned long long)view.position);
        return BK_FAILURE_FINAL;
    }
}

static void finish(struct bk_cluster *cluster)
{
    cluster->frozen = cluster->finished = true;
    uv_timer_stop(&cluster->leave_timer);
}

static void fail(struct bk_cluster *cluster, enum bk_failure failure, struct fault *why)
{
    struct bk_broker *broker = cluster->broker;
    if (cluster->reader && cluster->state != BK_NODE_HALTED)
        bk_node_halt(broker->core, failure == BK_FAILURE_RELOAD ? BK_HALT_GAP : BK_HALT_DISAGREES);
    finish(cluster);
    const struct bk_marker reloading = { .id = cluster->id, .reload = true };
    bool restart = failure == BK_FAILURE_RELOAD && bk_marker_write(broker->config, &reloading, why);
    fault_prepend(why, "cluster: ");
    cluster->owner.failed(cluster->owner.context, why, restart);
}

static void on_left(uv_timer_t *timer)
{
    struct bk_cluster *cluster = timer->data;
    if (cluster->reader && cluster->state != BK_NODE_LEFT)
        log_warn("cluster: the other nodes could not be told that this one stops");
    finish(cluster);
    cluster->owner.left(cluster->owner.context);
}

static void receive(void *core, struct bytes batch)
{
    bk_node_receive(core, batch);
}

static void on_wake(uv_async_t *wake)
{
    struct bk_cluster *cluster = wake->data;
    struct bk_uplink *uplink = &cluster->uplink;
    if (cluster->finished)
        return;
    bk_broker_wake(cluster->broker);
    struct fault why;
    uint64_t id = bk_uplink_lock(uplink)->id;
    bool prepared = uplink->prepared;
    enum bk_failure failure = uplink->failure;
    if (failure)
        why = uplink->why;
    bk_uplink_unlock(uplink);
    if (!failure && cluster->state == BK_NODE_HALTED)
        failure = explain_halt(cluster, &why);

    if (failure) {
        fail(cluster, failure, &why);
    } else if (cluster->leaving && (!cluster->reader || cluster->state == BK_NODE_LEFT)) {
        on_left(&cluster->leave_timer);
    } else if (prepared && !cluster->id) {
        cluster->id = id;
        cluster->owner.prepared(cluster->owner.context);
    } else if (cluster->reader) {
        bk_inbox_collect(&cluster->inbox, receive, cluster->broker->core);
    }
}

bool bk_cluster_check_single(const struct config *config, struct fault *fault)
{
    return !bk_marker_exists(config) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "%s belongs to a node of a cluster; set cluster.url, or delete " BK_MARKER_FILE
                     " there to make it a single broker's for good",
                     config->data_dir);
}

struct bk_cluster *bk_cluster_open(struct bk_broker *broker,
                                   const struct bk_cluster_handler *handler,
                                   const struct bk_cluster_owner *owner, struct fault *fault)
{
    if (!library_load(&bk_nats.library, fault))
        return NULL;
    struct bk_cluster *cluster = mem_alloc(sizeof *cluster);
    *cluster = (struct bk_cluster){
        .broker = broker,
        .handler = handler,
        .owner = *owner,
        .io = { .append = io_append,
                .peek = io_peek,
                .pop = io_pop,
                .send = io_send,
                .configure = io_configure,
                .configured = io_configured,
                .changed = io_changed,
                .context = cluster },
        .wake.data = cluster,
        .leave_timer.data = cluster,
        .state = BK_NODE_JOINING,
    };
    uv_async_init(broker->loop, &cluster->wake, on_wake);
    uv_timer_init(broker->loop, &cluster->leave_timer);
    bk_uplink_init(&cluster->uplink, broker->config, &cluster->wake);
    bk_inbox_init(&cluster->inbox, &cluster->uplink);
    cluster->keeper = bk_keeper_start(&cluster->uplink);
    return cluster;
}

void bk_cluster_enable(struct bk_cluster *cluster)
{
    struct bk_broker *broker = cluster->broker;
    cluster->writer = bk_log_writer_start(&cluster->uplink, cluster->id);
    bk_node_enable(broker->core, &cluster->io, broker->config->cluster.node, ELX_VERSION,
                   cluster->id);
}

void bk_cluster_follow(struct bk_cluster *cluster)
{
    if (cluster->frozen)
        return;
    cluster->reader = bk_log_reader_start(&cluster->inbox, cluster->writer, cluster->id,
                                          bk_node_first_needed(cluster->broker->core));
    bk_uplink_lock(&cluster->uplink)->stage = BK_CLUSTER_FOLLOWING;
    bk_uplink_unlock(&cluster->uplink);
}

void bk_cluster_flush(struct bk_cluster *cluster)
{
    if (!cluster->reader)
        return;
    const struct bk_core *core = cluster->broker->core;
    bk_log_writer_flush(cluster->writer);
    bool sound = !cluster->frozen && cluster->state != BK_NODE_HALTED;
    bk_keeper_update(cluster->keeper, sound ? bk_node_first_needed_by_store(core) : 0,
                     bk_node_leads(core));
}

void bk_cluster_discard_store(struct bk_cluster *cluster)
{
    struct fault why;
    fault_format(&why, FAULT_UNAVAILABLE, "broker.db was corrupt");
    cluster->frozen = true;
    bk_keeper_update(cluster->keeper, 0, false);
    bk_uplink_give_up(&cluster->uplink, BK_FAILURE_RELOAD, &why);
}

void bk_cluster_leave(struct bk_cluster *cluster)
{
    cluster->leaving = true;
    if (cluster->reader) {
        bk_broker_wake(cluster->broker);
        bk_node_leave(cluster->broker->core);
    }
    uv_timer_start(&cluster->leave_timer, on_left, LEAVE_MS, 0);
    uv_async_send(&cluster->wake);
}

static void on_closed(uv_handle_t *last)
{
    free(last->data);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct bk_cluster *cluster = timer->data;
    uv_close((uv_handle_t *)&cluster->wake, on_closed);
}

static bool close_libnats(struct bk_cluster *cluster)
{
    for (int waited_ms = 0; cluster->uplink.subscriptions > 0; waited_ms++) {
        if (waited_ms == LIBNATS_CLOSE_MS)
            return false;
        uv_sleep(1);
    }
    bk_inbox_deinit(&cluster->inbox);
    return bk_nats.nats_CloseAndWait(LIBNATS_CLOSE_MS) != NATS_TIMEOUT;
}

void bk_cluster_close(struct bk_cluster *cluster)
{
    if (!cluster)
        return;
    finish(cluster);
    bk_uplink_stop(&cluster->uplink);
    if (cluster->reader)
        bk_log_reader_join(cluster->reader);
    if (cluster->writer)
        bk_log_writer_join(cluster->writer);
    bk_keeper_stop(cluster->keeper);
    /* If libnats may still call back, what it would use stays until the process ends. */
    if (!close_libnats(cluster)) {
        uv_unref((uv_handle_t *)&cluster->wake);
        return;
    }
    if (cluster->reader)
        bk_log_reader_free(cluster->reader);
    if (cluster->writer)
        bk_log_writer_free(cluster->writer);
    bk_uplink_deinit(&cluster->uplink);
    uv_close((uv_handle_t *)&cluster->leave_timer, on_timer_closed);
}

void bk_cluster_status(struct bk_cluster *cluster, struct bk_cluster_status *out)
{
    bk_uplink_status(&cluster->uplink, out);
}
