#include "brokerd/bridge/audit.h"

#include <stdlib.h>

#include "brokerd/bridge/changes.h"
#include "brokerd/bridge/filters.h"
#include "brokerd/bridge/flow.h"
#include "brokerd/bridge/overrule.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/messages.h"
#include "common/mqtt/topic.h"
#include "common/text/log.h"

enum {
    POLL_MS = 50,
    SLOW_POLL_MS = 1000,
    LATE_REPLAY_MS = 500,   /* some peers look their retained messages up in the background */
    MAX_STRAY_ARRIVALS = 8, /* in a round trip; a backlog fills the peer's window, of 10 or more */
    LONGEST_HOLD_MS = 5000,
    LONGEST_WAIT_MS = 60000,
    LONGEST_LOOKUP_MS = 600000,
    LEAST_PATIENCE_MS = 2000, /* for a replay, among other traffic */
    LOOKUPS_AT_ONCE = 32,     /* AWS IoT Core allows 50 subscriptions */
    MAX_FAILED_LOOKUPS = 2,
    STEPS_PER_TURN = 1024,
};

struct lookup {
    char *local;
    char *remote;
    uint64_t message_id;
    uint8_t qos;
    bool decides; /* if it brings nothing, the peer has no such value under any name */
};

/* Only a hash of each topic is kept. Two that collide cost a repair, and never a value. */
static bool has_come(const struct bk_audit *audit, struct bytes topic)
{
    return table_find(&audit->topics, bytes_hash(topic, 0));
}

static void forget_topics(struct bk_audit *audit)
{
    for (struct table_node *n = table_walk(&audit->topics, NULL), *next; n; n = next) {
        next = table_walk(&audit->topics, n);
        free(n);
    }
    table_deinit(&audit->topics);
    audit->topics = (struct table){ 0 };
}

static void free_lookup(struct lookup *lookup)
{
    free(lookup->local);
    free(lookup->remote);
}

static void forget_lookups(struct bk_audit *audit)
{
    for (size_t i = 0; i < BUF_COUNT(&audit->lookups, struct lookup); i++)
        free_lookup(&BUF_ITEMS(&audit->lookups, struct lookup)[i]);
    buf_deinit(&audit->lookups);
}

static void enter(struct bk_link *link, enum bk_audit_phase phase)
{
    struct bk_audit *audit = &link->audit;
    if (phase != BK_AUDIT_CHECKING)
        forget_topics(audit);
    forget_lookups(audit);
    buf_deinit(&audit->cursor);
    audit->phase = phase;
    audit->began_ms = audit->replayed_ms = bk_link_now_ms(link);
    audit->fence = audit->rule = audit->unanswered = 0;
    audit->was_refused = false;
    /* Or an echo could not be told from a replay, and a new value of ours could cross an old one.
     */
    audit->holding =
        (phase == BK_AUDIT_FETCHING || phase == BK_AUDIT_DRAINING) && link->mapping.overlaps;
    bk_link_wake(link);
}

/* Whether a message with the retain flag may have been sent or queued before the fetch. */
static bool may_be_queued(const struct bk_link *link, const struct bk_content *content)
{
    const struct bk_audit *audit = &link->audit;
    bool precedes_answer =
        audit->unanswered &&
        BUF_COUNT(&link->filters.requests, struct bk_request_sent) == audit->unanswered;
    return precedes_answer || (content->qos && audit->has_backlog);
}

/* Whether it may be an old value, while changes of ours are still to cross. The peer's backlog can
 * hold the rest of a fetch that an outage cut short, and the first fetch waits for nothing. */
static bool may_undo_a_change(const struct bk_link *link, const struct bk_content *content)
{
    if (link->audit.phase < BK_AUDIT_FETCHING)
        return content->qos && link->changes.noted && link->changes.phase != BK_CHANGES_SETTLED;
    return link->audit.early && link->mapping.overlaps;
}

