/* The cluster's two streams, on three servers each.
 *
 *     NAME_log        elxmqtt.NAME.log.ID      batches, whose sequences are their positions
 *     NAME_snapshots  elxmqtt.NAME.snapshot.>  manifests and chunks
 *
 * ID is the cluster's. So a log that was made anew is known by its subject, and takes nothing from
 * the nodes of the one before. All calls block; FAULT_NOT_FOUND is for a stream or a message. */
#pragma once

#include "brokerd/cluster/nats/channel.h"
#include "common/base/buf.h"

struct bk_log_state {
    uint64_t id; /* 0 if the stream is not one of ours */
    uint64_t first;
    uint64_t last;
    uint64_t bytes;
};

const char *bk_log_subject(const struct bk_uplink *uplink, uint64_t id, char out[BK_SUBJECT_SIZE]);
/* Where a node is sent direct batches. */
const char *bk_node_subject(const struct bk_uplink *uplink, uint64_t id, const char *node,
                            char out[BK_SUBJECT_SIZE]);

/* As the stream's leader has it. Also brings the status up to date. */
bool bk_log_state(struct bk_channel *channel, struct bk_log_state *out, struct fault *fault);

/* Both succeed if the stream is there. */
bool bk_log_create(struct bk_channel *channel, uint64_t id, struct fault *fault);
bool bk_snapshots_create(struct bk_channel *channel, struct fault *fault);

/* The last message of a subject, or with NULL the one at *sequence. Replaces what out holds. */
bool bk_jetstream_get(struct bk_channel *channel, const char *stream, const char *subject,
                      uint64_t *sequence, struct buf *out, struct fault *fault);
/* With after, only if that is the subject's last sequence, 0 for none; otherwise FAULT_CHANGED.
 * After any other failure the message may have been stored. */
bool bk_jetstream_put(struct bk_channel *channel, const char *subject, struct bytes data,
                      const uint64_t *after, uint64_t *sequence, struct fault *fault);
/* Removes what comes before a sequence. */
bool bk_jetstream_trim(struct bk_channel *channel, const char *stream, uint64_t first_kept,
                       struct fault *fault);
/* Removes what matches a subject. */
bool bk_jetstream_remove(struct bk_channel *channel, const char *stream, const char *subject,
                         struct fault *fault);
