/* A target seldom says which row of a batch it objects to. So a batch that is refused is halved
 * until one row is left, and that is set aside; batches then grow again.
 *
 * Some failures, such as HTTP 500 or a time-out, may be about a row or about the target. They count
 * as an outage, but once one has lasted, the target is probed with another row. If it takes that,
 * it is working, and the row in doubt gets a last try.
 *
 * A database is probed with a later row, and undoes that. A web service cannot, so its probe is the
 * latest row that it took, which keeps the order. Only without one, or if that is refused for long,
 * does a later row go out of its turn. */
#include "brokerd/sink/sender.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/mqtt/properties.h"

enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 16000,
    RECORD_PAUSE_MS = 1000,
    DOUBTS_BEFORE_PROBING = 6, /* 8 s of pauses */
    TIME_OUTS_BEFORE_PROBING = 3,
    DOUBTS_BEFORE_OVERTAKING = 44, /* ten minutes */
    /* Bad rows come in runs, and 8 s for each would stop the sink. So for a while after one, a row
     * gets its last try at once if the target has only just been seen to work. Not so after a
     * time-out, which a target that is merely overloaded gives to any row. */
    RUN_MS = 60000,
    JUST_NOW_MS = 1000,
    PROBE_STRIDE = 7919, /* a prime, so every later row has its turn */
    STEP_MS = 100,       /* after this long, what is finished is handed back */
    BATCH_BYTES = 1 << 20,
    READY_BYTES = 4 * BATCH_BYTES,
};

static void close_target(struct bk_sender *sender)
{
    if (sender->target)
        sender->type->close(sender->target);
    sender->target = NULL;
}

static void forget_outage(struct bk_sender *sender)
{
    sender->failing = false;
    sender->failures = sender->doubts = sender->later_probes = 0;
    sender->next_try_ms = 0;
}

void bk_sender_configure(struct bk_sender *sender, const struct sink_config *config,
                         const struct bk_target_type *type)
{
    close_target(sender);
    query_evaluator_free(sender->evaluator);
    sender->evaluator = NULL;
    sender->config = config;
    sender->type = type;
    sender->limit = bk_output_batch_size(config);
    sender->has_sent = false;
    sender->run_ends_ms = 0;
    bk_output_deinit(&sender->latest);
    forget_outage(sender);
    LIST_EACH (node, &sender->items) {
        struct bk_item *item = bk_item_of(node);
        if (item->state == BK_ITEM_READY || item->state == BK_ITEM_REJECTED)
            item->state = BK_ITEM_NEW;
        bk_output_deinit(&item->output);
    }
}

void bk_sender_deinit(struct bk_sender *sender)
{
    close_target(sender);
    query_evaluator_free(sender->evaluator);
    bk_items_free(&sender->items);
    bk_output_deinit(&sender->latest);
}

static void reject(struct bk_item *item, const struct fault *why)
{
    free(item->reason);
    item->reason = mem_strdup(why->message);
    item->state = BK_ITEM_REJECTED;
    bk_output_deinit(&item->output);
}

static void back_off(struct bk_sender *sender, const struct fault *why, int64_t at_least_ms)
{
    int64_t pause_ms = (int64_t)FIRST_PAUSE_MS << sender->failures;
    sender->failures += pause_ms < LONGEST_PAUSE_MS;
    sender->next_try_ms = clock_monotonic_ms() + (pause_ms > at_least_ms ? pause_ms : at_least_ms);
    sender->failing = true;
    sender->error = *why;
}

/* A row may pass properties on to subscribers, and those of a retry come from a file. */
static bool check_retry(const struct bk_item *item, struct fault *fault)
{
    struct mqtt_properties properties = { .encoded = item->message.properties };
    return mqtt_check_properties(&properties, MQTT_PUBLISH).code == MQTT_SUCCESS ||
           fault_set(fault, FAULT_INVALID_INPUT, "its properties in sinks.db are damaged");
}

