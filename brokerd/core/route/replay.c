#include "brokerd/core/route/replay.h"

#include "brokerd/core/base/effort.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/route/retained_log.h"
#include "brokerd/core/session/dispatch.h"
#include "common/mqtt/mqtt.h"

enum {
    PROBE_STEPS = 16,
    MAX_PROBED_CURSOR = 256,
    READ_AHEAD_STEPS = 128,
    READ_AHEAD_BYTES = 256 << 10
};

/* The cursor of a replay that catches up. It is stored, and sorts after every topic. */
#define CATCHING_UP BYTES("\xFF")

static uint64_t hash_of(const struct bk_subscription *sub)
{
    return bytes_hash(BYTES(""), (uintptr_t)sub);
}

struct bk_replay *bk_replay_find(const struct bk_router *router, const struct bk_subscription *sub)
{
    for (struct table_node *n = table_find(&router->replays, hash_of(sub)); n;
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

static struct bk_replay *add(struct bk_router *router, struct bk_subscription *sub, uint64_t before,
                             struct bytes cursor)
{
    struct bk_replay *replay = mem_alloc(sizeof *replay);
    *replay = (struct bk_replay){ .subscription = sub, .before = before };
    buf_append(&replay->cursor, cursor);
    struct tree *replays = &bk_session_extra(sub->session)->replays;
    replays->compare = compare_due;
    tree_insert(replays, replay, &replay->by_due);
    table_insert(&router->replays, &replay->by_subscription, hash_of(sub));
    bk_account_charge(router->accounts, bk_session_account(sub->session), BK_SESSION_BYTES,
                      sizeof *replay);
    if (!router->retained.log)
        router->retained.log = bk_retained_log_new();
    return replay;
}

void bk_replay_restore(struct bk_router *router, struct bk_subscription *sub, uint64_t before,
                       struct bytes cursor)
{
    add(router, sub, before, cursor)->passed_over = true;
}

void bk_replay_cancel(struct bk_router *router, struct bk_subscription *sub)
{
    struct bk_replay *replay = bk_replay_find(router, sub);
    if (!replay)
        return;
    tree_remove(&sub->session->extra->replays, replay);
    table_remove(&router->replays, &replay->by_subscription);
    buf_deinit(&replay->cursor);
    free(replay);
    bk_account_refund(router->accounts, bk_session_account(sub->session), BK_SESSION_BYTES,
                      sizeof *replay);
    if (!router->replays.count) {
        bk_retained_log_free(router->retained.log);
        router->retained.log = NULL;
    }
}

void bk_replay_store(struct bk_router *router, const struct bk_subscription *sub, bool created)
{
    const struct bk_replay *replay = bk_replay_find(router, sub);
    bk_queue_changed(&router->sessions->queues, &sub->session->queue, NULL);
    bk_subscription_store(router->sessions, sub, created, replay ? replay->before : 0,
                          replay ? buf_bytes(&replay->cursor) : BYTES(""));
}

void bk_replay_begin(struct bk_router *router, struct bk_subscription *sub)
{
    bk_replay_cancel(router, sub);
    struct buf cursor = { 0 };
    struct buf filter = { 0 };
    size_t budget = PROBE_STEPS;
    bk_subscription_text(sub, &filter);
    bool owed =
        bk_retained_seek(&router->retained, buf_bytes(&filter), &cursor, &budget) || !budget;
    router->base->effort += (PROBE_STEPS - budget) * (cursor.cap / BK_BYTES_PER_EFFORT);
    /* Each subscription that waits would keep a copy of somebody's long topic. */
    if (cursor.len > MAX_PROBED_CURSOR)
        cursor.len = 0;
    if (owed)
        add(router, sub, ++router->base->last_id, buf_bytes(&cursor));
    buf_deinit(&cursor);
    buf_deinit(&filter);
}

/* A named receiver may share its name with a client, but has no user name. */
static bool is_own(const struct bk_session *session, const struct bk_content *content)
{
    return bytes_equal(content->sender, bk_session_name(session)) &&
           (session->kind == BK_KIND_CLIENT || !content->sender_name.len);
}

static bool is_owed(struct bk_router *router, struct bk_subscription *sub,
                    const struct bk_content *content)
{
    if (bk_base_expired(router->base, content->expires_ms) ||
        (sub->options & MQTT_OPTION_NO_LOCAL && is_own(sub->session, content)))
        return false;
    if (bk_subscription_may_read(router->sessions, sub, content->topic))
        return true;
    bk_session_withhold(router->sessions, sub->session, content->topic);
    return false;
}

/* False if there is no room for it, or it must first be read. */
static bool offer(struct bk_router *router, const struct bk_replay *replay,
                  struct bk_message *message)
{
    struct bk_subscription *sub = replay->subscription;
    struct bk_content content = bk_message_content(message);
    content.replayed = true;
    uint8_t identifier[BK_IDENTIFIER_BYTES];
    struct bk_delivery_options options =
        bk_subscription_options(sub, content.qos, true, identifier);
    if (!bk_dispatch_has_room(router->sessions, sub->session, options.qos) ||
        !bk_dispatch_load(router->sessions, sub->session, message))
        return false;
    if (!is_owed(router, sub, &content) || !bk_dispatch_accepts(sub->session, &content, &options))
        return true;
    bool queued =
        content.id >= replay->queued_from && content.id < replay->queued_before && options.qos;
    if (!queued)
        bk_dispatch_now(router->sessions, sub->session, &content, &options);
    return true;
}

/* One that is paged out is seldom alone, and each round of reads takes its time. */
static void read_ahead(struct bk_router *router, const struct bk_replay *replay,
                       struct bytes filter)
{
    struct buf cursor = { 0 };
    buf_append(&cursor, buf_bytes(&replay->cursor));
    size_t budget = READ_AHEAD_STEPS;
    size_t bytes = 0;
    for (struct bk_retained *next;
         bytes < READ_AHEAD_BYTES &&
         (next = bk_retained_seek(&router->retained, filter, &cursor, &budget));
         bk_retained_pass(next, &cursor)) {
        bk_paging_need(router->base, next->message);
        bytes += bk_message_body_len(next->message);
    }
    buf_deinit(&cursor);
}

static bool walk_topics(struct bk_router *router, struct bk_replay *replay, struct bytes filter,
                        size_t *budget)
{
    struct bk_subscription *sub = replay->subscription;
    struct bk_retained *found;
    bool moved = false;
    while ((found = bk_retained_seek(&router->retained, filter, &replay->cursor, budget))) {
        if (found->message->id >= replay->before)
            replay->passed_over = true;
        else if (!offer(router, replay, found->message))
            break;
        bk_retained_pass(found, &replay->cursor);
        moved = true;
    }
    if (found && found->message->reading)
        read_ahead(router, replay, filter);
    bool over = !found && *budget;
    if (over && replay->passed_over) {
        replay->cursor.len = 0;
        buf_append(&replay->cursor, CATCHING_UP);
    } else if (over) {
        bk_replay_cancel(router, sub);
    }
    if (over || moved)
        bk_replay_store(router, sub, false);
    return over;
}

static void set_due(struct bk_replay *replay, uint64_t id)
{
    struct tree *replays = &replay->subscription->session->extra->replays;
    tree_remove(replays, replay);
    replay->before = id;
    tree_insert(replays, replay, &replay->by_due);
}

/* The message at which it is due has been dealt with. */
static void move_on(struct bk_router *router, struct bk_replay *replay)
{
    set_due(replay, replay->before + 1);
    bk_replay_store(router, replay->subscription, false);
}

/* Takes one step, so that the waiting messages have their turn in between. */
static bool catch_up(struct bk_router *router, struct bk_replay *replay, struct bytes filter,
                     size_t *budget)
{
    struct bk_subscription *sub = replay->subscription;
    uint64_t id = replay->before;
    struct bk_message *next = bk_retained_log_seek(router->retained.log, filter, &id, budget);
    if (!next && *budget) {
        bk_replay_cancel(router, sub);
        bk_replay_store(router, sub, false);
    } else if (!next || id != replay->before) {
        set_due(replay, id);
    } else if (offer(router, replay, next)) {
        move_on(router, replay);
    } else {
        return false;
    }
    return true;
}

bool bk_replay_run(struct bk_router *router, struct bk_replay *replay, size_t *budget)
{
    struct buf filter = { 0 };
    bk_subscription_text(replay->subscription, &filter);
    bool moved = bytes_equal(buf_bytes(&replay->cursor), CATCHING_UP)
                     ? catch_up(router, replay, buf_bytes(&filter), budget)
                     : walk_topics(router, replay, buf_bytes(&filter), budget);
    buf_deinit(&filter);
    return moved;
}

void bk_replay_sent_live(struct bk_router *router, struct bk_session *session, uint64_t id)
{
    for (struct bk_replay *replay; (replay = bk_replay_first(session)) && replay->before == id;)
        move_on(router, replay);
}

uint64_t bk_replay_sequence(const struct bk_router *router, const struct bk_replay *replay,
                            uint64_t otherwise)
{
    if (!bytes_equal(buf_bytes(&replay->cursor), CATCHING_UP))
        return 0;
    const struct bk_message *next =
        bk_retained_log_from(router->retained.log, replay->before, BK_SEQUENCE_LOCAL + 1);
    return next ? bk_message_sequence(next) : otherwise;
}

void bk_replay_follow(struct bk_router *router, struct bk_subscription *sub, struct bytes cursor,
                      uint64_t sequence)
{
    struct bk_replay *replay = bk_replay_find(router, sub);
    if (!replay)
        replay = add(router, sub, ++router->base->last_id, BYTES(""));
    replay->followed = replay->passed_over = true;
    replay->cursor.len = 0;
    buf_append(&replay->cursor, cursor);
    if (sequence) {
        const struct bk_message *next =
            bk_retained_log_from(router->retained.log, replay->before, sequence);
        set_due(replay, next ? next->id : router->base->last_id + 1);
    }
    bk_replay_store(router, sub, false);
}

void bk_replay_end_unfollowed(struct bk_router *router, struct bk_session *session)
{
    for (size_t i = tree_count(&bk_session_extra(session)->replays); i-- > 0;) {
        struct bk_replay *replay =
            CONTAINER_OF(tree_at(&session->extra->replays, i), struct bk_replay, by_due);
        struct bk_subscription *sub = replay->subscription;
        bool goes_on = replay->followed;
        replay->followed = false;
        if (!goes_on) {
            bk_replay_cancel(router, sub);
            bk_replay_store(router, sub, false);
        }
    }
}
