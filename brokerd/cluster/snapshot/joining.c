#include "brokerd/cluster/snapshot/joining.h"

#include <inttypes.h>

#include "brokerd/cluster/nats/streams.h"
#include "brokerd/cluster/snapshot/files.h"
#include "brokerd/cluster/snapshot/transfer.h"
#include "common/base/random.h"

enum {
    RETRY_MS = 250,
    SEEDER_MS = 250,
    /* A server that is stopping refuses like one that is set up wrongly, but not for long. */
    REFUSALS = 3,
};

struct joining {
    struct bk_channel *channel;
    struct bk_uplink *uplink;
    const struct config *config;
    struct bk_marker marker;
    bool seeds; /* it is no member, and holds data */
    /* Never answered. It tells nodes without data to leave the founding to this one. */
    natsSubscription *seeding;
    char seeding_subject[BK_SUBJECT_SIZE];
};

static void enter(struct joining *joining, enum bk_cluster_stage stage)
{
    bk_uplink_lock(joining->uplink)->stage = stage;
    bk_uplink_unlock(joining->uplink);
}

static bool look_at_files(struct joining *joining, struct fault *fault)
{
    const struct config *config = joining->config;
    struct bk_marker *marker = &joining->marker;
    if (!bk_marker_read(config, marker, fault))
        return false;
    if (marker->id && strcmp(marker->name, config->cluster.name) != 0)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "%s belongs to the cluster %s, not to %s. Nothing was changed: correct "
                         "cluster.name, or move the data away",
                         config->data_dir, marker->name, config->cluster.name);
    return marker->id || bk_files_hold_data(config, &joining->seeds, fault);
}

static bool refuse_data(const struct joining *joining, struct fault *fault)
{
    if (joining->marker.founder)
        bk_marker_remove(joining->config);
    return fault_set(fault, FAULT_FORBIDDEN,
                     "%s holds data of its own, and the cluster %s exists already. Nothing was "
                     "changed: move the data away to join it, or choose another cluster.name to "
                     "found a new one",
                     joining->config->data_dir, joining->config->cluster.name);
}

static bool find_log(struct joining *joining, uint64_t id, struct fault *fault)
{
    const struct config *config = joining->config;
    struct bk_log_state log;
    bool found = bk_log_state(joining->channel, &log, fault);
    if (found && log.id == id)
        return true;
    if (!found && fault->code != FAULT_NOT_FOUND)
        return false;
    if (!joining->marker.id)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "NATS has snapshots of the cluster %s, but not its log; restore NATS's "
                         "disks, or found a new cluster under another cluster.name",
                         config->cluster.name);
    if (found)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "%s belongs to another cluster than the one that is now called %s. "
                         "Nothing was changed: move the data away to join it",
                         config->data_dir, config->cluster.name);
    return fault_set(fault, FAULT_UNAVAILABLE,
                     "NATS no longer has the stream %s; restore its disks, or delete "
                     "%s/" BK_MARKER_FILE " to found a new cluster from this node's data",
                     joining->uplink->log_stream, config->data_dir);
}

static bool load(struct joining *joining, const struct bk_manifest *latest, struct fault *fault)
{
    enter(joining, BK_CLUSTER_LOADING);
    struct bk_manifest chosen = *latest;
    bool fetched = bk_snapshot_fetch(joining->channel, &chosen, fault);
    if (!fetched && fault->code == FAULT_NOT_FOUND && latest->previous_sequence) {
        bk_uplink_mishap(joining->uplink, fault);
        fetched = bk_manifest_read(joining->channel, latest->previous_sequence, &chosen, fault) &&
                  bk_snapshot_fetch(joining->channel, &chosen, fault);
    }
    if (!fetched || !bk_drafts_install(joining->config, latest->cluster, fault))
        return false;
    joining->marker.id = latest->cluster;
    log_info("cluster: loaded the snapshot at position %" PRIu64 ", %" PRIu64 " bytes",
             chosen.position, chosen.users_bytes + chosen.store_bytes);
    return true;
}

static bool no_snapshot(struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE,
                     "the cluster has no snapshot; its leading node will write one");
}

static bool come_back(struct joining *joining, struct fault *fault)
{
    uint64_t id = joining->marker.id;
    if (!find_log(joining, id, fault))
        return false;
    if (!bk_files_need_snapshot(joining->config, &joining->marker))
        return true;
    struct bk_manifest latest;
    if (!bk_manifest_read(joining->channel, 0, &latest, fault))
        return fault->code == FAULT_NOT_FOUND && no_snapshot(fault);
    return latest.cluster == id ? load(joining, &latest, fault) : no_snapshot(fault);
}

