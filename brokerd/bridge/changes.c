#include "brokerd/bridge/changes.h"

#include "brokerd/bridge/flow.h"
#include "brokerd/core/messages.h"

enum {
    MAX_NOTED = 200000, /* past that, all values are sent again, though no deletion */
    STEPS_PER_TURN = 256,
    POLL_MS = 20,
    SLOW_POLL_MS = 1000,
    REMEMBERED_MS = 30000, /* at least; a dead leader is replaced well within that */
    MAX_REMEMBERED_BYTES = 4 << 20,
};

/* In `unconfirmed`, in front of its topic. */
struct sent {
    uint64_t message_id;
    size_t topic_len;
};

static uint64_t id_in(struct bytes note)
{
    uint64_t id = 0;
    if (note.len == sizeof id)
        memcpy(&id, note.ptr, sizeof id);
    return id;
}

bool bk_changes_pending(struct bk_link *link, struct bytes topic)
{
    return link->changes.noted && bk_link_note(link, BK_NOTE_CHANGE, topic).len;
}

static void forget(struct bk_link *link, struct bytes topic)
{
    link->changes.noted -= bk_changes_pending(link, topic);
    bk_link_set_note(link, BK_NOTE_CHANGE, topic, BYTES(""));
}

/* Unless a later message has taken its place. */
static void confirm(struct bk_link *link, struct bytes topic, uint64_t message_id)
{
    if (id_in(bk_link_note(link, BK_NOTE_CHANGE, topic)) == message_id)
        forget(link, topic);
}

void bk_changes_note(struct bk_link *link, const struct bk_content *content)
{
    struct bk_changes *changes = &link->changes;
    bool is_new = !bk_changes_pending(link, content->topic);
    if (is_new && changes->noted >= MAX_NOTED) {
        bk_link_set_note(link, BK_NOTE_OVERFLOW, BYTES(""), BYTES("1"));
        return;
    }
    changes->noted += is_new;
    bk_link_set_note(link, BK_NOTE_CHANGE, content->topic,
                     bytes_of(&content->id, sizeof content->id));
    if (link->accepted_ms)
        bk_link_defer(link, &changes->task, SLOW_POLL_MS);
}

void bk_changes_remember(struct bk_link *link, struct bytes topic)
{
    struct bk_changes *changes = &link->changes;
    int64_t now_ms = bk_link_now_ms(link);
    if (now_ms - changes->recent_since_ms >= REMEMBERED_MS) {
        buf_deinit(&changes->recent[1]);
        changes->recent[1] = changes->recent[0];
        changes->recent[0] = (struct buf){ 0 };
        changes->recent_since_ms = now_ms;
    }
    if (changes->recent[0].len < MAX_REMEMBERED_BYTES) {
        buf_append(&changes->recent[0], topic);
        *BUF_PUSH(&changes->recent[0], char) = 0;
    }
}

static void fence_unconfirmed(struct bk_link *link)
{
    struct bk_changes *changes = &link->changes;
    if (changes->fenced_len || !changes->unconfirmed.len)
        return;
    changes->fenced_len = changes->unconfirmed.len;
    changes->fence = bk_link_ping(link);
}

void bk_changes_sent(struct bk_link *link, const struct bk_content *content, bool surely)
{
    struct buf *unconfirmed = &link->changes.unconfirmed;
    if (surely) {
        confirm(link, content->topic, content->id);
    } else if (unconfirmed->len / sizeof(struct sent) < MAX_NOTED) { /* or it is sent again */
        struct sent sent = { content->id, content->topic.len };
        buf_append(unconfirmed, bytes_of(&sent, sizeof sent));
        buf_append(unconfirmed, content->topic);
        fence_unconfirmed(link);
    }
}

