#include "brokerd/bridge/flow.h"

enum {
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    HANG_UP_FACTOR = 5, /* a new connection costs the peer more than a refusal does */
    STRIKES_BEFORE_PROBE = 3,
    STRIKES_BETWEEN_PROBES = 2,
    REFUSED_BEFORE_PROBE_MS = 5000,
    PROBE_WITHIN_MS = 50,
    QUOTA_PATIENCE_MS = 900000,
    FINAL_STRIKES = 2,
    FINAL_TRUSTED_MS = 60000,
    CALM_MS = 1500,
};

/* Whether the code blames the message itself. Ours says 0x83 for a disallowed character. */
static bool is_final(const struct bk_link *link, uint8_t code)
{
    return code == MQTT_INVALID_TOPIC || code == MQTT_PACKET_TOO_LARGE ||
           code == MQTT_INVALID_PAYLOAD_FORMAT ||
           (code == MQTT_IMPLEMENTATION_ERROR && link->peer.broker_id);
}

static bool is_denied(const struct bk_link *link)
{
    return link->flow.stuck.code == MQTT_NOT_AUTHORIZED;
}

/* Then each new topic that the peer forbids must not hold up the others for long. */
static bool is_denied_as_usual(const struct bk_link *link)
{
    return is_denied(link) && bk_denials_are_usual(&link->flow.denials, bk_link_now_ms(link));
}

/* A peer's rules may go by the QoS and the retain flag too. */
static uint64_t topic_key(const struct bk_content *content, struct bytes remote_topic)
{
    return bytes_hash(remote_topic, content->qos * 2U + content->retain);
}

static uint64_t key_in_flight(const struct bk_link *link, uint16_t packet_id)
{
    struct bk_content content = bk_receiver_in_flight_content(&link->receiver, packet_id);
    return topic_key(&content, content.topic);
}

static void enter(struct bk_link *link, enum bk_flow_phase phase)
{
    link->flow.phase = phase;
    bk_link_wake(link);
}

static void start_over(struct bk_link *link, enum bk_flow_phase phase)
{
    link->flow.parked = link->flow.overtakers = 0;
    link->flow.rounds++;
    bk_receiver_rewind(link->broker->core, &link->receiver);
    enter(link, phase);
}

/* Makes the oldest message the stuck one, unless it is already. */
static struct bk_stuck *accuse(struct bk_link *link)
{
    struct bk_stuck *stuck = &link->flow.stuck;
    uint64_t oldest = bk_receiver_oldest(&link->receiver).message_id;
    if (stuck->message_id != oldest)
        *stuck = (struct bk_stuck){ .message_id = oldest,
                                    .since_ms = bk_link_now_ms(link),
                                    .since_utc_ms = bk_core_utc_ms(link->broker->core),
                                    .probe_at = STRIKES_BEFORE_PROBE,
                                    .depth = 1 };
    return stuck;
}

static void set_pause(struct bk_link *link)
{
    const struct bk_stuck *stuck = &link->flow.stuck;
    int64_t pause_ms = stuck->strikes < 8 ? FIRST_PAUSE_MS << stuck->strikes : LONGEST_PAUSE_MS;
    if (pause_ms > LONGEST_PAUSE_MS)
        pause_ms = LONGEST_PAUSE_MS;
    if (!stuck->code)
        pause_ms *= HANG_UP_FACTOR;
    if (is_final(link, stuck->code) ||
        (is_denied_as_usual(link) && stuck->strikes < 2 * BK_DENIALS_STRIKES))
        pause_ms = 0;
    link->flow.resume_ms = bk_link_now_ms(link) + pause_ms;
}

static bool has_been_refused_long(const struct bk_link *link)
{
    const struct bk_flow *flow = &link->flow;
    int64_t now_ms = bk_link_now_ms(link);
    bool has_lasted = flow->over_quota_ms && now_ms - flow->over_quota_ms < QUOTA_PATIENCE_MS;
    /* By its strikes, which leave out any outage of the link. */
    if (flow->stuck.code == MQTT_QUOTA_EXCEEDED && !has_lasted)
        return flow->stuck.strikes >= QUOTA_PATIENCE_MS / LONGEST_PAUSE_MS;
    return now_ms - flow->stuck.since_ms >= REFUSED_BEFORE_PROBE_MS;
}

