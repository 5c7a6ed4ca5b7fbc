/* Two snapshots are kept, and the log since the older. So a node that is loading one, or is less
 * than a whole snapshot behind, finds what it needs.
 *
 * A full log takes no heartbeats, so soon no node leads. Then any node makes room: it lets go of
 * all that the latest snapshot covers, and if that is not enough, takes another. */
#include "brokerd/cluster/snapshot/keeper.h"

#include <inttypes.h>
#include <stdlib.h>

#include "brokerd/cluster/nats/streams.h"
#include "brokerd/cluster/nats/syncing.h"
#include "brokerd/cluster/snapshot/files.h"
#include "brokerd/cluster/snapshot/joining.h"
#include "brokerd/cluster/snapshot/transfer.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/os.h"
#include "common/schema/field.h"

enum {
    ANSWER_MS = 2000,
    TICK_MS = 1000,
    SYNCING_MS = 10000,
    RETRY_MS = 15000,
    FULL_MS = 2000, /* for how long a refusal counts */
    LEAST_GROWTH_BYTES = 64 << 20,
};

struct bk_keeper {
    struct bk_channel channel;
    uv_thread_t thread;
    _Atomic uint64_t position;
    atomic_bool leads;
    uint64_t id;
    int64_t next_syncing_ms;
    int64_t next_try_ms;
};

/* Growing by a snapshot's size between two keeps their cost in proportion to the traffic. */
static uint64_t growth_needed(const struct config *config, const struct bk_manifest *latest)
{
    if (config->cluster.snapshot_bytes != FIELD_AUTOMATIC)
        return config->cluster.snapshot_bytes;
    uint64_t size = latest->users_bytes + latest->store_bytes;
    return size > LEAST_GROWTH_BYTES ? size : LEAST_GROWTH_BYTES;
}

static uint64_t start_of(const struct bk_manifest *manifest)
{
    return manifest->start ? manifest->start : manifest->sequence; /* an empty one has no chunks */
}

/* The log comes last, as its start shows whether this is still to be done. */
static bool trim(struct bk_channel *channel, const struct bk_manifest *latest, bool full,
                 struct fault *fault)
{
    struct bk_uplink *uplink = channel->uplink;
    uplink->full_ms = 0; /* only a refusal from now on shows that this was not enough */
    return bk_jetstream_trim(channel, uplink->snapshot_stream,
                             full ? start_of(latest) : latest->previous_start, fault) &&
           bk_jetstream_trim(channel, uplink->log_stream,
                             full ? latest->position : latest->previous_position, fault);
}

static bool take_snapshot(struct bk_channel *channel, struct bk_manifest *next, bool full,
                          struct fault *fault)
{
    const struct config *config = channel->uplink->config;
    bool ok = (next->previous_sequence || bk_snapshots_create(channel, fault)) &&
              bk_drafts_make(config, true, fault) && bk_snapshot_store(channel, next, fault);
    bk_drafts_discard(config);
    if (!ok)
        return fault->code == FAULT_CHANGED || fault_within(fault, "cannot take a snapshot: ");
    log_info("cluster: took a snapshot at position %" PRIu64 ", %" PRIu64 " bytes", next->position,
             next->users_bytes + next->store_bytes);
    return trim(channel, next, full, fault);
}

/* latest has only a sequence, or not even that, if the cluster has no usable manifest. */
static bool compact(struct bk_keeper *keeper, uint64_t position, bool full,
                    const struct bk_log_state *log, const struct bk_manifest *latest,
                    struct fault *fault)
{
    struct bk_channel *channel = &keeper->channel;
    if (log->first < (full ? latest->position : latest->previous_position))
        return trim(channel, latest, full, fault);
    uint64_t covered = log->first < latest->position ? latest->log_bytes : 0;
    uint64_t growth = log->bytes > covered ? log->bytes - covered : 0;
    bool due =
        full || !latest->position || growth >= growth_needed(channel->uplink->config, latest);
    if (!due || position <= latest->position)
        return true;
    struct bk_manifest next = { .cluster = keeper->id,
                                .founder = latest->founder,
                                .position = position,
                                .log_bytes = growth,
                                .previous_sequence = latest->sequence,
                                .previous_position = latest->position,
                                .previous_start = start_of(latest) };
    return take_snapshot(channel, &next, full, fault);
}

/* That NATS is away is for the reader to report. */
static void tick(struct bk_keeper *keeper)
{
    struct bk_channel *channel = &keeper->channel;
    struct fault fault;
    if (!bk_channel_is_up(channel)) {
        keeper->next_syncing_ms = 0;
        if (!bk_channel_connect(channel, &fault))
            return;
    }
    if (clock_monotonic_ms() >= keeper->next_syncing_ms) {
        bk_syncing_check(channel);
        keeper->next_syncing_ms = clock_monotonic_ms() + SYNCING_MS;
    }
    struct bk_log_state log;
    struct bk_manifest latest;
    if (!bk_log_state(channel, &log, &fault) || log.id != keeper->id)
        return;
    bool read = bk_manifest_read(channel, 0, &latest, &fault);
    if (!read && (fault.code == FAULT_UNAVAILABLE || fault.code == FAULT_FORBIDDEN))
        return;
    if (!read || latest.cluster != keeper->id)
        latest = (struct bk_manifest){ .sequence = latest.sequence };
    int64_t full_ms = channel->uplink->full_ms;
    bool full = full_ms && clock_monotonic_ms() - full_ms < FULL_MS;
    uint64_t position = full || keeper->leads ? keeper->position : 0;
    if (position && clock_monotonic_ms() < keeper->next_try_ms)
        return;
    bool well = !position || compact(keeper, position, full, &log, &latest, &fault);
    bk_uplink_trouble(channel->uplink, BK_DUTY_SNAPSHOT, well ? NULL : &fault);
    keeper->next_try_ms = well ? 0 : clock_monotonic_ms() + RETRY_MS;
}

static void run(void *context)
{
    struct bk_keeper *keeper = context;
    struct bk_uplink *uplink = keeper->channel.uplink;
    os_name_thread("nats-keep");
    keeper->id = bk_join(&keeper->channel);
    if (keeper->id) {
        bk_uplink_lock(uplink)->id = keeper->id;
        uplink->prepared = true;
        bk_uplink_unlock(uplink);
        uv_async_send(uplink->wake);
        do
            tick(keeper);
        while (bk_uplink_sleep(uplink, TICK_MS));
    }
    bk_channel_close(&keeper->channel);
}

struct bk_keeper *bk_keeper_start(struct bk_uplink *uplink)
{
    struct bk_keeper *keeper = mem_zalloc(sizeof *keeper);
    bk_channel_init(&keeper->channel, uplink, "keep", ANSWER_MS);
    if (uv_thread_create(&keeper->thread, run, keeper) != 0)
        abort();
    return keeper;
}

void bk_keeper_stop(struct bk_keeper *keeper)
{
    bk_channel_interrupt(&keeper->channel);
    uv_thread_join(&keeper->thread);
    bk_channel_deinit(&keeper->channel);
    free(keeper);
}

void bk_keeper_update(struct bk_keeper *keeper, uint64_t position, bool leads)
{
    atomic_store_explicit(&keeper->position, position, memory_order_release);
    atomic_store_explicit(&keeper->leads, leads, memory_order_release);
}