static void count_replay(struct bk_link *link, struct bytes topic, uint8_t qos, bool surely)
{
    struct bk_audit *audit = &link->audit;
    table_insert(&audit->topics, mem_zalloc(sizeof(struct table_node)), bytes_hash(topic, 0));
    audit->replays++;
    audit->replayed_ms = bk_link_now_ms(link);
    int64_t *lag_ms = &audit->lag_ms[qos > 0];
    if (surely && audit->replayed_ms - audit->began_ms > *lag_ms)
        *lag_ms = audit->replayed_ms - audit->began_ms;
}

bool bk_audit_admits(struct bk_link *link, struct bk_content *content, struct bytes remote_topic)
{
    struct bk_audit *audit = &link->audit;
    struct bk_core *core = link->broker->core;
    bool has_fetched = audit->phase >= BK_AUDIT_FETCHING;
    bool doubted = may_undo_a_change(link, content);
    if (!content->retain || !content->payload.len || !(has_fetched || doubted))
        return true;
    struct bytes topic = bk_receiver_rewritten(core, &link->receiver, content);
    if (has_come(audit, topic))
        return true;
    bool is_stale = doubted && bk_changes_pending(link, topic);
    if (!has_fetched || may_be_queued(link, content)) {
        if (is_stale)
            bk_overrule(link, content, topic);
        return true;
    }

    const struct tree_node *node = bk_core_find_retained(core, topic);
    bool unchanged = node && bk_core_retained_equals(node, content->payload);
    count_replay(link, topic, content->qos, unchanged);
    audit->peer_remembers |= bk_receiver_wrote(&link->receiver, node);
    if (unchanged) {
        if (!bk_receiver_wrote(&link->receiver, node) && !(link->facts & BK_PEER_SHOWS_OURS) &&
            !audit->early)
            bk_link_learn(link, BK_PEER_SHOWS_OURS, 0);
        return bk_overrule_admits(link, content, topic);
    }
    if (audit->holding && bk_changes_pending(link, topic))
        return false;
    if (is_stale)
        bk_overrule(link, content, topic);
    /* Both sides wrote during the outage, and the two values crossed. */
    if (bk_path_visits(content->path, bk_core_broker_id(core)) &&
        bk_mapping_returns(&link->mapping, topic, remote_topic))
        content->path = BYTES("");
    return true;
}

/* Whether the peer has had nothing more to send, as far as a round trip can show. Live traffic may
 * never cease, so ever more of it is overlooked. */
static bool has_gone_quiet(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    int64_t now_ms = bk_link_now_ms(link);
    if (audit->fence && !bk_link_passed(link, audit->fence))
        return false;
    if (!audit->fence) {
        audit->arrivals = audit->replays = 0;
        audit->fence = bk_link_ping(link);
        return false;
    }
    audit->fence = 0;
    if (audit->holding && audit->phase == BK_AUDIT_FETCHING && !audit->replays &&
        !link->filters.requests.len) {
        audit->holding = false;
        bk_link_wake(link);
    }
    size_t overlooked = (size_t)((now_ms - link->accepted_ms) / 1000);
    return audit->arrivals <= overlooked && audit->arrivals <= MAX_STRAY_ARRIVALS &&
           !link->filters.requests.len;
}

/* Whether a replay at this QoS would have come by now, to judge by those that have. Steady traffic
 * leaves no other way to tell. */
static bool is_overdue(const struct bk_link *link, uint8_t qos)
{
    const struct bk_audit *audit = &link->audit;
    /* QoS 0 may pass a backlog, and so says nothing of the others. */
    int64_t lag_ms =
        qos || audit->lag_ms[1] > audit->lag_ms[0] ? audit->lag_ms[1] : audit->lag_ms[0];
    return lag_ms >= 0 && !link->filters.requests.len &&
           bk_link_now_ms(link) - audit->replayed_ms >= LEAST_PATIENCE_MS + 2 * lag_ms;
}

static bool has_been_still(struct bk_link *link)
{
    return has_gone_quiet(link) && bk_link_now_ms(link) - link->audit.replayed_ms >= LATE_REPLAY_MS;
}

/* To end too soon costs only look-ups. And new topics may keep coming live. */
static bool fetch_is_over(struct bk_link *link)
{
    int64_t age_ms = bk_link_now_ms(link) - link->audit.began_ms;
    if (age_ms < LONGEST_WAIT_MS)
        return has_been_still(link) || is_overdue(link, 1);
    return has_gone_quiet(link) || age_ms >= LONGEST_LOOKUP_MS ||
           bk_link_now_ms(link) - link->audit.replayed_ms >= LEAST_PATIENCE_MS;
}

