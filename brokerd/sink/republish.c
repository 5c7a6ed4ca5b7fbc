#include "brokerd/sink/republish.h"

#include "brokerd/core/configure.h"
#include "brokerd/core/core.h"
#include "brokerd/core/trace.h"
#include "common/mqtt/encode.h"

uint64_t bk_republish_inheritance(struct bk_republisher *republisher, struct bk_core *core,
                                  const struct bk_content *source)
{
    uint64_t lineage = bk_lineage_find(republisher->lineages, source->payload);
    bool may_be_row = lineage && (bk_output_is_marked(source->properties) ||
                                  bk_receiver_is_bridge(core, source->sender));
    return may_be_row ? lineage : 0;
}

struct bk_content bk_republish_content(const struct sink_publish *settings,
                                       const struct bk_output *row)
{
    struct bytes topic = bytes_str((const char *)row->address.ptr);
    return (struct bk_content){ .topic = topic,
                                .properties = bytes_skip(buf_bytes(&row->address), topic.len + 1),
                                .payload = buf_bytes(&row->body),
                                .expires_ms = BK_NEVER,
                                .qos = (uint8_t)settings->qos,
                                .retain = settings->retain };
}

static const char *size_refusal(const struct bk_core *core, const struct bk_content *content)
{
    struct mqtt_publish packet = { .topic = content->topic,
                                   .payload = content->payload,
                                   .properties.encoded = content->properties,
                                   .qos = content->qos };
    size_t size = mqtt_publish_size(MQTT_V5, &packet, BYTES(""));
    return bk_exceeds(size, bk_core_settings(core)->max_packet_size)
               ? "the message is larger than maxPacketSize"
               : NULL;
}

const char *bk_republish_refusal(struct bk_core *core, const struct bk_content *content)
{
    struct buf scratch = { 0 };
    enum reason why = bk_trace_publish(core, bk_core_rules(core), NULL, content, &scratch).refusal;
    buf_deinit(&scratch);
    return why ? reason_meaning(why) : size_refusal(core, content);
}

enum bk_send_outcome bk_republish(struct bk_republisher *republisher, struct bk_core *core,
                                  struct bk_receiver *receiver, const struct sink_publish *settings,
                                  struct bk_batch *batch)
{
    uint64_t start = bk_core_effort(core);
    for (; batch->taken < batch->count && !bk_core_effort_spent(core, start); batch->taken++) {
        const struct bk_output *row = batch->rows[batch->taken];
        struct bk_content content = bk_republish_content(settings, row);
        republisher->why = size_refusal(core, &content);
        if (republisher->why)
            return BK_SEND_REJECTED;
        republisher->lineage = bk_lineage_add(republisher->lineages, content.payload, row->lineage,
                                              bk_core_now_ms(core));
        enum reason why =
            bk_receiver_publish(core, receiver, &content, &republisher->rates).refusal;
        if (why == REASON_NONE)
            continue;
        republisher->refusals++;
        republisher->why = reason_meaning(why);
        /* To wait for room in the queues could be to wait for this sink's own to shrink. */
        return why == REASON_STORE_FAILING ? BK_SEND_UNAVAILABLE : BK_SEND_REJECTED;
    }
    republisher->why = "";
    return BK_SEND_TAKEN;
}