/* It has been refused alone. */
static void strike(struct bk_link *link)
{
    struct bk_stuck *stuck = &link->flow.stuck;
    stuck->strikes++;
    if (is_final(link, stuck->code)) {
        stuck->hopeless = stuck->strikes >= FINAL_STRIKES;
        return;
    }
    /* The denials decide first, unless the witness had the same topic. */
    if (is_denied(link)) {
        stuck->doubts += stuck->witnesses > 0;
        stuck->hopeless = stuck->doubts >= BK_DENIALS_STRIKES;
        stuck->probe_due = !stuck->witnesses &&
                           (stuck->strikes >= stuck->probe_at ||
                            (stuck->strikes == BK_DENIALS_STRIKES && is_denied_as_usual(link)));
        return;
    }
    /* A busy peer may free one place just as the probe arrives. */
    stuck->hopeless = stuck->witnesses >= (stuck->code ? 2U : 1U);
    stuck->probe_due = !stuck->hopeless && stuck->strikes >= stuck->probe_at &&
                       (!stuck->code || has_been_refused_long(link));
}

static size_t count_queued(const struct bk_link *link)
{
    struct bk_receiver_counts counts = bk_receiver_counts(&link->receiver);
    return counts.unanswered + counts.to_resend + counts.waiting;
}

static void probe_failed(struct bk_link *link)
{
    struct bk_stuck *stuck = &link->flow.stuck;
    stuck->depth = link->flow.parked + 1;
    stuck->probe_at = stuck->strikes + STRIKES_BETWEEN_PROBES;
    /* Many topics may be forbidden, so the next is tried at once. */
    stuck->probe_due = is_denied(link) && count_queued(link) > stuck->depth &&
                       (is_denied_as_usual(link) || has_been_refused_long(link));
}

static void unstick(struct bk_link *link)
{
    link->flow.stuck = (struct bk_stuck){ 0 };
    link->flow.calm_ms = bk_link_now_ms(link) + CALM_MS;
    bk_link_defer(link, &link->flow.task, CALM_MS);
}

static void give_up(struct bk_link *link)
{
    struct bk_flow *flow = &link->flow;
    struct bk_stuck *stuck = &flow->stuck;
    struct bk_in_flight oldest = bk_receiver_oldest(&link->receiver);
    if (oldest.message_id == stuck->message_id)
        bk_receiver_settle(link->broker->core, &link->receiver, oldest.packet_id, stuck->fate);
    if (is_final(link, stuck->code)) {
        flow->final_code = stuck->code;
        flow->final_ms = bk_link_now_ms(link);
    } else if (!is_denied(link)) { /* it was not the load */
        bk_pace_init(&flow->pace, flow->pace.set_rate);
        bk_pace_narrow(&flow->pace);
    }
    if (stuck->code == MQTT_QUOTA_EXCEEDED)
        flow->over_quota_ms = bk_link_now_ms(link);
    flow->resume_ms = 0;
    link->watchdog.patience_ms = 0;
    /* The probes that were refused stand accused by the same witnesses. */
    stuck->message_id = bk_receiver_oldest(&link->receiver).message_id;
    stuck->hopeless = false;
    stuck->doubts = 0;
    if (--stuck->depth == 0 || !stuck->message_id)
        unstick(link);
}

static bool has_probe(struct bk_link *link)
{
    size_t queued = count_queued(link);
    if (queued <= link->flow.stuck.depth)
        link->flow.stuck.depth = 1;
    return queued > 1;
}