/* Whether the peer may hold it under a name that neither this rule's look-up nor an earlier one
 * has ruled out. A shared rule has no look-ups, and a name before rewriting is not known. */
static bool may_have_other_origin(struct bk_link *link, const struct bk_mapping_rule *rule,
                                  struct bytes topic)
{
    struct bytes remote;
    for (size_t i = 0; i < link->mapping.rule_count; i++) {
        const struct bk_mapping_rule *other = &link->mapping.rules[i];
        bool ruled_out =
            other == rule || (other < rule && !other->shared && !link->audit.was_refused);
        if (!ruled_out && other->leaves[BK_END_REMOTE] &&
            topic_matches(other->filter[BK_END_LOCAL], topic) &&
            bk_mapping_origin(&link->mapping, other, topic, &remote))
            return true;
    }
    return bk_receiver_may_be_rewritten(link->broker->core, topic);
}

static void ask(struct bk_link *link, const struct lookup *lookup)
{
    struct bytes remote = bytes_str(lookup->remote);
    bk_filters_look_up(link, remote, bk_mapping_qos(&link->mapping, BK_END_REMOTE, remote));
}

static void consider(struct bk_link *link, const struct bk_mapping_rule *rule,
                     const struct tree_node *node)
{
    struct bk_audit *audit = &link->audit;
    struct bk_content value = bk_core_retained_content(node);
    struct bytes remote;
    if (value.id > audit->horizon || has_come(audit, value.topic) ||
        !bk_mapping_origin(&link->mapping, rule, value.topic, &remote))
        return;
    if (!bk_receiver_wrote(&link->receiver, node)) {
        if (!bk_mapping_returns(&link->mapping, value.topic, remote) ||
            bk_changes_pending(link, value.topic))
            return;
        if (link->facts & BK_PEER_LOST_OURS) {
            bk_changes_resend(link, value.topic);
            return;
        }
        /* No Local may keep it from us. */
        if (!(link->facts & BK_PEER_SHOWS_OURS))
            return;
    }
    if (link->filters.failed_lookups >= MAX_FAILED_LOOKUPS)
        return;
    struct lookup *lookup = BUF_PUSH(&audit->lookups, struct lookup);
    *lookup = (struct lookup){ .local = bytes_dup(value.topic),
                               .remote = bytes_dup(remote),
                               .message_id = value.id,
                               .qos = value.qos };
    ask(link, lookup);
    lookup->decides = !may_have_other_origin(link, rule, bytes_str(lookup->local));
}

/* Starts the next batch of look-ups. False once every value has been considered. */
static bool walk(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    size_t budget = STEPS_PER_TURN;
    link->filters.lookup_refused = false;
    audit->began_ms = audit->replayed_ms = bk_link_now_ms(link);
    while (audit->rule < link->mapping.rule_count && budget &&
           BUF_COUNT(&audit->lookups, struct lookup) < LOOKUPS_AT_ONCE) {
        const struct bk_mapping_rule *rule = &link->mapping.rules[audit->rule];
        const struct tree_node *node =
            rule->leaves[BK_END_REMOTE] && !rule->shared
                ? bk_core_next_retained(link->broker->core, rule->filter[BK_END_LOCAL],
                                        &audit->cursor, &budget)
                : NULL;
        if (node) {
            consider(link, rule, node);
        } else if (budget) {
            audit->rule++;
            audit->cursor.len = 0;
        }
    }
    return audit->rule < link->mapping.rule_count || audit->lookups.len;
}