static bool another_seeds(struct joining *joining)
{
    natsMsg *answer = NULL;
    natsStatus status = bk_nats.natsConnection_Request(
        &answer, joining->channel->nc, joining->seeding_subject, NULL, 0, SEEDER_MS);
    bk_nats.natsMsg_Destroy(answer);
    return status != NATS_NO_RESPONDERS;
}

/* The number is on the disk before it is in a manifest. So a founder that is killed in between
 * knows the cluster for its own, and is not refused for the very data that it gave. */
static bool store_seed(struct joining *joining, struct bk_manifest *first, struct fault *fault)
{
    struct bk_marker *marker = &joining->marker;
    if (!marker->founder)
        marker->founder = random_u64() >> 1 | 1;
    first->founder = marker->founder;
    return bk_marker_write(joining->config, marker, fault) &&
           bk_drafts_make(joining->config, false, fault) &&
           bk_snapshot_store(joining->channel, first, fault);
}

/* On success *first is the manifest that founded the cluster, this node's or another's. */
static bool found_cluster(struct joining *joining, struct bk_manifest *first, struct fault *fault)
{
    struct bk_channel *channel = joining->channel;
    if (!joining->seeds && another_seeds(joining))
        return fault_set(fault, FAULT_UNAVAILABLE, "another node founds the cluster with its data");
    struct bk_log_state log;
    if (!bk_snapshots_create(channel, fault) ||
        !bk_log_create(channel, random_u64() >> 1 | 1, fault) ||
        !bk_log_state(channel, &log, fault))
        return false;
    if (!log.id)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "the stream %s is not a cluster's log; choose another cluster.name",
                         joining->uplink->log_stream);
    if (log.last)
        return bk_manifest_read(channel, 0, first, fault) ||
               (fault->code == FAULT_NOT_FOUND && no_snapshot(fault));

    enter(joining, BK_CLUSTER_FOUNDING);
    *first = (struct bk_manifest){ .cluster = log.id, .position = 1 };
    if (joining->seeds ? store_seed(joining, first, fault)
                       : bk_manifest_write(channel, first, fault)) {
        log_info("cluster: founded %s, %s", joining->config->cluster.name,
                 joining->seeds ? "with this node's data" : "empty");
        return true;
    }
    return fault->code == FAULT_CHANGED && bk_manifest_read(channel, 0, first, fault);
}

static bool come_new(struct joining *joining, struct fault *fault)
{
    struct bk_manifest latest;
    if (!bk_manifest_read(joining->channel, 0, &latest, fault) &&
        (fault->code != FAULT_NOT_FOUND || !found_cluster(joining, &latest, fault)))
        return false;
    if (joining->seeds && (!latest.founder || latest.founder != joining->marker.founder))
        return refuse_data(joining, fault);
    return find_log(joining, latest.cluster, fault) && load(joining, &latest, fault);
}

static bool reach_nats(struct joining *joining, struct fault *fault)
{
    if (bk_channel_is_up(joining->channel))
        return true;
    bk_nats.natsSubscription_Destroy(joining->seeding);
    joining->seeding = NULL;
    bool up = bk_channel_connect(joining->channel, fault);
    if (up && joining->seeds)
        bk_nats.natsConnection_SubscribeSync(&joining->seeding, joining->channel->nc,
                                             joining->seeding_subject);
    bk_uplink_lock(joining->uplink)->connected = up;
    bk_uplink_unlock(joining->uplink);
    return up;
}

static bool persist(struct joining *joining, struct fault *fault)
{
    int refusals = 0;
    do {
        if (reach_nats(joining, fault) &&
            (joining->marker.id ? come_back : come_new)(joining, fault))
            return true;
        enter(joining, BK_CLUSTER_WAITING);
        refusals = fault->code == FAULT_FORBIDDEN ? refusals + 1 : 0;
        if (!refusals) {
            fault_prepend(fault, "waiting: ");
            bk_uplink_trouble(joining->uplink, BK_DUTY_FOLLOW, fault);
        }
    } while (refusals < REFUSALS && bk_uplink_sleep(joining->uplink, RETRY_MS));
    return false;
}

uint64_t bk_join(struct bk_channel *channel)
{
    struct joining joining = { .channel = channel,
                               .uplink = channel->uplink,
                               .config = channel->uplink->config };
    bk_uplink_subject(channel->uplink, joining.seeding_subject, "seeding");
    struct fault fault;
    bool joined = look_at_files(&joining, &fault) && persist(&joining, &fault);
    bk_nats.natsSubscription_Destroy(joining.seeding);
    bk_drafts_discard(joining.config);
    bk_marker_deinit(&joining.marker);
    if (joined)
        bk_uplink_trouble(channel->uplink, BK_DUTY_FOLLOW, NULL);
    else
        bk_uplink_give_up(channel->uplink, BK_FAILURE_FINAL, &fault);
    return joined ? joining.marker.id : 0;
}