/* Nothing awaits an answer. */
static void go_on(struct bk_link *link)
{
    struct bk_flow *flow = &link->flow;
    if (flow->stuck.hopeless)
        give_up(link);
    int64_t pause_ms = flow->resume_ms - bk_link_now_ms(link);
    bool probes = flow->stuck.probe_due && has_probe(link);
    flow->stuck.probe_due = false;
    if (probes) {
        start_over(link, BK_FLOW_PROBING);
        flow->resume_ms = bk_link_now_ms(link) + PROBE_WITHIN_MS;
        bk_link_defer(link, &flow->task, PROBE_WITHIN_MS);
    } else if (pause_ms > 0) {
        enter(link, BK_FLOW_PAUSED);
        bk_link_defer(link, &flow->task, pause_ms);
    } else {
        start_over(link, BK_FLOW_OPEN);
    }
}

static void go_on_if_drained(struct bk_link *link)
{
    struct bk_flow *flow = &link->flow;
    if (flow->phase != BK_FLOW_DRAINING ||
        bk_receiver_counts(&link->receiver).unanswered > flow->parked)
        return;
    uint8_t code = flow->stuck.code;
    enum reason fate = flow->stuck.fate;
    accuse(link)->code = code;
    flow->stuck.fate = fate;
    set_pause(link);
    go_on(link);
}

static void run_task(struct bk_task *task)
{
    struct bk_link *link = CONTAINER_OF(task, struct bk_link, flow.task);
    struct bk_flow *flow = &link->flow;
    int64_t now_ms = bk_link_now_ms(link);
    if (!link->accepted_ms)
        return;
    bool timed = flow->phase == BK_FLOW_PAUSED || flow->phase == BK_FLOW_PROBING;
    if (timed && now_ms < flow->resume_ms) {
        bk_link_defer(link, task, flow->resume_ms - now_ms);
    } else if (timed) {
        if (flow->phase == BK_FLOW_PROBING) { /* there was none to be had */
            flow->stuck.depth = 1;
            set_pause(link);
        }
        go_on(link);
    }
    if (flow->calm_ms && now_ms < flow->calm_ms) {
        bk_link_defer(link, task, flow->calm_ms - now_ms);
    } else if (flow->calm_ms && bk_flow_is_smooth(link)) {
        flow->calm_ms = 0;
        if (!link->filters.refused)
            link->error[0] = 0;
    }
    bk_link_wake(link); /* its pace may allow the next one */
}

void bk_flow_reset(struct bk_link *link)
{
    bk_core_cancel(link->broker->core, &link->flow.task);
    bk_denials_deinit(&link->flow.denials);
    link->flow =
        (struct bk_flow){ .task.run = run_task, .latest_passed = link->flow.latest_passed };
    bk_pace_init(&link->flow.pace, (double)link->config->messages_per_second);
}

bool bk_flow_closed(struct bk_link *link, bool by_peer)
{
    struct bk_flow *flow = &link->flow;
    uint64_t oldest = bk_receiver_oldest(&link->receiver).message_id;
    bool silent = link->watchdog.fired;
    /* One of our own brokers hangs up when its store fails, and never over a message. */
    bool blames = (by_peer || silent) && !link->peer.broker_id;
    bool recurs = oldest == flow->oldest_at_close || flow->alone_id;
    bool tested = blames && (flow->probe_id || flow->alone_id);
    if (silent)
        bk_pace_overloaded(&flow->pace, bk_receiver_in_flight(&link->receiver) + flow->overtakers,
                           true, bk_link_now_ms(link));
    if (oldest && blames && (recurs || silent || flow->probe_id)) {
        struct bk_stuck *stuck = accuse(link);
        stuck->code = 0;
        stuck->fate = silent ? REASON_PEER_IGNORES : REASON_PEER_HANGS_UP;
        if (flow->probe_id)
            probe_failed(link);
        else if (flow->alone_id)
            strike(link);
        if (tested)
            set_pause(link);
        bk_pace_narrow(&flow->pace);
    }
    flow->oldest_at_close = oldest;
    flow->parked = flow->overtakers = flow->alone_id = flow->probe_id = 0;
    flow->phase = flow->stuck.message_id ? BK_FLOW_CHECKING : BK_FLOW_OPEN;
    /* The pause is spent connected, so that incoming messages need not wait. */
    return tested;
}

