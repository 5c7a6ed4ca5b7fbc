#include "brokerd/core/route/publish.h"

#include "brokerd/core/account/limits.h"
#include "brokerd/core/api/path.h"
#include "brokerd/core/base/storage.h"
#include "brokerd/rules/rules.h"
#include "common/access/acl_check.h"
#include "common/mqtt/characters.h"
#include "common/mqtt/topic.h"

static bool is_reserved(struct bytes topic)
{
    struct bytes first;
    return topic.ptr[0] == '$' && topic_next_level(&topic, &first) &&
           (bytes_equal(first, BYTES("$SYS")) || bytes_equal(first, BYTES("$share")) ||
            bytes_equal(first, BYTES("$delayed")));
}

static bool is_bridge_state(struct bytes topic)
{
    return topic_matches(BK_BRIDGE_STATE_FILTER, topic);
}

static bool too_deep(const struct bk_base *base, struct bytes topic)
{
    uint64_t limit = base->settings.max_topic_levels;
    return bk_exceeds(topic.len + 1, limit) && topic_level_count(topic) > limit;
}

void bk_publish_check(const struct bk_base *base, struct bk_rules *rules,
                      const struct acl_subject *who, const struct bk_content *content,
                      struct buf *scratch, struct bk_publish_check *check)
{
    *check = (struct bk_publish_check){ .rewrite_rule = SIZE_MAX,
                                        .limit_rule = SIZE_MAX,
                                        .verdict.allowed = !who };
    if (!bk_delayed_split(content->topic, &check->delay_s, &check->topic)) {
        check->refusal = REASON_INVALID_DELAY;
        return;
    }
    if (rules) {
        scratch->len = 0;
        struct bk_ruling ruling =
            bk_rules_apply(rules, REWRITE_PUBLISH, who, check->topic, scratch);
        check->topic = ruling.topic;
        check->rewrite_rule = ruling.rewrite_rule;
        check->limit_rule = ruling.limit_rule;
        if (ruling.failed) {
            check->refusal = REASON_REWRITE_FAILED;
            return;
        }
    }
    /* Member by member: a wide load would wait for the narrow stores that have just been made. */
    struct bytes topic = bytes_of(check->topic.ptr, check->topic.len);
    if (is_reserved(topic) && !(who && is_bridge_state(topic))) {
        check->refusal = REASON_RESERVED_TOPIC;
    } else if (too_deep(base, topic)) {
        check->refusal = REASON_TOO_MANY_LEVELS;
    } else if (who) {
        struct acl_verdict verdict = acl_check(
            who, &(struct acl_request){
                     ACL_WRITE, { topic.ptr, topic.len }, content->qos, content->retain });
        check->verdict.allowed = verdict.allowed;
        check->verdict.list = verdict.list;
        check->verdict.index = verdict.index;
        check->refusal = verdict.allowed ? REASON_NONE : REASON_PUBLISH_DENIED;
    }
    bool plain = content->plain_topic && check->rewrite_rule == SIZE_MAX;
    if (!plain && !check->refusal && !base->settings.allow_control_characters &&
        mqtt_text_disallowed(topic))
        check->refusal = REASON_DISALLOWED_CHARACTER;
}

static struct bk_publish_result refused(enum reason why)
{
    return (struct bk_publish_result){ .refusal = why };
}

static bool fits_in_memory(const struct bk_router *router, const struct bk_content *content)
{
    return bk_limits_admit_message(
        router->accounts, bk_message_resident_size(router->base, bk_message_size_of(content),
                                                   content->properties.len + content->payload.len));
}

/* What waits for a clean session needs the store too, once it no longer fits in memory. */
static bool must_spill(struct bk_router *router, const struct bk_content *content)
{
    const struct bk_budget *budget = &router->base->budget;
    return content->qos && router->sessions->queues.window_bytes > budget->window + budget->qos0 &&
           bk_plan_would_wait(&router->plan, router->sessions);
}

static void make_plan(struct bk_router *router, const struct bk_session *sender,
                      const struct bk_content *content)
{
    bk_burst_end(&router->burst);
    bk_plan_make(&router->plan, router->sessions, sender, content);
}

static struct bk_publish_result carry_out(struct bk_router *router, struct bk_session *sender,
                                          struct bk_account *writer, struct bk_content *content,
                                          bool retains, bool promised)
{
    struct bk_base *base = router->base;
    if (base->replication)
        return base->replication->calls->publish(base->replication, sender, writer, content, 0);

    struct bk_publish_result result = { .stored =
                                            base->journal && (router->plan.stored || retains) };
    if (!promised && (result.stored || must_spill(router, content)) &&
        bk_storage_refuses(base, BK_REQUEST_PUBLISH))
        return refused(REASON_STORE_FAILING);

    content->id = ++base->last_id;
    if (retains)
        bk_retained_put(&router->retained, writer, content);
    else if (!router->plan.needs_sender)
        content->sender.len = content->sender_name.len = 0;
    result.receivers = (uint32_t)bk_plan_carry_out(&router->plan, router->sessions, content);
    bk_message_release(base, content);
    return result;
}

