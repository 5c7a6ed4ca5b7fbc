/* Two snapshots are kept, and the log since the older. So a node that is loading one, or is less
 * than a whole snapshot behind, finds what it needs. */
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
    LEAST_GROWTH_BYTES = 64 << 20,
};

struct bk_keeper {
    struct bk_channel channel;
    uv_thread_t thread;
    _Atomic uint64_t position;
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

/* The log comes last, as its start shows whether this is still to be done. */
static bool trim(struct bk_channel *channel, const struct bk_manifest *latest, struct fault *fault)
{
    return bk_jetstream_trim(channel, channel->uplink->snapshot_stream, latest->previous_start,
                             fault) &&
           bk_jetstream_trim(channel, channel->uplink->log_stream, latest->previous_position,
                             fault);
}

static bool take_snapshot(struct bk_channel *channel, struct bk_manifest *next, struct fault *fault)
{
    const struct config *config = channel->uplink->config;
    bool ok = (next->previous_sequence || bk_snapshots_create(channel, fault)) &&
              bk_drafts_make(config, true, fault) && bk_snapshot_store(channel, next, fault);
    bk_drafts_discard(config);
    if (!ok)
        return fault->code == FAULT_CHANGED || fault_within(fault, "cannot take a snapshot: ");
    log_info("cluster: took a snapshot at position %" PRIu64 ", %" PRIu64 " bytes", next->position,
             next->users_bytes + next->store_bytes);
    return trim(channel, next, fault);
}

/* latest has only a sequence, or not even that, if the cluster has no usable manifest. */
static bool lead(struct bk_keeper *keeper, uint64_t position, const struct bk_log_state *log,
                 const struct bk_manifest *latest, struct fault *fault)
{
    struct bk_channel *channel = &keeper->channel;
    if (log->first < latest->previous_position)
        return trim(channel, latest, fault);
    uint64_t growth = log->bytes > latest->log_bytes ? log->bytes - latest->log_bytes : 0;
    if (position <= latest->position ||
        (latest->position && growth < growth_needed(channel->uplink->config, latest)))
        return true;
    struct bk_manifest next = { .cluster = keeper->id,
                                .founder = latest->founder,
                                .position = position,
                                .log_bytes = growth,
                                .previous_sequence = latest->sequence,
                                .previous_position = latest->position,
                                .previous_start =
                                    latest->start ? latest->start : latest->sequence };
    return take_snapshot(channel, &next, fault);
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
    uint64_t position = keeper->position;
    if (position && clock_monotonic_ms() < keeper->next_try_ms)
        return;
    bool well = !position || lead(keeper, position, &log, &latest, &fault);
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

void bk_keeper_lead(struct bk_keeper *keeper, uint64_t position)
{
    keeper->position = position;
}