void bk_flow_before_dialling(struct bk_link *link)
{
    if (link->flow.stuck.hopeless)
        give_up(link);
}

void bk_flow_connected(struct bk_link *link)
{
    bk_pace_connected(&link->flow.pace);
    if (link->flow.phase == BK_FLOW_CHECKING)
        link->flow.fence = bk_link_ping(link);
}

void bk_flow_ponged(struct bk_link *link)
{
    if (link->flow.phase == BK_FLOW_CHECKING && bk_link_passed(link, link->flow.fence))
        go_on(link);
}

static bool is_within_window(const struct bk_link *link, uint8_t qos)
{
    const struct bk_flow *flow = &link->flow;
    size_t in_flight = bk_receiver_in_flight(&link->receiver);
    /* It could be the one that the peer hangs up on. */
    if (!qos)
        return !(flow->alone_id && flow->stuck.message_id);
    /* The window slides with the oldest, so that few pass one that the peer has discarded. */
    in_flight += flow->overtakers;
    return in_flight < link->peer.window && in_flight < flow->pace.window;
}

static bool has_resends(const struct bk_link *link)
{
    return bk_receiver_counts(&link->receiver).to_resend;
}

bool bk_flow_has_room(struct bk_link *link, uint8_t qos)
{
    struct bk_flow *flow = &link->flow;
    switch (flow->phase) {
    case BK_FLOW_OPEN:
        break;
    case BK_FLOW_PROBING:
        return true;
    case BK_FLOW_PAUSED: /* QoS 0 is no probe, and must not wait for one for ever */
        if (flow->stuck.strikes < STRIKES_BEFORE_PROBE)
            return false;
        if (qos)
            return has_resends(link);
        break;
    default:
        return false;
    }
    if (!is_within_window(link, qos))
        return false;
    if (bk_pace_allows(&flow->pace, bk_link_now_ms(link)))
        return true;
    bk_core_defer(link->broker->core, &flow->task, (int64_t)flow->pace.next_ms + 1);
    return false;
}

bool bk_flow_parks(struct bk_link *link, const struct bk_handover *handover)
{
    struct bk_flow *flow = &link->flow;
    bool parks = flow->phase == BK_FLOW_PAUSED && handover->again;
    if (flow->phase == BK_FLOW_PROBING)
        parks = (handover->again && flow->parked < flow->stuck.depth) ||
                (is_denied(link) &&
                 bk_denials_expect(&flow->denials,
                                   topic_key(handover->content, handover->options->topic),
                                   bk_link_now_ms(link)));
    flow->parked += parks;
    return parks;
}

static void passed(struct bk_flow *flow, uint64_t message_id)
{
    if (message_id > flow->latest_passed)
        flow->latest_passed = message_id;
}

void bk_flow_forget(struct bk_link *link, uint64_t message_id)
{
    if (message_id == link->flow.stuck.message_id)
        unstick(link);
}

void bk_flow_sent(struct bk_link *link, uint64_t message_id, uint16_t packet_id)
{
    struct bk_flow *flow = &link->flow;
    bk_pace_sent(&flow->pace, bk_link_now_ms(link));
    if (!packet_id) {
        passed(flow, message_id);
        bk_flow_forget(link, message_id);
    } else if (flow->phase == BK_FLOW_PROBING) {
        flow->probe_id = packet_id;
        flow->phase = BK_FLOW_DRAINING;
    } else {
        flow->alone_id = flow->pace.window == 1 ? packet_id : 0;
    }
}