void bk_changes_ponged(struct bk_link *link)
{
    struct bk_changes *changes = &link->changes;
    if (changes->phase == BK_CHANGES_FENCE)
        bk_link_defer(link, &changes->task, 0);
    if (!changes->fenced_len || !bk_link_passed(link, changes->fence))
        return;
    for (size_t at = 0; at < changes->fenced_len;) {
        struct sent sent;
        memcpy(&sent, changes->unconfirmed.ptr + at, sizeof sent);
        at += sizeof sent;
        confirm(link, bytes_of(changes->unconfirmed.ptr + at, sent.topic_len), sent.message_id);
        at += sent.topic_len;
    }
    buf_consume(&changes->unconfirmed, changes->fenced_len);
    changes->confirmed += changes->fenced_len;
    changes->fenced_len = 0;
    fence_unconfirmed(link);
}

static struct bk_content value_of(const struct tree_node *node, struct bytes topic)
{
    return node ? bk_core_retained_content(node)
                : (struct bk_content){ .topic = topic, .expires_ms = BK_NEVER, .retain = true };
}

/* With is_new, one of our brokers that has had the message before takes it all the same. */
static bool enqueue(struct bk_link *link, const struct tree_node *node, struct bytes topic,
                    bool is_new)
{
    struct bk_content content = value_of(node, topic);
    if (is_new && (content.payload.ptr || !node)) { /* one that is paged out cannot be copied */
        content.message = NULL;
        content.path = BYTES("");
    }
    /* At QoS 1 if its rule allows, so that it is sure to arrive this time. */
    return bk_receiver_offer(link->broker->core, &link->receiver, &content,
                             content.qos ? content.qos : 1);
}

static void offer(struct bk_link *link, struct bytes topic, bool is_new)
{
    const struct tree_node *node = bk_core_find_retained(link->broker->core, topic);
    if (!link->config->forward_retain || bk_receiver_wrote(&link->receiver, node) ||
        !enqueue(link, node, topic, is_new))
        forget(link, topic);
}

void bk_changes_resend(struct bk_link *link, struct bytes topic)
{
    offer(link, topic, true);
}

void bk_changes_give_back(struct bk_link *link, struct bytes topic)
{
    enqueue(link, bk_core_find_retained(link->broker->core, topic), topic, true);
}

/* What is offered must not overflow the queue itself. */
static bool has_room(const struct bk_link *link)
{
    uint64_t room = bk_core_settings(link->broker->core)->max_queued_messages / 2;
    return !room || bk_receiver_counts(&link->receiver).waiting < room;
}

static size_t queued(const struct bk_link *link)
{
    struct bk_receiver_counts counts = bk_receiver_counts(&link->receiver);
    return counts.waiting + counts.to_resend + counts.unanswered;
}

static void await_queue(struct bk_link *link, enum bk_changes_phase phase)
{
    link->changes.phase = phase;
    link->changes.until_left = link->flow.left_queue + queued(link);
}

/* Live traffic may never let it be empty. */
static bool queue_has_run_out(const struct bk_link *link)
{
    bool passed = link->flow.left_queue >= link->changes.until_left && !link->flow.overtakers;
    return (passed || !queued(link)) && !bk_receiver_counts(&link->receiver).replaying &&
           bk_flow_is_smooth(link);
}

static void begin_round(struct bk_link *link)
{
    link->changes.horizon = bk_receiver_last_message_id(link->broker->core);
    link->changes.dropped = bk_receiver_counts(&link->receiver).dropped;
    link->changes.cursor.len = 0;
    await_queue(link, BK_CHANGES_QUEUE);
}

/* Returns in how many milliseconds to go on. */
static int64_t sweep(struct bk_link *link)
{
    struct bk_changes *changes = &link->changes;
    for (size_t step = 0; step < STEPS_PER_TURN; step++) {
        if (!has_room(link))
            return POLL_MS;
        struct bytes note = bk_link_next_note(link, BK_NOTE_CHANGE, &changes->cursor);
        if (!note.len) {
            await_queue(link, BK_CHANGES_OFFERED);
            break;
        }
        if (id_in(note) <= changes->horizon)
            offer(link, buf_bytes(&changes->cursor), false);
    }
    return 0;
}

