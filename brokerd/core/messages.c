#include "brokerd/core/messages.h"

#include "brokerd/core/layers.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/replica/edits.h"
#include "brokerd/core/route/publish.h"
#include "brokerd/core/session/subscription.h"

struct bk_publish_result bk_core_publish(struct bk_core *core, struct bk_content *content)
{
    return bk_publish(&core->router, &(struct bk_publisher){ 0 }, content);
}

void bk_core_publish_sys(struct bk_core *core, struct bytes topic, struct bytes payload)
{
    bk_publish_sys(&core->router, topic, payload, true);
}

void bk_core_publish_notice(struct bk_core *core, struct bytes topic, struct bytes payload)
{
    bk_publish_sys(&core->router, topic, payload, false);
}

bool bk_core_has_reader(struct bk_core *core, struct bytes topic)
{
    struct bk_filters filters = bk_index_match(&core->sessions.subscriptions, topic);
    for (size_t i = 0; i < filters.count; i++) {
        LIST_EACH (node, &filters.items[i]->members) {
            struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_place);
            if (bk_subscription_may_read(&core->sessions, sub, topic))
                return true;
        }
    }
    return false;
}

const struct tree *bk_core_retained(const struct bk_core *core)
{
    return &core->router.retained.topics;
}

const struct tree_node *bk_core_find_retained(struct bk_core *core, struct bytes topic)
{
    const struct bk_retained *retained = bk_retained_find(&core->router.retained, topic);
    return retained ? &retained->by_topic : NULL;
}

static struct bk_message *retained_message(const struct tree_node *node)
{
    return CONTAINER_OF(node, struct bk_retained, by_topic)->message;
}

struct bytes bk_core_retained_topic(const struct tree_node *node)
{
    return bk_message_topic(retained_message(node));
}

struct bk_content bk_core_retained_content(const struct tree_node *node)
{
    return bk_message_content(retained_message(node));
}

bool bk_core_retained_equals(const struct tree_node *node, struct bytes payload)
{
    struct bk_message *message = retained_message(node);
    if (message->payload_len != payload.len)
        return false;
    return bk_message_is_paged_out(message)
               ? bk_message_extra(message)->payload_hash == bytes_hash(payload, 0)
               : bytes_equal(bk_message_content(message).payload, payload);
}

void bk_core_prefetch_retained(const struct tree_node *node)
{
    __builtin_prefetch(&retained_message(node)->topic_len);
    __builtin_prefetch(retained_message(node)->data + 16);
}

const struct tree_node *bk_core_next_retained(struct bk_core *core, struct bytes filter,
                                              struct buf *cursor, size_t *budget)
{
    const struct bk_retained *found =
        bk_retained_seek(&core->router.retained, filter, cursor, budget);
    if (!found)
        return NULL;
    bk_retained_pass(found, cursor);
    return &found->by_topic;
}

bool bk_core_delete_retained(struct bk_core *core, struct bytes topic, uint64_t id)
{
    struct bk_retained *retained = bk_retained_find(&core->router.retained, topic);
    bool same = retained && retained->message->id == id;
    if (same && core->node)
        bk_edits_delete_retained(core->node, retained->message);
    else if (same)
        bk_retained_remove(&core->router.retained, retained);
    return same;
}

const struct tree *bk_core_delayed(const struct bk_core *core)
{
    return &core->router.delayed.by_due;
}

struct bk_delayed_key bk_core_delayed_key(const struct tree_node *node)
{
    const struct bk_delayed *delayed = CONTAINER_OF(node, struct bk_delayed, by_due);
    return (struct bk_delayed_key){ delayed->due_ms, bk_delayed_id(delayed) };
}

struct bk_content bk_core_delayed_content(const struct tree_node *node)
{
    return bk_message_content(CONTAINER_OF(node, struct bk_delayed, by_due)->message);
}

static uint64_t delayed_id(const struct tree_node *by_id)
{
    return by_id ? bk_delayed_id(CONTAINER_OF(by_id, struct bk_delayed, by_id)) : 0;
}

uint64_t bk_core_next_delayed_id(const struct bk_core *core, uint64_t from)
{
    return delayed_id(tree_from(&core->router.delayed.by_id, &from));
}

uint64_t bk_core_last_delayed_id(const struct bk_core *core)
{
    const struct tree *by_id = &core->router.delayed.by_id;
    return by_id->root ? delayed_id(tree_at(by_id, tree_count(by_id) - 1)) : 0;
}

void bk_core_cancel_delayed(struct bk_core *core, uint64_t id)
{
    if (core->node)
        bk_edits_cancel_delayed(core->node, id);
    else
        bk_delayed_remove(&core->router.delayed, bk_delayed_find(&core->router.delayed, id));
}

bool bk_core_load(struct bk_core *core, const struct bk_content *content)
{
    return bk_paging_need(&core->base, content->message);
}
