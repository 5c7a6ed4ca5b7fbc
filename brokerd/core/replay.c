#include "brokerd/core/replay.h"

#include <stdlib.h>

#include "brokerd/core/delivery.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/retained.h"

enum { PROBE_STEPS = 16, MAX_PROBED_CURSOR = 256 };

static uint64_t hash_of(const struct bk_subscription *sub)
{
    return bytes_hash(BYTES(""), (uintptr_t)sub);
}

struct bk_replay *bk_replay_find(const struct bk_core *core, const struct bk_subscription *sub)
{
    for (struct table_node *n = table_find(&core->replays, hash_of(sub)); n;
         n = table_find_next(n)) {
        struct bk_replay *replay = CONTAINER_OF(n, struct bk_replay, by_subscription);
        if (replay->subscription == sub)
            return replay;
    }
    return NULL;
}

void bk_replay_restore(struct bk_core *core, struct bk_subscription *sub, uint64_t before,
                       struct bytes cursor)
{
    struct bk_replay *replay = mem_alloc(sizeof *replay);
    *replay = (struct bk_replay){ .subscription = sub, .before = before };
    buf_append(&replay->cursor, cursor);
    list_append(&bk_session_extra(sub->session)->replays, &replay->in_session);
    table_insert(&core->replays, &replay->by_subscription, hash_of(sub));
}

void bk_replay_cancel(struct bk_core *core, struct bk_subscription *sub)
{
    struct bk_replay *replay = bk_replay_find(core, sub);
    if (!replay)
        return;
    list_remove(&sub->session->extra->replays, &replay->in_session);
    table_remove(&core->replays, &replay->by_subscription);
    buf_deinit(&replay->cursor);
    free(replay);
}

static struct bytes filter_of(struct bk_core *core, const struct bk_subscription *sub)
{
    core->filter.len = 0;
    bk_subscription_text(sub, &core->filter);
    return buf_bytes(&core->filter);
}

void bk_replay_begin(struct bk_core *core, struct bk_subscription *sub)
{
    bk_replay_cancel(core, sub);
    struct buf cursor = { 0 };
    size_t budget = PROBE_STEPS;
    bool owed = bk_retained_seek(core, filter_of(core, sub), &cursor, &budget) || !budget;
    core->effort += (PROBE_STEPS - budget) * (cursor.cap / BK_BYTES_PER_EFFORT);
    /* Each subscription that waits would keep a copy of somebody's long topic. */
    if (cursor.len > MAX_PROBED_CURSOR)
        cursor.len = 0;
    if (owed)
        bk_replay_restore(core, sub, ++core->last_id, buf_bytes(&cursor));
    buf_deinit(&cursor);
}

static bool is_owed(struct bk_core *core, const struct bk_replay *replay,
                    const struct bk_content *content)
{
    struct bk_subscription *sub = replay->subscription;
    bool own = sub->options & MQTT_OPTION_NO_LOCAL &&
               bytes_equal(content->sender, bk_session_name(sub->session)) &&
               !(sub->session->kind == BK_SESSION_BRIDGE && content->sender_name.len);
    bool queued = replay->queued_from && content->id >= replay->queued_from && content->qos &&
                  sub->options & MQTT_OPTION_QOS;
    if (content->id >= replay->before || queued || content->expires_ms < core->now_ms || own ||
        bk_path_visits(content->path, bk_client_peer_id(sub->session->client)))
        return false;
    if (bk_subscription_may_read(core, sub, content->topic))
        return true;
    bk_session_deny(core, sub->session, REASON_READ_DENIED, content->topic);
    return false;
}

bool bk_replay_run(struct bk_core *core, struct bk_replay *replay, size_t *budget)
{
    struct bk_subscription *sub = replay->subscription;
    struct bytes filter = filter_of(core, sub);
    struct bk_retained *found;
    bool moved = false;
    while ((found = bk_retained_seek(core, filter, &replay->cursor, budget))) {
        struct bk_content content = bk_message_content(found->message);
        struct bk_terms terms = bk_subscription_terms(core, sub, content.qos, true);
        if (!bk_delivery_has_room(core, sub->session, terms.flags & BK_DELIVERY_QOS))
            break;
        if (is_owed(core, replay, &content))
            bk_delivery_start(core, sub->session, &content, &terms);
        bk_retained_pass(found, &replay->cursor);
        moved = true;
    }
    bool over = !found && *budget;
    if (over)
        bk_replay_cancel(core, sub);
    if (over || moved)
        bk_persist_subscription(core, sub, false);
    return over;
}
