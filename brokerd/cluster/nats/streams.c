#include "brokerd/cluster/nats/streams.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REPLICAS = 3 };

const char *bk_log_subject(const struct bk_uplink *uplink, uint64_t id, char out[BK_SUBJECT_SIZE])
{
    return bk_uplink_subject(uplink, out, "log.%" PRIu64, id);
}

const char *bk_node_subject(const struct bk_uplink *uplink, uint64_t id, const char *node,
                            char out[BK_SUBJECT_SIZE])
{
    return bk_uplink_subject(uplink, out, "node.%" PRIu64 ".%s", id, node);
}

static bool check(natsStatus status, jsErrCode code, const char *what, struct fault *fault)
{
    if (status == NATS_OK)
        return true;
    if (code == JSNotEnabledForAccountErr)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "the NATS account of cluster.credentials has no JetStream; add "
                         "jetstream: enabled to it");
    if (code == JSClusterNoPeersErr)
        return fault_set(fault, FAULT_UNAVAILABLE,
                         "JetStream does not know three servers with room for a stream. Start all "
                         "three; if they run and are new, empty their store_dir and restart them");
    bk_nats_failed(code == JSClusterNotAvailErr ? NATS_TIMEOUT : status, what, fault);
    if (code == JSStreamNotFoundErr || code == JSNoMessageFoundErr)
        fault->code = FAULT_NOT_FOUND;
    else if (code == JSStreamWrongLastSequenceErr)
        fault->code = FAULT_CHANGED;
    return false;
}

static uint64_t read_id(const struct bk_uplink *uplink, const jsStreamConfig *config)
{
    if (!config || config->SubjectsLen != 1)
        return 0;
    char subject[BK_SUBJECT_SIZE];
    const char *dot = strrchr(config->Subjects[0], '.');
    uint64_t id = dot ? strtoull(dot + 1, NULL, 10) : 0;
    bool ours = strcmp(config->Subjects[0], bk_log_subject(uplink, id, subject)) == 0;
    return ours && id <= INT64_MAX ? id : 0;
}

static void show(struct bk_uplink *uplink, const jsStreamInfo *info)
{
    struct bk_cluster_status *status = bk_uplink_lock(uplink);
    status->log_first = info->State.FirstSeq;
    status->log_last = info->State.LastSeq;
    status->log_bytes = info->State.Bytes;
    status->replicas = info->Config ? (unsigned)info->Config->Replicas : 0;
    status->current_replicas = 1;
    for (int i = 0; i < info->Cluster->ReplicasLen; i++) {
        const jsPeerInfo *peer = info->Cluster->Replicas[i];
        status->current_replicas += peer->Current && !peer->Offline;
    }
    bk_uplink_unlock(uplink);
}

bool bk_log_state(struct bk_channel *channel, struct bk_log_state *out, struct fault *fault)
{
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status =
        bk_nats.js_GetStreamInfo(&info, channel->js, channel->uplink->log_stream, NULL, &code);
    /* During an election any server may answer, with what it happens to have. */
    if (status == NATS_OK && !(info->Cluster && info->Cluster->Leader && *info->Cluster->Leader))
        status = NATS_TIMEOUT;
    bool ok = check(status, code, "cannot reach the log", fault);
    if (ok) {
        *out = (struct bk_log_state){ read_id(channel->uplink, info->Config), info->State.FirstSeq,
                                      info->State.LastSeq, info->State.Bytes };
        show(channel->uplink, info);
    }
    bk_nats.jsStreamInfo_Destroy(info);
    return ok;
}

/* It has no limit of its own, and where the server or the account has one, it refuses writes. */
static bool create(struct bk_channel *channel, const char *name, const char *subject,
                   struct fault *fault)
{
    jsStreamConfig config;
    bk_nats.jsStreamConfig_Init(&config);
    config.Name = name;
    config.Subjects = &subject;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.Replicas = REPLICAS;
    config.Discard = js_DiscardNew;
    config.DenyDelete = true;
    jsErrCode code = 0;
    natsStatus status = bk_nats.js_AddStream(NULL, channel->js, &config, NULL, &code);
    return code == JSStreamNameExistErr ||
           check(status, code, "cannot create a stream on three NATS servers", fault);
}

bool bk_log_create(struct bk_channel *channel, uint64_t id, struct fault *fault)
{
    char subject[BK_SUBJECT_SIZE];
    return create(channel, channel->uplink->log_stream,
                  bk_log_subject(channel->uplink, id, subject), fault);
}

bool bk_snapshots_create(struct bk_channel *channel, struct fault *fault)
{
    char subject[BK_SUBJECT_SIZE];
    return create(channel, channel->uplink->snapshot_stream,
                  bk_uplink_subject(channel->uplink, subject, "snapshot.>"), fault);
}

bool bk_jetstream_get(struct bk_channel *channel, const char *stream, const char *subject,
                      uint64_t *sequence, struct buf *out, struct fault *fault)
{
    natsMsg *message = NULL;
    jsErrCode code = 0;
    natsStatus status =
        subject ? bk_nats.js_GetLastMsg(&message, channel->js, stream, subject, NULL, &code)
                : bk_nats.js_GetMsg(&message, channel->js, stream, *sequence, NULL, &code);
    if (!check(status, code, "cannot read from NATS", fault))
        return false;
    *sequence = bk_nats.natsMsg_GetSequence(message);
    out->len = 0;
    buf_append(out, bk_nats_data(message));
    bk_nats.natsMsg_Destroy(message);
    return true;
}

bool bk_jetstream_put(struct bk_channel *channel, const char *subject, struct bytes data,
                      const uint64_t *after, uint64_t *sequence, struct fault *fault)
{
    jsPubOptions options = { .ExpectLastSubjectSeq = after ? *after : 0,
                             .ExpectNoMessage = after && !*after };
    jsPubAck *ack = NULL;
    jsErrCode code = 0;
    natsStatus status =
        bk_nats.js_Publish(&ack, channel->js, subject, data.ptr, (int)data.len, &options, &code);
    if (!check(status, code, "cannot write to NATS", fault))
        return false;
    *sequence = ack->Sequence;
    bk_nats.jsPubAck_Destroy(ack);
    return true;
}

static bool purge(struct bk_channel *channel, const char *stream, jsOptions *options,
                  struct fault *fault)
{
    jsErrCode code = 0;
    natsStatus status = bk_nats.js_PurgeStream(channel->js, stream, options, &code);
    return check(status, code, "cannot trim a stream", fault);
}

bool bk_jetstream_trim(struct bk_channel *channel, const char *stream, uint64_t first_kept,
                       struct fault *fault)
{
    /* To JetStream, 0 means everything. */
    return first_kept <= 1 ||
           purge(channel, stream, &(jsOptions){ .Stream.Purge.Sequence = first_kept }, fault);
}

bool bk_jetstream_remove(struct bk_channel *channel, const char *stream, const char *subject,
                         struct fault *fault)
{
    return purge(channel, stream, &(jsOptions){ .Stream.Purge.Subject = subject }, fault);
}
