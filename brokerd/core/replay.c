#include "brokerd/core/replay.h"

#include <stdlib.h>

#include "brokerd/core/bridging.h"
#include "brokerd/core/delivery.h"
#include "brokerd/core/effort.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/retained.h"
#include "brokerd/core/retained_log.h"

enum { PROBE_STEPS = 16, MAX_PROBED_CURSOR = 256 };

/* The cursor of a replay that catches up. It is stored, and sorts after every topic. */
#define CATCHING_UP BYTES("\xFF")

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

static int compare_due(const void *key, const struct tree_node *node)
{
    const struct bk_replay *a = key;
    const struct bk_replay *b = CONTAINER_OF(node, struct bk_replay, by_due);
    if (a->before != b->before)
        return a->before < b->before ? -1 : 1;
    return (a->subscription->id > b->subscription->id) -
           (a->subscription->id < b->subscription->id);
}

static struct bk_replay *add(struct bk_core *core, struct bk_subscription *sub, uint64_t before,
                             struct bytes cursor)
{
    struct bk_replay *replay = mem_alloc(sizeof *replay);
    *replay = (struct bk_replay){ .subscription = sub, .before = before };
    buf_append(&replay->cursor, cursor);
    struct tree *replays = &bk_session_extra(sub->session)->replays_by_due;
    replays->compare = compare_due;
    tree_insert(replays, replay, &replay->by_due);
    table_insert(&core->replays, &replay->by_subscription, hash_of(sub));
    if (!core->retained_log)
        core->retained_log = bk_retained_log_new();
    return replay;
}

void bk_replay_restore(struct bk_core *core, struct bk_subscription *sub, uint64_t before,
                       struct bytes cursor)
{
    add(core, sub, before, cursor)->passed_over = true;
}

void bk_replay_cancel(struct bk_core *core, struct bk_subscription *sub)
{
    struct bk_replay *replay = bk_replay_find(core, sub);
    if (!replay)
        return;
    tree_remove(&sub->session->extra->replays_by_due, replay);
    table_remove(&core->replays, &replay->by_subscription);
    buf_deinit(&replay->cursor);
    free(replay);
    if (!core->replays.count) {
        bk_retained_log_free(core->retained_log);
        core->retained_log = NULL;
    }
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
        add(core, sub, ++core->last_id, buf_bytes(&cursor));
    buf_deinit(&cursor);
}

static bool is_owed(struct bk_core *core, const struct bk_replay *replay,
                    const struct bk_content *content)
{
    struct bk_subscription *sub = replay->subscription;
    bool own = sub->options & MQTT_OPTION_NO_LOCAL &&
               bytes_equal(content->sender, bk_session_name(sub->session)) &&
               !(sub->session->kind == BK_SESSION_BRIDGE && content->sender_name.len);
    if (content->expires_ms < core->now_ms || own ||
        bk_path_visits(content->path, bk_client_peer_id(sub->session->client)))
        return false;
    if (bk_subscription_may_read(core, sub, content->topic))
        return true;
    bk_delivery_withhold(core, sub->session, content->topic);
    return false;
}

/* False if there is no room for it. */
static bool offer(struct bk_core *core, const struct bk_replay *replay, struct bk_message *message)
{
    struct bk_subscription *sub = replay->subscription;
    struct bk_content content = bk_message_content(message);
    struct bk_terms terms = bk_subscription_terms(core, sub, content.qos, true);
    if (!bk_delivery_has_room(core, sub->session, terms.flags & BK_DELIVERY_QOS))
        return false;
    if (!is_owed(core, replay, &content) || !bk_bridging_map(sub->session, &content, &terms))
        return true;
    bool queued = content.id >= replay->queued_from && content.id < replay->queued_before &&
                  terms.flags & BK_DELIVERY_QOS;
    if (!queued)
        bk_delivery_start(core, sub->session, &content, &terms);
    return true;
}

static bool walk_topics(struct bk_core *core, struct bk_replay *replay, size_t *budget)
{
    struct bk_subscription *sub = replay->subscription;
    struct bytes filter = filter_of(core, sub);
    struct bk_retained *found;
    bool moved = false;
    while ((found = bk_retained_seek(core, filter, &replay->cursor, budget))) {
        if (found->message->id >= replay->before)
            replay->passed_over = true;
        else if (!offer(core, replay, found->message))
            break;
        bk_retained_pass(found, &replay->cursor);
        moved = true;
    }
    bool over = !found && *budget;
    if (over && replay->passed_over) {
        replay->cursor.len = 0;
        buf_append(&replay->cursor, CATCHING_UP);
    } else if (over) {
        bk_replay_cancel(core, sub);
    }
    if (over || moved)
        bk_persist_subscription(core, sub, false);
    return over;
}

static void set_due(struct bk_replay *replay, uint64_t id)
{
    struct tree *replays = &replay->subscription->session->extra->replays_by_due;
    tree_remove(replays, replay);
    replay->before = id;
    tree_insert(replays, replay, &replay->by_due);
}

/* The message at which it is due has been dealt with. */
static void move_on(struct bk_core *core, struct bk_replay *replay)
{
    set_due(replay, replay->before + 1);
    bk_persist_subscription(core, replay->subscription, false);
}

/* Takes one step, so that the waiting messages have their turn in between. */
static bool catch_up(struct bk_core *core, struct bk_replay *replay, size_t *budget)
{
    struct bk_subscription *sub = replay->subscription;
    uint64_t id = replay->before;
    struct bk_message *next =
        bk_retained_log_seek(core->retained_log, filter_of(core, sub), &id, budget);
    if (!next && *budget) {
        bk_replay_cancel(core, sub);
        bk_persist_subscription(core, sub, false);
    } else if (!next || id != replay->before) {
        set_due(replay, id);
    } else if (offer(core, replay, next)) {
        move_on(core, replay);
    } else {
        return false;
    }
    return true;
}

bool bk_replay_run(struct bk_core *core, struct bk_replay *replay, size_t *budget)
{
    return bytes_equal(buf_bytes(&replay->cursor), CATCHING_UP) ? catch_up(core, replay, budget)
                                                                : walk_topics(core, replay, budget);
}

void bk_replay_sent_live(struct bk_core *core, struct bk_session *session, uint64_t id)
{
    for (struct bk_replay *replay; (replay = bk_replay_first(session)) && replay->before == id;)
        move_on(core, replay);
}