static void settle(struct bk_link *link, struct bk_in_flight message, enum reason why)
{
    struct bk_flow *flow = &link->flow;
    bool is_oldest = bk_receiver_oldest(&link->receiver).packet_id == message.packet_id;
    flow->left_queue++;
    flow->overtakers = is_oldest ? 0 : flow->overtakers + 1;
    bk_receiver_settle(link->broker->core, &link->receiver, message.packet_id, why);
    if (message.message_id == flow->stuck.message_id && is_oldest)
        unstick(link);
    flow->alone_id = flow->probe_id = 0;
    go_on_if_drained(link);
}

static void count_for_pace(struct bk_link *link)
{
    struct bk_flow *flow = &link->flow;
    bool narrowed = flow->pace.window < UINT16_MAX;
    if (flow->phase == BK_FLOW_OPEN)
        bk_pace_taken(&flow->pace,
                      narrowed &&
                          (has_resends(link) || bk_receiver_counts(&link->receiver).waiting),
                      bk_link_now_ms(link));
}

void bk_flow_taken(struct bk_link *link, struct bk_in_flight message)
{
    struct bk_flow *flow = &link->flow;
    passed(flow, message.message_id);
    if (bk_denials_in_use(&flow->denials))
        bk_denials_taken(&flow->denials, key_in_flight(link, message.packet_id),
                         message.message_id);
    flow->stuck.witnesses += message.packet_id == flow->probe_id;
    count_for_pace(link);
    settle(link, message, REASON_NONE);
}

static enum bk_denied how_denied(struct bk_link *link, uint16_t packet_id)
{
    if (packet_id == link->flow.probe_id)
        return BK_DENIED_AS_PROBE;
    if (packet_id != link->flow.alone_id)
        return BK_DENIED_AMONG_OTHERS;
    struct bytes topic = bk_receiver_in_flight_own_topic(&link->receiver, packet_id);
    return bk_mapping_hears(&link->mapping, BK_END_LOCAL, topic) ? BK_DENIED_ALONE
                                                                 : BK_DENIED_ALONE_WITHOUT_RULE;
}

/* Trying each message of a forbidden stream again would leave no time for the others. */
static bool is_believed(struct bk_link *link, struct bk_in_flight message, uint8_t code)
{
    struct bk_flow *flow = &link->flow;
    int64_t now_ms = bk_link_now_ms(link);
    if (code == MQTT_NOT_AUTHORIZED)
        return bk_denials_refused(&flow->denials, key_in_flight(link, message.packet_id),
                                  message.message_id, how_denied(link, message.packet_id), now_ms);
    if (code != flow->final_code || now_ms - flow->final_ms >= FINAL_TRUSTED_MS)
        return false;
    flow->final_ms = now_ms;
    return true;
}

void bk_flow_refused(struct bk_link *link, struct bk_in_flight message, const struct mqtt_ack *ack)
{
    struct bk_flow *flow = &link->flow;
    int64_t now_ms = bk_link_now_ms(link);
    bool final = is_final(link, ack->code) || ack->code == MQTT_NOT_AUTHORIZED;
    if (is_believed(link, message, ack->code)) {
        count_for_pace(link);
        settle(link, message, REASON_REJECTED_BY_CLIENT);
        return;
    }
    if (message.packet_id == flow->probe_id) {
        probe_failed(link);
    } else if (flow->phase == BK_FLOW_OPEN) {
        char cited[BK_CONNECT_TEXT_MAX];
        bk_link_report(link, REASON_BRIDGE_HELD_BACK, "peer refuses %s (%s)%s",
                       final ? "a message" : "messages",
                       bk_connect_cite(ack->code, &ack->properties, cited),
                       final ? "" : "; they are kept");
        if (final)
            bk_pace_narrow(&flow->pace);
        else
            bk_pace_overloaded(&flow->pace, bk_receiver_in_flight(&link->receiver), false, now_ms);
        accuse(link)->code = ack->code;
        flow->stuck.fate = REASON_REJECTED_BY_CLIENT;
        if (message.packet_id == flow->alone_id)
            strike(link);
        flow->phase = BK_FLOW_DRAINING;
    }
    flow->parked++;
    flow->alone_id = flow->probe_id = 0;
    go_on_if_drained(link);
}