static int64_t advance(struct bk_link *link)
{
    struct bk_changes *changes = &link->changes;
    switch (changes->phase) {
    case BK_CHANGES_QUEUE:
    case BK_CHANGES_OFFERED:
        if (!queue_has_run_out(link))
            return POLL_MS;
        if (changes->phase == BK_CHANGES_OFFERED || !changes->noted) {
            changes->phase = BK_CHANGES_SETTLED;
            bk_link_defer(link, &link->audit.task, 0);
            return SLOW_POLL_MS;
        }
        changes->phase = BK_CHANGES_FENCE;
        changes->until_confirmed = changes->confirmed + changes->unconfirmed.len;
        return 0;
    case BK_CHANGES_FENCE:
        if (changes->confirmed < changes->until_confirmed)
            return SLOW_POLL_MS;
        changes->phase = BK_CHANGES_SWEEP;
        return 0;
    case BK_CHANGES_SWEEP:
        return sweep(link);
    default:
        if (bk_receiver_counts(&link->receiver).dropped != changes->dropped)
            begin_round(link);
        return SLOW_POLL_MS;
    }
}

static void run_task(struct bk_task *task)
{
    struct bk_link *link = CONTAINER_OF(task, struct bk_link, changes.task);
    if (link->changes.noted || link->changes.phase != BK_CHANGES_SETTLED)
        bk_link_defer(link, task, advance(link));
}

void bk_changes_init(struct bk_link *link)
{
    struct buf topic = { 0 };
    link->changes.task.run = run_task;
    uint64_t last_id = bk_receiver_last_message_id(link->broker->core);
    for (struct bytes note; (note = bk_link_next_note(link, BK_NOTE_CHANGE, &topic)).len;) {
        link->changes.noted++;
        /* A deletion is no record, so a crash forgets its id, and no round would reach it. */
        if (id_in(note) > last_id)
            bk_link_set_note(link, BK_NOTE_CHANGE, buf_bytes(&topic),
                             bytes_of(&last_id, sizeof last_id));
    }
    buf_deinit(&topic);
}

static void note_present_value(struct bk_link *link, struct bytes topic)
{
    struct bk_core *core = link->broker->core;
    const struct tree_node *node = bk_core_find_retained(core, topic);
    struct bk_content content = value_of(node, topic);
    if (!node)
        content.id = bk_receiver_last_message_id(core);
    bk_changes_note(link, &content);
}

static void note_remembered(struct bk_link *link, struct buf *topics)
{
    if (topics->len >= MAX_REMEMBERED_BYTES)
        bk_link_set_note(link, BK_NOTE_OVERFLOW, BYTES(""), BYTES("1"));
    for (size_t at = 0; at < topics->len;) {
        struct bytes topic = bytes_str((const char *)topics->ptr + at);
        if (!bk_changes_pending(link, topic))
            note_present_value(link, topic);
        at += topic.len + 1;
    }
    buf_deinit(topics);
}

/* The ids in the notes are the last leader's, and mean nothing here. */
void bk_changes_take_over(struct bk_link *link)
{
    struct buf topic = { 0 };
    link->changes.noted = 0;
    while (bk_link_next_note(link, BK_NOTE_CHANGE, &topic).len) {
        link->changes.noted++;
        note_present_value(link, buf_bytes(&topic));
    }
    buf_deinit(&topic);
    note_remembered(link, &link->changes.recent[1]);
    note_remembered(link, &link->changes.recent[0]);
}

void bk_changes_connected(struct bk_link *link)
{
    begin_round(link);
    bk_link_defer(link, &link->changes.task, 0);
}

void bk_changes_closed(struct bk_link *link)
{
    bk_core_cancel(link->broker->core, &link->changes.task);
    buf_deinit(&link->changes.unconfirmed);
    buf_deinit(&link->changes.cursor);
    link->changes.fenced_len = 0;
}