static void evaluate(struct bk_sender *sender, struct bk_item *item)
{
    struct query_row row;
    struct fault why;
    if (item->is_retry && !check_retry(item, &why)) {
        reject(item, &why);
        return;
    }
    enum query_outcome outcome = query_evaluate(sender->evaluator, &item->message, &row, &why);
    if (outcome == QUERY_NO_ROW)
        item->state = BK_ITEM_FILTERED;
    else if (bk_output_would_loop(sender->config, &item->message))
        item->state = BK_ITEM_LOOPED;
    else if (outcome == QUERY_ROW &&
             bk_output_make(sender->config, &item->message, &row, &item->output, &why))
        item->state = BK_ITEM_READY;
    else
        reject(item, &why);
}

static size_t size_of(const struct bk_item *item)
{
    return item->output.address.len + item->output.body.len;
}

/* Returns whether it ran out of time. */
static bool evaluate_new(struct bk_sender *sender)
{
    int64_t end_ms = clock_monotonic_ms() + STEP_MS;
    size_t ready_bytes = 0;
    for (struct list_node *node = sender->items.first; node && ready_bytes < READY_BYTES;
         node = node->next) {
        struct bk_item *item = bk_item_of(node);
        if (item->state == BK_ITEM_NEW) {
            if (clock_monotonic_ms() > end_ms)
                return true;
            evaluate(sender, item);
        }
        ready_bytes += item->state == BK_ITEM_READY ? size_of(item) : 0;
    }
    return false;
}

/* The first that is ready, from node on. */
static struct bk_item *ready_from(struct list_node *node)
{
    while (node && bk_item_of(node)->state != BK_ITEM_READY)
        node = node->next;
    return bk_item_of(node);
}

static size_t gather(const struct bk_sender *sender, struct bk_item *first,
                     const struct bk_output **rows)
{
    size_t count = 0;
    size_t bytes = 0;
    for (struct bk_item *item = first; item && count < sender->limit;
         item = ready_from(item->node.next)) {
        bytes += size_of(item);
        bool same_address = sender->type->in_turn || bytes_equal(buf_bytes(&item->output.address),
                                                                 buf_bytes(&first->output.address));
        if (count && (bytes > BATCH_BYTES || !same_address))
            break;
        rows[count++] = &item->output;
    }
    return count;
}

static bool is_outage(enum bk_send_outcome outcome)
{
    return outcome == BK_SEND_UNANSWERED || outcome == BK_SEND_UNAVAILABLE;
}

static enum bk_send_outcome send_once(struct bk_sender *sender, struct bk_batch *batch,
                                      struct fault *why)
{
    struct bk_target_setup setup = { sender->config, sender->abandoned, sender->owner };
    if (!sender->target)
        sender->target = sender->type->open(setup, why);
    enum bk_send_outcome outcome =
        sender->target ? sender->type->send(sender->target, batch, why) : BK_SEND_UNAVAILABLE;
    if (is_outage(outcome) || batch->is_trial)
        close_target(sender);
    return outcome;
}

static enum bk_send_outcome send_rows(struct bk_sender *sender, struct bk_batch *batch,
                                      struct fault *why)
{
    /* Servers end idle connections, which is no outage. */
    bool may_be_stale = sender->target && sender->type->connects &&
                        clock_monotonic_ms() - sender->worked_ms > JUST_NOW_MS;
    enum bk_send_outcome outcome = send_once(sender, batch, why);
    if (is_outage(outcome) && may_be_stale && !*sender->stopping)
        outcome = send_once(sender, batch, why);
    if (outcome == BK_SEND_TAKEN || outcome == BK_SEND_REJECTED)
        sender->worked_ms = clock_monotonic_ms();
    return outcome;
}