/* False if it is dropped. */
__attribute__((noinline)) static bool passes_loop_tests(struct bk_router *router,
                                                        struct bk_session *sender,
                                                        struct bk_account *writer,
                                                        struct bk_content *content)
{
    enum bk_loop_verdict verdict =
        bk_loops_admit(&router->loops, router->sessions, &router->plan, sender, content);
    if (verdict == BK_LOOP_LOWER) {
        content->qos = 1;
    } else if (verdict == BK_LOOP_COPY) {
        struct bk_content tracer = *content;
        tracer.qos = 0;
        tracer.retain = false;
        carry_out(router, sender, writer, &tracer, false, true);
    } else if (verdict == BK_LOOP_DROP) {
        bk_session_drop(router->sessions, sender, REASON_BRIDGE_LOOP, content->topic);
    }
    return verdict != BK_LOOP_DROP;
}

/* The second half of the path, which follows the plan. A message that was promised already is
 * routed even if it cannot be retained or stored. */
static struct bk_publish_result distribute(struct bk_router *router, struct bk_session *sender,
                                           struct bk_account *writer, struct bk_content *content,
                                           bool promised)
{
    struct bk_base *base = router->base;
    if (!promised && base->journal && !fits_in_memory(router, content))
        return refused(REASON_MEMORY_FULL);
    bool retains = content->retain && (bk_base_applies_log(base) ||
                                       bk_retained_fits(&router->retained, writer, content));
    if (content->retain && !retains) {
        if (!promised)
            return refused(REASON_RETAINED_FULL);
        bk_session_drop(router->sessions, sender, REASON_RETAINED_FULL, content->topic);
        bk_loss_list_add_sent(&router->sessions->losses, base, content, REASON_RETAINED_FULL);
    }
    if ((router->plan.relay || (sender && sender->relay)) && !bk_base_applies_log(base) &&
        !passes_loop_tests(router, sender, writer, content))
        return (struct bk_publish_result){ 0 }; /* acknowledged, or its sender would try again */
    return carry_out(router, sender, writer, content, retains, promised);
}

static struct bk_credentials *credentials_of(const struct bk_session *sender)
{
    const struct bk_credentials *kept = bk_session_credentials(sender);
    const struct address *peer = bk_session_peer(sender);
    if (!peer && kept)
        peer = &kept->peer;
    return peer ? bk_credentials_new(peer, bk_credentials_certificate(kept), BYTES("")) : NULL;
}

void bk_publish_postpone(struct bk_router *router, const struct bk_session *sender,
                         struct bk_account *writer, struct bk_content *content, uint32_t delay_s)
{
    struct bk_base *base = router->base;
    content->id = ++base->last_id;
    /* Part of the present millisecond has passed, and the message must not come early. */
    int64_t due_ms = base->clock.now_ms + 1 + (int64_t)delay_s * 1000;
    struct bk_delayed *delayed =
        bk_delayed_add(&router->delayed, bk_message_new(base, content), due_ms, writer,
                       sender ? credentials_of(sender) : NULL);
    bk_delayed_store(&router->delayed, delayed, true);
}

static struct bk_publish_result delay(struct bk_router *router, struct bk_session *sender,
                                      struct bk_account *writer, struct bk_content *content,
                                      uint32_t delay_s, bool promised)
{
    struct bk_base *base = router->base;
    if (!bk_base_applies_log(base) && !bk_delayed_fits(&router->delayed, writer, content))
        return refused(REASON_DELAYED_FULL);
    if (!promised && bk_storage_refuses(base, BK_REQUEST_PUBLISH))
        return refused(REASON_STORE_FAILING);
    if (base->replication)
        return base->replication->calls->publish(base->replication, sender, writer, content,
                                                 delay_s);
    bk_publish_postpone(router, sender, writer, content, delay_s);
    return (struct bk_publish_result){ .stored = true };
}

