#include "brokerd/core/delayed.h"

#include <stdlib.h>

#include "brokerd/core/client.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/publish.h"
#include "common/mqtt/topic.h"

static int compare_ids(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int bk_delayed_compare(const void *key, const struct tree_node *node)
{
    return compare_ids(*(const uint64_t *)key,
                       CONTAINER_OF(node, struct bk_delayed, by_id)->message->id);
}

int bk_delayed_compare_due(const void *key, const struct tree_node *node)
{
    const struct bk_delayed_key *a = key;
    const struct bk_delayed *b = CONTAINER_OF(node, struct bk_delayed, by_due);
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return compare_ids(a->id, b->message->id);
}

bool bk_delayed_split(struct bytes text, uint32_t *delay_s, struct bytes *topic)
{
    const struct bytes prefix = BYTES("$delayed/");
    *delay_s = 0;
    *topic = text;
    if (!bytes_starts_with(text, prefix))
        return true;
    struct bytes rest = bytes_skip(text, prefix.len);
    struct bytes digits = { 0 };
    topic_next_level(&rest, &digits);
    uint32_t seconds = 0;
    for (size_t i = 0; i < digits.len; i++) {
        if (digits.ptr[i] < '0' || digits.ptr[i] > '9' || seconds > BK_MAX_DELAY_S)
            return false;
        seconds = seconds * 10 + (digits.ptr[i] - '0');
    }
    if (seconds < 1 || seconds > BK_MAX_DELAY_S || !rest.len)
        return false;
    *delay_s = seconds;
    *topic = rest;
    return true;
}

bool bk_delayed_fits(const struct bk_core *core, const struct bk_content *content)
{
    return !bk_exceeds(tree_count(&core->delayed) + 1, core->settings.max_delayed_messages) &&
           !bk_exceeds(core->stats.delayed_bytes + bk_content_size(content),
                       core->settings.max_total_queued_bytes);
}

struct bk_delayed *bk_delayed_add(struct bk_core *core, struct bk_message *message, int64_t due_ms,
                                  const struct bk_identity *sender,
                                  struct bk_credentials *credentials)
{
    struct bk_delayed *delayed = mem_alloc(sizeof *delayed);
    *delayed = (struct bk_delayed){ .message = message,
                                    .due_ms = due_ms,
                                    .owner = bk_owner_ref(core, sender),
                                    .credentials = credentials };
    list_append(&delayed->owner->delayed, &delayed->in_owner);
    tree_insert(&core->delayed, &message->id, &delayed->by_id);
    tree_insert(&core->delayed_by_due, &(struct bk_delayed_key){ due_ms, message->id },
                &delayed->by_due);
    core->stats.delayed_bytes += bk_message_size(message);
    return delayed;
}

static struct bk_credentials *credentials_of(const struct bk_session *sender)
{
    const struct bk_credentials *kept = bk_session_credentials(sender);
    const struct address *peer = sender->client ? &sender->client->peer : kept ? &kept->peer : NULL;
    return peer ? bk_credentials_new(peer, bk_credentials_certificate(kept), BYTES("")) : NULL;
}

void bk_delayed_hold(struct bk_core *core, const struct bk_session *sender,
                     struct bk_content *content, uint32_t delay_s)
{
    struct bk_identity identity = { .source = BK_SOURCE_BROKER };
    if (sender)
        identity = (struct bk_identity){ sender->owner->source, sender->owner->user_id,
                                         bk_owner_name(sender->owner), NULL };
    content->id = ++core->last_id;
    struct bk_delayed *delayed =
        bk_delayed_add(core, bk_message_new(core, content), core->now_ms + (int64_t)delay_s * 1000,
                       &identity, sender ? credentials_of(sender) : NULL);
    bk_persist_delayed(core, delayed, true);
}

void bk_delayed_remove(struct bk_core *core, struct bk_delayed *delayed)
{
    bk_persist_delayed(core, delayed, false);
    tree_remove(&core->delayed, &delayed->message->id);
    tree_remove(&core->delayed_by_due,
                &(struct bk_delayed_key){ delayed->due_ms, delayed->message->id });
    core->stats.delayed_bytes -= bk_message_size(delayed->message);
    bk_message_unref(core, delayed->message);
    list_remove(&delayed->owner->delayed, &delayed->in_owner);
    bk_owner_unref(core, delayed->owner);
    free(delayed->credentials);
    free(delayed);
}

void bk_delayed_drop(struct bk_core *core, struct bk_delayed *delayed, enum reason why)
{
    struct bk_content content = bk_message_content(delayed->message);
    core->stats.dropped++;
    core->stats.drops[why]++;
    bk_core_report(core, &(struct bk_event){ .type = EVENT_DROPPED,
                                             .reason = why,
                                             .client_id = content.sender,
                                             .username = content.sender_name,
                                             .topic = content.topic,
                                             .detail = "a delayed message" });
    bk_delayed_remove(core, delayed);
}

static struct bk_delayed *first(const struct bk_core *core)
{
    return CONTAINER_OF(tree_at(&core->delayed_by_due, 0), struct bk_delayed, by_due);
}

int64_t bk_delayed_due_ms(const struct bk_core *core)
{
    return core->delayed_by_due.root ? first(core)->due_ms : BK_NEVER;
}

void bk_delayed_release_first(struct bk_core *core)
{
    struct bk_delayed *delayed = first(core);
    struct bk_content content = bk_message_content(delayed->message);
    content.message = NULL;
    content.path = BYTES("");
    content.created_utc_ms = core->utc_ms;
    enum reason refusal =
        content.expires_ms < core->now_ms
            ? REASON_MESSAGE_EXPIRED
            : bk_credentials_refusal(core, delayed->owner, content.sender, delayed->credentials);
    if (refusal != REASON_NONE) {
        bk_delayed_drop(core, delayed, refusal);
        return;
    }
    bk_publish_due(core, &content);
    bk_delayed_remove(core, delayed);
}