/* Marks the rows that were taken, and moves *first past them. */
static enum bk_send_outcome deliver(struct bk_sender *sender, struct bk_item **first,
                                    struct bk_batch *batch, struct fault *why)
{
    enum bk_send_outcome outcome = send_rows(sender, batch, why);
    size_t taken = outcome == BK_SEND_TAKEN ? batch->count : batch->taken;
    for (size_t i = 0; i < taken; i++, *first = ready_from((*first)->node.next)) {
        (*first)->state = i < batch->duplicates ? BK_ITEM_DUPLICATE : BK_ITEM_SENT;
        bk_output_deinit(&sender->latest);
        sender->latest = (*first)->output;
        (*first)->output = (struct bk_output){ 0 };
        sender->has_sent = true;
    }
    return outcome;
}

/* Another one each time; NULL if there is none. */
static struct bk_item *pick_later(struct bk_sender *sender, struct bk_item *first)
{
    size_t later = 0;
    for (struct bk_item *item = first; (item = ready_from(item->node.next));)
        later++;
    if (!later)
        return NULL;
    struct bk_item *chosen = first;
    size_t skipped = (size_t)sender->later_probes++ * PROBE_STRIDE % later;
    for (size_t i = 0; i <= skipped; i++)
        chosen = ready_from(chosen->node.next);
    return chosen;
}

static enum bk_send_outcome deliver_one(struct bk_sender *sender, struct bk_item *item,
                                        struct fault *why)
{
    const struct bk_output *row = &item->output;
    return deliver(sender, &item, &(struct bk_batch){ .rows = &row, .count = 1 }, why);
}

/* Only a new row tells, since a database that cannot write still skips a repeat. */
static bool probe_database(struct bk_sender *sender, struct bk_item *first)
{
    struct bk_item *later = pick_later(sender, first);
    const struct bk_output *row = later ? &later->output : NULL;
    struct bk_batch batch = { .rows = &row, .count = 1, .is_trial = true };
    struct fault ignored;
    return later && send_rows(sender, &batch, &ignored) == BK_SEND_TAKEN && !batch.duplicates;
}

static bool probe_service(struct bk_sender *sender, struct bk_item *first, bool unanswered)
{
    bool has_lasted = sender->doubts >= DOUBTS_BEFORE_OVERTAKING;
    struct fault ignored;
    if (sender->has_sent && (unanswered || !has_lasted || sender->doubts % 2 == 0)) {
        const struct bk_output *row = &sender->latest;
        enum bk_send_outcome outcome =
            send_rows(sender, &(struct bk_batch){ .rows = &row, .count = 1 }, &ignored);
        return outcome == BK_SEND_TAKEN || outcome == BK_SEND_REJECTED; /* for being a repeat */
    }
    /* A service that hangs may well wake up while the later row is waiting. */
    struct bk_item *later = !unanswered || has_lasted ? pick_later(sender, first) : NULL;
    return later && deliver_one(sender, later, &ignored) == BK_SEND_TAKEN;
}

/* Whether the target works. */
static bool probe(struct bk_sender *sender, struct bk_item *first, bool unanswered)
{
    return sender->type->undoes_trials ? probe_database(sender, first)
                                       : probe_service(sender, first, unanswered);
}

/* Of a row that has failed alone, in a way that leaves the cause open. */
static enum bk_send_outcome judge(struct bk_sender *sender, struct bk_item *item,
                                  enum bk_send_outcome failure, struct fault *why)
{
    int64_t now_ms = clock_monotonic_ms();
    bool unanswered = failure == BK_SEND_UNANSWERED;
    bool in_run = !unanswered && now_ms < sender->run_ends_ms;
    if (!in_run || now_ms - sender->worked_ms > JUST_NOW_MS) {
        unsigned patience = unanswered ? TIME_OUTS_BEFORE_PROBING : DOUBTS_BEFORE_PROBING;
        bool is_due = ++sender->doubts >= patience || in_run;
        if (!is_due || *sender->stopping || !probe(sender, item, unanswered))
            return BK_SEND_UNAVAILABLE;
    }
    enum bk_send_outcome outcome =
        *sender->stopping ? BK_SEND_UNAVAILABLE : deliver_one(sender, item, why);
    if (outcome != failure)
        return outcome == BK_SEND_DOUBTFUL ? BK_SEND_UNAVAILABLE : outcome;
    if (!unanswered)
        sender->run_ends_ms = now_ms + RUN_MS;
    return BK_SEND_REJECTED;
}

