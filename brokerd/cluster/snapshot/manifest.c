#include "brokerd/cluster/snapshot/manifest.h"

#include "brokerd/cluster/nats/streams.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum { FORMAT = 1 };

#define MEMBER(key, name)                       \
    {                                           \
        key, offsetof(struct bk_manifest, name) \
    }

static const struct {
    const char *key;
    size_t offset;
} members[] = {
    MEMBER("cluster", cluster),
    MEMBER("founder", founder),
    MEMBER("snapshot", snapshot),
    MEMBER("position", position),
    MEMBER("utcMs", utc_ms),
    MEMBER("usersBytes", users_bytes),
    MEMBER("storeBytes", store_bytes),
    MEMBER("logBytes", log_bytes),
    MEMBER("start", start),
    MEMBER("previousSequence", previous_sequence),
    MEMBER("previousPosition", previous_position),
    MEMBER("previousStart", previous_start),
};

static uint64_t *member_of(struct bk_manifest *manifest, size_t index)
{
    return (void *)((char *)manifest + members[index].offset);
}

static bool parse(struct bytes text, struct bk_manifest *out, struct fault *fault)
{
    struct json_object *json = jsonx_parse(text, fault);
    bool later = json_object_get_int64(jsonx_get(json, "format")) > FORMAT;
    bool ok = json && !later;
    for (size_t i = 0; ok && i < ARRAY_LEN(members); i++)
        ok = jsonx_require(json, members[i].key, fault) &&
             jsonx_read_uint(json, members[i].key, 0, INT64_MAX, member_of(out, i), fault);
    json_object_put(json);
    if (later)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "the cluster's snapshot is of a later release; upgrade this node");
    return ok || fault_within(fault, "the manifest of the cluster's snapshot is damaged: ");
}

static void show(struct bk_uplink *uplink, const struct bk_manifest *manifest)
{
    struct bk_cluster_status *status = bk_uplink_lock(uplink);
    status->snapshot_position = manifest->position;
    status->snapshot_bytes = manifest->users_bytes + manifest->store_bytes;
    status->snapshot_ms = (int64_t)manifest->utc_ms;
    bk_uplink_unlock(uplink);
}

bool bk_manifest_read(struct bk_channel *channel, uint64_t sequence, struct bk_manifest *out,
                      struct fault *fault)
{
    char subject[BK_SUBJECT_SIZE];
    bk_uplink_subject(channel->uplink, subject, "snapshot.manifest");
    struct buf text = { 0 };
    *out = (struct bk_manifest){ .sequence = sequence };
    bool ok = bk_jetstream_get(channel, channel->uplink->snapshot_stream, sequence ? NULL : subject,
                               &out->sequence, &text, fault) &&
              parse(buf_bytes(&text), out, fault);
    buf_deinit(&text);
    if (ok && !sequence)
        show(channel->uplink, out);
    return ok;
}

bool bk_manifest_write(struct bk_channel *channel, struct bk_manifest *manifest,
                       struct fault *fault)
{
    struct json_object *json = json_object_new_object();
    jsonx_set_int(json, "format", FORMAT);
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        jsonx_set_int(json, members[i].key, (int64_t)*member_of(manifest, i));
    char subject[BK_SUBJECT_SIZE];
    bool ok = bk_jetstream_put(
        channel, bk_uplink_subject(channel->uplink, subject, "snapshot.manifest"),
        jsonx_print(json), &manifest->previous_sequence, &manifest->sequence, fault);
    json_object_put(json);
    if (ok)
        show(channel->uplink, manifest);
    return ok;
}
