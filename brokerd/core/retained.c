#include "brokerd/core/retained.h"

#include <stdlib.h>

#include "brokerd/core/persist.h"
#include "brokerd/core/retained_log.h"
#include "common/mqtt/topic.h"

static struct bk_retained *retained_of(const struct tree_node *node)
{
    return node ? CONTAINER_OF(node, struct bk_retained, by_topic) : NULL;
}

int bk_retained_compare(const void *key, const struct tree_node *node)
{
    struct bytes a = *(const struct bytes *)key;
    struct bytes b = bk_message_topic(retained_of(node)->message);
    size_t shared = a.len < b.len ? a.len : b.len;
    size_t i = 0;
    while (i + 8 <= shared && memcmp(a.ptr + i, b.ptr + i, 8) == 0)
        i += 8;
    while (i < shared && a.ptr[i] == b.ptr[i])
        i++;
    if (i == shared)
        return (a.len > b.len) - (a.len < b.len);
    return (a.ptr[i] == '/' ? 0 : a.ptr[i]) - (b.ptr[i] == '/' ? 0 : b.ptr[i]);
}

static struct tree *tree_for(struct bk_core *core, struct bytes topic)
{
    return bytes_starts_with(topic, BYTES("$SYS/")) ? &core->retained_sys : &core->retained;
}

bool bk_retained_fits(struct bk_core *core, const struct bk_content *content)
{
    uint64_t limit = core->settings.max_retained_bytes;
    size_t size = bk_content_size(content);
    if (!content->payload.len || !bk_exceeds(core->stats.retained_bytes + size, limit) ||
        tree_for(core, content->topic) == &core->retained_sys)
        return true;
    const struct bk_retained *old = retained_of(tree_find(&core->retained, &content->topic));
    size_t freed = old ? bk_message_size(old->message) : 0;
    return size <= freed || !bk_exceeds(core->stats.retained_bytes - freed + size, limit);
}

static void hold(struct bk_core *core, struct bk_retained *retained, struct bk_message *message)
{
    retained->message = message;
    if (core->retained_log)
        bk_retained_log_add(core->retained_log, message);
    if (tree_for(core, bk_message_topic(message)) == &core->retained)
        core->stats.retained_bytes += bk_message_size(message);
    if (message->expires_ms != BK_NEVER)
        heap_set(&core->retained_timers, &retained->timer, message->expires_ms + 1);
}

static void let_go(struct bk_core *core, struct bk_retained *retained)
{
    if (tree_for(core, bk_message_topic(retained->message)) == &core->retained) {
        core->stats.retained_bytes -= bk_message_size(retained->message);
        bk_persist_retained(core, retained->message, false);
    }
    if (core->retained_log)
        bk_retained_log_remove(core->retained_log, retained->message);
    heap_remove(&core->retained_timers, &retained->timer);
    bk_message_unref(core, retained->message);
}

void bk_retained_add(struct bk_core *core, struct bk_message *message)
{
    struct bytes topic = bk_message_topic(message);
    struct bk_retained *retained = mem_zalloc(sizeof *retained);
    hold(core, retained, message);
    tree_insert(tree_for(core, topic), &topic, &retained->by_topic);
}

void bk_retained_remove(struct bk_core *core, struct bk_retained *retained)
{
    struct bytes topic = bk_message_topic(retained->message);
    tree_remove(tree_for(core, topic), &topic);
    let_go(core, retained);
    free(retained);
}

void bk_retained_timeout(struct bk_core *core, struct bk_retained *retained)
{
    bk_session_drop(core, NULL, REASON_MESSAGE_EXPIRED, bk_message_topic(retained->message));
    bk_retained_remove(core, retained);
}

void bk_retained_set(struct bk_core *core, struct bk_content *content)
{
    struct tree *tree = tree_for(core, content->topic);
    struct bk_retained *old = retained_of(tree_find(tree, &content->topic));
    if (!content->payload.len) {
        if (old)
            bk_retained_remove(core, old);
        return;
    }
    struct bk_message *message = bk_content_keep(core, content);
    if (old) {
        let_go(core, old);
        hold(core, old, message);
    } else {
        bk_retained_add(core, message);
    }
    if (tree == &core->retained)
        bk_persist_retained(core, message, true);
}

static void set_cursor(struct buf *cursor, struct bytes start, struct bytes end)
{
    cursor->len = 0;
    buf_append(cursor, start);
    buf_append(cursor, end);
}

void bk_retained_pass(const struct bk_retained *retained, struct buf *cursor)
{
    set_cursor(cursor, bk_message_topic(retained->message), BYTES("/"));
}

enum step { STEP_MATCH, STEP_SKIP, STEP_END };

/* On STEP_SKIP the cursor has moved to the first key after topic that the filter could match. */
static enum step examine(struct bytes filter, struct bytes topic, struct buf *cursor)
{
    if (topic.ptr[0] == '$' && (filter.ptr[0] == '+' || filter.ptr[0] == '#')) {
        set_cursor(cursor, BYTES("%"), BYTES(""));
        return STEP_SKIP;
    }
    struct bytes rest = topic;
    struct bytes wanted;
    struct bytes level;
    const uint8_t *plus_end = NULL; /* of the last level that a '+' took */
    for (;;) {
        bool more = topic_next_level(&filter, &wanted);
        if (more ? bytes_equal(wanted, BYTES("#")) : !rest.ptr)
            return STEP_MATCH;
        if (!more)
            break;
        if (!topic_next_level(&rest, &level)) {
            set_cursor(cursor, topic, BYTES("/"));
            return STEP_SKIP;
        }
        if (bytes_equal(wanted, BYTES("+"))) {
            plus_end = level.ptr + level.len;
            continue;
        }
        int order = bytes_compare(level, wanted);
        if (order > 0)
            break;
        if (order < 0) {
            set_cursor(cursor, bytes_of(topic.ptr, (size_t)(level.ptr - topic.ptr)), wanted);
            return STEP_SKIP;
        }
    }
    /* Nothing further on this branch can match, so the nearest '+' takes its next value. */
    if (!plus_end)
        return STEP_END;
    set_cursor(cursor, bytes_of(topic.ptr, (size_t)(plus_end - topic.ptr)),
               BYTES(BK_RETAINED_AFTER_BRANCH));
    return STEP_SKIP;
}

struct bk_retained *bk_retained_seek(struct bk_core *core, struct bytes filter, struct buf *cursor,
                                     size_t *budget)
{
    const struct tree *tree = tree_for(core, filter);
    for (; *budget; --*budget) {
        struct bytes from = buf_bytes(cursor);
        struct bk_retained *next = retained_of(tree_from(tree, &from));
        enum step step = next ? examine(filter, bk_message_topic(next->message), cursor) : STEP_END;
        if (step == STEP_END)
            break;
        if (step == STEP_MATCH) {
            --*budget;
            return next;
        }
    }
    return NULL;
}