/* Returns the next row to send, or NULL for a pause. */
static struct bk_item *send_batch(struct bk_sender *sender, struct bk_item *first)
{
    const struct bk_output *rows[SINK_MAX_BATCH];
    struct bk_batch batch = { .rows = rows, .count = gather(sender, first, rows) };
    struct fault why;
    enum bk_send_outcome outcome = deliver(sender, &first, &batch, &why);
    bool is_narrowed = batch.count == 1 || sender->type->in_turn;
    if ((outcome == BK_SEND_DOUBTFUL || outcome == BK_SEND_UNANSWERED) && is_narrowed)
        outcome = judge(sender, first, outcome, &why);

    /* Each halving would cost another time-out; growing from one row costs few. */
    size_t most = bk_output_batch_size(sender->config);
    if (outcome == BK_SEND_TAKEN)
        sender->limit = 2 * sender->limit < most ? 2 * sender->limit : most;
    else if (!sender->type->in_turn)
        sender->limit = outcome == BK_SEND_UNANSWERED ? 1 : (batch.count + 1) / 2;

    if (is_outage(outcome)) {
        back_off(sender, &why, batch.retry_after_ms);
        return NULL;
    }
    if (outcome == BK_SEND_REJECTED && is_narrowed)
        reject(first, &why);
    if (outcome == BK_SEND_TAKEN || is_narrowed)
        forget_outage(sender);
    return first ? ready_from(&first->node) : NULL;
}

static void send_ready(struct bk_sender *sender)
{
    int64_t now_ms = clock_monotonic_ms();
    struct bk_item *next = now_ms >= sender->next_try_ms ? ready_from(sender->items.first) : NULL;
    while (next && !*sender->stopping && clock_monotonic_ms() <= now_ms + STEP_MS)
        next = send_batch(sender, next);
}

static bool holds_retries(const struct bk_sender *sender)
{
    LIST_EACH (node, &sender->items) {
        if (bk_item_of(node)->aside_id)
            return true;
    }
    return false;
}

static bool wants_retries(const struct bk_sender *sender)
{
    return bk_aside_has_retries(sender->aside) && !holds_retries(sender);
}

/* While sinks.db fails, the rows that belong in it stay in the queue, and others go on. */
static void keep_records(struct bk_sender *sender)
{
    struct fault why;
    if (clock_monotonic_ms() < sender->next_record_ms)
        return;
    if (bk_aside_record(sender->aside, &sender->items, &why) &&
        (!wants_retries(sender) || bk_aside_take_retries(sender->aside, &sender->items, &why))) {
        sender->failing &= sender->next_try_ms != 0;
        sender->next_record_ms = 0;
        return;
    }
    sender->failing = true;
    sender->error = why;
    sender->next_record_ms = clock_monotonic_ms() + RECORD_PAUSE_MS;
}

int64_t bk_sender_run(struct bk_sender *sender, struct list *finished)
{
    struct fault why;
    if (!sender->config->enabled)
        return INT64_MAX;
    if (!sender->evaluator &&
        !(sender->evaluator = query_evaluator_new(&sender->config->query, &why))) {
        back_off(sender, &why, 0);
        return sender->next_try_ms;
    }
    bool has_more = evaluate_new(sender);
    send_ready(sender);
    keep_records(sender);
    sender->failing |= sender->next_record_ms != 0;

    int64_t due_ms = has_more ? 0 : sender->next_record_ms ? sender->next_record_ms : INT64_MAX;
    LIST_EACH (node, &sender->items) {
        const struct bk_item *item = bk_item_of(node);
        if (item->state > BK_ITEM_REJECTED && !item->aside_id) {
            list_remove(&sender->items, node);
            list_append(finished, node);
        } else if (item->state < BK_ITEM_REJECTED && sender->next_try_ms < due_ms) {
            due_ms = sender->next_try_ms;
        }
    }
    return due_ms;
}
