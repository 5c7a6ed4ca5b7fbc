/* Each chunk has a subject of its own, so it can be written twice, and read by its number:
 *
 *     elxmqtt.NAME.snapshot.SNAPSHOT.PART.NUMBER
 *
 * It holds 8 bytes of XXH3, seeded with those three, and then the data. */
#include "brokerd/cluster/snapshot/transfer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "brokerd/cluster/nats/streams.h"
#include "brokerd/cluster/snapshot/files.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/base/random.h"

enum {
    CHUNK_BYTES = 512 << 10, /* it is read back in base64, within the 1 MiB of a message */
    SUM_BYTES = sizeof(XXH64_canonical_t),
    TRIES = 8, /* enough to outlast an election */
    RETRY_MS = 1000,
};

struct transfer {
    struct bk_channel *channel;
    uint64_t snapshot;
    enum bk_part part;
    uint64_t number;
    char *path;
    FILE *file;
    struct buf chunk;
};

static bool file_failed(const struct transfer *transfer, struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "%s: %s", transfer->path,
                     uv_strerror(uv_translate_sys_error(errno)));
}

static bool begin(struct transfer *transfer, const char *mode, struct fault *fault)
{
    transfer->path = bk_draft_path(transfer->channel->uplink->config, transfer->part);
    transfer->file = fopen(transfer->path, mode);
    return transfer->file || file_failed(transfer, fault);
}

static void end(struct transfer *transfer)
{
    if (transfer->file)
        (void)fclose(transfer->file);
    free(transfer->path);
    buf_deinit(&transfer->chunk);
}

static XXH64_canonical_t checksum(const struct transfer *transfer)
{
    struct bytes data = bytes_skip(buf_bytes(&transfer->chunk), SUM_BYTES);
    uint64_t seed = transfer->snapshot + transfer->number * BK_PART_COUNT + transfer->part;
    XXH64_canonical_t sum;
    XXH64_canonicalFromHash(&sum, XXH3_64bits_withSeed(data.ptr, data.len, seed));
    return sum;
}

static bool move_chunk(struct transfer *transfer, bool outward, uint64_t *sequence,
                       struct fault *fault)
{
    struct bk_channel *channel = transfer->channel;
    char subject[BK_SUBJECT_SIZE];
    bk_uplink_subject(channel->uplink, subject, "snapshot.%" PRIu64 ".%d.%" PRIu64,
                      transfer->snapshot, transfer->part, transfer->number);
    for (int tries = 1;; tries++) {
        if (outward ? bk_jetstream_put(channel, subject, buf_bytes(&transfer->chunk), NULL,
                                       sequence, fault)
                    : bk_jetstream_get(channel, channel->uplink->snapshot_stream, subject, sequence,
                                       &transfer->chunk, fault))
            return true;
        if (tries == TRIES || fault->code != FAULT_UNAVAILABLE || !bk_channel_is_up(channel) ||
            !bk_uplink_sleep(channel->uplink, RETRY_MS))
            return false;
    }
}

static bool store_part(struct bk_channel *channel, struct bk_manifest *manifest, enum bk_part part,
                       uint64_t *size, struct fault *fault)
{
    struct transfer transfer = { .channel = channel, .snapshot = manifest->snapshot, .part = part };
    bool ok = begin(&transfer, "rbe", fault);
    uint8_t *room = buf_reserve(&transfer.chunk, SUM_BYTES + CHUNK_BYTES);
    size_t count;
    for (*size = 0; ok && (count = fread(room + SUM_BYTES, 1, CHUNK_BYTES, transfer.file)) > 0;
         *size += count, transfer.number++) {
        transfer.chunk.len = SUM_BYTES + count;
        XXH64_canonical_t sum = checksum(&transfer);
        memcpy(room, &sum, SUM_BYTES);
        uint64_t sequence = 0;
        ok = move_chunk(&transfer, true, &sequence, fault);
        manifest->start = manifest->start ? manifest->start : sequence;
    }
    ok = ok && (!ferror(transfer.file) || file_failed(&transfer, fault));
    end(&transfer);
    return ok;
}

bool bk_snapshot_store(struct bk_channel *channel, struct bk_manifest *manifest,
                       struct fault *fault)
{
    manifest->snapshot = random_u64() >> 1;
    manifest->utc_ms = (uint64_t)llabs(clock_utc_ms());
    manifest->start = 0;
    bool stored = store_part(channel, manifest, BK_PART_USERS, &manifest->users_bytes, fault) &&
                  store_part(channel, manifest, BK_PART_STORE, &manifest->store_bytes, fault);
    if (stored && bk_manifest_write(channel, manifest, fault))
        return true;
    /* A manifest that got no answer may be there all the same, and then needs its chunks. */
    if (!stored || fault->code == FAULT_CHANGED) {
        char chunks[BK_SUBJECT_SIZE];
        struct fault left_to_a_later_trim;
        bk_uplink_subject(channel->uplink, chunks, "snapshot.%" PRIu64 ".>", manifest->snapshot);
        bk_jetstream_remove(channel, channel->uplink->snapshot_stream, chunks,
                            &left_to_a_later_trim);
    }
    return false;
}

static bool fetch_chunk(struct transfer *transfer, size_t size, struct fault *fault)
{
    uint64_t sequence = 0;
    bool found = move_chunk(transfer, false, &sequence, fault);
    if (!found && fault->code != FAULT_NOT_FOUND)
        return false;
    if (found && transfer->chunk.len == SUM_BYTES + size) {
        XXH64_canonical_t sum = checksum(transfer);
        if (memcmp(&sum, transfer->chunk.ptr, SUM_BYTES) == 0)
            return true;
    }
    return fault_set(fault, FAULT_NOT_FOUND, "a chunk of the cluster's snapshot is %s",
                     found ? "damaged" : "missing");
}

static bool fetch_part(struct bk_channel *channel, uint64_t snapshot, enum bk_part part,
                       uint64_t left, struct fault *fault)
{
    struct transfer transfer = { .channel = channel, .snapshot = snapshot, .part = part };
    bool ok = begin(&transfer, "wbe", fault);
    for (; ok && left; transfer.number++) {
        size_t size = left < CHUNK_BYTES ? (size_t)left : CHUNK_BYTES;
        ok = fetch_chunk(&transfer, size, fault) &&
             (fwrite(transfer.chunk.ptr + SUM_BYTES, size, 1, transfer.file) == 1 ||
              file_failed(&transfer, fault));
        left -= size;
    }
    ok = ok && ((fflush(transfer.file) == 0 && fsync(fileno(transfer.file)) == 0) ||
                file_failed(&transfer, fault));
    end(&transfer);
    return ok;
}

bool bk_snapshot_fetch(struct bk_channel *channel, const struct bk_manifest *manifest,
                       struct fault *fault)
{
    bk_drafts_discard(channel->uplink->config);
    return fetch_part(channel, manifest->snapshot, BK_PART_USERS, manifest->users_bytes, fault) &&
           fetch_part(channel, manifest->snapshot, BK_PART_STORE, manifest->store_bytes, fault);
}