static struct bk_publish_result
admit(struct bk_router *router, const struct bk_publisher *publisher, struct bk_content *content)
{
    struct bk_base *base = router->base;
    struct bk_session *sender = publisher->session;
    struct bk_account *writer = sender ? bk_session_account(sender) : router->accounts->broker;
    if (sender) {
        content->sender = bk_session_name(sender);
        content->sender_name = bk_account_name(writer);
    }
    content->created_utc_ms = base->clock.utc_ms;
    struct bk_publish_check check = { .rewrite_rule = SIZE_MAX, .limit_rule = SIZE_MAX };
    bool repeat = publisher->in_burst && bk_burst_repeats(&router->burst, sender, content) &&
                  bk_plan_current(&router->plan, router->sessions);
    if (!repeat) {
        struct acl_subject subject;
        if (sender)
            subject = bk_session_subject(base, sender);
        bk_publish_check(base, router->rules, sender ? &subject : NULL, content, &router->rewritten,
                         &check);
        content->topic = bytes_of(check.topic.ptr, check.topic.len);
    }
    if (check.refusal != REASON_NONE)
        return refused(check.refusal);
    if (content->properties.len && !content->printable_properties &&
        !base->settings.allow_control_characters && mqtt_properties_disallowed(content->properties))
        return refused(REASON_DISALLOWED_CHARACTER);
    base->stats.rewritten += check.rewrite_rule != SIZE_MAX;

    if (content->path.len && !bk_path_fits(content->path))
        return refused(REASON_TOO_MANY_HOPS);
    /* It has been here before, though that first copy may still be on its way to the disk. */
    if (content->path.len &&
        (bk_seen_has(&router->seen, content) || bk_path_visits(content->path, base->broker_id)))
        return (struct bk_publish_result){ .stored = !bk_storage_failing(base) };
    if (check.limit_rule != SIZE_MAX && !bk_base_applies_log(base) &&
        !bk_rules_spend(router->rules, check.limit_rule, publisher->rates,
                        sender ? &writer->rates : NULL, base->clock.now_ms))
        return refused(REASON_TOPIC_LIMIT);

    bool promised = publisher->will && !bk_storage_refuses(base, BK_REQUEST_FIRE_WILL);
    if (check.delay_s)
        return delay(router, sender, writer, content, check.delay_s, promised);
    if (repeat) {
        base->effort += router->plan.effort;
    } else {
        make_plan(router, sender, content);
        if (publisher->in_burst && check.rewrite_rule == SIZE_MAX && check.limit_rule == SIZE_MAX)
            bk_burst_note(&router->burst, sender, content);
    }
    return distribute(router, sender, writer, content, promised);
}

struct bk_publish_result bk_publish(struct bk_router *router, const struct bk_publisher *publisher,
                                    struct bk_content *content)
{
    router->sender_rights = publisher->session ? publisher->session->rights : NULL;
    struct bk_publish_result result = admit(router, publisher, content);
    router->sender_rights = NULL;
    if (result.refusal != REASON_NONE)
        bk_session_drop(router->sessions, publisher->session, result.refusal, content->topic);
    else if (content->path.len && !router->base->replication)
        bk_seen_add(&router->seen, router->base, content->qos);
    return result;
}

void bk_publish_sys(struct bk_router *router, struct bytes topic, struct bytes payload,
                    bool is_value)
{
    struct bk_content content = { .topic = topic,
                                  .payload = payload,
                                  .created_utc_ms = router->base->clock.utc_ms,
                                  .expires_ms = BK_NEVER,
                                  .qos = !is_value,
                                  .retain = is_value };
    if (is_value && router->base->replication)
        content.sequence = BK_SEQUENCE_LOCAL; /* each node shows its own figures */
    make_plan(router, NULL, &content);
    /* Clients go on connecting while the store fails, so notices get only as far as wills do. */
    bool promised = is_value || !bk_storage_failing(router->base) ||
                    !bk_storage_refuses(router->base, BK_REQUEST_FIRE_WILL);
    enum reason refusal =
        distribute(router, NULL, router->accounts->broker, &content, promised).refusal;
    if (refusal != REASON_NONE && !is_value) /* a value is published again */
        bk_session_drop(router->sessions, NULL, refusal, topic);
}

/* Those from another source are not kept with a delayed message. */
static const struct rights *builtin_rights(const struct bk_base *base,
                                           const struct bk_account *writer)
{
    struct rights *rights = NULL;
    bool enabled;
    if (writer->source == BK_SOURCE_BUILTIN)
        base->auth.find_user(base->auth.context, writer->user_id, bk_account_name(writer), &rights,
                             &enabled);
    return rights;
}

enum reason bk_publish_delayed_refusal(const struct bk_base *base, const struct bk_delayed *delayed)
{
    struct bk_content content = bk_message_content(delayed->message);
    return bk_base_expired(base, content.expires_ms)
               ? REASON_MESSAGE_EXPIRED
               : bk_credentials_refusal(base, delayed->writer, content.sender,
                                        delayed->credentials);
}

void bk_publish_release(struct bk_router *router, struct bk_delayed *delayed, enum reason refusal)
{
    struct bk_content content = bk_message_content(delayed->message);
    content.message = NULL;
    content.path = BYTES("");
    content.sequence = 0;
    content.fired = true;
    content.created_utc_ms = router->base->clock.utc_ms;
    if (refusal == REASON_NONE) {
        router->sender_rights = builtin_rights(router->base, delayed->writer);
        make_plan(router, NULL, &content);
        refusal = distribute(router, NULL, delayed->writer, &content, true).refusal;
        router->sender_rights = NULL;
    }
    if (refusal == REASON_NONE)
        bk_delayed_remove(&router->delayed, delayed);
    else
        bk_delayed_drop(&router->delayed, delayed, refusal);
}

bool bk_publish_delayed(struct bk_router *router)
{
    struct bk_delayed *delayed = bk_delayed_first(&router->delayed);
    if (!delayed || delayed->due_ms > router->base->clock.now_ms ||
        !bk_delayed_load(&router->delayed))
        return false;
    bk_publish_release(router, delayed, bk_publish_delayed_refusal(router->base, delayed));
    return true;
}