static void settle_missing(struct bk_link *link, const struct lookup *lookup)
{
    struct bk_core *core = link->broker->core;
    const struct tree_node *node = bk_core_find_retained(core, bytes_str(lookup->local));
    struct bk_content value = node ? bk_core_retained_content(node) : (struct bk_content){ 0 };
    if (value.id != lookup->message_id)
        return;
    struct bk_content deletion = {
        .topic = bytes_str(lookup->local), .expires_ms = BK_NEVER, .qos = value.qos, .retain = true
    };
    /* A peer that has lost everything, or is another, has deleted nothing. Ours may be the last
     * copy. */
    bool peer_is_blank = link->facts & BK_PEER_LOST_OURS && !link->audit.peer_remembers;
    /* A rewrite rule that is newer than the value would turn the deletion against another. */
    bool can_delete =
        lookup->decides &&
        bytes_equal(bk_receiver_rewritten(core, &link->receiver, &deletion), deletion.topic);
    if (!bk_receiver_wrote(&link->receiver, node))
        bk_changes_resend(link, deletion.topic);
    else if (!peer_is_blank && can_delete)
        bk_receiver_publish(core, &link->receiver, &deletion, &link->rates);
    else if (peer_is_blank &&
             bk_mapping_returns(&link->mapping, deletion.topic, bytes_str(lookup->remote)))
        bk_changes_give_back(link, deletion.topic);
}

/* The answers that came may have filled the peer's queue, and the others been dropped like the end
 * of a replay. So those are asked for again. False if none has come. */
static bool repeat_missing(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    struct lookup *lookups = BUF_ITEMS(&audit->lookups, struct lookup);
    size_t count = BUF_COUNT(&audit->lookups, struct lookup);
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        if (!has_come(audit, bytes_str(lookups[i].local))) {
            lookups[missing++] = lookups[i];
            continue;
        }
        bk_filters_remove(link, bytes_str(lookups[i].remote));
        free_lookup(&lookups[i]);
    }
    audit->lookups.len = missing * sizeof *lookups;
    if (missing == count)
        return false;
    for (size_t i = 0; i < missing; i++)
        ask(link, &lookups[i]);
    audit->began_ms = audit->replayed_ms = bk_link_now_ms(link);
    audit->fence = 0;
    return true;
}

/* False while they are under way. */
static bool finish_lookups(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    const struct lookup *lookups = BUF_ITEMS(&audit->lookups, struct lookup);
    size_t count = BUF_COUNT(&audit->lookups, struct lookup);
    int missing_qos = -1;
    for (size_t i = 0; i < count; i++)
        if (lookups[i].qos > missing_qos && !has_come(audit, bytes_str(lookups[i].local)))
            missing_qos = lookups[i].qos;
    /* A value must not be deleted because it waits behind a backlog, however slow that is. After
     * all this time, though, it is live traffic that keeps coming, and the next batch need not wait
     * so long. Should the value come after all, it is put back. */
    if (bk_link_now_ms(link) - audit->began_ms >= LONGEST_LOOKUP_MS && audit->lag_ms[1] < 0)
        audit->lag_ms[1] = 0;
    if (missing_qos >= 0 && !(has_been_still(link) && !audit->arrivals) &&
        !is_overdue(link, (uint8_t)missing_qos))
        return false;
    if (missing_qos >= 0 && !link->filters.lookup_refused && repeat_missing(link))
        return false;
    for (size_t i = 0; i < count; i++) {
        bk_filters_remove(link, bytes_str(lookups[i].remote));
        if (!has_come(audit, bytes_str(lookups[i].local)) && !link->filters.lookup_refused)
            settle_missing(link, &lookups[i]);
    }
    audit->was_refused |= count && link->filters.lookup_refused;
    forget_lookups(audit);
    audit->fence = 0;
    return true;
}

static void expect_replay(struct bk_link *link, bool early, bool may_have_queued)
{
    struct bk_audit *audit = &link->audit;
    enter(link, BK_AUDIT_FETCHING);
    audit->early = early;
    audit->has_backlog = false;
    audit->lag_ms[0] = audit->lag_ms[1] = -1;
    audit->horizon = bk_receiver_last_message_id(link->broker->core);
    if (may_have_queued)
        audit->unanswered = BUF_COUNT(&link->filters.requests, struct bk_request_sent);
}

