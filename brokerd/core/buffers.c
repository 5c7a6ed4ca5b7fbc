#include "brokerd/core/buffers.h"

#include <stdio.h>

#include "brokerd/core/output.h"
#include "brokerd/core/quota.h"

enum { STRANGERS_BYTES = 64 << 20, LARGEST_PACKETS = 4 };

static size_t size_of(const struct bk_pending *pending)
{
    return pending->stash.cap + pending->out.segment_bytes + pending->copied_bytes;
}

void bk_buffers_forget(struct bk_core *core, struct bk_pending *pending)
{
    if (!pending->by_size.place)
        return;
    struct bk_buffers *buffers = &core->buffers[pending->counted_as_known];
    buffers->bytes -= (uint64_t)-heap_key(&buffers->largest, &pending->by_size);
    heap_remove(&buffers->largest, &pending->by_size);
}

void bk_buffers_count(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending = client->pending;
    bk_buffers_forget(core, pending);
    size_t size = size_of(pending);
    if (size <= BK_UNCOUNTED_BYTES)
        return;
    pending->counted_as_known = client->session != NULL;
    struct bk_buffers *buffers = &core->buffers[pending->counted_as_known];
    buffers->bytes += size;
    heap_set(&buffers->largest, &pending->by_size, -(int64_t)size);
}

static void enforce(struct bk_core *core, const struct bk_buffers *buffers, uint64_t limit)
{
    while (bk_exceeds(buffers->bytes, limit)) {
        struct bk_pending *pending =
            CONTAINER_OF(heap_first(&buffers->largest), struct bk_pending, by_size);
        struct bk_client *client = pending->client;
        char detail[48];
        (void)snprintf(detail, sizeof detail, "it held %zu bytes", size_of(pending));
        bk_client_close(core, client, REASON_BUFFERS_FULL, MQTT_QUOTA_EXCEEDED, detail);
        bk_output_write(core, client);
        bk_client_free(core, client);
    }
}

/* Whatever the settings, a packet that they allow must fit. */
static uint64_t known_limit(const struct bk_core *core)
{
    uint64_t packet = core->settings.max_packet_size;
    uint64_t least = LARGEST_PACKETS * (packet ? packet : MQTT_MAX_REMAINING);
    uint64_t limit = bk_quota_bytes(core);
    return limit && limit < least ? least : limit;
}

void bk_buffers_enforce(struct bk_core *core)
{
    enforce(core, &core->buffers[false], STRANGERS_BYTES);
    enforce(core, &core->buffers[true], known_limit(core));
}