/* New filters and outgoing messages cannot wait for a long backlog. */
static void subscribe_when_drained(struct bk_link *link)
{
    bool quiet = has_gone_quiet(link);
    if (!quiet && bk_link_now_ms(link) - link->audit.began_ms < LONGEST_HOLD_MS)
        return;
    if (!quiet && link->stream->version == MQTT_V5) {
        bk_filters_subscribe(link, BK_FETCH_NONE);
        enter(link, BK_AUDIT_WAITING);
        return;
    }
    bk_filters_subscribe(link, BK_FETCH_ALL);
    expect_replay(link, true, true);
    link->audit.has_backlog = !quiet;
}

static void fetch_when_ready(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    /* The peer's values count only once it has all of ours. */
    if (link->mapping.overlaps &&
        (link->changes.phase != BK_CHANGES_SETTLED || !bk_flow_is_smooth(link))) {
        audit->began_ms = bk_link_now_ms(link);
        audit->fence = 0;
        return;
    }
    if (!has_gone_quiet(link) && bk_link_now_ms(link) - audit->began_ms < LONGEST_WAIT_MS)
        return;
    bk_filters_fetch(link);
    expect_replay(link, false, true);
    has_gone_quiet(link);
}

/* Returns whether there is more to do at once. */
static bool advance(struct bk_link *link)
{
    struct bk_audit *audit = &link->audit;
    if (audit->phase == BK_AUDIT_DRAINING) {
        subscribe_when_drained(link);
        return false;
    }
    if (audit->phase == BK_AUDIT_WAITING) {
        fetch_when_ready(link);
        return false;
    }
    if (audit->phase == BK_AUDIT_FETCHING) {
        if (!fetch_is_over(link))
            return false;
        bool again = audit->early && (audit->has_backlog || link->mapping.overlaps);
        enter(link, again ? BK_AUDIT_WAITING : BK_AUDIT_CHECKING);
        return true;
    }
    if (!finish_lookups(link))
        return false;
    /* What it sends again must not overflow the queue. */
    if (bk_receiver_counts(&link->receiver).waiting > STEPS_PER_TURN)
        return false;
    if (walk(link))
        return !audit->lookups.len;
    if (!bk_overrule_restate(link, STEPS_PER_TURN))
        return true;
    log_debug("bridge %s: the retained messages have been compared", link->config->name);
    bk_link_learn(link, 0, BK_PEER_LOST_OURS);
    enter(link, BK_AUDIT_IDLE);
    return false;
}

static void run_task(struct bk_task *task)
{
    struct bk_link *link = CONTAINER_OF(task, struct bk_link, audit.task);
    struct bk_audit *audit = &link->audit;
    int64_t age_ms = bk_link_now_ms(link) - audit->began_ms;
    if (audit->holding && age_ms >= LONGEST_HOLD_MS) {
        audit->holding = false;
        bk_link_wake(link);
    }
    if (!bk_audit_runs(link))
        return;
    bool at_once = advance(link);
    /* While messages are held, round trips follow each other without a break. */
    if (audit->holding && !audit->fence)
        has_gone_quiet(link);
    bk_link_defer(link, task, at_once ? 0 : age_ms < LONGEST_HOLD_MS ? POLL_MS : SLOW_POLL_MS);
}

void bk_audit_ponged(struct bk_link *link)
{
    if (bk_audit_runs(link) && link->pongs == link->audit.fence)
        bk_link_defer(link, &link->audit.task, 0);
}

void bk_audit_init(struct bk_link *link)
{
    link->audit.task.run = run_task;
}

void bk_audit_connected(struct bk_link *link, bool stand, bool session_present)
{
    struct bk_audit *audit = &link->audit;
    bool runs = link->config->forward_retain && link->peer.retains &&
                link->mapping.filter_count[BK_END_REMOTE];
    bool drains = runs && session_present && !stand;
    if (!drains)
        bk_filters_subscribe(link, stand ? BK_FETCH_IF_NEW : BK_FETCH_ALL);
    if (!runs)
        return;
    audit->peer_remembers = false;
    if (session_present)
        enter(link, drains ? BK_AUDIT_DRAINING : BK_AUDIT_WAITING);
    else
        expect_replay(link, true, false);
    bk_link_defer(link, &audit->task, 0);
}

void bk_audit_closed(struct bk_link *link)
{
    bk_core_cancel(link->broker->core, &link->audit.task);
    enter(link, BK_AUDIT_IDLE);
}
